#include "executor/finish.h"

#include "executor/decoration.h"
#include "future/describe.h"

failure failure_dropped = {.error = {ASYNC_CANCELLED, 0, "exit() has stopped the work", "", "", ""},
                           .expected = true,
                           .references = SIZE_MAX / 2};

static void dispose(void *ended)
{
    async_future *call = ended;
    bool was_used = call->arguments == ARGUMENTS_USED;
    call->arguments = ARGUMENTS_NONE;
    if (!was_used && call->function->discard)
        call->function->discard(call_frame(call));
    if (call->function->release)
        call->function->release(call_frame(call));
    if (call->decorated)
        decoration_release(call);
}

void call_drop_arguments(async_future *call)
{
    if (call->arguments != ARGUMENTS_NONE)
        report_run_hook(dispose, call);
}

void call_keep_dropped(async_future *call)
{
    /* A chain of them keeps them reachable, for leak checkers. It is never DONE, so it has no other
     * use for `holder`. */
    static _Atomic(async_future *) latest;
    halt.dropped += !call->function->is_runtimes;
    call_set_phase(call, PHASE_DROPPED);
    if (!(future_mark(call, FUTURE_SETTLED) & FUTURE_SETTLED))
        call->holder = atomic_exchange(&latest, call);
}

void call_abort(async_future *call, failure *outcome, counter which)
{
    /* A context, so that a drain waits for the call's clean-up and callbacks. */
    worker_context guest;
    bool was_accepted = call->owes_outcome;
    if (was_accepted) {
        executor_lock(call->executor);
        context_begin_guest(&guest, call->executor);
        call_count(call, which);
        executor_unlock(call->executor);
    }
    room_return(call);
    agenda later;
    agenda_begin(&later);
    call_end_attempt(call, outcome, &later);
    agenda_end(&later);
    if (was_accepted)
        context_end_guest(&guest);
}

void call_shut_out(async_future *call)
{
    if (call_is_called_off(call))
        call_refuse(call, NULL);
    else if (call_may_persist(call) && !(halt.is_on && executor_hooks.has_store_locked()))
        executor_hooks.store(call, NULL);
    else if (halt.is_on)
        call_refuse(call, &failure_dropped);
    else
        call_refuse(call, call_failure(call, ASYNC_CANCELLED, "shut down before it ran", false));
}

/* ---- Outcomes ---- */

failure *call_failure(async_future *call, async_status status, const char *message, bool expected)
{
    return describe_failure(call, call->executor ? call->executor->name : NULL,
                            (async_error){.status = status, .message = message}, expected);
}

failure *call_timed_out(async_future *call)
{
    failure *outcome = call_failure(call, ASYNC_TIMEOUT, "it ran past its timeout", false);
    if (outcome != failure_plain(ASYNC_TIMEOUT))
        outcome->is_timeout = true;
    return outcome;
}

failure *call_stored_outcome(async_future *call)
{
    return call_failure(call, ASYNC_STORED, "it will run from the store", true);
}
