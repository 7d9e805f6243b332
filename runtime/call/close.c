#include "call/close.h"

#include "base/text.h"
#include "base/timer.h"
#include "call/gate.h"
#include "executor/loop.h"
#include "executor/worker.h"
#include "future/body.h"

#include <stdio.h>

enum {
    PATIENCE_MS = 3000, /* a longer drain says what it waits for */
    HALT_MS = 2000,     /* the exiting thread may hold a lock that running calls want */
};

/* ---- Idleness ---- */

/* Counts the calls that it has accepted and that have not ended. Needs its lock. */
static unsigned long long count_unfinished(async_executor *executor)
{
    unsigned long long others = (unsigned long long)executor->state.room.callers;
    for (counter outcome = COUNT_REJECTED; outcome < COUNT_KINDS; outcome++)
        others += contexts_count(executor, outcome);
    return contexts_count(executor, COUNT_SUBMITTED) - others;
}

static atomic_bool was_interrupted;

void executors_note_interruption(void)
{
    was_interrupted = true;
}

/* Needs the executor's lock. */
static bool is_idle(async_executor *executor)
{
    unsigned long long unfinished = executor_active(executor) == 0 ? count_unfinished(executor) : 2;
    return unfinished == 0 || (unfinished == 1 && was_interrupted &&
                               executor_queued(executor) == 0 && !executor->state.drain.has_held);
}

/* Sleeps until there is progress. Returns ASYNC_INVALID if the executor never can become idle. */
static async_status sleep_for(waiter *self, instant deadline)
{
    if (!halt.is_on) /* which interrupts all, but spares the exiting body's members */
        scope_pass_on_interrupts();
    self->verdict = VERDICT_NONE;
    waiter_sleep(self, deadline);
    worker_obey(self);
    return self->verdict != VERDICT_CIRCLE
               ? ASYNC_OK
               : report_problem(ASYNC_INVALID, self->executor->name,
                                "its calls wait for the call that waits for them");
}

static waiter waiter_for(async_executor *executor, bool is_unlimited)
{
    agendas_catch_up();
    return (waiter){.kind = WAIT_FOR_IDLE,
                    .executor = executor,
                    .is_task = executor && is_unlimited && thread_is_in_task()};
}

async_status executor_await_idle(async_executor *executor, instant deadline)
{
    waiter self = waiter_for(executor, deadline == NEVER);
    executor->state.drain.observers++;
    async_status status = ASYNC_OK;
    while (status == ASYNC_OK) {
        self.ticket = progress_ticket();
        loop_serve(executor);
        executor_lock(executor);
        bool is_over = is_idle(executor) && !halt.is_on; /* or its caller would carry on */
        executor_unlock(executor);
        if (is_over)
            break;
        status = clock_now() >= deadline ? ASYNC_TIMEOUT : sleep_for(&self, deadline);
    }
    executor->state.drain.observers--;
    return status;
}

/* ---- Modes ---- */

static async_executor *next_of(async_executor *only, async_executor *previous)
{
    return !only ? registry_next(previous) : previous ? NULL : only;
}

/* Needs the executor's lock. */
static void enter_mode(async_executor *executor, executor_mode mode)
{
    if (executor->state.mode >= mode)
        return;
    executor->state.mode = mode;
    worker_rouse_all(executor);
}

/* Each attempt to destroy an executor gets its whole `await`. */
static void begin_closing(async_executor *executor, instant start, bool is_fresh_attempt)
{
    executor_state *state = &executor->state;
    executor_lock(executor);
    if (state->mode == MODE_OPEN || is_fresh_attempt) {
        state->drain.deadline = clock_add(start, executor->config.await);
        state->drain.overdue = false;
    }
    enter_mode(executor, executor->config.wait || halt.is_on ? MODE_DRAINING : MODE_CLOSED);
    if (!executor->config.wait)
        atomic_store(&state->stopping, true);
    executor_unlock(executor);
}

void executors_halt(body_id spared)
{
    halt.spared = spared;
    halt.deadline = clock_after(HALT_MS);
    halt.is_on = true;
    for (async_executor *each = NULL; (each = registry_next(each));)
        atomic_store(&each->state.stopping, true);
    scope_wake_interrupted();
}

/* Cancels, stores or drops the calls that have not started. */
static void shut_out_waiting(async_executor *executor, bool is_overdue)
{
    for (async_future *call; (call = executor_evict(executor, call_heeds_stop));)
        call_shut_out(call);
    gates_end_holds(executor, is_overdue);
}

/* ---- Waiting ---- */

/* Writes such as "2 running (resize, upload), 17 queued". Needs the executor's lock. */
static void describe_work(async_executor *executor, char *text, size_t size)
{
    char names[256];
    text_buffer listed = text_in_array(names, sizeof names);
    unsigned long long waiting = count_unfinished(executor);
    for (EACH(worker_context, each, executor->state.contexts.all, node)) {
        const async_abi_function *running = atomic_load(&each->running);
        if (running) {
            text_printf(&listed, "%s%s", listed.length > 0 ? ", " : "", running->name);
            waiting -= waiting > 0;
        }
    }
    snprintf(text, size, "%d running (%s), %llu queued", executor_active(executor),
             names[0] ? names : "hooks or callbacks", waiting);
}

/* What one pass over the executors found. */
typedef struct {
    bool waiting;  /* for one that still has time */
    bool overdue;  /* one is busy past its `await` */
    instant until; /* the next `await` runs out */
    unsigned long long admitted;
} survey;

typedef enum { UNTIL_IDLE, UNTIL_THREADS_END } goal;

static visit_step note_any(call_policy *held, instant due, void *has_held)
{
    (void)held, (void)due;
    *(bool *)has_held = true;
    return VISIT_NEXT_LIST;
}

static void look_at(async_executor *executor, goal wanted, bool speak, survey *found)
{
    executor_state *state = &executor->state;
    if (executor_is_stopping(executor))
        shut_out_waiting(executor, false);
    loop_serve(executor);
    bool has_held = false;
    if (was_interrupted)
        gates_visit_held(executor, note_any, &has_held);

    char work[320] = "";
    executor_lock(executor);
    state->drain.has_held = has_held;
    if (!state->drain.overdue)
        found->admitted +=
            contexts_count(executor, COUNT_SUBMITTED) - contexts_count(executor, COUNT_REJECTED);
    bool busy = !is_idle(executor) || (wanted == UNTIL_THREADS_END && state->contexts.all.first);
    instant deadline = halt.is_on ? halt.deadline : state->drain.deadline;
    bool overdue = busy && deadline <= clock_now();
    bool is_news = overdue && !state->drain.overdue;
    if (is_news || (busy && speak))
        describe_work(executor, work, sizeof work);
    if (is_news) {
        state->drain.overdue = true;
        enter_mode(executor, MODE_CLOSED);
    }
    executor_unlock(executor);

    if (is_news && (executor->config.reject == ASYNC_PERSIST || executor_is_stopping(executor)))
        shut_out_waiting(executor, true);
    found->overdue |= overdue;
    if (busy && !overdue) {
        found->waiting = true;
        found->until = clock_earlier(found->until, deadline);
    }
    if (is_news && !halt.is_on)
        report_problem(ASYNC_TIMEOUT, executor->name, "'await' ran out with %s", work);
    else if (busy && speak && !halt.is_on)
        fprintf(stderr, "asyncrt: waiting for executor '%s': %s\n", executor->name, work);
}

/* Returns ASYNC_TIMEOUT if some executor's `await` has run out, even if it has become idle since.
 * Sets `*speak_at` to NEVER once it speaks. */
static async_status wait_for(async_executor *only, goal wanted, instant *speak_at)
{
    waiter self = waiter_for(only, only && only->config.await == ASYNC_FOREVER);
    async_status status = ASYNC_OK;
    /* A call may hop to an executor that this pass has already seen idle. So it is over only when
     * two passes in a row find all idle, and nothing admitted in between. */
    survey before = {.waiting = true};
    for (;;) {
        timer_catch_up(); /* an alarm that a call was too late to cancel still admits its action */
        self.ticket = progress_ticket();
        bool speak = *speak_at <= clock_now();
        if (speak)
            *speak_at = NEVER;
        survey now = {.until = *speak_at};
        for (async_executor *each = NULL; (each = next_of(only, each));)
            look_at(each, wanted, speak, &now);
        status = now.overdue ? ASYNC_TIMEOUT : status;
        if (!now.waiting && !before.waiting && now.admitted == before.admitted)
            return status;
        if (now.waiting && sleep_for(&self, now.until) != ASYNC_OK)
            return ASYNC_INVALID;
        before = now;
    }
}

/* Its `await` may have gone by while other executors drained, so stop hooks get their own. */
static void dismiss_workers(async_executor *executor)
{
    long await = executor->config.await;
    executor_lock(executor);
    if (is_idle(executor)) {
        deque_shrink(&executor->state.queue);
        executor->state.drain.deadline = clock_after(await > PATIENCE_MS ? await : PATIENCE_MS);
        executor->state.drain.overdue = false;
    }
    enter_mode(executor, MODE_CLOSED);
    executor_unlock(executor);
}

static void end_closing(async_executor *executor)
{
    executor_lock(executor);
    executor->state.drain.is_over = true;
    executor_unlock(executor);
    worker_join_last(executor);
}

async_status executors_close(async_executor *only)
{
    instant start = clock_now();
    instant speak_at = clock_add(start, PATIENCE_MS);
    if (!only)
        registry_advance_mode(MODE_DRAINING);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        begin_closing(each, start, only != NULL);
    scope_wake_interrupted();
    for (async_executor *each = NULL; (each = next_of(only, each));)
        policies_end_holds(each);
    async_status drained = wait_for(only, UNTIL_IDLE, &speak_at);
    if (drained == ASYNC_INVALID)
        return drained;

    if (!only)
        registry_advance_mode(MODE_CLOSED);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        dismiss_workers(each);
    async_status ended = wait_for(only, UNTIL_THREADS_END, &speak_at);
    for (async_executor *each = NULL; (each = next_of(only, each));)
        end_closing(each);
    return only && halt.is_on ? ASYNC_CANCELLED : drained != ASYNC_OK ? drained : ended;
}
