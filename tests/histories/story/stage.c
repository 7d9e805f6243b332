#include "histories/story/stage.h"

#include <ctype.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

backend stage;
int patience_ms = 60000;

/* The child's stdin and stdout are the other end of `socket`. */
static pid_t spawn(const char **words, int *socket)
{
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child < 0)
        err(1, "cannot start %s", words[0]);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execv(words[0], (char **)words);
        err(1, "cannot run %s", words[0]);
    }
    close(ends[1]);
    *socket = ends[0];
    return child;
}

static bool has_news(int socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, patience_ms) == 1;
}

static int wait_for(pid_t child)
{
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

/* ---- Services ---- */

static void enable_job(const char *name, bool is_enabled)
{
    char variable[32];
    snprintf(variable, sizeof variable, "ASYNC_%s_CRON", name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)toupper(*letter);
    if (is_enabled)
        unsetenv(variable);
    else
        setenv(variable, "-", true);
}

service launch(release version, int jobs)
{
    static int launches;
    service it = {.number = ++launches, .release = version, .jobs = jobs};
    record((event){.kind = LAUNCHED, .process = it.number, .value = (int)version, .jobs = jobs});

    for (int job = FIRST_JOB; job < FUNCTIONS; job++) {
        enable_job(functions[job].name[!version], true);
        enable_job(functions[job].name[version], jobs & 1 << job);
    }
    const char *program = stage == MEMORY  ? SERVICES "/plain"
                          : version == OLD ? SERVICES "/old"
                                           : SERVICES "/new";
    char number[16];
    snprintf(number, sizeof number, "%d", it.number);
    it.pid = spawn(WORDS(program, number, stage == TEST_MODE ? "test" : NULL), &it.socket);
    return it;
}

void tell(const service *it, event order)
{
    if (send(it->socket, &order, sizeof order, MSG_NOSIGNAL) != sizeof order)
        errx(1, "p%d has died", it->number);
}

void await_service(const service *it)
{
    char answer;
    tell(it, (event){.kind = ANSWERING});
    if (!has_news(it->socket) || read(it->socket, &answer, 1) != 1)
        errx(1, "p%d does not answer", it->number);
}

static void bury(service *it)
{
    record((event){.kind = EXITED, .process = it->number, .value = wait_for(it->pid)});
    close(it->socket);
    it->is_serving = false;
}

void shut_down(service *it)
{
    record((event){.kind = QUITTING, .process = it->number});
    shutdown(it->socket, SHUT_WR);
    if (!has_news(it->socket))
        errx(1, "p%d does not shut down", it->number);
    bury(it);
}

void kill_service(service *it)
{
    record((event){.kind = KILLING, .process = it->number});
    kill(it->pid, SIGKILL);
    bury(it);
}

void stop_service(const service *it)
{
    record((event){.kind = STOPPING, .process = it->number});
    kill(it->pid, SIGSTOP);
}

void continue_service(const service *it)
{
    kill(it->pid, SIGCONT);
    record((event){.kind = CONTINUED, .process = it->number});
}

/* ---- asyncctl ---- */

static void run_asyncctl(const char **words, void (*read_line)(const char *))
{
    int socket;
    pid_t child = spawn(words, &socket);
    if (!has_news(socket))
        errx(1, "asyncctl %s does not answer", words[1]);
    FILE *output = fdopen(socket, "r");
    for (char line[1024]; fgets(line, sizeof line, output);) {
        if (read_line)
            read_line(line);
    }
    fclose(output);
    if (wait_for(child) != 0)
        errx(1, "asyncctl %s has failed", words[1]);
}

void pause_function(int which)
{
    record((event){.kind = PAUSING, .call.function = which});
    run_asyncctl(WORDS(ASYNCCTL, "pause", "--function", functions[which].name[OLD]), NULL);
    record((event){.kind = PAUSED, .call.function = which});
}

void resume_function(int which)
{
    record((event){.kind = RESUMING, .call.function = which});
    run_asyncctl(WORDS(ASYNCCTL, "resume", "--function", functions[which].name[OLD]), NULL);
}

void retry_function(int which, release version)
{
    record((event){.kind = RETRYING, .value = (int)version, .call.function = which});
    run_asyncctl(which == ALL_FUNCTIONS
                     ? WORDS(ASYNCCTL, "retry", "--all")
                     : WORDS(ASYNCCTL, "retry", "--function", functions[which].name[version]),
                 NULL);
    record((event){.kind = RETRIED, .call.function = which});
}

void cancel_by_hand(int batch)
{
    char name[24];
    snprintf(name, sizeof name, BATCH_NAME, batch);
    record((event){.kind = CANCELLING, .value = batch});
    run_asyncctl(WORDS(ASYNCCTL, "cancel", "--batch", name), NULL);
    record((event){.kind = CANCELLED, .value = batch});
}

static int number_after(const char *line, const char *label)
{
    const char *place = strstr(line, label);
    return place ? (int)strtol(place + strlen(label), NULL, 10) : 0;
}

static void read_call(const char *line)
{
    const char *arguments = strstr(line, "\"call\": ");
    if (arguments)
        record((event){.kind = strstr(line, "\"state\": \"dead\"") ? SEEN_DEAD : SEEN_ALIVE,
                       .call.id = number_after(arguments, "\"id\": "),
                       .call.function = number_after(arguments, "\"function\": "),
                       .call.key = number_after(arguments, "\"key\": ")});
}

static void read_tally(const char *line)
{
    if (number_after(line, "\"stranded\": ") == 0)
        return;
    for (int which = 0; which < FIRST_JOB; which++) {
        if (strstr(line, functions[which].name[OLD]) || strstr(line, functions[which].name[NEW]))
            record((event){.kind = SEEN_STRANDED, .call.function = which});
    }
}

void list_calls(void)
{
    record((event){.kind = LISTING});
    run_asyncctl(WORDS(ASYNCCTL, "list", "--json"), read_call);
}

void count_stranded(void)
{
    record((event){.kind = COUNTING});
    run_asyncctl(WORDS(ASYNCCTL, "stats", "--json"), read_tally);
}
