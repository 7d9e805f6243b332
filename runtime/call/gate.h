/* What each attempt of a call goes through, stored or not: @serial, @limit and @timeout.
 *
 *     accepted -> HELD FOR ITS KEY -> HELD FOR THE LIMIT -> dispatched -> RUNNING -> ended
 *
 * A call that is held here has been accepted by its executor, so the rejection policy and shutdown
 * see it. It needs up to two permits (call/permit.h): its line's, and one of its function's limit.
 * Whoever gives up a permit grants it to the next call, and moves that on. On a worker, the call
 * then goes to that worker's own deque. */
#ifndef ASYNCRT_CALL_GATE_H
#define ASYNCRT_CALL_GATE_H

#include "call/permit.h"

/** As policy_attach(), for a policy that starts with a gated_call. `timeout_ms` takes the place of
 * the function's, unless it is 0. */
void *gate_attach(async_future *call, const policy_steps *steps, size_t size, long timeout_ms);

/** As executor_admit(), but the call is held for as long as its key or its limit requires. */
async_status gate_admit(gated_call *self);

/** The second half of that, for a call that executor_accept() has accepted. */
void gate_enter(gated_call *self, agenda *later);

/** For a call that has been taken from its queue: gives its permit of the limit to the next call,
 * and has it ask again behind all others. Takes over the runner's reference. */
void gate_give_way(async_future *call, agenda *later);

/* ---- For a policy's steps ---- */

failure *gate_start(gated_call *self);

/** Returns the attempt's outcome. After the last attempt, call line_leave() too. */
failure *gate_end_attempt(gated_call *self, failure *outcome, agenda *later);

bool gate_end_hold(call_policy *policy);
void gate_excuse(call_policy *policy, agenda *later);

/* ---- For shutdown ---- */

/** Ends the calls held here that shutdown keeps from running. Unless it `is_overdue`, it may leave
 * some to be stored in their turn. */
void gates_end_holds(async_executor *closed, bool is_overdue);

#endif
