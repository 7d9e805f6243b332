/* @limit: a function has so many permits, for all executors together, and gives them out in the
 * order of asking, no faster than its rate. An attempt has one from before it is queued until it
 * ends. */
#ifndef ASYNCRT_CALL_LIMIT_H
#define ASYNCRT_CALL_LIMIT_H

#include "call/permit.h"

/** Returns the function's limiter, which lasts for ever; or NULL for lack of memory. */
struct limiter *limiter_of(const async_abi_function *function);

/** Asks for a permit, unless the call has one or needs none. */
permit_answer limit_join(gated_call *self, agenda *later);

/** Counts the start of its body against the rate. */
void limit_note_start(gated_call *self);

/** Gives up its permit, and has `later` move the next call on. */
void limit_leave(gated_call *self, agenda *later);

/* ---- For any thread ---- */

/** If the call is held for its limit, takes it with the runner's reference, and returns true. */
bool limit_take_held(gated_call *self);

/** If the call is held until another has started or ended, visits those of which one must. Returns
 * whether that is one call, which must end. */
bool limit_visit_blockers(gated_call *self, blocker_visitor *visit, void *context);

/** Returns how many more calls of the function its limit would let start now, or INT_MAX. For 0, it
 * lowers `*when` to the time at which the rate will allow one. */
int limit_count_free(const async_abi_function *function, instant *when);

void limits_visit_held(const async_executor *executor, hold_visitor *visit, void *context);

void limits_fork(fork_stage stage);

#endif
