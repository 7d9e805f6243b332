/* Running an executor's queued calls on the program's own thread, as a `loop` does. */
#ifndef ASYNCRT_EXECUTOR_LOOP_H
#define ASYNCRT_EXECUTOR_LOOP_H

#include "executor/executor.h"

/** Runs what a loop has queued now, on this thread. Returns how many calls that was. */
size_t loop_run(async_executor *executor);

/** Gives up this thread's loops, so that nobody waits for it to serve them. */
void loop_abandon_all(void);

#endif
