/* What goes around a call's body, on the executors that ask for it: the program's decorator, and
 * timings. It lies in the call's first block. */
#ifndef ASYNCRT_EXECUTOR_DECORATION_H
#define ASYNCRT_EXECUTOR_DECORATION_H

#include "executor/executor.h"

bool decoration_capture(async_future *call);

/** Binds a call to an executor, on the caller's thread. Returns false for lack of memory. */
static inline bool call_bind(async_future *call, async_executor *executor)
{
    call->executor = executor;
    return likely(!executor->has_decorator) || decoration_capture(call);
}

/** Binds an attempt as its original is, lending it what that captured. False for lack of memory. */
bool call_bind_like(async_future *attempt, async_future *original);

/* ---- For a call that is `decorated` ---- */

void decoration_install(async_future *call);
void decoration_restore(async_future *call, const failure *outcome);

/** Once, whether or not the body has run. */
void decoration_release(async_future *call);

#endif
