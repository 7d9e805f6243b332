/* Running a call's body, on an executor's own thread or on a borrowed one. Each of these takes over
 * the runner's reference, and needs no lock to be held. */
#ifndef ASYNCRT_EXECUTOR_RUN_H
#define ASYNCRT_EXECUTOR_RUN_H

#include "executor/finish.h"

/** For a thread of the call's executor that is in the middle of nothing else. */
void call_run(async_future *call);

/** For any other thread. The call needs no executor, and gives back its room before it starts. */
void call_run_here(async_future *call);

/** The same, for a thread that waits for it. It refuses the call if the stack is used up. */
void call_run_for_waiter(async_future *call);

/** For a body that is no call's. */
body_ids body_new_ids(void);

/** Ends a call whose body has ended its thread. */
void call_abandon(async_future *call);

#endif
