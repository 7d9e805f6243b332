/* gzip <FILE >FILE.gz: compresses on every CPU. This thread reads blocks, and writes the results in
 * the same order; a pool compresses. After an error it stops, and the output is incomplete. */
#include "pack.async.h"
#include "pack.h"

#include <asyncrt.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The input runs at most WINDOW blocks ahead of the output, which bounds the memory. */
enum { BLOCK_SIZE = 256 * 1024, WINDOW = 64 };

static async_group *blocks;

static void complain(const char *what, const char *reason)
{
    fprintf(stderr, "gzip: %s: %s\n", what, reason);
    async_group_cancel(blocks);
}

static void write_block(async_future *done, void *output)
{
    member *packed = NULL;
    async_status status = pack_await(done, &packed);
    if (status == ASYNC_OK && fwrite(packed->bytes, 1, packed->size, output) != packed->size)
        complain("standard output", strerror(errno));
    else if (status != ASYNC_OK && status != ASYNC_CANCELLED)
        complain("cannot compress", async_error_of(done)->message);
    free(packed);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        fprintf(stderr, "usage: %s <FILE >FILE.gz\n", argv[0]);
        return 2;
    }
    blocks = async_group_begin(
        &(async_group_options){.window = WINDOW, .each = write_block, .context = stdout});
    static unsigned char block[BLOCK_SIZE];
    size_t size = fread(block, 1, sizeof block, stdin); /* even no bytes need a gzip member */
    while (!ferror(stdin) &&
           async_group_add(blocks, pack_async(block, (unsigned)size)) == ASYNC_OK &&
           (size = fread(block, 1, sizeof block, stdin)) > 0)
        continue;
    if (ferror(stdin))
        complain("standard input", strerror(errno));
    if (async_group_end(blocks) != ASYNC_OK)
        return EXIT_FAILURE;
    if (fclose(stdout) == 0)
        return EXIT_SUCCESS;
    perror("gzip: standard output");
    return EXIT_FAILURE;
}
