#include "future/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_STRING = 64 };

typedef struct {
    char *next;
    size_t left; /* never 0: the terminator has its place */
} cursor;

ASYNC_PRINTF(2, 3) static void append(cursor *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->next, out->left, format, arguments);
    va_end(arguments);
    size_t length = strlen(out->next);
    out->next += length;
    out->left -= length;
}

static void append_string(cursor *out, const char *text)
{
    append(out, "\"");
    size_t i = 0;
    /* Past the limit, only the rest of a UTF-8 character. */
    for (; text[i] && (i < LONGEST_STRING || (i < LONGEST_STRING + 3 && (text[i] & 0xC0) == 0x80));
         i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte == '"' || byte == '\\')
            append(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7F)
            append(out, "\\%03o", byte);
        else
            append(out, "%c", byte);
    }
    append(out, "\"%s", text[i] ? "..." : "");
}

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float single;
    double twice;
    long double extended;
    const char *pointer;
} scalar;

static void append_integer(cursor *out, const scalar *value, size_t size, bool is_signed)
{
    uint64_t bits = size == 1   ? value->u8
                    : size == 2 ? value->u16
                    : size == 4 ? value->u32
                                : value->u64;
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    if (is_signed && (bits & sign))
        append(out, "-%" PRIu64, sign - (bits ^ sign));
    else
        append(out, "%" PRIu64, bits);
}

static void append_value(cursor *out, const async_abi_parameter *parameter, const char *frame)
{
    size_t size = parameter->size;
    async_abi_format format = parameter->format;
    bool integer = format == ASYNC_ABI_SIGNED || format == ASYNC_ABI_UNSIGNED;
    if (format == ASYNC_ABI_OPAQUE || size > (integer ? sizeof(uint64_t) : sizeof(scalar))) {
        append(out, "{...}");
        return;
    }
    scalar value = {.extended = 0};
    memcpy(&value, frame + parameter->offset, size);
    if (integer)
        append_integer(out, &value, size, format == ASYNC_ABI_SIGNED);
    else if (format == ASYNC_ABI_BOOL)
        append(out, "%s", value.u8 ? "true" : "false");
    else if (format == ASYNC_ABI_REAL)
        append(out, "%Lg",
               size == sizeof(float)    ? value.single
               : size == sizeof(double) ? value.twice
                                        : value.extended);
    else if (!value.pointer)
        append(out, "NULL");
    else if (format == ASYNC_ABI_STRING)
        append_string(out, value.pointer);
    else
        append(out, "%p", (const void *)value.pointer);
}

const char *describe_arguments(async_future *call, argument_text *buffer)
{
    const async_abi_function *function = call->function;
    cursor out = {buffer->text, sizeof buffer->text};
    buffer->text[0] = '\0';
    for (size_t i = 0; i < function->parameter_count; i++) {
        append(&out, "%s%s=", i > 0 ? ", " : "", function->parameters[i].name);
        append_value(&out, &function->parameters[i], call_frame(call));
    }
    if (out.left == 1)
        memset(out.next - 3, '.', 3);
    return buffer->text;
}

failure *describe_failure(async_future *call, const char *executor, async_error error,
                          bool expected)
{
    argument_text arguments;
    error.function = call->function->name;
    error.arguments = describe_arguments(call, &arguments);
    error.executor = executor;
    return failure_copy(&error, expected);
}

failure *describe_briefly(const async_future *future, async_status status, const char *message,
                          bool expected)
{
    const char *function = future->function ? future->function->name : NULL;
    return failure_copy(&(async_error){.status = status, .message = message, .function = function},
                        expected);
}
