/* GThreadPool, with threads of its own. Its queue has no bound. */
#include "bench/peers/boxed.h"

#include <glib.h>

static GThreadPool *pool;

static void hand_over(boxed *call)
{
    g_thread_pool_push(pool, call, NULL);
}

static void serve(void *call, void *unused)
{
    (void)unused;
    run_boxed(call);
}

void peer_start(int workers)
{
    pool = g_thread_pool_new(serve, NULL, workers, TRUE, NULL);
}
