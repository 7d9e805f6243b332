/* What every libFuzzer target has. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void require(int condition)
{
    if (!condition)
        abort();
}

/** Returns the input up to any zero byte, for free(). */
static inline char *input_as_text(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    require(text != NULL);
    return text;
}

#endif
