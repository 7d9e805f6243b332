/* SHA-256, as FIPS 180-4 defines it. */
#ifndef SHA256_H
#define SHA256_H

#include <stdint.h>
#include <stdio.h>

typedef struct sha256 {
    uint32_t words[8];
} sha256;

/** Hashes the rest of `stream`. The result means nothing if ferror(stream) is then set. */
sha256 sha256_of_stream(FILE *stream);

#endif
