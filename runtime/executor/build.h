/* From settings to an executor. */
#ifndef ASYNCRT_EXECUTOR_BUILD_H
#define ASYNCRT_EXECUTOR_BUILD_H

#include "executor/executor.h"

/** Returns an executor with one reference, not yet registered, or NULL for lack of memory.
 * The environment overrides `config`. If `fault` is given, which it takes over, or a setting is
 * bad, the executor has a fault. `may_persist` says that asyncgen has prepared for that policy. */
async_executor *executor_build(const char *name, async_executor_config config,
                               executor_origin origin, bool may_persist, failure *fault);

void executor_free(async_executor *executor);

#endif
