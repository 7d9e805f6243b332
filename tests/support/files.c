/* Reading, writing and comparing whole files. */
#include "support/internal.h"
#include "support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *read_and_close(FILE *stream)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);
    ck_assert_ptr_nonnull(memory);

    char block[4096];
    for (size_t length; (length = fread(block, 1, sizeof block, stream)) > 0;)
        fwrite(block, 1, length, memory);
    ck_assert(!ferror(stream));
    fclose(stream);
    ck_assert_int_eq(fclose(memory), 0);

    char *text = format_text("%s", bytes);
    free(bytes);
    return text;
}

char *read_file(const char *path)
{
    FILE *stream = fopen(path, "re");
    ck_assert_msg(stream, "cannot read %s: %s", path, strerror(errno));
    return read_and_close(stream);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void write_file(const char *path, const char *text)
{
    /* A folder that cannot be made shows when the file is opened. */
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(format_text("%.*s", (int)(slash - path), path), 0777);

    FILE *stream = fopen(path, "we");
    ck_assert_msg(stream, "cannot write %s: %s", path, strerror(errno));
    ck_assert_int_ge(fputs(text, stream), 0);
    ck_assert_int_eq(fclose(stream), 0);
}

void assert_golden_at(const char *file, int line, const char *text, const char *path)
{
    const char *golden = format_text("%s/%s", source_dir, path);
    const char *update = getenv("UPDATE_GOLDEN");
    if (update && strcmp(update, "1") == 0)
        write_file(golden, text);
    if (file_exists(golden) && strcmp(read_file(golden), text) == 0)
        return;

    const char *actual = format_text("%s/actual-output", scratch_dir());
    write_file(actual, text);
    fail_at(file, line, "output differs from %s (UPDATE_GOLDEN=1 accepts it):\n%.20000s", path,
            run("diff -uN '%s' '%s'", golden, actual).out);
}
