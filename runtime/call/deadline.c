/* Deadlines. Ending a future runs its callbacks, which the timer must not do, so an expiry is a
 * call on a pool of the runtime's own. The alarm holds the runner's reference to that call, and the
 * watcher another. */
#include "base/timer.h"
#include "call/draft.h"
#include "executor/admit.h"
#include "executor/cancel.h"
#include "executor/declared.h"
#include "executor/run.h"
#include "future/describe.h"
#include "future/report.h"

typedef struct {
    timer_alarm alarm;
    watcher watcher;
    async_future *call; /* whose frame this is */
    async_future *future;
} expiry;

/* It grows, so that one blocked callback does not hold up other deadlines. */
static const async_abi_setting pool_settings[] = {{"core", "0"}, {"max", "64"}, {"queue", "0"}};
static async_abi_executor pool = {.name = "async-timeout",
                                  .settings = pool_settings,
                                  .setting_count = LENGTH_OF(pool_settings),
                                  .state.is_internal = true};

static void expire(void *frame)
{
    const expiry *self = frame;
    failure *outcome = describe_briefly(self->future, ASYNC_TIMEOUT, "its deadline passed", false);
    if (call_withdraw(self->future, outcome) || !future_settle_now(self->future, outcome))
        return;
    /* The body behind async_then_in()'s future is a call of its own. */
    if (self->future->role == ROLE_DEPENDENT && (future_state(self->future) & FUTURE_FOLLOWS)) {
        async_future *stage = future_get_inner(self->future);
        call_withdraw(stage, NULL);
        async_release(stage);
    }
}

static void release_future(void *frame)
{
    const expiry *self = frame;
    async_release(self->future);
}

static void ring(timer_alarm *alarm)
{
    executor_admit_from_timer(CONTAINER_OF(alarm, expiry, alarm)->call, alarm);
}

static void call_off(watcher *fired, agenda *later)
{
    (void)later;
    expiry *self = CONTAINER_OF(fired, expiry, watcher);
    if (timer_cancel(&self->alarm))
        call_refuse(self->call, NULL);
    async_release(self->call);
}

async_status async_set_deadline(async_future *future, long ms)
{
    static const async_abi_function function = {.name = "deadline",
                                                .executor = &pool,
                                                FRAME(expiry),
                                                .run = expire,
                                                .release = release_future};
    if (ms == ASYNC_FOREVER || async_is_done(future))
        return ASYNC_OK;
    async_abi_draft draft;
    expiry *self = async_abi_begin(&draft, &function);
    if (!self)
        return ASYNC_NO_MEMORY;
    *self = (expiry){.alarm.ring = ring,
                     .watcher.fire = call_off,
                     .call = async_retain(draft.call),
                     .future = async_retain(future)};
    failure *why = NULL;
    draft_bind(&draft, NULL, &why);
    self->call->essential = true;
    if (why || !timer_set(&self->alarm, clock_after(ms))) {
        failure_release(why);
        call_refuse(self->call, NULL);
        async_release(self->call);
        return ASYNC_NO_MEMORY;
    }
    future_mark(future, FUTURE_HAS_DEADLINE);
    agenda later = {0};
    watch_add_or_fire(future, &self->watcher, &later);
    agenda_run(&later);
    return ASYNC_OK;
}
