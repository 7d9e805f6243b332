/* What a program does with an executor, besides giving it calls. */
#include "call/close.h"
#include "config/settings.h"
#include "executor/declared.h"
#include "executor/kinds.h"
#include "executor/worker.h"
#include "future/report.h"

#include <string.h>

static async_status report_and_release(const char *name, failure *why)
{
    async_status status = report_problem(why->error.status, name, "%s", why->error.message);
    failure_release(why);
    return status;
}

async_status async_executor_create(const char *name, const async_executor_config *config,
                                   async_executor **executor)
{
    *executor = NULL;
    if (!name || name[0] == '\0')
        return report_problem(ASYNC_INVALID, NULL, "an executor needs a name");
    async_executor_config settings = async_executor_defaults();
    if (config && (config->size == 0 || config->size > sizeof settings))
        return report_problem(ASYNC_INVALID, name,
                              "its settings are not from this library's async_executor_defaults()");
    if (config)
        memcpy(&settings, config, config->size);

    async_executor *built = executor_new(name, settings, ORIGIN_CREATED, false, NULL);
    if (!built)
        return report_and_release(name, &failure_no_memory);
    kind_choose(built);
    failure *why = built->fault ? failure_retain(built->fault) : NULL;
    if (!why && (declared_find(name) || !registry_add(built)))
        why = failure_new(ASYNC_INVALID, "another executor has that name");
    if (why) {
        executor_free(built);
        return report_and_release(name, why);
    }
    async_status status = worker_prestart(built);
    if (status != ASYNC_OK) {
        async_executor_destroy(built);
        return status;
    }
    *executor = built;
    return ASYNC_OK;
}

async_status async_executor_find(const char *name, async_executor **executor)
{
    async_abi_executor *declaration = name ? declared_find(name) : &declared_default;
    if (!declaration && (*executor = registry_find_created(name)))
        return ASYNC_OK;
    if (!declaration && strcmp(name, declared_parallel.name) != 0)
        return report_problem(ASYNC_INVALID, name, "there is none of that name");
    failure *why = NULL;
    *executor = declared_resolve(declaration ? declaration : &declared_parallel, &why);
    if (*executor && (*executor)->fault) {
        why = failure_retain((*executor)->fault);
        *executor = NULL;
    }
    return why ? report_and_release(name, why) : ASYNC_OK;
}

/* Needs the executor's lock. Going back to the settings as given lets the one parser judge them. */
static bool is_valid_size(const async_executor *executor, int core, int max, problem *why)
{
    async_executor_config wanted = async_executor_defaults();
    wanted.kind = executor->config.kind;
    wanted.core = core;
    wanted.max = max;
    if (wanted.kind == ASYNC_POOL && core == ASYNC_AUTO)
        wanted.core = executor->config.core;
    if (wanted.kind == ASYNC_POOL && max == ASYNC_AUTO)
        wanted.max = executor->config.max;
    return settings_resolve(&wanted, 1, why);
}

async_status async_executor_resize(async_executor *executor, int core, int max)
{
    if (!(executor = declared_or_default(executor)))
        return ASYNC_INVALID;
    problem why;
    int error = 0;
    executor_lock(executor);
    bool is_valid = is_valid_size(executor, core, max, &why);
    if (is_valid) {
        if (core != ASYNC_AUTO)
            executor->config.core = core;
        if (max != ASYNC_AUTO)
            executor->config.max = max;
        error = worker_start_core(executor, executor_queued(executor));
        worker_rouse_all(executor);
    }
    executor_unlock(executor);
    if (!is_valid)
        return report_problem(ASYNC_INVALID, executor->name, "%s", why.text);
    return worker_report_error(executor, error);
}

async_status async_executor_drain(async_executor *executor, long ms)
{
    if (!(executor = declared_or_default(executor)))
        return ASYNC_INVALID;
    if (context_is_for(current_context, executor))
        return report_problem(ASYNC_INVALID, executor->name, "its own task cannot drain it");
    return executor_await_idle(executor, clock_after(ms));
}

async_status async_executor_destroy(async_executor *executor)
{
    if (!executor || executor->origin != ORIGIN_CREATED)
        return report_problem(ASYNC_INVALID, executor ? executor->name : NULL,
                              "only what async_executor_create() made can be destroyed");
    if (context_is_for(current_context, executor))
        return report_problem(ASYNC_INVALID, executor->name, "its own task cannot destroy it");
    async_status status = executors_close(executor);
    if (status == ASYNC_OK) {
        executor->destroyed = true;
        executor_release(executor);
    }
    return status;
}

/* ---- Numbers ---- */

void async_executor_snapshot_sized(async_executor *executor, async_executor_stats *stats,
                                   size_t size)
{
    memset(stats, 0, size);
    if (!(executor = declared_or_default(executor)))
        return;
    executor_state *state = &executor->state;
    executor_lock(executor);
    async_executor_stats now = {.threads = (size_t)state->workers.threads,
                                .peak_threads = (size_t)state->workers.peak_threads,
                                .active = (size_t)executor_active(executor),
                                .queued = executor_queued(executor),
                                .completed = contexts_count(executor, COUNT_COMPLETED),
                                .failed = counters_read(&state->counters, COUNT_FAILED),
                                .cancelled = counters_read(&state->counters, COUNT_CANCELLED),
                                .rejected = counters_read(&state->counters, COUNT_REJECTED),
                                .over_limit = counters_read(&state->counters, COUNT_OVER_LIMIT)};
    now.submitted =
        contexts_count(executor, COUNT_SUBMITTED); /* last, so that it is never too small */
    executor_unlock(executor);
    memcpy(stats, &now, size < sizeof now ? size : sizeof now);
}
