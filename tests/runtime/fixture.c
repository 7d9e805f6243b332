#include "runtime/fixture.h"

#include "config/settings.h"
#include "executor/waiter.h"
#include "os/futex.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void gate_open(gate *which)
{
    atomic_store(&which->is_open, 1);
    futex_wake(&which->is_open, INT_MAX);
}

void gate_pass(gate *which)
{
    while (!atomic_load(&which->is_open))
        futex_wait(&which->is_open, 0, NEVER);
}

/* ---- Tasks ---- */

void note(void *context)
{
    static atomic_int jobs_started;
    job *self = context;
    self->order = ++jobs_started;
    snprintf(self->thread, sizeof self->thread, "%s", async_thread_name());
    self->runs++;
    gate_open(&self->started);
}

void hold(void *context)
{
    job *self = context;
    note(self);
    gate_pass(&self->may_end);
}

void sleep_then_hold(void *context)
{
    job *self = context;
    note(self);
    assert_outcome(async_sleep(ASYNC_FOREVER), ASYNC_INTERRUPTED);
    gate_pass(&self->may_end);
}

void discard(void *context)
{
    job *self = context;
    self->discards++;
}

void nothing(void *context)
{
    (void)context;
}

void fail_with_7(void *context)
{
    (void)context;
    async_fail(7, "no %s", "luck");
}

async_future *supply_42(void *context)
{
    (void)context;
    return ASYNC_RESULT(42);
}

async_future *occupy(async_executor *executor, job *holder)
{
    async_future *future = async_submit(executor, hold, holder, discard);
    gate_pass(&holder->started);
    return future;
}

async_status finish(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status;
}

int finish_with_int(async_future *future)
{
    int value = 0;
    async_status status = async_get(future, &value);
    async_release(future);
    if (status != ASYNC_OK) /* every assertion that Check makes costs a write */
        assert_outcome(status, ASYNC_OK);
    return value;
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

void join_thread(pthread_t thread)
{
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
}

/* ---- Executors ---- */

async_executor_config settings(const char *text)
{
    async_executor_config config = async_executor_defaults();
    char *rest = format_text("%s", text);
    for (char *value; (value = strsep(&rest, " ")) && *value;) {
        const char *key = strsep(&value, "=");
        problem why = {0};
        ck_assert_msg(settings_apply(&config, key, value, &why), "%s", why.text);
    }
    return config;
}

async_executor *create_with(const char *name, async_executor_config config)
{
    async_executor *executor;
    assert_outcome(async_executor_create(name, &config, &executor), ASYNC_OK);
    return executor;
}

async_executor *create(const char *name, const char *text)
{
    return create_with(name, settings(text));
}

async_executor_stats stats_of(async_executor *executor)
{
    async_executor_stats stats;
    async_executor_snapshot(executor, &stats);
    return stats;
}

bool serve_if_loop(async_executor *executor)
{
    return executor->config.kind == ASYNC_LOOP && async_executor_fd(executor) >= 0;
}

int waiting_tasks(void)
{
    int count = 0;
    waiters_freeze();
    for (const waiter *each = NULL; (each = waiters_next(each));)
        count += each->is_task;
    waiters_thaw();
    return count;
}

/* ---- The error handler ---- */

static reported_error errors[16];
static atomic_int errors_recorded;

#define COPY_TEXT(to, from) snprintf(to, sizeof(to), "%s", from)

static void record_error(const async_error *error, void *context)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    (void)context;
    pthread_mutex_lock(&mutex);
    if (errors_recorded < COUNT_OF(errors)) {
        reported_error *kept = &errors[errors_recorded];
        kept->status = error->status;
        kept->code = error->code;
        COPY_TEXT(kept->message, error->message);
        COPY_TEXT(kept->function, error->function);
        COPY_TEXT(kept->arguments, error->arguments);
        COPY_TEXT(kept->executor, error->executor);
        COPY_TEXT(kept->thread, async_thread_name());
    }
    errors_recorded++;
    pthread_mutex_unlock(&mutex);
}

void record_errors(void)
{
    async_set_error_handler(record_error, NULL);
}

int error_count(void)
{
    return errors_recorded;
}

const reported_error *error_number(int index)
{
    ck_assert_int_lt(index, error_count());
    return &errors[index];
}

void capture_stderr(void)
{
    int file = open("stderr", O_WRONLY | O_CREAT | O_APPEND, 0600);
    ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
}

const char *captured_stderr(void)
{
    return read_file("stderr");
}

int exit_status_of(void (*scenario)(void))
{
    pid_t child = fork();
    if (child == 0) {
        scenario();
        exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
