/* checksum PATH...: prints what sha256sum would for every regular file under the paths, in order
 * of name. This thread walks the tree and prints; a pool reads and hashes. Symbolic links are
 * followed only on the command line. */
#include "hash_file.async.h"
#include "hash_file.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static async_group *files;
static int exit_status = EXIT_SUCCESS;

static void complain(const char *path, const char *reason)
{
    fprintf(stderr, "checksum: %s: %s\n", path, reason);
    exit_status = EXIT_FAILURE;
}

/* Like sha256sum, starts the line with a backslash if the name needs escapes. */
static void print_line(const sha256 *hash, const char *path)
{
    static const char special[] = "\\\n\r", escaped[] = "\\nr";
    if (strpbrk(path, special))
        putchar('\\');
    for (int i = 0; i < 8; i++)
        printf("%08" PRIx32, hash->words[i]);
    fputs("  ", stdout);
    for (; *path; path++) {
        const char *found = strchr(special, *path);
        if (found)
            putchar('\\');
        putchar(found ? escaped[found - special] : *path);
    }
    putchar('\n');
}

/* The group calls this on the main thread, in the order of the walk. */
static void print_result(async_future *done, void *errors)
{
    file_hash file;
    if (hash_file_await(done, &file) == ASYNC_OK)
        print_line(&file.hash, file.path);
    else
        fprintf(errors, "checksum: %s\n", async_error_of(done)->message);
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void visit(const char *path, bool follow_link);

/* scandir() closes the folder before we descend, so depth costs no descriptors. */
static void visit_children(const char *folder)
{
    struct dirent **children;
    int count = scandir(folder, &children, is_child, alphasort);
    if (count < 0) {
        complain(folder, strerror(errno));
        return;
    }
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path;
        if (asprintf(&path, "%s%s%s", folder, separator, children[i]->d_name) >= 0) {
            visit(path, false);
            free(path);
        } else {
            complain(folder, strerror(ENOMEM));
        }
        free(children[i]);
    }
    free(children);
}

static void visit(const char *path, bool follow_link)
{
    struct stat file;
    if ((follow_link ? stat(path, &file) : lstat(path, &file)) != 0)
        complain(path, strerror(errno));
    else if (S_ISDIR(file.st_mode))
        visit_children(path);
    else if (S_ISREG(file.st_mode))
        async_group_add(files, hash_file_async(path));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: checksum PATH...\n", stderr);
        return 2;
    }
    files = async_group_begin(
        &(async_group_options){.each = print_result, .context = stderr, .keep_going = true});
    for (int i = 1; i < argc; i++)
        visit(argv[i], true);
    if (async_group_end(files) != ASYNC_OK)
        exit_status = EXIT_FAILURE;
    if (fflush(stdout) != 0 || ferror(stdout))
        complain("standard output", "write error");
    return exit_status;
}
