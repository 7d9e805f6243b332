/* The `loop` kind: a queue that the program's own event loop serves. */
#ifndef ASYNCRT_EXECUTOR_LOOP_H
#define ASYNCRT_EXECUTOR_LOOP_H

#include "executor/executor.h"

/** Gives the executor its descriptor. Returns 0 or an errno value. */
int loop_open(async_executor *executor);

/** Makes the descriptor readable. Needs the executor's lock. */
void loop_signal(async_executor *executor);

/** Runs what is queued now, on this thread. Returns how many calls that was. */
size_t loop_run(async_executor *executor);

/** Runs one call out of turn, on this thread. Returns false if it is not queued. */
bool loop_run_one(async_executor *executor, async_future *call);

/** Returns a loop that this thread has taken on, or NULL. It may be gone: only compare it. */
const async_executor *loop_of_this_thread(void);

bool loop_is_this_threads(const async_executor *executor);

/** Returns whether this is a loop that no living thread has taken on. */
bool loop_is_unattended(const async_executor *executor);

/** Gives up this thread's loops, so that nobody waits for it to serve them. */
void loop_abandon_all(void);

/** In a forked child, gives the executor a descriptor of its own under the same number. */
void loop_reopen(async_executor *executor);

#endif
