/* Taking a call back. */
#ifndef ASYNCRT_EXECUTOR_CANCEL_H
#define ASYNCRT_EXECUTOR_CANCEL_H

#include "future/watch.h"

/** If the call is queued, takes it out and refuses it with `outcome`, which it then takes over.
 * Returns whether it did. */
bool call_withdraw(async_future *call, failure *outcome);

/** future_follow(), and a cancel that came too early is passed on to `inner`. */
void follow_and_pass_cancels(async_future *outer, async_future *inner, const char *executor,
                             agenda *later);

#endif
