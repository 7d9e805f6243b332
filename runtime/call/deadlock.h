/* Finds waits that could never end, because what they wait for is held for a key or a limit that
 * the waiting call has. */
#ifndef ASYNCRT_CALL_DEADLOCK_H
#define ASYNCRT_CALL_DEADLOCK_H

#include "future/future.h"

/** Returns whether `awaited` cannot end before the calls that this thread is running have ended. */
bool deadlock_if_awaited(async_future *awaited);

/** For executor_hooks. Returns the call's failure if the future that its body has returned cannot
 * end before the call has; else NULL. */
failure *deadlock_check_result(async_future *call, async_future *returned);

#endif
