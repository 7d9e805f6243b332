/* Telling text from bytes. */
#ifndef ASYNCRT_BASE_UTF8_H
#define ASYNCRT_BASE_UTF8_H

#include <stddef.h>

/** Returns the length of the valid UTF-8 character that starts `size` bytes, or 0. */
static inline size_t utf8_length(const char *text, size_t size)
{
    const unsigned char *at = (const unsigned char *)text;
    size_t length = at[0] < 0x80   ? 1
                    : at[0] < 0xC2 ? 0
                    : at[0] < 0xE0 ? 2
                    : at[0] < 0xF0 ? 3
                    : at[0] < 0xF5 ? 4
                                   : 0;
    if (length > size)
        return 0;
    /* The second byte rules out long forms, surrogates, and what is past the last character. */
    unsigned least = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned most = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, least = 0x80, most = 0xBF) {
        if (at[i] < least || at[i] > most)
            return 0;
    }
    return length;
}

/** Puts '?' in place of each byte of a string that is not part of a valid character. */
static inline void utf8_repair(char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(text + at, size - at);
        if (length == 0)
            text[at + length++] = '?';
    }
}

#endif
