#include "store/codec.h"

#include "base/scalar.h"
#include "base/text.h"
#include "base/utf8.h"
#include "call/draft.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

locale_t codec_enter_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

void codec_leave_locale(locale_t previous)
{
    freelocale(uselocale(previous));
}

static void write_hex(text_buffer *out, const char *bytes, size_t size)
{
    text_add(out, "{\"hex\": \"");
    for (size_t i = 0; i < size && out->status == ASYNC_OK; i++)
        text_printf(out, "%02x", (unsigned char)bytes[i]);
    text_add(out, "\"}");
}

static void write_bytes(text_buffer *out, const char *bytes, size_t size)
{
    size = size <= LARGEST_ARGUMENTS ? size : LARGEST_ARGUMENTS + 1; /* enough to be refused */
    for (size_t at = 0, length; at < size; at += length) {
        if ((length = utf8_length(bytes + at, size - at)) == 0) {
            write_hex(out, bytes, size);
            return;
        }
    }
    text_add(out, "\"");
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            text_printf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte < ' ' || byte == 0x7F)
            text_printf(out, "\\u%04x", byte);
        else
            text_add_bytes(out, &bytes[i], 1);
    }
    text_add(out, "\"");
}

static void write_real(text_buffer *out, const char *bytes, size_t size)
{
    long double value = scalar_real(bytes, size);
    scalar plain = scalar_parse_real("NaN", NULL, size);
    if (isnan(value) && memcmp(bytes, &plain, size) != 0) { /* it has a sign or a payload */
        write_hex(out, bytes, size);
        return;
    }
    if (!isfinite(value)) {
        text_add(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    /* The fewest digits that read back as the same number. */
    char text[64];
    for (int digits = FLT_DIG; digits <= DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*Lg", digits, value);
        scalar again = scalar_parse_real(text, NULL, size);
        if (scalar_real(&again, size) == value)
            break;
    }
    text_add(out, text);
}

static void write_value(text_buffer *out, const async_abi_field *field, const char *bytes);

static void write_members(text_buffer *out, const async_abi_field *members, size_t count,
                          const char *owner)
{
    text_add(out, "{");
    for (size_t i = 0; i < count; i++) {
        text_printf(out, "%s\"%s\": ", i > 0 ? ", " : "", members[i].name);
        write_value(out, &members[i], owner + members[i].offset);
    }
    text_add(out, "}");
}

static void write_elements(text_buffer *out, const async_abi_field *element, size_t count,
                           const char *first)
{
    text_add(out, "[");
    for (size_t i = 0; i < count && out->status == ASYNC_OK; i++) {
        text_add(out, i > 0 ? ", " : "");
        write_value(out, element, first + i * element->size);
    }
    text_add(out, "]");
}

static void write_target(text_buffer *out, const async_abi_field *field, const char *target)
{
    if (!target)
        text_add(out, "null");
    else if (field->format == ASYNC_ABI_STRING)
        write_bytes(out, target, strlen(target));
    else if (field->format == ASYNC_ABI_BYTES)
        write_bytes(out, target, copy_count(target));
    else if (field->format == ASYNC_ABI_OBJECT)
        write_value(out, field->inner, target);
    else
        write_elements(out, field->inner, copy_count(target), target);
}

static void write_value(text_buffer *out, const async_abi_field *field, const char *bytes)
{
    size_t size = field->size;
    switch (field->format) {
    case ASYNC_ABI_OPAQUE:
        write_hex(out, bytes, size);
        break;
    case ASYNC_ABI_BOOL:
        text_add(out, scalar_unsigned(bytes, size) ? "true" : "false");
        break;
    case ASYNC_ABI_SIGNED:
        text_printf(out, "%" PRId64, scalar_signed(bytes, size));
        break;
    case ASYNC_ABI_UNSIGNED:
        text_printf(out, "%" PRIu64, scalar_unsigned(bytes, size));
        break;
    case ASYNC_ABI_REAL:
        write_real(out, bytes, size);
        break;
    case ASYNC_ABI_RECORD:
        write_members(out, field->inner, field->inner_count, bytes);
        break;
    case ASYNC_ABI_ARRAY:
        write_elements(out, field->inner, size / field->inner->size, bytes);
        break;
    case ASYNC_ABI_BYTE_ARRAY:
        while (size > 0 && bytes[size - 1] == '\0')
            size--;
        write_bytes(out, bytes, size);
        break;
    default:
        write_target(out, field, scalar_load(bytes, size).pointer);
    }
}

async_status codec_encode(async_future *call, char **json)
{
    *json = NULL;
    locale_t previous = codec_enter_locale();
    if (!previous)
        return ASYNC_NO_MEMORY;
    text_buffer out = text_on_heap(LARGEST_ARGUMENTS);
    write_members(&out, call->function->parameters, call->function->parameter_count,
                  call_frame(call));
    codec_leave_locale(previous);
    *json = text_take(&out);
    return out.status;
}
