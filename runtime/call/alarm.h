/* Acting at a set time. That may run the program's code, which the timer must not do, so an action
 * is a call on one of the runtime's own pools. */
#ifndef ASYNCRT_CALL_ALARM_H
#define ASYNCRT_CALL_ALARM_H

#include "base/timer.h"
#include "executor/run.h"

/** For deadlines and retries. It grows, so that a blocked callback holds up no other. */
extern async_abi_executor timeout_pool;

/** For delays. It has one thread, so that calls which are due together keep their order. */
extern async_abi_executor delay_pool;

/** The frame of that call. While `alarm` is set, it has the runner's reference. */
typedef struct timed_action {
    timer_alarm alarm;
    watcher watcher; /* a deadline's */
    async_future *call;
    void *context;
    void (*act)(struct timed_action *self);
} timed_action;

/** Returns one whose alarm is not set, or NULL for lack of memory or threads. */
timed_action *action_new(async_future *subject, async_abi_executor *pool,
                         void (*act)(timed_action *self));

/** Returns what it was made for, to which it has a reference; or NULL. */
static inline async_future *action_subject(const timed_action *self)
{
    return self->call->inner;
}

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

#endif
