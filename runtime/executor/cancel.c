#include "executor/cancel.h"

#include "executor/finish.h"
#include "future/body.h"

bool call_take_queued(async_future *call)
{
    async_executor *executor = executor_retain_for(call);
    if (!executor)
        return false;
    executor_lock(executor);
    bool is_taken = deques_withdraw(&executor->state.queue, call);
    executor_unlock(executor);
    executor_release(executor);
    if (is_taken)
        room_return(call);
    return is_taken;
}

/* If it moves on in between, its runner finds the request. */
bool call_end_waiting(async_future *call)
{
    call_policy *policy = call_policy_of(call);
    if (policy && policy->steps->end_hold(policy))
        return true;
    bool is_taken = call_take_queued(call);
    if (is_taken)
        call_refuse(call, NULL);
    return is_taken;
}

/* Sets flags unless it has one of `unless`. Returns them all as they were before. */
static unsigned long request(async_future *future, unsigned long flags, unsigned long unless)
{
    unsigned long before = future_flags(future);
    while (!(before & unless) &&
           !atomic_compare_exchange_weak(&future->flags, &before, before | flags))
        continue;
    return before;
}

static bool withdraw(async_future *call)
{
    if (!call->has_policy) { /* it is queued only once, and so has not run while it is */
        if (!call_take_queued(call))
            return false;
        future_mark(call, FUTURE_CANCELLED);
        call_refuse(call, NULL);
        return true;
    }
    unsigned long too_late = FUTURE_STARTED | FUTURE_CALLED_OFF;
    if (request(call, FUTURE_CANCELLED, too_late) & too_late)
        return false;
    call_end_waiting(call);
    return true;
}

bool async_withdraw(async_future *future)
{
    if (async_is_done(future) || future->role != ROLE_CALL)
        return false;
    /* A call that merges into another gives up its policy, and follows that one. */
    const async_abi_policies *policies = future->function->policies;
    bool has_merged = policies && policies->unique_key && !future->has_policy;
    async_future *call = has_merged ? future_get_inner(future) : async_retain(future);
    bool is_withdrawn = call && withdraw(call);
    async_release(call);
    return is_withdrawn;
}

/* Returns whether this was the first cancel. Sets `*next` to a reference if the cancel must go on
 * to the future that this one follows. */
static bool cancel_one(async_future *future, bool interrupt, async_future **next)
{
    if (async_is_done(future))
        return false;
    unsigned long flags = FUTURE_CANCELLED | (interrupt ? FUTURE_INTERRUPT : 0);
    unsigned long before = request(future, flags, FUTURE_SETTLED);
    if ((before & FUTURE_SETTLED) || (before & flags) == flags)
        return false;

    call_phase phase = call_phase_of(future);
    if (phase == PHASE_FOLLOWING) {
        *next = future_get_inner(future);
    } else if (phase == PHASE_PENDING) {
        agenda later;
        agenda_begin(&later);
        future_settle(future, NULL, &later); /* which finds the flag */
        agenda_end(&later);
    } else if (!call_end_waiting(future) && interrupt) {
        scope_wake_interrupted();
    }
    return !(before & FUTURE_CANCELLED);
}

bool async_cancel(async_future *future, bool interrupt)
{
    async_future *next = NULL;
    bool is_first = cancel_one(future, interrupt, &next);
    while (next) {
        async_future *inner = next;
        next = NULL;
        cancel_one(inner, interrupt, &next);
        async_release(inner);
    }
    return is_first;
}
