#include "histories/log/log.h"

#include <err.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

_Atomic long long simulated_time = -1;

long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return simulated_time >= 0 ? simulated_time : time.tv_sec * 1000 * MS + time.tv_nsec / 1000;
}

void record(event news)
{
    news.time = now();
    int log = open("log", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (write(log, &news, sizeof news) != sizeof news)
        err(1, "cannot write the log");
    close(log);
}

int read_log(event events[MAX_EVENTS])
{
    int log = open("log", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(log, events, MAX_EVENTS * sizeof *events);
    if (size < 0)
        err(1, "cannot read the log");
    close(log);
    return (int)((size_t)size / sizeof *events);
}

static void print_number(FILE *out, const char *name, int number)
{
    if (number)
        fprintf(out, " %s=%d", name, number);
}

static void print_event(FILE *out, const event *it)
{
#define AS_WORDS(kind, value) {#kind, value},
    static const struct {
        const char *kind, *value;
    } words[] = {EVENT_KINDS(AS_WORDS)};

    fprintf(out, it->process ? "p%-2d %s" : "%3.0d %s", it->process, words[it->kind].kind);
    if (it->call.id || it->call.function)
        fprintf(out, " %s",
                it->call.function < FUNCTIONS ? functions[it->call.function].name[OLD] : "all");
    if (it->call.id >= FUNCTIONS)
        fprintf(out, " %d key=%d", it->call.id, it->call.key);
    if (*words[it->kind].value)
        fprintf(out, " %s=%d", words[it->kind].value, it->value);
    if (it->kind == MADE) {
        print_number(out, "delay", it->call.delay_ms);
        print_number(out, "snooze", it->call.snooze_ms);
        print_number(out, "failures", it->call.failures);
        print_number(out, "batch", it->call.batch);
        print_number(out, "after", it->call.after);
        print_number(out, "priority", it->call.priority);
        print_number(out, "child", it->call.child);
    }
    static const char *const states[STATES] = {"pending", "running", "done", "dead", "cancelled"};
    for (int state = 0; state < STATES; state++)
        print_number(out, states[state], it->counts[state]);
    for (int job = FIRST_JOB; job < FUNCTIONS; job++) {
        if (it->jobs & 1 << job)
            fprintf(out, " +%s", functions[job].name[OLD]);
    }
    fputc('\n', out);
}

void print_log(FILE *out)
{
    static event events[MAX_EVENTS];
    for (int i = 0, count = read_log(events); i < count; i++) {
        fprintf(out, "#%-4d %8.1f ms  ", i, (double)(events[i].time - events[0].time) / MS);
        print_event(out, &events[i]);
    }
}
