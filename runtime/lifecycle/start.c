/* async_start(): what a daemon wants done, or found wrong, before it begins to serve. */
#include "executor/declared.h"
#include "executor/timings.h"
#include "executor/worker.h"
#include "lifecycle/shutdown.h"
#include "schedule/scheduler.h"
#include "store/dispatcher.h"

static async_status start_executor(const async_abi_executor *declaration)
{
    async_executor *executor;
    async_status status = async_executor_find(declaration->name, &executor);
    return status == ASYNC_OK ? worker_prestart(executor) : status;
}

async_status async_start(void)
{
    async_status first = ASYNC_OK;
    for (async_abi_executor *each = NULL; (each = declared_next(each));) {
        async_status status = start_executor(each);
        first = first == ASYNC_OK ? status : first;
    }
    if (first == ASYNC_OK)
        first = start_executor(&declared_default);
    if (first == ASYNC_OK)
        first = timings_complain();
    shutdown_at_exit();
    async_status stored = dispatcher_start();
    async_status jobs = scheduler_start();
    return first != ASYNC_OK ? first : stored != ASYNC_OK ? stored : jobs;
}
