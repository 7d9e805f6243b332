#include "launcher/workspace.h"

#include "base/paths.h"
#include "base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 127, KILLED = 128 };

static volatile sig_atomic_t child, fatal_signal;

const char *installed_path(arena *memory, const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    return arena_printf(memory, "%s/libexec/asyncgen/%s",
                        path_folder(memory, path_folder(memory, self ? self : "")), name);
}

/* ---- Files ---- */

static void pass_on(int signal)
{
    int error = errno;
    fatal_signal = signal;
    if (child)
        kill(child, signal);
    errno = error;
}

static void defer_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction before;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = pass_on}, NULL);
    }
}

/* Others can guess the name, and the same command may be running. The lock lasts until exit. */
static bool claim_folder(const char *path)
{
    mkdir(path, 0700);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat facts;
    return folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 && fstat(folder, &facts) == 0 &&
           facts.st_uid == geteuid() && (facts.st_mode & 077) == 0 && facts.st_nlink > 0;
}

static void remove_files(const workspace *work, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        const char *path = path_from(work->memory, folder, name);
        if (unlink(path) != 0) {
            remove_files(work, path);
            rmdir(path);
        }
    }
}

static const char *make_folder(workspace *work)
{
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256,
                                      arena_printf(work->memory, "%u %s %s", geteuid(),
                                                   path_marked(work->memory, ""), work->purpose),
                                      -1);
    const char *usual = path_resolve(
        work->memory, arena_printf(work->memory, "%s/asyncgen-%.16s", g_get_tmp_dir(), digest));
    char *other = arena_printf(work->memory, "%s-XXXXXX", usual);
    defer_signals();
    if (!claim_folder(usual))
        return g_mkdtemp(other) ? other : usual + strlen(usual);
    remove_files(work, usual);
    return usual;
}

const char *workspace_path(workspace *work, const char *name)
{
    if (!work->folder)
        work->folder = make_folder(work);
    const char *path = path_from(work->memory, work->folder, name);
    if (*work->folder && g_mkdir_with_parents(path_folder(work->memory, path), 0700) == 0)
        return path;
    report_error(work->log, NOWHERE, "cannot create a folder in '%s': %s", g_get_tmp_dir(),
                 g_strerror(errno));
    return NULL;
}

bool workspace_write(workspace *work, const char *path, const char *text, size_t length)
{
    g_autoptr(GError) error = NULL;
    if (path && !g_file_set_contents_full(path, text, (gssize)length,
                                          G_FILE_SET_CONTENTS_CONSISTENT, 0666, &error))
        report_error(work->log, NOWHERE, "%s", error->message);
    return path && !error;
}

void workspace_end(workspace *work)
{
    if (work->folder && *work->folder) {
        remove_files(work, work->folder);
        rmdir(work->folder);
    }
    if (fatal_signal) {
        signal(fatal_signal, SIG_DFL);
        raise(fatal_signal);
    }
}

/* ---- Processes ---- */

static char **argv_of(arena *memory, const GPtrArray *words)
{
    char **argv = arena_allocate(memory, (words->len + 1) * sizeof(char *));
    FOR_EACH (char, word, words)
        argv[word_index] = word;
    return argv;
}

static int cannot_run(workspace *work, const char *program, int error)
{
    report_error(work->log, NOWHERE, "cannot run '%s': %s", program, g_strerror(error));
    return CANNOT_RUN;
}

int workspace_run(workspace *work, const GPtrArray *words, const char *output, const char *errors)
{
    if (fatal_signal)
        return KILLED + fatal_signal;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (output)
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (errors)
        posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0600);
    char **argv = argv_of(work->memory, words);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no status can be read */
    pid_t started;
    int error = posix_spawnp(&started, argv[0], &files, NULL, argv, environ), status = 0;
    posix_spawn_file_actions_destroy(&files);
    if (error)
        return cannot_run(work, argv[0], error);
    child = started;
    while (waitpid(started, &status, 0) < 0 && errno == EINTR)
        continue;
    child = 0;
    if (WIFSIGNALED(status) && !fatal_signal)
        report_error(work->log, NOWHERE, "'%s' was ended: %s", argv[0],
                     g_strsignal(WTERMSIG(status)));
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
}

bool workspace_add_arguments(workspace *work, GPtrArray *words, GPtrArray *arguments, bool is_long)
{
    if (!is_long) {
        g_ptr_array_extend(words, arguments, NULL, NULL);
        return true;
    }
    const char *path = workspace_path(work, "arguments");
    const char *text = quote_words(work->memory, arguments);
    if (!workspace_write(work, path, text, strlen(text)))
        return false;
    ADD_WORDS(words, arena_printf(work->memory, "@%s", path));
    return true;
}

int workspace_become(workspace *work, const char *program, const GPtrArray *words)
{
    execvp(program, argv_of(work->memory, words));
    return cannot_run(work, program, errno);
}
