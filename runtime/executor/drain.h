/* Waiting for executors to run out of work, and closing them. */
#ifndef ASYNCRT_EXECUTOR_DRAIN_H
#define ASYNCRT_EXECUTOR_DRAIN_H

#include "executor/executor.h"

/** Shuts down one executor, or all of them together for NULL, each by its `wait` and `await`, and
 * ends their threads. Returns ASYNC_OK, or ASYNC_TIMEOUT after reporting what is left; it can be
 * called again. The calling thread must not be working for any of them. */
async_status drain_and_close(async_executor *only);

/** Waits until nothing is queued or running. Returns false if `deadline` came first. */
bool drain_until_idle(async_executor *executor, instant deadline);

#endif
