/* Calls that are run again when they fail. */
#ifndef ASYNCRT_CALL_RETRY_H
#define ASYNCRT_CALL_RETRY_H

#include <asyncrt_abi.h>

/** As executor_admit(), for a function with a retry policy. `call` itself never runs: it keeps the
 * arguments as they were, and each attempt gets a copy. */
async_status retry_begin(async_future *call);

/** Returns the ms to wait before running an ended attempt again, or -1 if it is the last. */
long retry_pause_after(const async_future *attempt);

#endif
