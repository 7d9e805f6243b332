/* What a running body asks of the runtime: to fail, to be interrupted, to return a result. */
#ifndef ASYNCRT_FUTURE_BODY_H
#define ASYNCRT_FUTURE_BODY_H

#include "future/report.h"
#include "future/watch.h"

/** A group's owner cannot act on an interrupt while its thread runs another call, or has lent its
 * turn to a spare. That may last until the members are interrupted. So a thread that waits for
 * other calls runs this first, and again when it is woken. */
void scope_pass_on_interrupts(void);

/** As latch_wait(), but it also ends when there is an interrupt to pass on; and with
 * `is_interruptible`, when the current scope is interrupted. */
bool scope_wait(latch *wake, instant deadline, bool is_interruptible);

/** Wakes the threads that wait in a scope which is now interrupted. */
void scope_wake_interrupted(void);

/** Counts the calls of that. The second is its value when this thread last found none of its scopes
 * interrupted. */
extern atomic_uint interrupts_raised;
extern THREAD_LOCAL unsigned interrupts_passed;

bool scope_find_interrupt(void);

/** Returns false if async_interrupted() would, in a time that does not grow with the nesting. */
static inline bool scope_may_be_interrupted(void)
{
    return unlikely(interrupts_raised != interrupts_passed) && scope_find_interrupt();
}

/** Takes over a failure, as if `function` had called async_fail() here. */
void scope_raise(failure *raised, const char *function);

void body_fork(fork_stage stage);

#endif
