/* Carries out its arguments in order. Each is a word, perhaps with numbers, as in note:0:10. */
#include "store/shop/calls.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static async_promise *mail_server;

static void do_nothing(void *context)
{
    (void)context;
}

static void await_shutdown(void)
{
    sem_post(&bodies_run);
    while (async_execute(NULL, do_nothing, NULL, NULL) == ASYNC_OK)
        sched_yield();
}

static void report(const async_error *error, void *context)
{
    (void)context;
    fprintf(stderr, "%s: %s: %s\n", async_status_name(error->status), error->function,
            error->message);
    if (async_call_id() != 0)
        append_number("reported", async_call_id());
    if (getenv("AWAIT_SHUTDOWN_ON_ERROR"))
        await_shutdown();
    if (getenv("EXIT_ON_ERROR"))
        exit(3);
}

/* Lists in the file `accepted` those that were. */
static void send_numbers(void (*send)(int number), int from, int to)
{
    for (int number = from; number < to; number++) {
        send(number);
        if (async_last_status() == ASYNC_OK)
            append_number("accepted", number);
    }
}

static void send_text(size_t size)
{
    char *text = calloc(size + 1, 1);
    if (text)
        take_text(memset(text, 'x', size));
    puts(async_status_name(async_last_status()));
    free(text);
}

static void await_bodies(int count)
{
    while (count > 0)
        count -= sem_wait(&bodies_run) == 0;
}

static void either_note(int number)
{
    (number % 3 == 0 ? note : second_note)(number);
}

static void await_stop_file(void)
{
    while (access("stop", F_OK) != 0)
        async_sleep(5);
}

/* Each child takes its share of the store. */
static void fork_workers(int count)
{
    while (count-- > 0) {
        if (fork() == 0)
            _exit(async_start() != ASYNC_OK || async_shutdown() != ASYNC_OK);
        int status;
        if (wait(&status) < 0 || status != 0)
            abort();
    }
}

static void carry_out(char *step)
{
    const char *word = strsep(&step, ":");
    int first = step ? (int)strtol(strsep(&step, ":"), NULL, 10) : 0;
    int second = step ? (int)strtol(step, NULL, 10) : 0;
    if (strcmp(word, "start") == 0)
        async_start();
    else if (strcmp(word, "shutdown") == 0)
        async_shutdown();
    else if (strcmp(word, "exit") == 0)
        exit(0);
    else if (strcmp(word, "await") == 0)
        await_bodies(first);
    else if (strcmp(word, "pause") == 0)
        pause();
    else if (strcmp(word, "fork") == 0 && fork() > 0)
        wait(NULL);
    else if (strcmp(word, "workers") == 0)
        fork_workers(first);
    else if (strcmp(word, "note") == 0)
        send_numbers(note, first, second);
    else if (strcmp(word, "mixed") == 0)
        send_numbers(either_note, first, second);
    else if (strcmp(word, "linger") == 0)
        send_numbers(linger, first, second);
    else if (strcmp(word, "work") == 0)
        send_numbers(work, first, second);
    else if (strcmp(word, "poison") == 0)
        poison(first);
    else if (strcmp(word, "late_poison") == 0)
        late_poison();
    else if (strcmp(word, "until") == 0)
        await_stop_file();
    else if (strcmp(word, "charge") == 0)
        charge(first);
    else if (strcmp(word, "leave") == 0 && chdir("elsewhere") != 0)
        abort();
    else if (strcmp(word, "remind") == 0)
        remind();
    else if (strcmp(word, "stick") == 0)
        stick();
    else if (strcmp(word, "mail") == 0)
        mail(first);
    else if (strcmp(word, "order") == 0)
        publish_order(first);
    else if (strcmp(word, "open") == 0)
        async_promise_complete(mail_server, NULL);
    else if (strcmp(word, "hard") == 0)
        send_hard_values();
    else if (strcmp(word, "text") == 0)
        send_text((size_t)first);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&bodies_run, 0, 0);
    async_set_error_handler(report, NULL);
    mail_server = async_promise_new(&mail_gate);
    for (int i = 1; i < argc; i++)
        carry_out(argv[i]);
    async_promise_complete(mail_server, NULL);
    if (async_shutdown() == ASYNC_OK) { /* otherwise a call may still be waiting at the gate */
        async_promise_release(mail_server);
        async_release(mail_gate);
    }
    return 0;
}
