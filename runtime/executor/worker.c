#include "executor/worker.h"

#include "executor/backoff.h"
#include "executor/pick.h"
#include "os/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_STACK = 32 << 10, /* that is left for a call which a waiting worker runs */
    SHRINK_AFTER_MS = 500,  /* so that bursts do not pay each for growing the queue again */
};

typedef struct {
    worker_context context;
    async_future *first;
    spinner patience;
    backoff backoff;
    picker picker;
    char name[];
} worker;

typedef struct {
    list_node node;
    latch wake;
} sleeper;

/* ---- Under the executor's lock ---- */

static void count_idle(executor_state *state, int searchers, int sleepers)
{
    state->workers.searchers += searchers;
    state->workers.sleeper_count += sleepers;
    bool needs_rousing = state->workers.searchers == 0 && state->workers.sleeper_count > 0;
    if (needs_rousing != HINT(state->needs_rousing))
        SET_HINT(state->needs_rousing, needs_rousing);
}

static size_t count_own_calls(const executor_state *state)
{
    return state->has_own_calls ? deques_length(deque_next(&state->queue)) : 0;
}

/* It may count a call that is just being taken. */
static size_t count_work(const executor_state *state)
{
    return ring_tail(&state->queue.ring) - ring_head(&state->queue.ring) + count_own_calls(state);
}

/* So that workers need not look into them all, until one is used again. */
static void forget_deques_if_idle(async_executor *executor)
{
    executor_state *state = &executor->state;
    if (state->has_own_calls && executor_active(executor) == 0 && count_own_calls(state) == 0) {
        state->has_own_calls = false;
        state->takes_own_calls = false;
    }
}

latch *worker_rouse_sleeper(executor_state *state)
{
    list_node *node = list_take_first(&state->workers.sleepers);
    count_idle(state, 1, -1);
    ring_note_pause(&state->queue.ring);
    return latch_open_quietly(&CONTAINER_OF(node, sleeper, node)->wake);
}

static void note_size(async_executor *executor)
{
    executor_state *state = &executor->state;
    int threads = state->workers.threads, max = executor->config.max;
    SET_HINT(state->checks_in, threads > max || state->spares > 0 || state->mode == MODE_CLOSED);
    SET_HINT(state->can_grow, threads < max && executor->kind->has_workers);
    SET_HINT(state->takes_own_calls, false);
    if (state->used && !executor->fault)
        room_resize(executor, executor->kind->count_places(executor));
}

void worker_rouse_all(async_executor *executor)
{
    note_size(executor);
    forget_deques_if_idle(executor);
    room_wake_all(executor);
    while (executor->state.workers.sleeper_count > 0)
        latch_wake(worker_rouse_sleeper(&executor->state));
}

static void join_threads(worker_context *joining)
{
    executor_state *state = &joining->executor->state;
    if (joining->role == CONTEXT_SPARE)
        atomic_fetch_add(&state->spares, 1);
    else
        state->workers.threads++;
    if (joining->role == CONTEXT_WORKER)
        joining->deque = deques_adopt(&state->queue);
}

static void leave_threads(worker_context *leaving)
{
    if (leaving->role == CONTEXT_SPARE)
        atomic_fetch_sub(&leaving->executor->state.spares, 1);
    else
        leaving->executor->state.workers.threads--;
    if (leaving->deque)
        leaving->deque->has_worker = false;
    leaving->deque = NULL;
    leaving->retired = true;
}

static void retire(worker_context *leaving)
{
    async_executor *executor = leaving->executor;
    executor_state *state = &executor->state;
    leave_threads(leaving);
    SET_HINT(state->stands_by, false);
    note_size(executor);
    if (leaving->role == CONTEXT_WORKER)
        room_wake_all(executor); /* the pool may grow again */
    if (HINT(state->needs_rousing) && count_work(state) > 0)
        latch_wake(worker_rouse(state));
    if (leaving->role == CONTEXT_SPARE)
        progress_announce(); /* to the thread in whose place it ran */
    else
        progress_note(executor);
}

/* For a thread that leaves in the middle of things. Returns 0 or an errno value. */
static int retire_and_replace(worker_context *leaving)
{
    async_executor *executor = leaving->executor;
    if (leaving->retired || leaving->role == CONTEXT_GUEST)
        return 0;
    retire(leaving);
    bool is_needed = leaving->role == CONTEXT_WORKER && count_work(&executor->state) > 0 &&
                     executor->state.workers.threads < executor->config.max;
    return is_needed ? worker_start(executor, CONTEXT_WORKER, NULL) : 0;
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
    call_deque *own = self->context.deque;
    sleeper asleep = {0};
    list_prepend(&state->workers.sleepers, &asleep.node);
    count_idle(state, -1, 1);
    if (state->workers.searchers == 0 && count_own_calls(state) > 0)
        worker_rouse_sleeper(state); /* itself: that push came too early to see it asleep */
    instant deadline = may_time_out(executor) ? clock_after(executor->config.keep_alive) : NEVER;
    bool has_grown = deque_is_large(&state->queue) || deque_is_large(own);
    instant shrink_at = has_grown ? clock_after(SHRINK_AFTER_MS) : NEVER;
    executor_unlock(executor);

    if (!latch_wait(&asleep.wake, clock_earlier(shrink_at, deadline)) && has_grown) {
        executor_lock(executor);
        deque_shrink(&state->queue);
        if (own)
            deque_shrink(own);
        executor_unlock(executor);
        latch_wait(&asleep.wake, deadline);
    }
    spin_after_sleep(&self->patience, &asleep.wake);
    stamp_note_pause(&self->context.stamps);
    if (own)
        ring_note_pause(&own->ring);

    executor_lock(executor);
    if (!list_is_linked(&asleep.node))
        return true;
    list_remove(&state->workers.sleepers, &asleep.node);
    count_idle(state, 1, -1);
    return false;
}

/* ---- Idling ---- */

static bool seems_to_have_work(const executor_state *state)
{
    return HINT(state->has_own_calls) ? deques_have_call(&state->queue, PRIORITY_LOW)
                                      : !ring_is_empty(&state->queue.ring);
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
    return executor->state.mode != MODE_CLOSED &&
           executor->state.workers.threads <= executor->config.max;
}

/* Returns when a call is queued, or with the worker retired. A worker `is_in_the_way` while others
 * take calls so fast that it would only slow them. One such worker stays a searcher, and naps, so
 * that callers wake no more; the others sleep. */
static void idle(worker *self, bool is_in_the_way)
{
    async_executor *executor = self->context.executor;
    executor_state *state = &executor->state;
    bool may_poll = true;
    bool has_expired = false;

    executor_lock(executor);
    count_idle(state, 1, 0);
    progress_note(executor);
    forget_deques_if_idle(executor);
    for (;;) {
        bool has_work = seems_to_have_work(state);
        if (!has_work && (!may_stay(executor) || (has_expired && may_time_out(executor))))
            break;
        if (is_in_the_way && state->workers.searchers == 1) {
            executor_unlock(executor);
            backoff_stand_aside(&state->queue.ring);
            executor_lock(executor);
            is_in_the_way = may_poll = false;
        } else if (has_work && !(is_in_the_way && may_stay(executor))) {
            break;
        } else if (may_poll && !is_in_the_way && !state->workers.has_poller) {
            poll_queue(self);
            may_poll = false;
        } else {
            backoff_reading asleep = {0};
            backoff_is_fast(&asleep, &state->queue.ring);
            has_expired = !sleep_until_roused(self);
            is_in_the_way = backoff_is_fast(&asleep, &state->queue.ring);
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

void worker_rouse_for_deque(async_executor *executor)
{
    executor_lock(executor);
    latch *roused = worker_rouse(&executor->state);
    executor_unlock(executor);
    latch_wake(roused);
}

/* ---- Working ---- */

bool worker_take_next(async_future *call)
{
    worker_context *own = current_context;
    const executor_state *state = &call->executor->state;
    bool is_all_but_free = own && own->takes_next && own->executor == call->executor &&
                           !current_scope && agendas_are_done();
    if (!is_all_but_free || HINT(state->checks_in) || seems_to_have_work(state))
        return false;
    own->takes_next = false;
    own->next = call;
    return true;
}

static inline void run(worker_context *own, async_future *call)
{
    do {
        own->next = NULL;
        own->takes_next = true;
        call_run(call);
    } while (unlikely(call = own->next));
    own->takes_next = false;
}

/* Returns false if the shared queue is empty. */
static inline bool run_from_shared_queue(worker *self, bool *is_in_the_way)
{
    executor_state *state = &self->context.executor->state;
    lock_acquire(&state->queue.lock);
    async_future *call = ring_pop(&state->queue.ring);
    ring_position position = ring_head(&state->queue.ring);
    bool saw_more = ring_known_span(&state->queue.ring) > 0;
    lock_release(&state->queue.lock);
    if (!call)
        return false;
    run(&self->context, call);
    const call_deque *own = self->context.deque;
    if (!own || ring_is_empty(&own->ring))
        *is_in_the_way = backoff_after_call(&self->backoff, &state->queue.ring, position, saw_more);
    return true;
}

/* Returns false if it finds no call. */
static inline bool run_next(worker *self, bool *is_in_the_way)
{
    worker_context *own = &self->context;
    bool has_own_calls = HINT(own->executor->state.has_own_calls);
    async_future *call = has_own_calls ? pick_from_deques(&self->picker, own) : NULL;
    if (!call && run_from_shared_queue(self, is_in_the_way))
        return true;
    if (!call && has_own_calls)
        call = pick_when_idle(&self->picker, own, is_in_the_way);
    if (call)
        run(own, call);
    return call != NULL;
}

RARE static void make_way(worker_context *own)
{
    executor_lock(own->executor);
    if (own->executor->state.workers.threads > own->executor->config.max)
        retire(own);
    executor_unlock(own->executor);
    if (!own->retired)
        waiter_yield_to_spares(own->executor);
}

static void serve_queue(worker *self)
{
    worker_context *own = &self->context;
    while (likely(!own->retired)) {
        if (unlikely(HINT(own->executor->state.checks_in)))
            make_way(own);
        bool is_in_the_way = false;
        bool has_run = !own->retired && run_next(self, &is_in_the_way);
        if (unlikely(!has_run || is_in_the_way) && !own->retired) {
            idle(self, is_in_the_way);
            self->backoff = (backoff){0};
        }
    }
}

/* ---- A thread's beginning and end ---- */

/* Each thread that ends joins the one before it, so at most one is ever left to join. */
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
    bool will_be_joined = state->workers.has_unjoined = !state->drain.is_over;
    state->workers.unjoined = pthread_self();
    executor_unlock(own->executor);
    if (!will_be_joined)
        pthread_detach(pthread_self());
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
    current_agenda = NULL;
    self->context.takes_next = false;
    context_forget_function();
    if (self->context.call)
        call_abandon(self->context.call);
    if (self->context.role == CONTEXT_WORKER) {
        executor_lock(executor);
        int error = retire_and_replace(&self->context);
        executor_unlock(executor);
        worker_report_error(executor, error);
    }
    report_run_hook(executor->config.on_thread_stop, executor->config.context);

    sign_off(&self->context);
    current_context = NULL;
    executor_release(executor);
    thread_end();
    free(self);
}

__attribute__((noinline)) static void worker_serve(worker *self)
{
    const async_executor_config *config = &self->context.executor->config;
    size_t reserve = config->stack / 8 > LEAST_STACK ? config->stack / 8 : LEAST_STACK;
    self->context.stack_limit = (uintptr_t)__builtin_frame_address(0) - (config->stack - reserve);
    report_run_hook(config->on_thread_start, config->context);
    if (self->context.role == CONTEXT_WORKER)
        waiter_yield_to_spares(self->context.executor);
    if (self->first)
        call_run(self->first);
    if (self->context.role == CONTEXT_WORKER)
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

int worker_start(async_executor *executor, context_role role, async_future *first)
{
    workers_state *workers = &executor->state.workers;
    caller_state caller = caller_save();
    size_t name_size = strlen(executor->prefix) + sizeof "18446744073709551615";
    worker *self = malloc(sizeof *self + name_size);
    if (!self) {
        caller_restore(caller);
        return ENOMEM;
    }
    *self = (worker){
        .context = {.executor = executor_retain(executor), .role = role, .thread = self->name},
        .first = first};
    snprintf(self->name, name_size, "%s%llu", executor->prefix, ++workers->threads_named);
    context_list(&self->context);
    join_threads(&self->context);
    int threads = workers->threads;
    if (role == CONTEXT_ONE_CALL)
        executor_unlock(executor);
    int error = thread_start(&(pthread_t){0}, executor->config.stack, worker_main, self);
    if (role == CONTEXT_ONE_CALL)
        executor_lock(executor);
    if (!error) {
        workers->peak_threads = threads > workers->peak_threads ? threads : workers->peak_threads;
        note_size(executor);
    } else {
        workers->threads_named -= role != CONTEXT_ONE_CALL; /* no later thread has a number yet */
        leave_threads(&self->context);
        context_unlist(&self->context);
        executor_release(executor);
        free(self);
    }
    caller_restore(caller);
    return error;
}

int worker_start_core(async_executor *executor, size_t most)
{
    int error = 0;
    for (; !error && most > 0 && executor->kind->has_workers &&
           executor->state.workers.threads < executor->config.core;
         most--)
        error = worker_start(executor, CONTEXT_WORKER, NULL);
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
    int error = executor->state.mode == MODE_OPEN ? worker_start_core(executor, SIZE_MAX) : 0;
    executor_unlock(executor);
    return worker_report_error(executor, error);
}

/* ---- Threads that shutdown must not wait for ---- */

static void excuse_call(async_future *call, agenda *later)
{
    call_count(call, COUNT_COMPLETED);
    room_return(call);
    call_policy *policy = call_policy_of(call);
    if (policy && policy->steps->excuse)
        policy->steps->excuse(policy, later);
}

static void excuse_context(worker_context *own)
{
    executor_lock(own->executor);
    own->excused = true;
    context_unlist(own);
    int error = retire_and_replace(own);
    executor_unlock(own->executor);
    worker_report_error(own->executor, error);
}

void worker_excuse_this_thread(void)
{
    agenda later;
    agenda_begin(&later);
    for (const scope *each = current_scope; each; each = each->outer) {
        if (each->call)
            excuse_call(each->call, &later);
    }
    if (halt.is_on) /* the callbacks that this thread has left are not to run */
        agendas_catch_up();
    else
        agendas_finish();
    agenda_end(&later);
    for (worker_context *each = current_context; each; each = each->outer) {
        if (!each->excused)
            excuse_context(each);
    }
    progress_announce();
}

void worker_obey(waiter *self)
{
    self->is_excused |= self->verdict == VERDICT_EXCUSE;
    if (self->verdict == VERDICT_EXCUSE)
        worker_excuse_this_thread();
    else if (self->verdict == VERDICT_RUN && !agendas_run(self->call))
        call_run_for_waiter(self->call);
}
