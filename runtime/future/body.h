/* What a running body asks of the runtime: to fail, to be interrupted, to return a result. */
#ifndef ASYNCRT_FUTURE_BODY_H
#define ASYNCRT_FUTURE_BODY_H

#include "future/report.h"
#include "future/watch.h"

/** As latch_wait(), but an interrupt of the current scope opens the latch too. */
bool scope_wait_interruptibly(latch *wake, instant deadline);

/** Wakes the threads that wait in a scope which is now interrupted. */
void scope_wake_interrupted(void);

void body_fork(fork_stage stage);

#endif
