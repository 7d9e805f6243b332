#include "executor/worker.h"

#include "executor/capacity.h"
#include "executor/pick.h"
#include "future/report.h"
#include "os/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Backoff ---- */

/* When a worker does better to hold back. Very short calls cost less than moving a cache line, so
 * they go fastest when one worker takes them, in batches, some way behind the caller.
 * None of this bears on correctness: every delay here is short, and ends by itself. */

/** How many calls had come through the shared queue to be run, at some time. All zeros is no
 * reading. */
typedef struct {
    instant time;
    size_t position;
} backoff_reading;

/** What a worker has seen since it was last idle. All zeros is a fresh start. */
typedef struct {
    size_t position;    /* after its last pop */
    size_t batch_end;   /* the same, when it last ran out of calls that it knew of */
    unsigned overtakes; /* pops before which another worker had taken calls */
    backoff_reading reading;
} backoff;

enum { BACKOFF_BATCH_PAUSES = 56, BACKOFF_LONG_BATCH = 96, BACKOFF_OVERTAKES_PER_READING = 16 };

/** Takes a new reading. Returns whether calls have gone too fast to share since the last one. */
static bool backoff_is_fast(backoff_reading *last, const executor_state *state);

/** Call it after running a call, or setting one aside. Returns whether to stand aside. */
static inline bool backoff_after_call(backoff *seen, const executor_state *state, queue_view view)
{
    size_t previous = seen->position;
    seen->position = view.position;
    if (previous == 0) { /* a lone call, perhaps with its caller waiting */
        seen->batch_end = view.position;
        return false;
    }
    if (unlikely(view.position != previous + 1 || view.has_set_aside) &&
        seen->overtakes++ % BACKOFF_OVERTAKES_PER_READING == 0 &&
        backoff_is_fast(&seen->reading, state))
        return true;
    if (unlikely(view.calls_left == 0)) {
        if (view.position - seen->batch_end < BACKOFF_LONG_BATCH && spin_can_help())
            spin_pause(BACKOFF_BATCH_PAUSES); /* it is too close behind the caller */
        seen->batch_end = view.position;
    }
    return false;
}

/** Naps for as long as other workers keep up that speed. */
static void backoff_stand_aside(const executor_state *state);

#define FAST_CALL INT64_C(250) /* nanoseconds */
#define NAP (200 * MICROSECOND)

static bool backoff_is_fast(backoff_reading *last, const executor_state *state)
{
    backoff_reading before = *last;
    size_t position = atomic_load_explicit(&state->queue.head.position, memory_order_relaxed) -
                      queue_count_set_aside(&state->queue);
    for (const call_deque *each = deques_first(&state->deques); each; each = each->next)
        position += (size_t)deque_held_pushes(each);
    *last = (backoff_reading){spin_clock(), position};
    return before.time != 0 &&
           last->time - before.time < FAST_CALL * (ptrdiff_t)(position - before.position);
}

static void backoff_stand_aside(const executor_state *state)
{
    backoff_reading last = {0};
    backoff_is_fast(&last, state);
    do
        spin_nap(NAP);
    while (backoff_is_fast(&last, state));
}

enum { LEAST_STACK = 32 << 10 }; /* that is left for a call which a waiting worker runs */

typedef struct {
    worker_context context;
    async_future *first;
    spinner patience;
    backoff backoff;
    picker picker;
    char name[];
} worker;

/* ---- Under the executor's lock ---- */

static void count_idle(executor_state *state, int searchers, int sleepers)
{
    state->workers.searchers += searchers;
    state->workers.sleeper_count += sleepers;
    bool needs_rousing = state->workers.searchers == 0 && state->workers.sleeper_count > 0;
    if (needs_rousing != atomic_load_explicit(&state->needs_rousing, memory_order_relaxed))
        atomic_store_explicit(&state->needs_rousing, needs_rousing, memory_order_relaxed);
}

/* Counts queued calls, and perhaps holes. */
static size_t count_work(executor_state *state)
{
    return queue_span(&state->queue) + deques_length(&state->deques);
}

latch *worker_rouse_sleeper(executor_state *state)
{
    list_node *node = list_take_first(&state->workers.sleepers);
    count_idle(state, 1, -1);
    queue_note_pause(&state->queue);
    return latch_open_quietly(&CONTAINER_OF(node, executor_sleeper, node)->gate);
}

static void note_size(async_executor *executor)
{
    executor_state *state = &executor->state;
    int threads = state->workers.threads, max = executor->config.max;
    atomic_store_explicit(&state->oversized, threads > max, memory_order_relaxed);
    atomic_store_explicit(&state->can_grow, threads < max && executor->config.kind == ASYNC_POOL,
                          memory_order_relaxed);
}

void worker_rouse_all(async_executor *executor)
{
    note_size(executor);
    capacity_reclaim_all(executor);
    while (executor->state.workers.sleeper_count > 0)
        latch_wake(worker_rouse_sleeper(&executor->state));
}

static void retire(worker_context *leaving)
{
    executor_state *state = &leaving->executor->state;
    leaving->retired = true;
    state->workers.threads--;
    atomic_store_explicit(&state->stands_by, false, memory_order_relaxed);
    note_size(leaving->executor);
    capacity_reclaim_all(leaving->executor);
    if (leaving->deque)
        leaving->deque->has_worker = false;
    leaving->deque = NULL;
    if (count_work(state) > 0)
        latch_wake(worker_rouse(state));
    progress_note(leaving->executor);
}

static bool may_time_out(const async_executor *executor)
{
    return executor->config.core_timeout || executor->state.workers.threads > executor->config.core;
}

/* Turns a searcher into a sleeper and back, dropping the lock in between.
 * Returns false if its keep-alive ran out. */
static bool sleep_until_roused(worker *self)
{
    async_executor *executor = self->context.executor;
    executor_state *state = &executor->state;
    executor_sleeper sleeper = {0};
    list_prepend(&state->workers.sleepers, &sleeper.node);
    count_idle(state, -1, 1);
    if (state->workers.searchers == 0 && deques_length(&state->deques) > 0)
        worker_rouse_sleeper(state); /* itself: that push came too early to see it asleep */
    instant deadline = may_time_out(executor) ? clock_after(executor->config.keep_alive) : NEVER;
    executor_unlock(executor);

    latch_wait(&sleeper.gate, deadline);
    spin_after_sleep(&self->patience, &sleeper.gate);
    stamp_note_pause(&self->context.stamps);

    executor_lock(executor);
    if (!list_is_linked(&sleeper.node))
        return true;
    list_remove(&state->workers.sleepers, &sleeper.node);
    count_idle(state, 1, -1);
    return false;
}

/* ---- A worker's life ---- */

static bool seems_to_have_work(const executor_state *state)
{
    const call_deque *each = deques_first(&state->deques);
    while (each && deque_length(each) == 0)
        each = each->next;
    return each || queue_span(&state->queue) > 0;
}

/* Drops the lock meanwhile. One worker polls at a time: more would only take CPUs from callers. */
static void poll_queue(worker *self)
{
    executor_state *state = &self->context.executor->state;
    state->workers.has_poller = true;
    executor_unlock(self->context.executor);
    spin_begin(&self->patience);
    while (!seems_to_have_work(state) && spin_again(&self->patience))
        continue;
    executor_lock(self->context.executor);
    state->workers.has_poller = false;
}

static bool may_stay(const async_executor *executor)
{
    return executor->state.phase != PHASE_CLOSED &&
           executor->state.workers.threads <= executor->config.max;
}

/* Returns when a call is queued, or with the worker retired. A worker is `spare` while
 * others take calls so fast that it would only slow them. One such worker stays a searcher, and
 * naps, so that callers wake no more; the others sleep. */
static void idle(worker *self, bool is_spare)
{
    async_executor *executor = self->context.executor;
    executor_state *state = &executor->state;
    bool may_poll = true;
    bool has_expired = false;

    executor_lock(executor);
    if (self->context.deque) {
        capacity_reclaim(executor, self->context.deque);
        deque_shrink(self->context.deque);
    }
    count_idle(state, 1, 0);
    progress_note(executor);
    for (;;) {
        bool has_work = seems_to_have_work(state);
        if (!has_work && (!may_stay(executor) || (has_expired && may_time_out(executor))))
            break;
        if (is_spare && state->workers.searchers == 1) {
            executor_unlock(executor);
            backoff_stand_aside(state);
            executor_lock(executor);
            is_spare = may_poll = false;
        } else if (has_work && !(is_spare && may_stay(executor))) {
            break;
        } else if (may_poll && !is_spare && !state->workers.has_poller) {
            poll_queue(self);
            may_poll = false;
        } else {
            backoff_reading asleep = {0};
            backoff_is_fast(&asleep, state);
            has_expired = !sleep_until_roused(self);
            is_spare = backoff_is_fast(&asleep, state);
            may_poll = !has_expired;
        }
    }
    count_idle(state, -1, 0);
    size_t work = count_work(state);
    if (work == 0 && (!may_stay(executor) || (has_expired && may_time_out(executor))))
        retire(&self->context);
    latch *next = work > 1 ? worker_rouse(state) : NULL;
    executor_unlock(executor);
    latch_wake(next);
}

/* For a worker whose next step is not a pop. */
static inline void settle_place(worker_context *own)
{
    if (own->owes_place)
        capacity_release(own->executor);
    own->owes_place = false;
}

static inline async_future *pop_shared(worker_context *own, queue_view *view)
{
    async_future *call = queue_pop_after(&own->executor->state.queue, view, own->owes_place);
    if (own->owes_place)
        capacity_announce(own->executor);
    own->owes_place = false;
    return call;
}

RARE static void retire_if_oversized(worker_context *own)
{
    settle_place(own);
    executor_lock(own->executor);
    if (own->executor->state.workers.threads > own->executor->config.max)
        retire(own);
    executor_unlock(own->executor);
}

/* Returns false if it finds no call. Sets `*is_spare` if it would do better to stand aside. */
static inline bool run_next(worker *self, bool *is_spare)
{
    worker_context *own = &self->context;
    executor_state *state = &own->executor->state;
    bool has_deques = deques_first(&state->deques) != NULL;
    if (has_deques)
        settle_place(own);
    async_future *call = has_deques ? pick_from_deques(&self->picker, own) : NULL;
    queue_view view;
    bool is_shared = !call && ((call = pop_shared(own, &view)) || view.has_set_aside);
    if (!call && !is_shared && has_deques)
        call = pick_by_stealing(&self->picker, own, is_spare);
    own->has_seen_more = is_shared && view.calls_left > 0;
    if (likely(call))
        call_run(call, RUN_HOLDS_CAPACITY);
    if (is_shared && !(own->deque && deque_length(own->deque) > 0))
        *is_spare = backoff_after_call(&self->backoff, state, view);
    return call || is_shared;
}

static void serve_queue(worker *self)
{
    executor_state *state = &self->context.executor->state;
    while (likely(!self->context.retired)) {
        if (unlikely(atomic_load_explicit(&state->oversized, memory_order_relaxed))) {
            retire_if_oversized(&self->context);
            if (self->context.retired)
                break;
        }
        bool is_spare = false;
        if (unlikely(!run_next(self, &is_spare) || is_spare) && !self->context.retired) {
            settle_place(&self->context);
            idle(self, is_spare);
            self->backoff = (backoff){0};
        }
    }
}

/* Each worker that ends joins the one before it, so at most one is ever left to join. */
static void sign_off(worker_context *own)
{
    if (own->excused) {
        pthread_detach(pthread_self());
        return;
    }
    executor_state *state = &own->executor->state;
    executor_lock(own->executor);
    if (!own->retired)
        retire(own);
    context_unlist(own);
    bool has_previous = state->workers.has_unjoined;
    pthread_t previous = state->workers.unjoined;
    state->workers.has_unjoined = true;
    state->workers.unjoined = pthread_self();
    progress_note(own->executor);
    executor_unlock(own->executor);
    if (has_previous)
        pthread_join(previous, NULL);
}

void worker_join_last(async_executor *executor)
{
    executor_lock(executor);
    bool has_unjoined = executor->state.workers.has_unjoined;
    pthread_t unjoined = executor->state.workers.unjoined;
    executor->state.workers.has_unjoined = false;
    executor_unlock(executor);
    if (has_unjoined && !pthread_equal(unjoined, pthread_self()))
        pthread_join(unjoined, NULL);
}

/* A body may have ended the thread, and then another takes its place. */
static void worker_exit(void *argument)
{
    worker *self = argument;
    async_executor *executor = self->context.executor;
    current_context = &self->context;
    current_scope = NULL;
    context_forget_function();
    if (self->context.call)
        call_abandon(self->context.call, RUN_HOLDS_CAPACITY);
    if (!self->context.retired && executor->config.kind == ASYNC_POOL) {
        executor_lock(executor);
        retire(&self->context);
        int error = count_work(&executor->state) > 0 ? worker_start(executor, NULL) : 0;
        capacity_wake_all(executor);
        executor_unlock(executor);
        worker_report_error(executor, error);
    }
    report_run_hook(executor->config.on_thread_stop, executor->config.context);

    sign_off(&self->context);
    current_context = NULL;
    thread_end();
    free(self);
    executor_release(executor);
}

__attribute__((noinline)) static void worker_serve(worker *self)
{
    const async_executor_config *config = &self->context.executor->config;
    size_t reserve = config->stack / 8 > LEAST_STACK ? config->stack / 8 : LEAST_STACK;
    self->context.stack_limit = (uintptr_t)__builtin_frame_address(0) - (config->stack - reserve);
    report_run_hook(config->on_thread_start, config->context);
    if (self->first)
        call_run(self->first, RUN_HOLDS_CAPACITY);
    if (config->kind == ASYNC_POOL)
        serve_queue(self);
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    thread_begin(self->name);
    current_context = &self->context;
    pthread_cleanup_push(worker_exit, self);
    worker_serve(self);
    pthread_cleanup_pop(1);
    return NULL;
}

void worker_rouse_for_deque(async_executor *executor)
{
    executor_lock(executor);
    latch *roused = worker_rouse(&executor->state);
    executor_unlock(executor);
    latch_wake(roused);
}

static worker_context *outermost_context(void)
{
    worker_context *own = current_context;
    while (own->outer)
        own = own->outer;
    return own;
}

static void run_for_waiter(worker_context *own, async_future *call)
{
    async_future *outer = own->helped;
    own->helped = call;
    call_run(call, RUN_OUTSIDE);
    own->helped = outer;
}

help worker_help(async_executor *pool, async_future *call)
{
    if (!atomic_load(&call->queued))
        return NOT_QUEUED;
    if (call_needs_screening(call)) /* which misses one that is just being pushed */
        executor_screen(pool);
    executor_lock(pool);
    bool has_free_worker = pool->state.workers.searchers + pool->state.workers.sleeper_count > 0;
    bool is_taken =
        !has_free_worker && !call_needs_screening(call) && executor_withdraw(pool, call);
    executor_unlock(pool);
    if (!is_taken)
        return has_free_worker ? LEFT_TO_OTHERS : NOT_QUEUED;
    capacity_release(pool);
    if (context_has_stack_left(outermost_context())) {
        run_for_waiter(outermost_context(), call);
    } else {
        counters_add(&pool->state.counters, COUNT_CANCELLED, 1);
        call_refuse(call,
                    call_failure(call, ASYNC_NO_MEMORY,
                                 "the calls that wait for it have used up the 'stack'", false));
    }
    return HELPED;
}

bool worker_help_within(async_executor *pool, const async_future *running)
{
    worker_context *own = outermost_context();
    async_future *call = NULL;
    for (call_deque *each = deques_first(&pool->state.deques);
         each && !call && context_has_stack_left(own); each = each->next) {
        if (each != own->deque && deque_length(each) > 0)
            call = deque_steal(each, running);
    }
    if (call) {
        capacity_release(pool);
        run_for_waiter(own, call);
    }
    return call != NULL;
}

/* ---- Starting and replacing workers ---- */

static int start(async_executor *executor, async_future *first, bool drops_lock)
{
    executor_state *state = &executor->state;
    size_t name_size = strlen(executor->prefix) + sizeof "18446744073709551615";
    worker *started = malloc(sizeof *started + name_size);
    if (!started)
        return ENOMEM;
    *started = (worker){.context = {.executor = executor, .is_worker = true}, .first = first};
    snprintf(started->name, name_size, "%s%llu", executor->prefix,
             state->workers.threads_named + 1);
    started->context.thread = started->name;
    context_list(&started->context);

    executor_retain(executor);
    state->workers.threads_named++;
    int threads = ++state->workers.threads;
    note_size(executor);

    if (drops_lock)
        executor_unlock(executor);
    pthread_t thread;
    int error = thread_start(&thread, executor->config.stack, worker_main, started);
    if (drops_lock)
        executor_lock(executor);
    if (!error) {
        if (threads > state->workers.peak_threads)
            state->workers.peak_threads = threads;
        return 0;
    }
    state->workers.threads--;
    state->workers.threads_named -= !drops_lock;
    note_size(executor);
    context_unlist(&started->context);
    free(started);
    progress_note(executor);
    executor_release(executor);
    return error;
}

int worker_start(async_executor *executor, async_future *first)
{
    return start(executor, first, false);
}

int worker_start_unlocked(async_executor *executor, async_future *call)
{
    return start(executor, call, true);
}

int worker_start_core(async_executor *executor, size_t most)
{
    int error = 0;
    for (; !error && most > 0 && !is_simulated() &&
           executor->state.workers.threads < executor->config.core;
         most--)
        error = worker_start(executor, NULL);
    return error;
}

async_status worker_report_error(const async_executor *executor, int error)
{
    if (!error)
        return ASYNC_OK;
    return report_problem(ASYNC_NO_MEMORY, executor->name, "cannot start a thread: %s",
                          strerror(error));
}

async_status worker_prestart(async_executor *executor)
{
    if (!executor->config.prestart)
        return ASYNC_OK;
    executor_lock(executor);
    executor_note_use(executor);
    int error = executor->state.phase == PHASE_OPEN ? worker_start_core(executor, SIZE_MAX) : 0;
    executor_unlock(executor);
    return worker_report_error(executor, error);
}

static void excuse(worker_context *own)
{
    async_executor *executor = own->executor;
    executor_state *state = &executor->state;
    int error = 0;
    executor_lock(executor);
    own->excused = true;
    context_unlist(own);
    if (own->is_worker && !own->retired)
        retire(own);
    if (own->is_worker) /* its call holds capacity, and may never give it back */
        capacity_extend(executor);
    if (own->is_worker && count_work(state) > 0 && state->workers.threads < executor->config.max)
        error = worker_start(executor, NULL);
    capacity_wake_all(executor);
    executor_unlock(executor);
    worker_report_error(executor, error);
}

/* Workers that wait for the future will excuse themselves in turn. */
static void mark_stalled(async_future *future)
{
    if (future && !(future_mark(future, FUTURE_STALLED) & FUTURE_STALLED))
        watch_nudge(future);
}

void worker_excuse_this_thread(void)
{
    agenda_finish_all();
    for (worker_context *each = current_context; each; each = each->outer) {
        if (!each->excused)
            excuse(each);
    }
    for (const scope *each = current_scope; each; each = each->outer) {
        mark_stalled(each->call);
        if (each->call)
            executor_hooks.stall(each->call);
        if (each->keeps_stage)
            mark_stalled(each->stage);
    }
    progress_announce();
}
