#include "executor/build.h"

#include "base/cpus.h"
#include "base/settings.h"
#include "executor/environment.h"
#include "executor/loop.h"
#include "executor/timings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static failure *complete_settings(async_executor *executor, bool may_persist)
{
    async_executor_config *config = &executor->config;
    failure *fault = NULL;
    if (executor->origin != ORIGIN_INTERNAL &&
        (fault = environment_apply_to_executor(executor->name, config)))
        return fault;
    problem why;
    if (!settings_resolve(config, config->core == ASYNC_AUTO ? cpus_usable() : 1, &why))
        return failure_new(ASYNC_INVALID, "%s", why.text);
    if (config->reject == ASYNC_PERSIST && !may_persist)
        return failure_new(ASYNC_INVALID, "only an @executor annotation can set reject = persist");
    if (config->primary && executor->origin == ORIGIN_CREATED)
        return failure_new(ASYNC_INVALID, "only a declared executor can be 'primary'");
    int error = config->kind == ASYNC_LOOP ? loop_open(executor) : 0;
    if (error)
        return failure_new(ASYNC_NO_MEMORY, "cannot open a descriptor: %s", strerror(error));
    return NULL;
}

async_executor *executor_build(const char *name, async_executor_config config,
                               executor_origin origin, bool may_persist, failure *fault)
{
    async_executor *executor = aligned_alloc(_Alignof(async_executor), sizeof *executor);
    if (!executor) {
        failure_release(fault);
        return NULL;
    }
    *executor = (async_executor){.config = config,
                                 .name = strdup(name),
                                 .fault = fault,
                                 .origin = origin,
                                 .loop_fd = -1,
                                 .references = 1};
    if (executor->name && !fault)
        executor->fault = complete_settings(executor, may_persist);

    const char *prefix = executor->config.prefix;
    if (!executor->name ||
        asprintf(&executor->prefix, "%s%s", prefix ? prefix : name, prefix ? "" : "-") < 0) {
        executor->prefix = NULL;
        executor_free(executor);
        return NULL;
    }
    executor->config.prefix = executor->prefix;
    executor->is_timed = timings_are_wanted();
    executor->has_decorator = executor->is_timed || config.decorator.capture ||
                              config.decorator.install || config.decorator.restore ||
                              config.decorator.release;
    return executor;
}

void executor_free(async_executor *executor)
{
    if (executor->loop_fd >= 0)
        close(executor->loop_fd);
    queue_destroy(&executor->state.queue);
    failure_release(executor->fault);
    free(executor->prefix);
    free(executor->name);
    free(executor);
}
