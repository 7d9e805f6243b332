#include "future/describe.h"

#include "base/scalar.h"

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

static void append_value(cursor *out, const async_abi_field *parameter, const char *frame)
{
    const char *bytes = frame + parameter->offset;
    size_t size = parameter->size;
    if (parameter->format == ASYNC_ABI_BOOL)
        append(out, "%s", scalar_unsigned(bytes, size) ? "true" : "false");
    else if (parameter->format == ASYNC_ABI_SIGNED)
        append(out, "%" PRId64, scalar_signed(bytes, size));
    else if (parameter->format == ASYNC_ABI_UNSIGNED)
        append(out, "%" PRIu64, scalar_unsigned(bytes, size));
    else if (parameter->format == ASYNC_ABI_REAL)
        append(out, "%Lg", scalar_real(bytes, size));
    else if (parameter->format < ASYNC_ABI_POINTER)
        append(out, "{...}");
    else if (!scalar_load(bytes, size).pointer)
        append(out, "NULL");
    else if (parameter->format == ASYNC_ABI_STRING)
        append_string(out, scalar_load(bytes, size).pointer);
    else
        append(out, "%p", (const void *)scalar_load(bytes, size).pointer);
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
