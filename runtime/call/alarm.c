#include "call/alarm.h"

#include "call/builder.h"
#include "executor/admit.h"

static const async_abi_setting pool_settings[] = {{"core", "1"}, {"max", "64"}, {"queue", "0"}};
async_abi_executor timeout_pool = {.name = "async-timeout",
                                   .settings = pool_settings,
                                   .setting_count = LENGTH_OF(pool_settings),
                                   .state.is_internal = true};

static const async_abi_setting delay_settings[] = {{"core", "1"}, {"queue", "unbounded"}};
async_abi_executor delay_pool = {.name = "async-delay",
                                 .settings = delay_settings,
                                 .setting_count = LENGTH_OF(delay_settings),
                                 .state.is_internal = true};

static void run_action(void *frame)
{
    timed_action *self = frame;
    self->act(self);
}

static void ring(timer_alarm *alarm)
{
    executor_admit_from_timer(CONTAINER_OF(alarm, timed_action, alarm)->call, alarm);
}

timed_action *action_new(async_future *subject, async_abi_executor *pool,
                         void (*act)(timed_action *self))
{
    static const async_abi_function function = {
        .name = "timeout", .is_runtimes = true, FRAME(timed_action), .run = run_action};
    failure *why = NULL;
    async_executor *executor = declared_resolve(pool, &why);
    failure_release(why);
    async_abi_builder builder;
    timed_action *self =
        executor && executor_stand_by(executor) ? async_abi_begin(&builder, &function) : NULL;
    if (self) {
        *self = (timed_action){.alarm.ring = ring, .call = builder.call, .act = act};
        self->call->executor = executor;
        self->call->inner = async_retain(subject);
    }
    return self;
}
