/* Waits, for groups. <asyncrt.h> has those for the program. */
#ifndef ASYNCRT_CALL_WAIT_H
#define ASYNCRT_CALL_WAIT_H

#include "future/future.h"

/** Runs the call and returns true, if it is queued and this thread is one that must take it. */
bool wait_run_if_queued(async_future *call);

/** As async_wait(), but it does not read the outcome: it returns ASYNC_OK for any. */
async_status wait_for_outcome(async_future *future);

/** The same, until member_has_ended(). Of a circle it is the last wait to fail. Returns ASYNC_OK,
 * ASYNC_INVALID, or if it `heeds_interrupt`, ASYNC_INTERRUPTED. */
async_status wait_for_member(async_future *member, bool heeds_interrupt);

#endif
