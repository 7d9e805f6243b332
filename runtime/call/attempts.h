/* The policy of a call that lives in memory and has options or annotations. It merges the call into
 * an equal one, waits for its time, takes each attempt through call/gate.h, and retries. */
#ifndef ASYNCRT_CALL_ATTEMPTS_H
#define ASYNCRT_CALL_ATTEMPTS_H

#include "future/future.h"
#include "os/fork.h"

/** As executor_admit(), with valid options. */
async_status attempts_begin(async_future *call, const async_options *options);

void merges_fork(fork_stage stage);

#endif
