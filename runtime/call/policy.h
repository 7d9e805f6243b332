/* The steps by which a policy moves its call. A call with a policy keeps one record and one future
 * for all its life, and takes the way of a plain call each time that it is admitted:
 *
 *     attached -> HELD FOR A TIME -> admitted -> RUNNING -> ended() -> call_finish()
 *                  ^                                          |
 *                  +------------------------------------------+
 *
 * A call that is held here takes no worker and no place, and is listed under its executor's lock.
 * One step is under way at a time, so a policy's own state needs no lock. */
#ifndef ASYNCRT_CALL_POLICY_H
#define ASYNCRT_CALL_POLICY_H

#include "executor/finish.h"

/** Gives a bound call, which no other thread knows, `size` bytes of zeros that start with its
 * call_policy. It can get no more blocks. Returns NULL for lack of memory. */
void *policy_attach(async_future *call, const policy_steps *steps, size_t size);

/** Holds the call in that phase, to be resumed on a thread of `pool` at `due`, which may be NEVER;
 * or on any thread, when it is called off. Returns ASYNC_CANCELLED if it is called off already, or
 * ASYNC_NO_MEMORY; the caller then still has it. */
async_status policy_hold(call_policy *self, call_phase phase, instant due,
                         async_abi_executor *pool);

/** Returns whether a cancel, a deadline or the end of its executor wants no more of it. */
static inline bool policy_is_called_off(const call_policy *self)
{
    return call_is_called_off(self->call) || self->call->executor->state.mode != MODE_OPEN;
}

/* ---- For any thread that keeps the call alive ---- */

/** If it is held, has that end at `due` instead. Returns false for lack of memory or threads. */
bool policy_move_hold(call_policy *self, instant due, async_abi_executor *pool);

/** If it is held, takes it with the runner's reference, and returns true. */
bool policy_take_held(call_policy *self);

/** The same, and resumes it. */
bool policy_end_hold(call_policy *self);

/* ---- All of an executor's holds ---- */

/** Ends them, for an executor that is no longer open. */
void policies_end_holds(async_executor *closing);

/** Resumes the calls whose hold follows the wall clock, so that they look at it again. */
void policies_on_clock_change(void);

typedef enum {
    VISIT_ON,
    VISIT_NEXT_LIST, /* these two are for the gate: see call/permit.h */
    VISIT_TAKE
} visit_step;

/** Runs under a lock. `due` is NEVER unless the call waits for a time. */
typedef visit_step hold_visitor(call_policy *held, instant due, void *context);

void policies_visit_held(async_executor *executor, hold_visitor *visit, void *context);

#endif
