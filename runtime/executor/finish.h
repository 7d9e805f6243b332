/* How a call ends. It is run or refused, and either way its runner then calls call_end_attempt().
 * That leads to call_finish(): at once, or when the call's policy wants no further run. So
 * arguments are disposed of once, and the future ends once.
 *
 * Each of these takes over the runner's reference and `outcome`, and needs no lock to be held. */
#ifndef ASYNCRT_EXECUTOR_FINISH_H
#define ASYNCRT_EXECUTOR_FINISH_H

#include "executor/room.h"

/** The outcome of a call that a fatal exit() keeps from running. Nothing is told of it, since in
 * the program as it was written, nothing ran after that. */
extern failure failure_dropped;

/** Lets go of the arguments, unless that has been done. The caller keeps the call. */
void call_drop_arguments(async_future *call);

void call_keep_dropped(async_future *call);

/** The one end of every call, and of every other future that has a runner. */
static inline void call_finish(async_future *call, failure *outcome, agenda *later)
{
    if (unlikely(outcome == &failure_dropped)) {
        call_keep_dropped(call);
        return;
    }
    if (unlikely(call->arguments != ARGUMENTS_NONE))
        call_drop_arguments(call);
    call_set_phase(call, PHASE_ENDED);
    future_settle_and_release(call, outcome, later);
}

static ALWAYS_INLINE void call_end_attempt(async_future *call, failure *outcome, agenda *later)
{
    call_policy *policy = call_policy_of(call);
    if (likely(!policy))
        call_finish(call, outcome, later);
    else if (call_is_called_off(call))
        policy->steps->ended(policy, outcome_as_cancelled(call, outcome), later);
    else
        policy->steps->ended(policy, outcome, later);
}

/** Ends an attempt whose body has not run, or has not returned, and gives back its room. If the
 * executor had accepted the call, it counts it as `which`. */
void call_abort(async_future *call, failure *outcome, counter which);

/** Ends an attempt that will never run. */
static inline void call_refuse(async_future *call, failure *outcome)
{
    call_abort(call, outcome, COUNT_CANCELLED);
}

/** The same, for one that is called off or that shutdown keeps from running. It may be stored. */
void call_shut_out(async_future *call);

/* ---- For a caller who keeps the call ---- */

/** Counts it among its executor's outcomes, unless that has been done. */
static inline void call_count(async_future *call, counter which)
{
    worker_context *own = current_context;
    if (unlikely(!call->owes_outcome))
        return;
    call->owes_outcome = false;
    if (likely(which == COUNT_COMPLETED && own && own->executor == call->executor && !own->excused))
        SET_HINT(own->completed, HINT(own->completed) + 1);
    else
        counters_add(&call->executor->state.counters, which, 1);
}

/** Returns whether the call goes to the store if its executor cannot take it. */
static inline bool call_may_persist(const async_future *call)
{
    return call->function->stored && call->executor->config.reject == ASYNC_PERSIST &&
           call->admission != ADMIT_ALWAYS;
}

/** Returns a failure that names the call and its executor. */
failure *call_failure(async_future *call, async_status status, const char *message, bool expected);

/** Returns the outcome of an attempt that has noticed its timeout. */
failure *call_timed_out(async_future *call);

/** Returns the outcome for the future of a call that has been stored. */
failure *call_stored_outcome(async_future *call);

#endif
