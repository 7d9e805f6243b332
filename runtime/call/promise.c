/* A promise is a reference to its future, under a type that may complete it. */
#include "executor/cancel.h"

#include <errno.h>

static async_future *future_of(async_promise *promise)
{
    return (async_future *)(void *)promise;
}

/* Returns whether this thread is the one to give the future its outcome. */
static bool claim(async_future *future)
{
    return !async_is_done(future) && !(future_mark(future, FUTURE_CLAIMED) &
                                       (FUTURE_CLAIMED | FUTURE_CANCELLED | FUTURE_SETTLED));
}

async_promise *async_promise_new(async_future **future)
{
    *future = future_new(ROLE_PROMISE, &(size_t){0});
    if (!*future)
        *future = future_out_of_memory("async_promise_new");
    return (async_promise *)(void *)async_retain(*future);
}

bool async_promise_complete(async_promise *promise, async_future *outcome)
{
    async_future *future = future_of(promise);
    if (!claim(future)) {
        async_release(outcome);
        return false;
    }
    bool is_known = !outcome || async_is_done(outcome);
    const failure *given = is_known && outcome ? outcome->failure : NULL;
    agenda later = {0};
    follow_and_pass_cancels(async_retain(future), outcome, NULL, &later);
    /* A cancel or a deadline can still come between the claim and the outcome. */
    bool won = !is_known || (async_is_done(future) && future->failure == given);
    agenda_run(&later);
    return won;
}

void async_promise_release(async_promise *promise)
{
    static const async_error abandoned = {.status = ASYNC_FAILED,
                                          .code = EPIPE,
                                          .message = "its promise was released, not completed"};
    async_future *future = future_of(promise);
    if (future && claim(future))
        future_settle_now(future, failure_copy(&abandoned, false));
    async_release(future);
}
