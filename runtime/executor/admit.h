/* A call's way into its executor has two steps. It is *accepted* if there is room, or a pool can
 * grow, or the rejection policy says so. It is then *dispatched* to a thread or a queue. A call
 * with a key or a limit is held in between.
 *
 * These take over the runner's reference of a call that is bound to its executor. */
#ifndef ASYNCRT_EXECUTOR_ADMIT_H
#define ASYNCRT_EXECUTOR_ADMIT_H

#include "executor/kind.h"

/** Takes both steps. Returns ASYNC_OK, or the status with which the call has been refused. */
async_status executor_admit(async_future *call);

/** Takes the first step. If it returns true the caller still has the call; else that has been run,
 * refused or stored. Either way it stores the status for whoever made it. */
bool executor_accept(async_future *call, async_status *status);

/** Takes the second step, which may end the call or run it here. */
void executor_dispatch(async_future *call);

/** Counts a call as accepted, and runs it on this thread. */
void executor_admit_here(async_future *call);

/* ---- The runtime's own pools ---- */

/** Gives one a thread and a slot in its queue, so that what the timer hands it will run however
 * scarce those are by then. Returns false if they are scarce now. */
bool executor_stand_by(async_executor *pool);

/** Admits a call that has ADMIT_ALWAYS and returns true, unless that takes a thread or memory which
 * is not to be had. It runs none of the program's code. */
bool executor_try_admit(async_future *call);

#endif
