#include "executor/admit.h"

#include "executor/capacity.h"
#include "executor/run.h"
#include "executor/worker.h"
#include "future/report.h"
#include "os/thread.h"

#include <stdio.h>
#include <string.h>

typedef enum { ACCEPTED, FULL, RUN_HERE, SHUT_DOWN, FAULTY, NO_MEMORY, NO_THREAD } admission_result;

/* One call's way in. */
typedef struct {
    async_executor *executor;
    async_future *call;
    latch *roused;         /* a worker to wake once the lock is dropped */
    async_future *evicted; /* a call to refuse then */
    size_t bytes;          /* that it would count for in the queue */
    async_reject_policy policy;
    int thread_error;
    bool is_held;  /* it only gets its place */
    bool is_gated; /* it is that, or needs screening, so no thread may be given it directly */
} admission;

/* ---- Under the executor's lock ---- */

static inline bool push(admission *entry)
{
    executor_state *state = &entry->executor->state;
    if (unlikely(!queue_push(&state->queue, entry->call)))
        return false;
    if (unlikely(entry->executor->config.kind == ASYNC_LOOP))
        loop_signal(entry->executor);
    entry->roused = worker_rouse(state);
    return true;
}

static inline admission_result enqueue(admission *entry)
{
    capacity_add_bytes(entry->call, entry->bytes);
    if (entry->is_held)
        capacity_count_held(entry->executor, 1);
    else if (unlikely(!push(entry)))
        return NO_MEMORY; /* refusing it takes the bytes off again */
    capacity_take(entry->executor);
    return ACCEPTED;
}

/* It takes its place first, since others are admitted while the thread starts. */
static admission_result start_thread_for_one_call(admission *entry)
{
    capacity_take(entry->executor);
    entry->thread_error = worker_start_unlocked(entry->executor, entry->call);
    if (!entry->thread_error)
        return ACCEPTED;
    capacity_release_quietly(entry->executor);
    capacity_wake_all(entry->executor);
    return NO_THREAD;
}

static admission_result start_thread(admission *entry)
{
    if (is_simulated() || (entry->is_held && entry->executor->config.kind != ASYNC_POOL))
        return enqueue(entry);
    if (entry->executor->config.kind == ASYNC_THREAD_PER_TASK)
        return start_thread_for_one_call(entry);
    entry->thread_error = worker_start(entry->executor, entry->is_gated ? NULL : entry->call);
    if (entry->thread_error)
        return NO_THREAD;
    if (entry->is_gated)
        return enqueue(entry);
    capacity_take(entry->executor);
    return ACCEPTED;
}

static bool is_open_to_this_thread(const async_executor *executor)
{
    executor_phase phase = executor->state.phase;
    if (phase == PHASE_OPEN || executor->origin == ORIGIN_INTERNAL)
        return true;
    /* At shutdown, calls may still make calls; at a destroy, only the executor's own. */
    return phase == PHASE_DRAINING &&
           (registry_is_shutting_down() ? current_context != NULL : context_is_for(executor));
}

/* A pool that has a thread gets by without another, if the system refuses it. */
static admission_result try_pool(admission *entry)
{
    async_executor *executor = entry->executor;
    const executor_state *state = &executor->state;
    if (is_simulated())
        return capacity_fits(executor, entry->bytes) ? enqueue(entry) : FULL;
    if (state->workers.threads < executor->config.core || state->workers.threads == 0) {
        admission_result started = start_thread(entry);
        if (started == ACCEPTED && executor->config.prestart && state->workers.threads_named == 1)
            worker_start_core(executor, SIZE_MAX);
        if (started == ACCEPTED || state->workers.threads == 0)
            return started;
    }
    if (capacity_fits(executor, entry->bytes))
        return enqueue(entry);
    return state->workers.threads < executor->config.max && start_thread(entry) == ACCEPTED
               ? ACCEPTED
               : FULL;
}

static admission_result try_admit(admission *entry)
{
    async_executor *executor = entry->executor;
    if (executor->fault)
        return FAULTY;
    if (!is_open_to_this_thread(executor))
        return SHUT_DOWN;
    switch (executor->config.kind) {
    case ASYNC_POOL:
        return try_pool(entry);
    case ASYNC_THREAD_PER_TASK:
        return capacity_exists(executor) ? start_thread(entry) : FULL;
    case ASYNC_LOOP:
        return capacity_fits(executor, entry->bytes) ? enqueue(entry) : FULL;
    case ASYNC_INLINE:
        break;
    }
    return entry->is_held ? enqueue(entry) : RUN_HERE;
}

static admission_result admit_over_limit(admission *entry)
{
    admission_result result = entry->executor->config.kind == ASYNC_THREAD_PER_TASK
                                  ? start_thread(entry)
                                  : enqueue(entry);
    counters_add(&entry->executor->state.counters, COUNT_OVER_LIMIT, result == ACCEPTED);
    return result;
}

static admission_result wait_for_capacity(admission *entry)
{
    if (capacity_limit(entry->executor) == 0) /* it would wait for ever */
        return FULL;
    admission_result result = FULL;
    for (bool again = false; result == FULL; again = true) {
        bool waited =
            !entry->call->never_waits && capacity_wait(entry->executor, entry->bytes, again);
        result = try_admit(entry);
        if (result == FULL && !waited)
            result = admit_over_limit(entry);
    }
    if (result != ACCEPTED) /* the capacity that woke this caller is still there */
        capacity_wake_all(entry->executor);
    return result;
}

static admission_result replace_oldest(admission *entry)
{
    executor_state *state = &entry->executor->state;
    executor_screen(entry->executor); /* a call that will be held is not the next to run */
    entry->evicted = queue_evict(&state->queue);
    if (!entry->evicted)
        return try_admit(entry);
    capacity_release_quietly(entry->executor);
    counters_add(&state->counters, COUNT_REJECTED, 1);
    return enqueue(entry);
}

static const char full_message[] = "its threads are busy and its queue is full";

/* Drops the lock while the program's handler runs. */
static async_reject_policy ask_handler(const admission *entry)
{
    const async_executor *executor = entry->executor;
    executor_unlock(entry->executor);
    argument_text arguments;
    const async_error rejection = {.status = ASYNC_REJECTED,
                                   .message = full_message,
                                   .function = entry->call->function->name,
                                   .arguments = describe_arguments(entry->call, &arguments),
                                   .executor = executor->name};
    scope own = {0};
    scope_enter(&own);
    async_reject_policy policy = executor->config.on_reject(&rejection, executor->config.context);
    report_failure(scope_leave(&own));
    executor_lock(entry->executor);
    return policy;
}

static admission_result apply_policy(admission *entry)
{
    if (entry->call->essential)
        return admit_over_limit(entry);
    if (entry->executor->config.on_reject) {
        entry->policy = ask_handler(entry);
        admission_result now = is_open_to_this_thread(entry->executor) ? FULL : SHUT_DOWN;
        if (now == FULL && (entry->policy == ASYNC_BLOCK || entry->policy == ASYNC_DISCARD_OLDEST))
            now = try_admit(entry);
        if (now != FULL)
            return now;
    }
    /* To run it here, or from the store, would let it pass the calls that it must wait for. */
    if (entry->is_gated &&
        (entry->policy == ASYNC_CALLER_RUNS ||
         (entry->policy == ASYNC_PERSIST && entry->call->function->policies->serial_key)))
        return wait_for_capacity(entry);
    switch (entry->policy) {
    case ASYNC_BLOCK:
        return wait_for_capacity(entry);
    case ASYNC_CALLER_RUNS:
        return RUN_HERE;
    case ASYNC_DISCARD_OLDEST:
        return replace_oldest(entry);
    case ASYNC_PERSIST:
        if (call_may_persist(entry->call) && executor_hooks.has_store_locked())
            return admit_over_limit(entry);
        break;
    case ASYNC_ABORT:
    case ASYNC_DISCARD:
        break;
    }
    return FULL;
}

/* ---- With the lock dropped ---- */

static async_status refuse(const admission *entry, admission_result reason)
{
    if ((reason == FULL || reason == SHUT_DOWN) && entry->policy == ASYNC_PERSIST &&
        call_may_persist(entry->call))
        return executor_hooks.store(entry->call, NULL);
    async_status status = ASYNC_REJECTED;
    const char *message = reason == FULL ? full_message : "it has been shut down";
    char text[128];
    if (reason == FULL && entry->policy == ASYNC_PERSIST) {
        message = "it is full, and this call cannot be stored";
    } else if (reason == FAULTY) {
        status = entry->executor->fault->error.status;
        message = entry->executor->fault->error.message;
    } else if (reason == NO_MEMORY) {
        status = ASYNC_NO_MEMORY;
        message = "no memory to queue the call";
    } else if (reason == NO_THREAD) {
        status = ASYNC_NO_MEMORY;
        snprintf(text, sizeof text, "cannot start a thread: %s", strerror(entry->thread_error));
        message = text;
    }
    bool discarded = status == ASYNC_REJECTED &&
                     (entry->policy == ASYNC_DISCARD || entry->policy == ASYNC_DISCARD_OLDEST);
    call_refuse(entry->call, call_failure(entry->call, status, message, discarded));
    return status;
}

/* Takes over the executor's lock. With `is_kept` the call is to be held, and it stores there
 * whether that was accepted. */
RARE static async_status admit_slowly(async_executor *executor, async_future *call, bool *is_kept)
{
    admission entry = {.executor = executor,
                       .call = call,
                       .bytes = call_bytes(call),
                       .policy = executor->config.reject,
                       .is_held = is_kept != NULL,
                       .is_gated = is_kept || call_needs_screening(call)};
    caller_state caller = caller_save();
    executor_retain(executor); /* a destroy may end while this caller is blocked */
    executor_note_use(executor);

    admission_result result = try_admit(&entry);
    if (result == FULL)
        result = apply_policy(&entry);
    if (is_kept)
        *is_kept = result == ACCEPTED;
    worker_context guest;
    if (result == RUN_HERE)
        context_begin_guest(&guest, executor);
    else if (result != ACCEPTED)
        counters_add(&executor->state.counters, COUNT_REJECTED, 1);
    executor_unlock(executor);

    latch_wake(entry.roused);
    if (entry.evicted)
        call_refuse(entry.evicted, call_failure(entry.evicted, ASYNC_REJECTED,
                                                "discarded to make room for a later call", true));
    async_status status = ASYNC_OK;
    if (result == RUN_HERE) {
        call_run(call, RUN_OUTSIDE);
        context_end_guest(&guest);
    } else if (result != ACCEPTED) {
        status = refuse(&entry, result);
    }
    executor_release(executor);
    caller_restore(caller);
    return status;
}

/* The common case: a pool that has its threads, or a loop that has been signalled, and capacity.
 * The call then counts for its bytes. */
static ALWAYS_INLINE bool make_room_for(async_executor *executor, async_future *call)
{
    const executor_state *state = &executor->state;
    int threads = state->workers.threads;
    bool is_ready = likely(executor->config.kind == ASYNC_POOL)
                        ? threads > 0 && threads >= executor->config.core
                        : state->loop_signalled;
    if (unlikely(state->phase != PHASE_OPEN || !is_ready))
        return false;
    return likely(call_is_small(call)) ? capacity_exists(executor) : capacity_weigh(call);
}

/* Needs the lock. A pool of one thread keeps all calls in order, and a policy that may discard the
 * oldest call must know which that is. */
static bool may_use_deques(const async_executor *executor)
{
    const async_executor_config *config = &executor->config;
    int threads = executor->state.workers.threads;
    return config->kind == ASYNC_POOL && executor->origin != ORIGIN_INTERNAL &&
           executor->state.phase != PHASE_CLOSED && threads > 1 && threads >= config->core &&
           threads <= config->max && config->reject != ASYNC_DISCARD_OLDEST && !config->on_reject;
}

/* Returns this thread's context, if the call should go to its deque. */
static inline worker_context *maker_of(const async_future *call)
{
    worker_context *own = current_context;
    return own && own->executor == call->executor && own->is_worker &&
                   !(own->deque && deque_only_feeds_others(own->deque))
               ? own
               : NULL;
}

static ALWAYS_INLINE bool push_own(worker_context *maker, async_future *call, bool was_held)
{
    const async_future *running = maker->helped ? maker->helped : maker->call;
    return maker->deque &&
           deque_push(maker->deque, call, !was_held && call->is_awaited ? running : NULL,
                      stamp_take(&maker->stamps), was_held);
}

/* Needs the lock. */
__attribute__((noinline)) static bool open_and_push_own(worker_context *maker, async_future *call,
                                                        bool was_held)
{
    async_executor *executor = maker->executor;
    if (maker->retired || !may_use_deques(executor))
        return false;
    if (!maker->deque)
        maker->deque = deques_adopt(&executor->state.deques);
    return maker->deque && capacity_lend(executor, maker->deque, !was_held) &&
           push_own(maker, call, was_held);
}

static ALWAYS_INLINE async_status admit_under_lock(async_future *call, worker_context *maker)
{
    async_executor *executor = call->executor;
    executor_state *state = &executor->state;
    executor_lock(executor);
    if (!(maker && open_and_push_own(maker, call, false))) {
        counters_add(&state->counters, COUNT_SUBMITTED, 1);
        if (unlikely(!make_room_for(executor, call) || !queue_push(&state->queue, call)))
            return admit_slowly(executor, call, NULL);
        capacity_take(executor);
    }
    latch *roused = worker_rouse(state);
    executor_unlock(executor);
    latch_wake(roused);
    return ASYNC_OK;
}

__attribute__((noinline)) static async_status admit_own(async_future *call, worker_context *maker)
{
    if (unlikely(!push_own(maker, call, false)))
        return admit_under_lock(call, maker);
    worker_note_push(maker->executor);
    return ASYNC_OK;
}

async_status executor_admit(async_future *call)
{
    worker_context *maker = maker_of(call);
    return maker && call_is_small(call) && !call_needs_screening(call)
               ? admit_own(call, maker)
               : admit_under_lock(call, NULL);
}

/* ---- Calls that are held ---- */

bool executor_accept_held(async_future *call, async_status *status)
{
    async_executor *executor = call->executor;
    executor_lock(executor);
    counters_add(&executor->state.counters, COUNT_SUBMITTED, 1);
    bool is_kept = make_room_for(executor, call);
    *status = ASYNC_OK;
    if (likely(is_kept)) {
        capacity_take(executor);
        capacity_count_held(executor, 1);
        executor_unlock(executor);
    } else {
        *status = admit_slowly(executor, call, &is_kept);
    }
    return is_kept;
}

/* Needs the lock. The call has its place, so only a thread can be missing. */
static admission_result dispatch(admission *entry)
{
    async_executor *executor = entry->executor;
    async_executor_kind kind = executor->config.kind;
    int threads = executor->state.workers.threads;
    if (executor->state.phase == PHASE_CLOSED && executor->origin != ORIGIN_INTERNAL)
        return SHUT_DOWN;
    if (kind == ASYNC_INLINE)
        return RUN_HERE;
    bool is_only_way = kind == ASYNC_THREAD_PER_TASK || threads == 0;
    if (kind != ASYNC_LOOP && (is_only_way || threads < executor->config.core) && !is_simulated()) {
        entry->thread_error = worker_start(executor, is_only_way ? entry->call : NULL);
        if (is_only_way)
            return entry->thread_error ? NO_THREAD : ACCEPTED;
    }
    return push(entry) ? ACCEPTED : NO_MEMORY;
}

/* Takes over the lock. A worker context, so that a drain waits for what becomes of the call. */
static void end_hold(const admission *entry, admission_result result, failure *outcome)
{
    async_executor *executor = entry->executor;
    worker_context guest;
    context_begin_guest(&guest, executor);
    executor_unlock(executor);
    capacity_release(executor);
    if (result == RUN_HERE) {
        call_run(entry->call, RUN_OUTSIDE);
    } else if (result == SHUT_DOWN && !outcome) {
        call_shut_out(entry->call);
    } else {
        counters_add(&executor->state.counters, COUNT_CANCELLED, 1);
        if (outcome)
            call_refuse(entry->call, outcome);
        else
            refuse(entry, result);
    }
    context_end_guest(&guest);
}

void executor_admit_held(async_future *call)
{
    admission entry = {.executor = call->executor, .call = call};
    worker_context *maker = maker_of(call);
    if (maker && push_own(maker, call, true)) {
        worker_note_push(entry.executor);
        return;
    }
    executor_lock(entry.executor);
    admission_result result = ACCEPTED;
    if (maker && open_and_push_own(maker, call, true)) {
        entry.roused = worker_rouse(&entry.executor->state);
    } else {
        capacity_count_held(entry.executor, -1);
        result = dispatch(&entry);
    }
    if (unlikely(result != ACCEPTED)) {
        end_hold(&entry, result, NULL);
        return;
    }
    executor_unlock(entry.executor);
    latch_wake(entry.roused);
}

void executor_refuse_held(async_future *call, failure *outcome)
{
    executor_lock(call->executor);
    capacity_count_held(call->executor, -1);
    end_hold(&(admission){.executor = call->executor, .call = call}, SHUT_DOWN, outcome);
}

/* ---- The runtime's own pools ---- */

bool executor_stand_by(async_executor *pool)
{
    if (atomic_load_explicit(&pool->state.stands_by, memory_order_relaxed))
        return true;
    executor_lock(pool);
    executor_note_use(pool);
    bool is_ready = pool->state.phase == PHASE_CLOSED || /* its workers would leave at once */
                    (queue_reserve(&pool->state.queue) && worker_start_core(pool, 1) == 0);
    if (is_ready)
        worker_note_stand_by(pool);
    executor_unlock(pool);
    return is_ready;
}

void executor_admit_from_timer(async_future *call, timer_alarm *alarm)
{
    enum { RETRY_MS = 10 };
    admission entry = {.executor = call->executor, .call = call};
    executor_lock(entry.executor);
    executor_note_use(entry.executor);
    admission_result result = try_admit(&entry);
    if (result == FULL)
        result = admit_over_limit(&entry);
    counters_add(&entry.executor->state.counters, COUNT_SUBMITTED, result == ACCEPTED);
    executor_unlock(entry.executor);
    latch_wake(entry.roused);
    if (result != ACCEPTED)
        timer_set(alarm, clock_after(RETRY_MS));
}
