/* Named pools, the default one, and what each rejection policy does with three calls to one thread
 * while the first is still running. */
#include "jobs.h"

#include <stdio.h>

static void show(async_future *call)
{
    const char *thread = NULL;
    async_status status = async_get(call, &thread);
    printf(" %s", status == ASYNC_OK ? thread : async_status_name(status));
    async_release(call);
}

static void overload(const char *policy, async_future *(*job)(async_future *), long busy_ms)
{
    async_future *go;
    async_promise *promise = async_promise_new(&go);
    async_set_deadline(go, busy_ms);
    async_future *calls[3];
    for (int i = 0; i < 3; i++)
        calls[i] = job(i == 0 ? go : NULL);
    async_promise_complete(promise, NULL);
    async_promise_release(promise);

    printf("%-15s", policy);
    for (int i = 0; i < 3; i++)
        show(calls[i]);
    printf("\n");
    async_release(go);
}

int main(void)
{
    printf("%-15s", "default");
    show(on_default(NULL));
    printf("\n");

    overload("block", on_block, 50); /* main waits for room, so the first call must end by itself */
    overload("abort", on_abort, ASYNC_FOREVER);
    overload("caller_runs", on_caller_runs, ASYNC_FOREVER);
    overload("discard", on_discard, ASYNC_FOREVER);
    overload("discard_oldest", on_discard_oldest, ASYNC_FOREVER);
    return 0;
}
