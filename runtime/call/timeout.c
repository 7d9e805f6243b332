#include "call/timeout.h"

#include "call/alarm.h"
#include "future/body.h"
#include "future/describe.h"

/* Sets the next alarm, unless the attempt has ended since `previous` was set. */
static bool set_alarm(gated_call *self, const timed_action *previous, long ms,
                      void (*act)(timed_action *self))
{
    timed_action *alarm = action_new(self->policy.call, &timeout_pool, act);
    lock *guard = watch_lock(self->policy.call);
    lock_acquire(guard);
    bool is_set = alarm && self->timeout == previous && timer_set(&alarm->alarm, clock_after(ms));
    if (self->timeout == previous)
        self->timeout = is_set ? alarm : NULL;
    lock_release(guard);
    if (!is_set)
        action_discard(alarm);
    return is_set;
}

static void tell_of_overrun(timed_action *alarm)
{
    async_future *call = alarm->subject;
    gated_call *self = (gated_call *)call_policy_of(call);
    lock_acquire(watch_lock(call));
    bool goes_on = self->timeout == alarm;
    if (goes_on)
        self->timeout = NULL;
    lock_release(watch_lock(call));
    if (goes_on)
        report_failure(describe_briefly(
            call, ASYNC_TIMEOUT,
            "it is still running long after its timeout; it should test async_interrupted()",
            false));
}

static void time_out(timed_action *alarm)
{
    enum { LEAST_GRACE_MS = 1000 };
    async_future *call = alarm->subject, *returned = NULL;
    gated_call *self = (gated_call *)call_policy_of(call);
    lock_acquire(watch_lock(call));
    bool goes_on = self->timeout == alarm;
    if (goes_on)
        future_mark(call, FUTURE_TIMED_OUT);
    if (goes_on && call_phase_of(call) == PHASE_FOLLOWING)
        returned = async_retain(call->inner);
    lock_release(watch_lock(call));
    if (!goes_on)
        return;
    scope_wake_interrupted();
    if (returned)
        async_cancel(returned, true);
    async_release(returned);
    set_alarm(self, alarm, self->timeout_ms > LEAST_GRACE_MS ? self->timeout_ms : LEAST_GRACE_MS,
              tell_of_overrun);
}

bool timeout_begin(gated_call *self)
{
    return self->timeout_ms == 0 || set_alarm(self, NULL, self->timeout_ms, time_out);
}

failure *timeout_end(gated_call *self, failure *outcome)
{
    if (self->timeout_ms == 0)
        return outcome;
    async_future *call = self->policy.call;
    lock_acquire(watch_lock(call));
    timed_action *unused = action_replace(&self->timeout, NULL);
    unsigned long flags = future_unmark(call, FUTURE_TIMED_OUT);
    lock_release(watch_lock(call));
    action_discard(unused);
    /* The timeout has cancelled the future that the body returned. */
    if ((flags & FUTURE_TIMED_OUT) && !(flags & FUTURE_CALLED_OFF) && outcome &&
        outcome->error.status == ASYNC_CANCELLED) {
        failure_release(outcome);
        return call_timed_out(call);
    }
    return outcome;
}
