#include "executor/executor.h"

#include "config/environment.h"
#include "config/settings.h"
#include "os/thread.h"
#include "os/wakeup.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

upper_layers executor_hooks;
halt_state halt;

async_future *executor_evict(async_executor *executor, bool (*is_chosen)(const async_future *call))
{
    executor_lock(executor);
    async_future *call = deques_evict(&executor->state.queue, PRIORITY_HIGH, is_chosen);
    executor_unlock(executor);
    return call;
}

call_priority executor_lowest_queued(const async_executor *executor)
{
    call_priority lowest = PRIORITY_HIGH;
    for (const call_deque *each = &executor->state.queue; each; each = deque_next(each)) {
        if (each->priority < lowest && !ring_is_empty(&each->ring))
            lowest = each->priority;
    }
    return lowest;
}

/* ---- Building ---- */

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
    if (config->kind == ASYNC_LOOP && (executor->loop_fd = wakeup_open()) < 0)
        return failure_new(ASYNC_NO_MEMORY, "cannot open a descriptor: %s", strerror(errno));
    return NULL;
}

async_executor *executor_new(const char *name, async_executor_config config, executor_origin origin,
                             bool may_persist, failure *fault)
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
    executor->is_timed = executor_hooks.timer->is_wanted();
    executor->has_decorator = executor->is_timed || config.decorator.capture ||
                              config.decorator.install || config.decorator.restore ||
                              config.decorator.release;
    return executor;
}

void executor_free(async_executor *executor)
{
    if (executor->loop_fd >= 0)
        close(executor->loop_fd);
    deques_destroy(&executor->state.queue);
    failure_release(executor->fault);
    free(executor->prefix);
    free(executor->name);
    free(executor);
}

/* ---- The registry ---- */

static struct {
    lock lock;
    list executors; /* those with references, destroyed or not */
    _Atomic executor_mode mode;
} registry;

void executor_release(async_executor *executor)
{
    if (executor->origin != ORIGIN_CREATED)
        return;
    /* The last reference goes under the lock, so that nobody finds an executor that has none. */
    tools_release(&registry.lock);
    size_t references = atomic_load_explicit(&executor->references, memory_order_relaxed);
    while (references > 1) {
        if (atomic_compare_exchange_weak(&executor->references, &references, references - 1))
            return;
    }
    lock_acquire(&registry.lock);
    bool is_last = atomic_fetch_sub(&executor->references, 1) == 1;
    if (is_last)
        list_remove(&registry.executors, &executor->registration);
    lock_release(&registry.lock);
    if (is_last)
        executor_free(executor);
}

static async_executor *find_created(const char *name)
{
    for (EACH(async_executor, each, registry.executors, registration)) {
        if (each->origin == ORIGIN_CREATED && !each->destroyed && strcmp(each->name, name) == 0)
            return each;
    }
    return NULL;
}

async_executor *registry_find_created(const char *name)
{
    lock_acquire(&registry.lock);
    async_executor *found = find_created(name);
    lock_release(&registry.lock);
    return found;
}

bool registry_add(async_executor *executor)
{
    lock_acquire(&registry.lock);
    bool is_free = executor->origin != ORIGIN_CREATED || !find_created(executor->name);
    if (is_free) {
        executor_mode mode = atomic_load(&registry.mode);
        executor->state.mode = mode == MODE_DRAINING && !executor->config.wait ? MODE_CLOSED : mode;
        executor->state.stopping = halt.is_on;
        executor->state.drain.is_over = mode == MODE_CLOSED;
        executor->state.drain.deadline =
            mode == MODE_OPEN ? NEVER : clock_after(executor->config.await);
        list_append(&registry.executors, &executor->registration);
    }
    lock_release(&registry.lock);
    return is_free;
}

async_executor *registry_next(async_executor *previous)
{
    lock_acquire(&registry.lock);
    async_executor *next =
        LIST_ITEM(previous ? previous->registration.next : registry.executors.first, async_executor,
                  registration);
    if (next)
        executor_retain(next);
    lock_release(&registry.lock);
    if (previous)
        executor_release(previous);
    return next;
}

static bool is_queued_or_held(const async_future *call)
{
    call_phase phase = call_phase_of(call);
    return phase == PHASE_QUEUED || phase_is_held_for_time(phase) || phase_is_held_at_gate(phase);
}

async_executor *executor_retain_for(async_future *call)
{
    if (!is_queued_or_held(call))
        return NULL;
    /* An executor is freed only when it has no such call, and only under this lock. */
    lock_acquire(&registry.lock);
    async_executor *executor = is_queued_or_held(call) ? executor_retain(call->executor) : NULL;
    lock_release(&registry.lock);
    return executor;
}

void registry_advance_mode(executor_mode mode)
{
    lock_acquire(&registry.lock);
    if (atomic_load(&registry.mode) < mode)
        atomic_store(&registry.mode, mode);
    lock_release(&registry.lock);
}

bool registry_is_shutting_down(void)
{
    return atomic_load(&registry.mode) != MODE_OPEN;
}

void registry_fork(fork_stage stage)
{
    lock_fork(&registry.lock, stage);
    if (stage != FORK_CHILD)
        return;
    atomic_store(&registry.mode, MODE_OPEN);
    memset(&halt, 0, sizeof halt);
    for (EACH(async_executor, each, registry.executors, registration)) {
        /* The parent's calls stay where they are: to free them would run its clean-up code. */
        each->inherited[0] = each->state.queue.ring.calls;
        each->inherited[1] = deque_next(&each->state.queue);
        each->inherited[2] = each->state.holds.calls.first;
        memset(&each->state, 0, sizeof each->state);
        each->state.mode = each->destroyed ? MODE_CLOSED : MODE_OPEN;
        if (each->loop_fd >= 0)
            each->loop_fd = wakeup_reopen(each->loop_fd);
    }
}
