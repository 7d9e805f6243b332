#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

/* For `more` bytes and a terminator. */
static bool make_room(text_buffer *out, size_t more)
{
    if (out->status == ASYNC_OK && more > out->longest - out->length)
        out->status = ASYNC_INVALID;
    if (out->status != ASYNC_OK || out->length + more < out->capacity)
        return out->status == ASYNC_OK;

    size_t capacity = 2 * out->length + more + FIRST_CAPACITY;
    char *bytes = realloc(out->bytes, capacity);
    if (!bytes) {
        out->status = ASYNC_NO_MEMORY;
        return false;
    }
    out->bytes = bytes;
    out->capacity = capacity;
    return true;
}

void text_add_bytes(text_buffer *out, const char *bytes, size_t size)
{
    if (!make_room(out, size))
        return;
    memcpy(out->bytes + out->length, bytes, size);
    out->length += size;
    out->bytes[out->length] = '\0';
}

void text_add(text_buffer *out, const char *string)
{
    text_add_bytes(out, string, strlen(string));
}

void text_printf(text_buffer *out, const char *format, ...)
{
    for (size_t needed = 0; make_room(out, needed);) {
        size_t room = out->capacity - out->length;
        va_list values;
        va_start(values, format);
        int length = vsnprintf(out->bytes + out->length, room, format, values);
        va_end(values);
        needed = (size_t)length;
        if (length < 0) {
            out->status = ASYNC_NO_MEMORY;
        } else if (needed < room && make_room(out, needed)) {
            out->length += needed;
            return;
        }
    }
}

char *text_take(text_buffer *out)
{
    text_add(out, "");
    if (out->status == ASYNC_OK)
        return out->bytes;
    free(out->bytes);
    return NULL;
}
