/* Acting at a set time. That may run the program's code, which the timer must not do, so an action
 * is a call on one of the runtime's own pools. */
#ifndef ASYNCRT_CALL_ALARM_H
#define ASYNCRT_CALL_ALARM_H

#include "base/timer.h"
#include "executor/finish.h"

/** For deadlines, timeouts, rates and retries. It grows without limit, so that no callback that
 * blocks can hold up another action. */
extern async_abi_executor timeout_pool;

/** For delays. It has one thread, so that calls which are due together keep their order. */
extern async_abi_executor delay_pool;

/** The frame of that call. While `alarm` is set, it has the runner's reference. */
typedef struct timed_action {
    timer_alarm alarm;
    watcher watcher; /* a deadline's */
    async_future *call;
    async_future *subject; /* a reference to what it was made for, or NULL */
    void *context;
    void (*act)(struct timed_action *self);
} timed_action;

/** Returns one whose alarm is not set, or NULL for lack of memory or threads. */
timed_action *action_new(async_future *subject, async_abi_executor *pool,
                         void (*act)(timed_action *self));

/** For one whose alarm is not set. NULL is harmless. */
static inline void action_discard(timed_action *self)
{
    if (self)
        call_refuse(self->call, NULL);
}

/** Puts `fresh` in `*current`, under whichever lock guards that. Returns the old one if it is to be
 * discarded. One that has rung must find that it is no longer current, and do nothing. */
static inline timed_action *action_replace(timed_action **current, timed_action *fresh)
{
    timed_action *old = *current;
    *current = fresh;
    return old && timer_cancel(&old->alarm) ? old : NULL;
}

/** Returns whether that is one of the two pools above. */
bool executor_keeps_time(const async_executor *executor);

#endif
