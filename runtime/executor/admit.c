#include "executor/admit.h"

#include "executor/worker.h"
#include "future/describe.h"
#include "os/thread.h"

#include <stdio.h>
#include <string.h>

static const char full_message[] = "its threads are busy and its queue is full";

/* ---- Accepting, under the executor's lock ---- */

static bool is_open_to_this_thread(const async_executor *executor)
{
    executor_mode mode = executor->state.mode;
    if (mode == MODE_OPEN || executor->origin == ORIGIN_INTERNAL)
        return true;
    /* At shutdown, calls may still make calls; at a destroy, only the executor's own. */
    return mode == MODE_DRAINING &&
           (registry_is_shutting_down() ? current_context != NULL
                                        : context_is_for(current_context, executor));
}

static bool may_grow(const async_executor *executor)
{
    return executor->kind->has_workers && executor->state.workers.threads < executor->config.max;
}

static admission_result go_over_limit(const admission *entry)
{
    counters_add(&entry->executor->state.counters, COUNT_OVER_LIMIT, 1);
    return ACCEPTED;
}

/* These callers would hold up the very thread that has to make room. The search for deadlocks finds
 * the less obvious ones. */
static bool may_wait_for_room(const admission *entry)
{
    bool keeps_time = current_context && context_outermost(current_context)->keeps_time;
    return entry->call->admission == ADMIT_BY_POLICY && !keeps_time &&
           entry->executor->kind->makes_room(entry->executor) &&
           !context_is_for(current_context, entry->executor) && !context_serves_a_loop();
}

static bool may_go_on_waiting(async_executor *executor)
{
    if (!is_open_to_this_thread(executor))
        return false;
    if (may_grow(executor)) /* it has been resized, or a worker has left */
        worker_start(executor, CONTEXT_WORKER, NULL);
    return executor->kind->makes_room(executor);
}

static admission_result wait_for_room(admission *entry)
{
    async_executor *executor = entry->executor;
    if (executor->kind->count_places(executor) == 0) /* it would wait for ever */
        return FULL;
    if (!may_wait_for_room(entry))
        return go_over_limit(entry);
    if (current_agenda) {
        executor_unlock(executor);
        agendas_catch_up();
        executor_lock(executor);
    }
    bool is_granted = room_await(entry->call, may_go_on_waiting);
    return !is_open_to_this_thread(executor) ? SHUT_DOWN
           : is_granted                      ? ACCEPTED
                                             : go_over_limit(entry);
}

static bool is_expendable(const async_future *call)
{
    return call->admission != ADMIT_ALWAYS;
}

static admission_result replace_oldest(admission *entry)
{
    entry->evicted =
        deques_evict(&entry->executor->state.queue, entry->call->priority, is_expendable);
    if (!entry->evicted)
        return room_take(entry->call) ? ACCEPTED : FULL;
    room_take_new(entry->call, entry->evicted);
    call_count(entry->evicted, COUNT_REJECTED);
    return ACCEPTED;
}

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

/* To run it here, or from the store, would let it pass the calls that it must wait for. */
static bool would_jump_its_turn(const async_future *call, async_reject_policy policy)
{
    const call_policy *own = call_policy_of(call);
    return own && own->needs_permits &&
           (policy == ASYNC_CALLER_RUNS ||
            (policy == ASYNC_PERSIST && call->function->policies->serial_key));
}

static admission_result apply_policy(admission *entry)
{
    async_future *call = entry->call;
    if (call->admission == ADMIT_ALWAYS)
        return go_over_limit(entry);
    if (entry->executor->config.on_reject) {
        entry->policy = ask_handler(entry);
        if (!is_open_to_this_thread(entry->executor))
            return SHUT_DOWN;
        if ((entry->policy == ASYNC_BLOCK || entry->policy == ASYNC_DISCARD_OLDEST) &&
            room_take(call))
            return ACCEPTED;
    }
    switch (would_jump_its_turn(call, entry->policy) ? ASYNC_BLOCK : entry->policy) {
    case ASYNC_BLOCK:
        return wait_for_room(entry);
    case ASYNC_CALLER_RUNS:
        return RUNS_HERE;
    case ASYNC_DISCARD_OLDEST:
        return replace_oldest(entry);
    case ASYNC_PERSIST:
        return call_may_persist(call) && executor_hooks.has_store_locked() ? go_over_limit(entry)
                                                                           : FULL;
    case ASYNC_ABORT:
    case ASYNC_DISCARD:
        break;
    }
    return FULL;
}

/* A thread above `core` starts with this call, if that is ready and no higher one is queued. If the
 * system refuses the thread, the pool is as full as it was. */
static admission_result grow_for(admission *entry, bool is_ready)
{
    const executor_state *state = &entry->executor->state;
    if (!may_grow(entry->executor) || state->room.blocked.first)
        return FULL;
    bool is_next = is_ready && !deques_have_call(&state->queue, entry->call->priority + 1);
    room_take_new(entry->call, NULL);
    if (worker_start(entry->executor, CONTEXT_WORKER, is_next ? entry->call : NULL) == 0)
        return is_next ? STARTED : ACCEPTED;
    room_undo_new(entry->call);
    return FULL;
}

RARE static admission_result accept_with_care(admission *entry, bool is_ready)
{
    async_executor *executor = entry->executor;
    executor_note_use(executor);
    if (executor->fault)
        return FAULTY;
    if (!is_open_to_this_thread(executor))
        return SHUT_DOWN;
    room_resize(executor, executor->kind->count_places(executor));
    if (room_take(entry->call))
        return ACCEPTED;
    admission_retain(entry);
    admission_result result = grow_for(entry, is_ready);
    if (result != FULL)
        return result;
    caller_state caller = caller_save();
    executor->state.room.callers++;
    result = apply_policy(entry);
    executor->state.room.callers--;
    caller_restore(caller);
    return result;
}

/* Once `await` has run out, an executor that persists stores what it has not started. */
static inline admission_result dispatch(admission *entry)
{
    const async_executor *executor = entry->executor;
    if (unlikely(executor->state.mode != MODE_OPEN) &&
        (call_is_stopped(entry->call) ||
         (executor->state.mode == MODE_CLOSED && executor->config.reject == ASYNC_PERSIST)))
        return CALLED_OFF;
    return executor->kind->dispatch(entry);
}

/* ---- With the lock dropped ---- */

static async_status refuse(const admission *entry, admission_result reason)
{
    async_future *call = entry->call;
    if (reason == CALLED_OFF) {
        call_shut_out(call);
        return ASYNC_OK;
    }
    bool is_rejected = reason == FULL || reason == SHUT_DOWN;
    if (is_rejected && entry->policy == ASYNC_PERSIST && call_may_persist(call))
        return executor_hooks.store(call, NULL);
    char text[128] = "no memory to queue the call";
    async_error why = {.status = is_rejected ? ASYNC_REJECTED : ASYNC_NO_MEMORY, .message = text};
    if (reason == FULL)
        why.message = entry->policy == ASYNC_PERSIST ? "it is full, and this call cannot be stored"
                                                     : full_message;
    else if (reason == SHUT_DOWN)
        why.message = "it has been shut down";
    else if (reason == FAULTY)
        why = entry->executor->fault->error;
    else if (reason == NO_THREAD)
        snprintf(text, sizeof text, "cannot start a thread: %s", strerror(entry->thread_error));
    bool is_asked_for = entry->policy == ASYNC_DISCARD || entry->policy == ASYNC_DISCARD_OLDEST;
    call_refuse(call, call_failure(call, why.status, why.message,
                                   is_rejected && (is_asked_for || halt.is_on)));
    return why.status;
}

/* Takes over the lock. */
RARE static async_status conclude(admission *entry, admission_result result)
{
    async_executor *executor = entry->executor;
    admission_retain(entry);
    if (result == FULL || result == SHUT_DOWN || result == FAULTY) {
        call_count(entry->call, COUNT_REJECTED);
        progress_note(executor);
    }
    executor_unlock(executor);
    latch_wake(entry->roused);

    caller_state caller = caller_save();
    if (entry->evicted)
        call_refuse(entry->evicted, call_failure(entry->evicted, ASYNC_REJECTED,
                                                 "discarded to make room for a later call", true));
    async_status status = ASYNC_OK;
    if (result == RUNS_HERE)
        call_run_here(entry->call);
    else if (result != ACCEPTED && result != STARTED)
        status = refuse(entry, result);
    executor_release(executor);
    caller_restore(caller);
    return status;
}

/* Takes the lock. */
static inline admission begin(async_future *call, bool is_new)
{
    admission entry = {
        .executor = call->executor, .call = call, .policy = call->executor->config.reject};
    executor_lock(entry.executor);
    if (is_new) {
        counters_add(&entry.executor->state.counters, COUNT_SUBMITTED, 1);
        call->owes_outcome = true;
    }
    return entry;
}

/* ---- The steps ---- */

enum { ACCEPT = 1, DISPATCH = 2 };

/* A worker's call on its own pool needs only its deque. Returns the steps that are left. */
static ALWAYS_INLINE int take_steps_in(call_deque *own, async_future *call, int steps)
{
    async_executor *executor = call->executor;
    lock_acquire(&own->lock);
    if ((steps & ACCEPT) && likely(room_take_own(call, own))) {
        own->submitted++;
        call->owes_outcome = true;
        steps &= ~ACCEPT;
    }
    bool is_queued = steps == DISPATCH && likely(worker_push_own(own, call) == ACCEPTED);
    lock_release(&own->lock);
    if (is_queued)
        worker_note_push(executor);
    return is_queued ? 0 : steps;
}

static ALWAYS_INLINE admission_result take_steps(async_future *call, int steps,
                                                 async_status *status)
{
    *status = ASYNC_OK;
    call_deque *own = context_deque_in(call->executor);
    if (own && HINT(call->executor->state.takes_own_calls) && likely(!call->priority) &&
        !(steps = take_steps_in(own, call, steps)))
        return ACCEPTED;
    admission entry = begin(call, steps & ACCEPT);
    /* An executor has no places before its first use, so that use takes the careful way. */
    bool has_room =
        !(steps & ACCEPT) || (entry.executor->state.mode == MODE_OPEN && room_take(call));
    admission_result result =
        likely(has_room) ? ACCEPTED : accept_with_care(&entry, steps & DISPATCH);
    if ((steps & DISPATCH) && likely(result == ACCEPTED))
        result = dispatch(&entry);
    if (unlikely(result != ACCEPTED || entry.is_retained)) {
        *status = conclude(&entry, result);
    } else {
        executor_unlock(entry.executor);
        latch_wake(entry.roused);
    }
    return result;
}

async_status executor_admit(async_future *call)
{
    async_status status;
    take_steps(call, ACCEPT | DISPATCH, &status);
    return status;
}

bool executor_accept(async_future *call, async_status *status)
{
    return take_steps(call, ACCEPT, status) == ACCEPTED;
}

void executor_dispatch(async_future *call)
{
    if (!worker_take_next(call))
        take_steps(call, DISPATCH, &(async_status){ASYNC_OK});
}

void executor_admit_here(async_future *call)
{
    admission entry = begin(call, true);
    conclude(&entry, RUNS_HERE);
}

/* ---- The runtime's own pools ---- */

bool executor_stand_by(async_executor *pool)
{
    if (HINT(pool->state.stands_by))
        return true;
    executor_lock(pool);
    executor_note_use(pool);
    bool is_ready = pool->state.mode == MODE_CLOSED || /* its workers would leave at once */
                    (deque_make_slot(&pool->state.queue) && worker_start_core(pool, 1) == 0);
    SET_HINT(pool->state.stands_by, is_ready);
    executor_unlock(pool);
    return is_ready;
}

bool executor_try_admit(async_future *call)
{
    admission entry = begin(call, true);
    bool is_admitted = accept_with_care(&entry, true) == STARTED || dispatch(&entry) == ACCEPTED;
    if (!is_admitted) { /* so that shutdown does not wait for a try that may never succeed */
        call_count(call, COUNT_CANCELLED);
        progress_note(entry.executor);
    }
    conclude(&entry, ACCEPTED);
    if (!is_admitted)
        room_return(call);
    return is_admitted;
}
