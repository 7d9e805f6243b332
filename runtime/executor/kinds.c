#include "executor/kinds.h"

#include "executor/worker.h"
#include "os/thread.h"
#include "os/wakeup.h"

__attribute__((noinline)) static admission_result queue_by_priority(executor_state *state,
                                                                    async_future *call)
{
    call_deque *deque = deques_provide(&state->queue, call->priority);
    if (!deque)
        return NO_MEMORY;
    state->has_own_calls = true;
    lock_acquire(&deque->lock);
    ring_note_pause(&deque->ring); /* no idle worker does so for this ring */
    admission_result result = worker_push_own(deque, call);
    lock_release(&deque->lock);
    return result;
}

admission_result kind_queue_call(admission *entry)
{
    executor_state *state = &entry->executor->state;
    if (unlikely(entry->call->priority))
        return queue_by_priority(state, entry->call);
    if (unlikely(!ring_has_slot(&state->queue.ring)) &&
        !deque_make_slot(&entry->executor->state.queue))
        return NO_MEMORY;
    return likely(ring_push(&state->queue.ring, entry->call, 0)) ? ACCEPTED : CALLED_OFF;
}

static bool always(const async_executor *executor)
{
    (void)executor;
    return true;
}

static bool is_needed_as_helper(async_executor *executor)
{
    waiter self = {.context = current_context, .thread = context_thread_token()};
    if (executor->kind->count_threads_in(executor, &self) == 0)
        return false;
    executor_lock(executor);
    bool are_all_busy = executor->kind->count_busy_threads(executor) > 0;
    executor_unlock(executor);
    return are_all_busy;
}

/* ---- Pools ---- */

/* Threads below `core` count already, since a call would start one. */
static size_t pool_count_places(const async_executor *pool)
{
    const async_executor_config *config = &pool->config;
    int threads = pool->state.workers.threads;
    threads = threads > config->max ? config->max : threads > config->core ? threads : config->core;
    return (size_t)(threads > 0 ? threads : 1) + (size_t)config->queue;
}

/* A pool of one thread keeps all calls in order, and a policy that may discard the oldest call must
 * know which that is. */
static bool may_use_deques(const async_executor *pool)
{
    const async_executor_config *config = &pool->config;
    int threads = pool->state.workers.threads;
    return pool->origin != ORIGIN_INTERNAL && pool->state.mode != MODE_CLOSED && threads > 1 &&
           threads >= config->core && threads <= config->max &&
           config->reject != ASYNC_DISCARD_OLDEST && !config->on_reject;
}

__attribute__((noinline)) static admission_result push_own_call(admission *entry, call_deque *deque)
{
    executor_state *state = &entry->executor->state;
    if (!HINT(state->takes_own_calls)) {
        state->has_own_calls = true;
        state->takes_own_calls = true;
    }
    room_lend(entry->executor, deque);
    lock_acquire(&deque->lock);
    admission_result result = worker_push_own(deque, entry->call);
    lock_release(&deque->lock);
    return result;
}

/* A pool that has a thread gets by without another, if the system refuses it. */
static admission_result pool_dispatch(admission *entry)
{
    async_executor *pool = entry->executor;
    int threads = pool->state.workers.threads;
    if (unlikely(threads < pool->config.core || threads == 0)) {
        entry->thread_error = worker_start(pool, CONTEXT_WORKER, entry->call);
        if (!entry->thread_error && pool->config.prestart && pool->state.workers.threads_named == 1)
            worker_start_core(pool, SIZE_MAX);
        if (!entry->thread_error || threads == 0)
            return entry->thread_error ? NO_THREAD : ACCEPTED;
    }
    call_deque *deque = context_deque_in(pool);
    bool is_own = deque && !entry->call->priority && may_use_deques(pool);
    admission_result result = is_own ? push_own_call(entry, deque) : kind_queue_call(entry);
    entry->roused = worker_rouse(&pool->state);
    return result;
}

static int pool_count_threads_in(const async_executor *pool, const waiter *thread)
{
    return context_home(thread->context) == pool;
}

static int pool_count_busy_threads(const async_executor *pool)
{
    return executor_idle_workers(pool) > 0 ? 0 : pool->state.workers.threads + pool->state.spares;
}

static int pool_lend_thread(async_executor *pool, async_future *call)
{
    return worker_start(pool, CONTEXT_SPARE, call);
}

/* ---- A thread for each call ---- */

static size_t per_task_count_places(const async_executor *executor)
{
    return (size_t)executor->config.max;
}

static admission_result per_task_dispatch(admission *entry)
{
    admission_retain(entry);
    entry->thread_error = worker_start(entry->executor, CONTEXT_ONE_CALL, entry->call);
    return entry->thread_error ? NO_THREAD : ACCEPTED;
}

/* ---- Loops ---- */

static size_t loop_count_places(const async_executor *loop)
{
    return (size_t)loop->config.queue;
}

void loop_signal(async_executor *loop)
{
    if (!loop->state.loop_signalled) {
        caller_state caller = caller_save();
        wakeup_signal(loop->loop_fd);
        caller_restore(caller);
    }
    loop->state.loop_signalled = true;
    progress_note(loop);
}

static admission_result loop_dispatch(admission *entry)
{
    admission_result result = kind_queue_call(entry);
    if (result == ACCEPTED)
        loop_signal(entry->executor);
    return result;
}

static bool loop_is_attended(const async_executor *loop)
{
    return atomic_load(&loop->loop_thread) != NULL;
}

/* One that no thread has taken on is served by whoever drains it. */
static int loop_count_threads_in(const async_executor *loop, const waiter *thread)
{
    const void *attendant = atomic_load(&loop->loop_thread);
    return attendant ? attendant == thread->thread : context_count_for(thread->context, loop);
}

static int loop_count_busy_threads(const async_executor *loop)
{
    return loop_is_attended(loop) ? 1 : executor_active(loop);
}

/* ---- Inline ---- */

static size_t inline_count_places(const async_executor *executor)
{
    (void)executor;
    return SIZE_MAX;
}

static admission_result inline_dispatch(admission *entry)
{
    (void)entry;
    return RUNS_HERE;
}

/* ---- The tables ---- */

static const executor_kind kinds[] = {
    [ASYNC_POOL] = {.count_places = pool_count_places,
                    .dispatch = pool_dispatch,
                    .makes_room = always,
                    .may_help = is_needed_as_helper,
                    .count_threads_in = pool_count_threads_in,
                    .count_busy_threads = pool_count_busy_threads,
                    .lend_thread = pool_lend_thread,
                    .has_workers = true},
    [ASYNC_THREAD_PER_TASK] = {.count_places = per_task_count_places,
                               .dispatch = per_task_dispatch,
                               .makes_room = always},
    [ASYNC_LOOP] = {.count_places = loop_count_places,
                    .dispatch = loop_dispatch,
                    .makes_room = loop_is_attended,
                    .may_help = is_needed_as_helper,
                    .count_threads_in = loop_count_threads_in,
                    .count_busy_threads = loop_count_busy_threads},
    [ASYNC_INLINE] = {.count_places = inline_count_places,
                      .dispatch = inline_dispatch,
                      .makes_room = always,
                      .runs_on_caller = true},
};

static const executor_kind *in_place_of_threads;

void kind_choose(async_executor *executor)
{
    async_executor_kind chosen = executor->fault ? ASYNC_INLINE : executor->config.kind;
    bool has_threads = chosen == ASYNC_POOL || chosen == ASYNC_THREAD_PER_TASK;
    executor->kind = has_threads && in_place_of_threads ? in_place_of_threads : &kinds[chosen];
}

void kinds_replace_threads(const executor_kind *replacement)
{
    in_place_of_threads = replacement;
    for (async_executor *each = NULL; (each = registry_next(each));)
        kind_choose(each);
}
