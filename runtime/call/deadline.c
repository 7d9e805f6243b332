/* Deadlines, which end a future whatever its call is doing. */
#include "call/alarm.h"
#include "executor/cancel.h"
#include "future/describe.h"

/* What a stage or an attempt has returned is a call of its own. */
static void cancel_returned(async_future *call)
{
    if (!(call->has_policy || call->role == ROLE_STAGE) || call_phase_of(call) != PHASE_FOLLOWING)
        return;
    async_future *returned = future_get_inner(call);
    if (returned)
        async_cancel(returned, false);
    async_release(returned);
}

static void time_out(timed_action *self)
{
    async_future *future = self->subject;
    agenda later;
    agenda_begin(&later);
    future_mark(future, FUTURE_HAS_DEADLINE); /* its setter may not have come to that */
    /* First, so that whoever sees the timeout finds the call's place free. */
    bool was_queued = call_take_queued(future);
    bool is_first = future_settle(
        future, describe_briefly(future, ASYNC_TIMEOUT, "its deadline passed", false), &later);
    if (was_queued)
        call_refuse(future, NULL);
    else if (is_first && !call_end_waiting(future))
        cancel_returned(future);
    agenda_end(&later);
}

static void drop_deadline(watcher *fired, agenda *later)
{
    (void)later;
    timed_action *self = CONTAINER_OF(fired, timed_action, watcher);
    if (timer_cancel(&self->alarm))
        action_discard(self);
    async_release(self->call);
}

async_status async_set_deadline(async_future *future, long ms)
{
    if (ms == ASYNC_FOREVER)
        return ASYNC_OK;
    if (async_is_done(future)) { /* a stored call has yet to run, and no deadline reaches it */
        const failure *outcome = future_failure(future);
        return outcome && outcome->error.status == ASYNC_STORED ? ASYNC_STORED : ASYNC_OK;
    }
    instant due = clock_after(ms);
    timed_action *self = action_new(future, &timeout_pool, time_out);
    if (!self)
        return ASYNC_NO_MEMORY;
    async_future *watched = async_retain(self->call); /* for the watcher */
    if (!timer_set(&self->alarm, due)) {
        action_discard(self);
        async_release(watched);
        return ASYNC_NO_MEMORY;
    }
    future_mark(future, FUTURE_HAS_DEADLINE);
    self->watcher.fire = drop_deadline;
    watch_add_or_fire_now(future, &self->watcher);
    return ASYNC_OK;
}
