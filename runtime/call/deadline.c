/* Deadlines, which end a future whatever its call is doing. */
#include "call/alarm.h"
#include "executor/run.h"

static void time_out(timed_action *self)
{
    async_future *future = action_subject(self);
    failure *outcome = describe_briefly(future, ASYNC_TIMEOUT, "its deadline passed", false);
    if (call_withdraw_plain(future, outcome) || !future_settle_now(future, outcome) ||
        (call_policy_of(future) && call_withdraw(future, NULL)))
        return;
    bool has_policy = call_policy_of(future) != NULL;
    /* What a stage or an attempt has returned is a call of its own. */
    if ((has_policy || future->role == ROLE_DEPENDENT) && (future_state(future) & FUTURE_FOLLOWS)) {
        async_future *body = future_get_inner(future);
        if (body)
            async_cancel(body, false);
        async_release(body);
    }
}

static void drop_deadline(watcher *fired, agenda *later)
{
    (void)later;
    timed_action *self = CONTAINER_OF(fired, timed_action, watcher);
    async_release(action_subject(self)); /* the watcher's reference */
    if (timer_cancel(&self->alarm))
        action_discard(self);
    async_release(self->call);
}

async_status async_set_deadline(async_future *future, long ms)
{
    if (ms == ASYNC_FOREVER)
        return ASYNC_OK;
    if (async_is_done(future)) /* a stored call has yet to run, and no deadline reaches it */
        return future->failure && future->failure->error.status == ASYNC_STORED ? ASYNC_STORED
                                                                                : ASYNC_OK;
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
    self->watcher.fire = drop_deadline;
    watch_add_now(future, &self->watcher);
    future_mark(future, FUTURE_HAS_DEADLINE);
    return ASYNC_OK;
}
