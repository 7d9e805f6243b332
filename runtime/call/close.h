/* Waiting for executors to run out of work, and closing them. Shutdown, a destroy and a fatal
 * exit() all come here. */
#ifndef ASYNCRT_CALL_CLOSE_H
#define ASYNCRT_CALL_CLOSE_H

#include "executor/executor.h"

/** Shuts down one executor, or all of them together for NULL, each by its `wait` and `await`, and
 * ends their threads. Returns ASYNC_OK, or ASYNC_TIMEOUT after reporting what is left; it can be
 * called again. The calling thread must not be working for any of them. */
async_status executors_close(async_executor *only);

/** For a fatal exit(): from now on no call starts but those that the body `spared` has made, and
 * running ones are interrupted. The function above then waits for a few seconds at most. */
void executors_halt(body_id spared);

/** For an exit() in a signal handler. Its thread may have been taking a call from one phase to the
 * next, and shutdown must not wait for that one. */
void executors_note_interruption(void);

/** Waits until nothing is queued or running. Returns ASYNC_TIMEOUT if `deadline` comes first, and
 * ASYNC_INVALID if one of its calls waits for this thread's. */
async_status executor_await_idle(async_executor *executor, instant deadline);

#endif
