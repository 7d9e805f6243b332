/* Every executor there is, and how a declaration or a name leads to one. */
#ifndef ASYNCRT_EXECUTOR_REGISTRY_H
#define ASYNCRT_EXECUTOR_REGISTRY_H

#include "executor/executor.h"

/** For a caller who already has a reference, or has the executor from one who does. */
static inline async_executor *executor_retain(async_executor *executor)
{
    atomic_fetch_add_explicit(&executor->references, 1, memory_order_relaxed);
    return executor;
}

void executor_release(async_executor *executor);

/** Lists a new executor. Returns false if it is a created one and its name is taken. */
bool registry_add(async_executor *executor);

/** Takes a created executor's name back, and drops its owner's reference. */
void registry_destroy(async_executor *executor);

/** Returns the created executor of that name, borrowed, or NULL. */
async_executor *registry_find_created(const char *name);

/** Returns an executor that is not destroyed and passes `test`, or NULL. Only compare it. */
const async_executor *registry_find(bool (*test)(const async_executor *executor));

/** Returns false once it has been destroyed, after which another may have its name. */
bool registry_is_named(const async_executor *executor);

/** Steps through all executors, from and to NULL. Each is retained until the next step. */
async_executor *registry_next(async_executor *previous);

/** Returns a reference to the executor in whose queue the call is, or NULL. */
async_executor *registry_retain_queue_of(async_future *call);

/** Sets the phase in which executors made from now on begin. */
void registry_advance_phase(executor_phase phase);
bool registry_is_shutting_down(void);

/** Sets what to call before any executor's first thread or call. This is how the layer above
 * learns that there will be something to finish at exit. */
void registry_on_first_use(void (*notify)(void));

/** Needs the executor's lock. */
void executor_note_use(async_executor *executor);

void registry_fork(fork_stage stage);

#endif
