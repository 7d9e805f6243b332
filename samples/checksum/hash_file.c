/* The part that runs on the pool. A file is open only while a worker reads it. */
#include "hash_file.h"

#include <asyncrt.h>
#include <errno.h>
#include <string.h>

/* With no settings, a pool has one thread per CPU. */
/* @executor("hash") */

/* @async("hash") */
file_hash hash_file(const char *path)
{
    file_hash result = {0};
    snprintf(result.path, sizeof result.path, "%s", path); /* a longer one cannot be opened */
    FILE *stream = fopen(path, "rb");
    if (stream)
        result.hash = sha256_of_stream(stream);
    if (!stream || ferror(stream))
        async_fail(errno, "%s: %s", path, strerror(errno));
    if (stream)
        fclose(stream);
    return result;
}
