/* The one timer thread. It starts when first needed, sleeps until the next alarm is due, and never
 * runs user code: an alarm only hands work to an executor. */
#ifndef ASYNCRT_BASE_TIMER_H
#define ASYNCRT_BASE_TIMER_H

#include "os/clock.h"
#include "os/fork.h"

#include <stdbool.h>

/** Its owner sets `ring` and zeros the rest, and keeps it alive while it is set or ringing. */
typedef struct timer_alarm {
    void (*ring)(struct timer_alarm *alarm);
    instant due;
    uint64_t order; /* alarms that are due together ring in the order in which they were set */
    bool is_set;
    uint8_t tail;
    struct timer_alarm *child, *next, *previous; /* a pairing heap: setting allocates nothing */
} timer_alarm;

/** Sets an alarm that is not set. Returns false if the thread cannot start. */
bool timer_set(timer_alarm *alarm, instant due);

/** Returns true if the alarm was set, and so will not ring. */
bool timer_cancel(timer_alarm *alarm);

/** Returns once the alarm that is ringing now, if any, has rung. */
void timer_catch_up(void);

/** Stands in for the thread in a simulation. Returns when the earliest alarm is or was due. */
instant timer_ring_if_due(void);

/** Ends the thread if no alarm is set. */
void timer_stop_if_idle(void);

/** A child starts with no alarm set. */
void timer_fork(fork_stage stage);

#endif
