/* Running shell commands. Output goes to files, so no pipe can fill up and block the command. */
#include "support/internal.h"
#include "support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_shell(char *command, FILE *out, FILE *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(err), STDERR_FILENO);
    posix_spawn_file_actions_addclose(&actions, fileno(out));
    posix_spawn_file_actions_addclose(&actions, fileno(err));

    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, command, NULL};
    pid_t shell = 0;
    ck_assert_int_eq(posix_spawn(&shell, "/bin/sh", &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return shell;
}

static int wait_for_status(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        ck_assert_int_eq(errno, EINTR);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

run_result run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *command = format_text_list(format, arguments);
    va_end(arguments);

    FILE *out = tmpfile();
    FILE *err = tmpfile();
    ck_assert(out && err);
    int status = wait_for_status(start_shell(command, out, err));
    rewind(out);
    rewind(err);
    return (run_result){status, command, read_and_close(out), read_and_close(err)};
}

run_result assert_status_at(const char *file, int line, run_result result, int status)
{
    if (result.status != status)
        fail_at(file, line, "status %d, not %d, in %s from: %s\n%.10000s%.10000s", result.status,
                status, scratch_dir(), result.command, result.out, result.err);
    return result;
}
