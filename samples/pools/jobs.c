#include "jobs.h"

/* A bare @async uses the primary executor. Without one it would be the only one, or the one named
 * "taskExecutor", or the built-in pool.
 * @executor("general", primary) */

/* @executor("block", core = 1, queue = 0, reject = block)
 * @executor("abort", core = 1, queue = 0, reject = abort)
 * @executor("caller_runs", core = 1, queue = 0, reject = caller_runs)
 * @executor("discard", core = 1, queue = 0, reject = discard)
 * @executor("discard_oldest", core = 1, queue = 1, reject = discard_oldest) */

static async_future *work(async_future *go)
{
    if (go)
        async_wait(go);
    return ASYNC_RESULT(async_thread_name());
}

/* @async @share(go) */
async_future *on_default(async_future *go)
{
    return work(go);
}

/* @async("block") @share(go) */
async_future *on_block(async_future *go)
{
    return work(go);
}

/* @async("abort") @share(go) */
async_future *on_abort(async_future *go)
{
    return work(go);
}

/* @async("caller_runs") @share(go) */
async_future *on_caller_runs(async_future *go)
{
    return work(go);
}

/* @async("discard") @share(go) */
async_future *on_discard(async_future *go)
{
    return work(go);
}

/* @async("discard_oldest") @share(go) */
async_future *on_discard_oldest(async_future *go)
{
    return work(go);
}
