/* The steps by which a policy moves its call. A call with a policy keeps one record and one future
 * for all its life, and takes the way of a plain call each time that it is admitted:
 *
 *     attached -> HELD -> QUEUED -> RUNNING -> ended() -> finished
 *                  ^                             |
 *                  +-----------------------------+
 *
 * A call that is held here takes no worker and no capacity. One step is under way at a time, so a
 * policy's own state needs no lock. */
#ifndef ASYNCRT_CALL_POLICY_H
#define ASYNCRT_CALL_POLICY_H

#include "future/watch.h"

/** Gives a bound call, which is not queued, `size` bytes of zeros that start with its call_policy.
 * Unless it `has_started`, no other thread may know the call. It can get no more blocks. Returns
 * NULL for lack of memory. */
void *policy_attach(async_future *call, const policy_steps *steps, size_t size, bool is_gated,
                    bool has_started);

/** As executor_admit(). */
async_status policy_admit(call_policy *self);

/** For any other way of queuing it: returns what to give to call_note_queued() afterwards. */
static inline async_future *policy_keep_if_shared(async_future *call)
{
    return call_is_shared(call, future_state(call)) ? async_retain(call) : NULL;
}

/** Holds the call, to be resumed on a thread of `pool` at `due`, which may be NEVER; or on any
 * thread, when it is called off. Returns ASYNC_CANCELLED if it is called off already, or
 * ASYNC_NO_MEMORY; the caller then still has it. */
async_status policy_hold(call_policy *self, instant due, async_abi_executor *pool);

/** Gives the future `outcome`, which it takes over, and lets go of the call. `later` may be NULL.
 */
void policy_finish(call_policy *self, failure *outcome, agenda *later);

/** Returns whether a cancel, a deadline or shutdown wants no more of it. */
bool policy_is_called_off(const call_policy *self);

/* ---- For any thread that keeps the call alive ---- */

/** If it is held, has that end at `due` instead. Returns false for lack of memory or threads. */
bool policy_move_hold(call_policy *self, instant due, async_abi_executor *pool);

/** If it is held, takes it with the runner's reference, and returns true. */
bool policy_take_held(call_policy *self);

/** The same, and resumes it. */
bool policy_end_hold(async_future *call);

/** For shutdown: calls off every hold, now and from now on. */
void policies_stop(void);

/** Resumes the calls whose hold follows the wall clock, so that they look at it again. */
void policies_on_clock_change(void);

/** Runs under a lock, and returns whether to go on. `due` is NEVER unless it waits for a time. */
typedef bool hold_visitor(async_future *call, hold_reason reason, instant due, void *context);

void policies_visit_held(const async_executor *executor, hold_visitor *visit, void *context);

void policies_fork(fork_stage stage);

#endif
