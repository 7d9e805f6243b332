/* Running an executor's queued calls on the program's own thread, as a `loop` does. */
#ifndef ASYNCRT_EXECUTOR_LOOP_H
#define ASYNCRT_EXECUTOR_LOOP_H

#include "executor/executor.h"

/** For a drain: runs what is queued now, if that is a loop of this thread's or of no thread's. */
void loop_serve(async_executor *executor);

/** Gives up this thread's loops, so that nobody waits for it to serve them. */
void loop_abandon_all(void);

#endif
