/* Calling a call off from another thread. <asyncrt.h> has the functions for the program. */
#ifndef ASYNCRT_EXECUTOR_CANCEL_H
#define ASYNCRT_EXECUTOR_CANCEL_H

#include "future/future.h"

/** If the call is queued, takes it out, with the runner's reference, and returns true. It runs none
 * of the program's code. */
bool call_take_queued(async_future *call);

/** For a call that has been called off: ends it and returns true, if it is queued or held. */
bool call_end_waiting(async_future *call);

#endif
