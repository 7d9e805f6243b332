#include "store/codec.h"

#include "base/scalar.h"
#include "base/utf8.h"
#include "call/draft.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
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

/* ---- The signature: FNV-1a over a description that does not depend on the ABI's numbering ---- */

static void digest(uint64_t *hash, const char *text)
{
    do
        *hash = (*hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
    while (*text++);
}

static void digest_fields(uint64_t *hash, const async_abi_field *fields, size_t count)
{
    static const char *const words[] = {
        [ASYNC_ABI_OPAQUE] = "opaque",   [ASYNC_ABI_BOOL] = "bool",
        [ASYNC_ABI_SIGNED] = "signed",   [ASYNC_ABI_UNSIGNED] = "unsigned",
        [ASYNC_ABI_REAL] = "real",       [ASYNC_ABI_RECORD] = "record",
        [ASYNC_ABI_ARRAY] = "array",     [ASYNC_ABI_BYTE_ARRAY] = "byte array",
        [ASYNC_ABI_POINTER] = "pointer", [ASYNC_ABI_STRING] = "string",
        [ASYNC_ABI_BYTES] = "bytes",     [ASYNC_ABI_OBJECT] = "object",
        [ASYNC_ABI_OBJECTS] = "objects"};
    for (const async_abi_field *field = fields; count-- > 0; field++) {
        /* The sizes of pointers and of padding are no part of the JSON. */
        size_t size = field->format == ASYNC_ABI_ARRAY ? field->size / field->inner->size
                      : field->format == ASYNC_ABI_RECORD || field->format >= ASYNC_ABI_POINTER
                          ? 0
                          : field->size;
        char number[24];
        snprintf(number, sizeof number, "%zu", size);
        digest(hash, field->name ? field->name : "");
        digest(hash, words[field->format]);
        digest(hash, number);
        digest(hash, field->layout ? field->layout : "");
        digest_fields(hash, field->inner, field->inner_count);
    }
    digest(hash, "end");
}

signature codec_signature(const async_abi_function *function)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    digest_fields(&hash, function->parameters, function->parameter_count);
    signature made;
    snprintf(made.text, sizeof made.text, "%016" PRIx64, hash);
    return made;
}

/* ---- Values ---- */

static void write_hex(FILE *out, const char *bytes, size_t size)
{
    fputs("{\"hex\": \"", out);
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%02x", (unsigned char)bytes[i]);
    fputs("\"}", out);
}

static void write_bytes(FILE *out, const char *bytes, size_t size)
{
    size = size <= LARGEST_ARGUMENTS ? size : LARGEST_ARGUMENTS + 1; /* enough to be refused */
    for (size_t at = 0, length; at < size; at += length) {
        if ((length = utf8_length(bytes + at, size - at)) == 0) {
            write_hex(out, bytes, size);
            return;
        }
    }
    fputc('"', out);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            fprintf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte < ' ' || byte == 0x7F)
            fprintf(out, "\\u%04x", byte);
        else
            fputc(byte, out);
    }
    fputc('"', out);
}

static void write_real(FILE *out, const char *bytes, size_t size)
{
    long double value = scalar_real(bytes, size);
    scalar plain = scalar_parse_real("NaN", NULL, size);
    if (isnan(value) && memcmp(bytes, &plain, size) != 0) { /* it has a sign or a payload */
        write_hex(out, bytes, size);
        return;
    }
    if (!isfinite(value)) {
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", out);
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
    fputs(text, out);
}

static void write_value(FILE *out, const async_abi_field *field, const char *bytes);

static void write_members(FILE *out, const async_abi_field *members, size_t count,
                          const char *owner)
{
    fputc('{', out);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s\"%s\": ", i > 0 ? ", " : "", members[i].name);
        write_value(out, &members[i], owner + members[i].offset);
    }
    fputc('}', out);
}

static void write_elements(FILE *out, const async_abi_field *element, size_t count,
                           const char *first)
{
    fputc('[', out);
    for (size_t i = 0; i < count && (i % 1024 > 0 || ftell(out) <= LARGEST_ARGUMENTS); i++) {
        fputs(i > 0 ? ", " : "", out);
        write_value(out, element, first + i * element->size);
    }
    fputc(']', out);
}

static void write_target(FILE *out, const async_abi_field *field, const char *target)
{
    if (!target)
        fputs("null", out);
    else if (field->format == ASYNC_ABI_STRING)
        write_bytes(out, target, strlen(target));
    else if (field->format == ASYNC_ABI_BYTES)
        write_bytes(out, target, copy_count(target));
    else if (field->format == ASYNC_ABI_OBJECT)
        write_value(out, field->inner, target);
    else
        write_elements(out, field->inner, copy_count(target), target);
}

static void write_value(FILE *out, const async_abi_field *field, const char *bytes)
{
    size_t size = field->size;
    switch (field->format) {
    case ASYNC_ABI_OPAQUE:
        write_hex(out, bytes, size);
        break;
    case ASYNC_ABI_BOOL:
        fputs(scalar_unsigned(bytes, size) ? "true" : "false", out);
        break;
    case ASYNC_ABI_SIGNED:
        fprintf(out, "%" PRId64, scalar_signed(bytes, size));
        break;
    case ASYNC_ABI_UNSIGNED:
        fprintf(out, "%" PRIu64, scalar_unsigned(bytes, size));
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
    size_t size = 0;
    *json = NULL;
    locale_t previous = codec_enter_locale();
    if (!previous)
        return ASYNC_NO_MEMORY;
    FILE *out = open_memstream(json, &size);
    bool is_written = out != NULL;
    if (out) {
        write_members(out, call->function->parameters, call->function->parameter_count,
                      call_frame(call));
        is_written = !ferror(out);
        is_written &= fclose(out) == 0 && *json;
    }
    codec_leave_locale(previous);
    if (is_written && size <= LARGEST_ARGUMENTS)
        return ASYNC_OK;
    free(*json);
    *json = NULL;
    return is_written ? ASYNC_INVALID : ASYNC_NO_MEMORY;
}
