#include "executor/cancel.h"

#include "executor/registry.h"
#include "executor/room.h"
#include "executor/run.h"
#include "future/follow.h"
#include "future/scope.h"

bool call_withdraw(async_future *call, failure *outcome)
{
    async_executor *executor = registry_retain_queue_of(call);
    if (!executor)
        return false;
    /* A shift, so that a drain waits for the call's clean-up and callbacks. */
    shift guest;
    shift_begin_guest(&guest, executor);
    bool withdrawn = queue_withdraw(&executor->state.queue, call);
    if (withdrawn) {
        executor->state.cancelled++;
        room_give_back(executor);
        call_refuse(call, outcome);
    }
    shift_end_guest(&guest);
    executor_release(executor);
    return withdrawn;
}

/* Returns whether this was the first cancel. Sets `*next` to a reference if the cancel must go on
 * to the future that this one follows. */
static bool cancel_one(async_future *future, bool interrupt, async_future **next)
{
    if (async_is_done(future))
        return false;
    unsigned long flags = FUTURE_CANCELLED | (interrupt ? FUTURE_INTERRUPT : 0);
    unsigned long before = future_state(future);
    do {
        if (before & FUTURE_SETTLED)
            return false;
    } while (!atomic_compare_exchange_weak(&future->state, &before, before | flags));

    /* future_settle() supplies the failure, now that the flag is set. */
    if (before & FUTURE_FOLLOWS)
        *next = future_get_inner(future);
    else if (future->role != ROLE_CALL && !(before & FUTURE_CLAIMED))
        future_settle_now(future, NULL);
    else if (!call_withdraw(future, NULL) && interrupt)
        scope_wake_interrupted();
    return !(before & FUTURE_CANCELLED);
}

bool async_cancel(async_future *future, bool interrupt)
{
    async_future *next = NULL;
    bool cancelled = cancel_one(future, interrupt, &next);
    while (next) {
        async_future *inner = next;
        next = NULL;
        cancel_one(inner, interrupt, &next);
        async_release(inner);
    }
    return cancelled;
}

void follow_and_pass_cancels(async_future *outer, async_future *inner, const char *executor,
                             agenda *later)
{
    missed_cancel missed = future_follow(outer, inner, executor, later);
    if (missed.inner)
        async_cancel(missed.inner, missed.interrupt);
    async_release(missed.inner);
}
