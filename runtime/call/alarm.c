#include "call/alarm.h"

#include "call/builder.h"
#include "executor/admit.h"

static const async_abi_setting timeout_settings[] = {
    {"core", "1"}, {"max", "unbounded"}, {"queue", "0"}, {"keep_alive", "5s"}};
async_abi_executor timeout_pool = {.name = "async-timeout",
                                   .settings = timeout_settings,
                                   .setting_count = LENGTH_OF(timeout_settings),
                                   .state.is_internal = true};

static const async_abi_setting delay_settings[] = {{"core", "1"}, {"queue", "unbounded"}};
async_abi_executor delay_pool = {.name = "async-delay",
                                 .settings = delay_settings,
                                 .setting_count = LENGTH_OF(delay_settings),
                                 .state.is_internal = true};

bool executor_keeps_time(const async_executor *executor)
{
    return executor == declared_if_built(&timeout_pool) ||
           executor == declared_if_built(&delay_pool);
}

static void run_action(void *frame)
{
    timed_action *self = frame;
    current_context->keeps_time = executor_keeps_time(self->call->executor);
    self->act(self);
}

static void release_subject(void *frame)
{
    const timed_action *self = frame;
    async_release(self->subject);
}

/* In a burst, the threads of a large pool are only busy, and it would grow by thousands. */
static void let_workers_catch_up(async_executor *pool)
{
    enum { MANY_THREADS = 64 };
    executor_lock(pool);
    bool is_full = pool->state.workers.threads >= MANY_THREADS && !room_has_place(pool);
    executor_unlock(pool);
    if (is_full)
        spin_nap(100 * MICROSECOND);
}

/* To refuse the call would run the program's code here, so the timer tries again instead. */
static void ring(timer_alarm *alarm)
{
    enum { RETRY_MS = 10 };
    async_future *call = CONTAINER_OF(alarm, timed_action, alarm)->call;
    if (HINT(call->executor->state.can_grow))
        let_workers_catch_up(call->executor);
    if (!executor_try_admit(call))
        timer_set(alarm, clock_after(RETRY_MS));
}

timed_action *action_new(async_future *subject, async_abi_executor *pool,
                         void (*act)(timed_action *self))
{
    static const async_abi_function function = {.name = "timeout",
                                                .is_runtimes = true,
                                                FRAME(timed_action),
                                                .run = run_action,
                                                .release = release_subject};
    failure *why = NULL;
    async_executor *executor = declared_resolve(pool, &why);
    failure_release(why);
    async_abi_builder builder;
    timed_action *self =
        executor && executor_stand_by(executor) ? async_abi_begin(&builder, &function, NULL) : NULL;
    if (self) {
        *self = (timed_action){
            .alarm.ring = ring, .call = builder.call, .subject = async_retain(subject), .act = act};
        self->call->executor = executor;
        self->call->admission = ADMIT_ALWAYS;
    }
    return self;
}
