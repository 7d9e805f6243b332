/* One future taking its outcome from another, without a thread waiting in between. */
#ifndef ASYNCRT_FUTURE_FOLLOW_H
#define ASYNCRT_FUTURE_FOLLOW_H

#include "future/watch.h"

/** An inner future that the caller must cancel: the outer one was cancelled before there was an
 * inner one to pass that to, or had no memory to follow it. */
typedef struct {
    async_future *inner; /* a reference, or NULL */
    bool interrupt;
} missed_cancel;

/** Has `outer` end as `inner` does, taking over one reference to each. NULL is success.
 * `executor` is the name for a failure to carry, or NULL. */
missed_cancel future_follow(async_future *outer, async_future *inner, const char *executor,
                            agenda *later);

/** Ends `dependent` with the failure of `source`, which is done, or with success. */
void future_inherit(async_future *dependent, async_future *source, agenda *later);

#endif
