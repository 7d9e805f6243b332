#include "future/describe.h"

#include "base/scalar.h"
#include "base/text.h"

#include <inttypes.h>

enum { LONGEST_STRING = 64 };

static void append_string(text_buffer *out, const char *text)
{
    text_printf(out, "\"");
    size_t i = 0;
    /* Past the limit, only the rest of a UTF-8 character. */
    for (; text[i] && (i < LONGEST_STRING || (i < LONGEST_STRING + 3 && (text[i] & 0xC0) == 0x80));
         i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte == '"' || byte == '\\')
            text_printf(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7F)
            text_printf(out, "\\%03o", byte);
        else
            text_printf(out, "%c", byte);
    }
    text_printf(out, "\"%s", text[i] ? "..." : "");
}

static void append_value(text_buffer *out, const async_abi_field *parameter, const char *frame)
{
    const char *bytes = frame + parameter->offset;
    size_t size = parameter->size;
    if (parameter->format == ASYNC_ABI_BOOL)
        text_printf(out, "%s", scalar_unsigned(bytes, size) ? "true" : "false");
    else if (parameter->format == ASYNC_ABI_SIGNED)
        text_printf(out, "%" PRId64, scalar_signed(bytes, size));
    else if (parameter->format == ASYNC_ABI_UNSIGNED)
        text_printf(out, "%" PRIu64, scalar_unsigned(bytes, size));
    else if (parameter->format == ASYNC_ABI_REAL)
        text_printf(out, "%Lg", scalar_real(bytes, size));
    else if (parameter->format < ASYNC_ABI_POINTER)
        text_printf(out, "{...}");
    else if (!scalar_load(bytes, size).pointer)
        text_printf(out, "NULL");
    else if (parameter->format == ASYNC_ABI_STRING)
        append_string(out, scalar_load(bytes, size).pointer);
    else
        text_printf(out, "%p", (const void *)scalar_load(bytes, size).pointer);
}

const char *describe_arguments(async_future *call, argument_text *buffer)
{
    const async_abi_function *function = call->function;
    text_buffer out = text_in_array(buffer->text, sizeof buffer->text);
    for (size_t i = 0; i < function->parameter_count; i++) {
        text_printf(&out, "%s%s=", i > 0 ? ", " : "", function->parameters[i].name);
        append_value(&out, &function->parameters[i], call_frame(call));
    }
    if (out.status != ASYNC_OK)
        memset(buffer->text + out.longest - 3, '.', 3);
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
    const char *function = future->role == ROLE_CALL ? future->function->name : NULL;
    return failure_copy(&(async_error){.status = status, .message = message, .function = function},
                        expected);
}
