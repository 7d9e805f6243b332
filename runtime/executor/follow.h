/* Following: a call or a promise takes its outcome from another future, and needs no thread. */
#ifndef ASYNCRT_EXECUTOR_FOLLOW_H
#define ASYNCRT_EXECUTOR_FOLLOW_H

#include "executor/waiter.h"

/** Has the attempt of `outer` end as `inner` does, where NULL is success. Takes over the runner's
 * reference and one to `inner`. `executor` is the name for a failure to carry, or NULL. */
void future_follow(async_future *outer, async_future *inner, const char *executor, agenda *later);

/** For the search: if `outer` is still following, has `later` carry out the verdict, which is
 * VERDICT_CIRCLE or VERDICT_EXCUSE. */
void follower_give_verdict(async_future *outer, verdict given, agenda *later);

#endif
