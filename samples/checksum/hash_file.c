/* The part that runs on the pool. A file is open only while a worker reads it. */
#include "hash_file.h"

#include <asyncrt.h>
#include <errno.h>
#include <string.h>

/* With no settings, a pool has one thread per CPU. */
/* @executor("hash") */

/* @async("hash") */
sha256 hash_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    if (!stream) {
        async_fail(errno, "%s", strerror(errno));
        return (sha256){0};
    }
    sha256 hash = sha256_of_stream(stream);
    if (ferror(stream))
        async_fail(errno, "%s", strerror(errno));
    fclose(stream);
    return hash;
}
