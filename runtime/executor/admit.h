/* Admission: a new thread below `core`, else the queue, else a new thread below `max`, else the
 * rejection policy. */
#ifndef ASYNCRT_EXECUTOR_ADMIT_H
#define ASYNCRT_EXECUTOR_ADMIT_H

#include "base/timer.h"
#include "executor/executor.h"

/** Gives a call, which call_bind() has bound, to its executor, with the runner's reference.
 * Returns ASYNC_OK if it was accepted; otherwise it has been refused with the status returned. */
async_status executor_admit(async_future *call);

/** Admits an essential call to an internal pool. Refusing it would run the program's code on the
 * timer, so for lack of memory or threads this sets `alarm` to try again shortly. */
void executor_admit_from_timer(async_future *call, timer_alarm *alarm);

#endif
