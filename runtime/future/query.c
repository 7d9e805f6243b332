/* Questions about a future that never wait. */
#include "future/watch.h"

/* The answers are constant, but noting that a failure was read, or a fork seen, is a write. */
static async_future *writable(const async_future *future)
{
    union {
        const async_future *given;
        async_future *same;
    } both = {future};
    return both.same;
}

bool async_is_done(const async_future *future)
{
    if (future_is_inherited(future))
        future_disown(writable(future));
    return future_state(future) & FUTURE_DONE;
}

bool async_is_cancelled(const async_future *future)
{
    if (!async_is_done(future))
        return future_state(future) & FUTURE_CANCELLED;
    return future->failure && future->failure->error.status == ASYNC_CANCELLED;
}

const async_error *async_error_of(const async_future *future)
{
    if (!async_is_done(future) || !future->failure)
        return NULL;
    future_mark(writable(future), FUTURE_OBSERVED);
    return &future->failure->error;
}
