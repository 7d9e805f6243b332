/* Text that is put together piece by piece. After a piece does not fit, the rest are ignored and
 * `status` says why. glibc's open_memstream() is no use here: without memory it drops a piece, and
 * neither ferror() nor fclose() tells. */
#ifndef ASYNCRT_BASE_TEXT_H
#define ASYNCRT_BASE_TEXT_H

#include <asyncrt.h>

typedef struct {
    char *bytes;
    size_t length, capacity;
    size_t longest;
    async_status status; /* ASYNC_NO_MEMORY, or ASYNC_INVALID past `longest` */
} text_buffer;

/** Grows on the heap, until text_take(). */
static inline text_buffer text_on_heap(size_t longest)
{
    return (text_buffer){.longest = longest};
}

/** Never allocates. If text_printf() overflows it, `array` holds as much as fits. */
static inline text_buffer text_in_array(char *array, size_t size)
{
    array[0] = '\0';
    return (text_buffer){.bytes = array, .capacity = size, .longest = size - 1};
}

void text_add_bytes(text_buffer *out, const char *bytes, size_t size);
void text_add(text_buffer *out, const char *string);
void text_printf(text_buffer *out, const char *format, ...) ASYNC_PRINTF(2, 3);

/** Returns text from the heap, for free(); or frees it and returns NULL if it is not whole. */
char *text_take(text_buffer *out);

#endif
