#include "executor/drain.h"

#include "base/text.h"
#include "executor/capacity.h"
#include "executor/loop.h"
#include "executor/run.h"
#include "executor/worker.h"
#include "future/body.h"
#include "future/report.h"

#include <stdio.h>

enum { PATIENCE_MS = 3000 }; /* a longer drain says what it waits for */

/* Needs the executor's lock. */
static bool is_idle(async_executor *executor)
{
    return executor_active(executor) == 0 && executor_queued(executor) == 0 &&
           executor_gated(executor) == 0;
}

/* A loop's calls run on its own thread, or on this one if it has none. */
static void serve_loop(async_executor *executor)
{
    if ((loop_is_this_threads(executor) || loop_is_unattended(executor)) &&
        queue_length(&executor->state.queue) > 0)
        loop_run(executor);
}

bool drain_until_idle(async_executor *executor, instant deadline)
{
    executor_lock(executor);
    executor->state.drain.observers++;
    bool idle;
    for (bool in_time = true;; in_time = clock_now() < deadline) {
        executor_unlock(executor);
        unsigned ticket = progress_ticket();
        serve_loop(executor);
        executor_lock(executor);
        idle = is_idle(executor);
        if (idle || !in_time)
            break;
        executor_unlock(executor);
        progress_wait(ticket, deadline);
        executor_lock(executor);
    }
    executor->state.drain.observers--;
    executor_unlock(executor);
    return idle;
}

/* ---- Closing ---- */

static async_executor *next_of(async_executor *only, async_executor *previous)
{
    return !only ? registry_next(previous) : previous ? NULL : only;
}

/* Needs the executor's lock. */
static void enter_phase(async_executor *executor, executor_phase phase)
{
    if (executor->state.phase >= phase)
        return;
    executor->state.phase = phase;
    capacity_wake_all(executor);
    worker_rouse_all(executor);
}

static void begin_closing(async_executor *executor, instant start)
{
    executor_lock(executor);
    if (executor->state.phase == PHASE_OPEN)
        executor->state.drain.deadline = clock_add(start, executor->config.await);
    enter_phase(executor, executor->config.wait ? PHASE_DRAINING : PHASE_CLOSED);
    if (!executor->config.wait)
        atomic_store(&executor->state.stopping, true);
    executor_unlock(executor);
}

static void cancel_calls(async_executor *executor, bool is_overdue)
{
    scope_wake_interrupted();
    for (async_future *call; (call = deques_pop(&executor->state.deques)) ||
                             (call = queue_pop(&executor->state.queue));) {
        capacity_release(executor);
        call_shut_out(call);
    }
    executor_hooks.end_holds(executor, is_overdue);
}

/* Writes such as "2 running (resize, upload), 17 queued". Needs the executor's lock. */
static void describe_work(async_executor *executor, char *text, size_t size)
{
    char names[256];
    text_buffer listed = text_in_array(names, sizeof names);
    for (list_node *node = executor->state.contexts.all.first; node; node = node->next) {
        const async_abi_function *running =
            atomic_load(&CONTAINER_OF(node, worker_context, node)->running);
        if (running)
            text_printf(&listed, "%s%s", listed.length > 0 ? ", " : "", running->name);
    }
    snprintf(text, size, "%d running (%s), %zu queued", executor_active(executor),
             names[0] ? names : "hooks or callbacks",
             executor_queued(executor) + executor_gated(executor));
}

/* What one pass over the executors found. */
typedef struct {
    bool waiting;  /* for one that still has time */
    bool overdue;  /* one is busy past its `await` */
    instant until; /* the next `await` runs out */
    unsigned long long admitted;
} survey;

typedef enum { UNTIL_IDLE, UNTIL_THREADS_END } goal;

static void look_at(async_executor *executor, goal wanted, bool speak, survey *found)
{
    executor_state *state = &executor->state;
    serve_loop(executor);

    char work[320] = "";
    executor_lock(executor);
    if (!state->drain.overdue)
        found->admitted +=
            executor_submitted(executor) - counters_read(&state->counters, COUNT_REJECTED);
    bool idle = is_idle(executor);
    bool busy = !idle || (wanted == UNTIL_THREADS_END && state->contexts.all.first);
    instant deadline = state->drain.deadline;
    bool overdue = busy && deadline <= clock_now();
    bool is_news = overdue && !state->drain.overdue;
    if (is_news || (busy && speak))
        describe_work(executor, work, sizeof work);
    if (is_news) {
        state->drain.overdue = true;
        enter_phase(executor, PHASE_CLOSED);
    }
    executor_unlock(executor);

    if (is_news && executor->config.reject == ASYNC_PERSIST)
        cancel_calls(executor, true); /* which stores them */
    else if (is_news)
        executor_hooks.end_holds(executor, true);
    found->overdue |= overdue;
    if (busy && !overdue) {
        found->waiting = true;
        found->until = clock_earlier(found->until, deadline);
    }
    if (is_news)
        report_problem(ASYNC_TIMEOUT, executor->name, "'await' ran out with %s", work);
    else if (busy && speak)
        fprintf(stderr, "asyncrt: waiting for executor '%s': %s\n", executor->name, work);
}

/* Returns false if some executor's `await` ran out. Sets `*speak_at` to NEVER once it speaks. */
static bool wait_for(async_executor *only, goal wanted, instant *speak_at)
{
    /* A call may hop to an executor that this pass has already seen idle. So it is over only when
     * two passes in a row find all idle, and nothing admitted in between. */
    survey before = {.waiting = true};
    for (;;) {
        unsigned ticket = progress_ticket();
        bool speak = *speak_at <= clock_now();
        if (speak)
            *speak_at = NEVER;
        survey now = {.until = *speak_at};
        for (async_executor *each = NULL; (each = next_of(only, each));)
            look_at(each, wanted, speak, &now);
        if (!now.waiting && !before.waiting && now.admitted == before.admitted)
            return !now.overdue;
        if (now.waiting)
            progress_wait(ticket, now.until);
        before = now;
    }
}

/* Its `await` may have gone by while other executors drained, so stop hooks get their own. */
static void dismiss_workers(async_executor *executor)
{
    long await = executor->config.await;
    executor_lock(executor);
    if (is_idle(executor)) {
        queue_forget(&executor->state.queue);
        executor->state.drain.deadline = clock_after(await > PATIENCE_MS ? await : PATIENCE_MS);
        executor->state.drain.overdue = false;
    }
    enter_phase(executor, PHASE_CLOSED);
    executor_unlock(executor);
}

/* Each attempt to destroy an executor gets its whole `await`. */
static void restart_await(async_executor *executor)
{
    executor_lock(executor);
    executor->state.drain.deadline = clock_after(executor->config.await);
    executor->state.drain.overdue = false;
    executor_unlock(executor);
}

async_status drain_and_close(async_executor *only)
{
    instant start = clock_now();
    instant speak_at = clock_add(start, PATIENCE_MS);
    if (only)
        restart_await(only);
    else
        registry_advance_phase(PHASE_DRAINING);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        begin_closing(each, start);
    for (async_executor *each = NULL; (each = next_of(only, each));) {
        if (!each->config.wait)
            cancel_calls(each, false);
    }
    wait_for(only, UNTIL_IDLE, &speak_at);

    if (!only)
        registry_advance_phase(PHASE_CLOSED);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        dismiss_workers(each);
    bool ended = wait_for(only, UNTIL_THREADS_END, &speak_at);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        worker_join_last(each);
    return ended ? ASYNC_OK : ASYNC_TIMEOUT;
}
