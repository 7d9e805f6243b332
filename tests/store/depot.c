#include "store/depot.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

static const char *describe_run(void)
{
    return format_text("in %s\nbegan: %.2000s\nran: %.2000s\nerrors: %.4000s", scratch_dir(),
                       words_in("began"), words_in("ran"), words_in("errors"));
}

/* ---- Processes ---- */

depot open_depot(const char *command)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"},
                         format_text("exec env %s 2>>errors", command), NULL};
    depot opened = {.answers = fdopen(ends[0], "r")};
    ck_assert_int_eq(posix_spawn(&opened.process, "/bin/sh", &actions, NULL, arguments, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return opened;
}

depot serve(const char *command)
{
    depot opened = open_depot(command);
    tell(opened, "start");
    return opened;
}

static int wait_for_end(depot running)
{
    int status;
    fclose(running.answers);
    ck_assert_int_eq(waitpid(running.process, &status, 0), running.process);
    return status;
}

void close_depot(depot running)
{
    shutdown(fileno(running.answers), SHUT_WR);
    ck_assert_msg(fgetc(running.answers) == EOF && feof(running.answers), "it does not end %s",
                  describe_run());
    int status = wait_for_end(running);
    ck_assert_msg(status == 0, "it ended with %#x %s", status, describe_run());
}

void kill_depot(depot running)
{
    kill(running.process, SIGKILL);
    wait_for_end(running);
}

/* ---- Steps ---- */

void begin_step(depot running, const char *step)
{
    const char *line = format_text("%s\n", step);
    ck_assert_msg(send(fileno(running.answers), line, strlen(line), MSG_NOSIGNAL) > 0,
                  "it ended before '%s' %s", step, describe_run());
}

const char *end_step(depot running)
{
    char line[1000];
    const char *answer = fgets(line, sizeof line, running.answers) ? line : "no answer";
    return format_text("%.*s", (int)strcspn(answer, "\n"), answer);
}

const char *ask(depot running, const char *step)
{
    begin_step(running, step);
    return end_step(running);
}

void tell(depot running, const char *steps)
{
    for (char *rest = format_text("%s", steps), *step; (step = strsep(&rest, ";"));) {
        const char *answer = ask(running, step + strspn(step, " "));
        ck_assert_msg(strcmp(answer, "ok") == 0, "'%s': %s %s", step, answer, describe_run());
    }
}

void put(const char *steps)
{
    depot producer = open_depot("ASYNC_STORE_CONSUME=false depot");
    tell(producer, steps);
    close_depot(producer);
}

/* ---- What the bodies do, and have done ---- */

void set_flags(const char *names)
{
    run_ok("touch %s", names);
}

void clear_flags(const char *names)
{
    run_ok("rm %s", names);
}

const char *words_in(const char *path)
{
    char *text = file_exists(path) ? read_file(path) : format_text("%s", "");
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return text;
}

void pause_briefly(time_t since, const char *file, int line, const char *condition)
{
    ck_assert_msg(time(NULL) - since < PATIENCE_SECONDS, "%s:%d: never true: %s %s", file, line,
                  condition, describe_run());
    usleep(time(NULL) - since < 2 ? 5000 : 100000);
}

void await_begun(const char *label)
{
    const char *word = format_text(" %s ", label);
    AWAIT_THAT(strstr(format_text(" %s ", words_in("began")), word));
}

static bool is_proper_prefix(const char *start, const char *text)
{
    return strlen(start) < strlen(text) && strncmp(start, text, strlen(start)) == 0;
}

void await_ran(const char *labels)
{
    AWAIT_THAT(!is_proper_prefix(words_in("ran"), labels));
    ck_assert_str_eq(words_in("ran"), labels);
}

void give_a_chance(depot consumer)
{
    for (int i = 0; i < 3; i++) {
        tell(consumer, "note probe");
        AWAIT_THAT(unlink("probed") == 0);
    }
}

/* ---- What the operator sees ---- */

bool stats_show(const char *filter)
{
    return run("asyncctl stats --json | jq -e 'def total(f): map(f) | add // 0; %s' | grep true",
               filter)
               .status == 0;
}

void await_stats(const char *filter)
{
    for (time_t since = time(NULL); !stats_show(filter);)
        pause_briefly(since, __FILE__, __LINE__, filter);
}

void await_drained(void)
{
    AWAIT_THAT(strcmp(run_ok("asyncctl list --json").out, "[]\n") == 0);
}
