/* Generated proxies, on default settings but for the number of workers. */
#include "asyncgen.async.h"
#include "bench/peer.h"

/* @executor("pool") */

static int pool_size;

/* @configure("pool") */
static void set_size(async_executor_config *config)
{
    config->core = pool_size;
}

void peer_start(int workers)
{
    pool_size = workers;
}

/* @async("pool") */
void peer_post(task body, int number, const char *text)
{
    body(number, text);
}

void peer_flush(void)
{
}

/* @async("pool") */
static int compute(task body, int number, const char *text)
{
    return body(number, text);
}

void *peer_call(task body, int number, const char *text)
{
    return compute_async(body, number, text);
}

int peer_get(void *handle)
{
    int result = 0;
    compute_await(handle, &result);
    async_release(handle);
    return result;
}
