/* The kinds of executors: pool, thread_per_task, loop and inline. */
#ifndef ASYNCRT_EXECUTOR_KINDS_H
#define ASYNCRT_EXECUTOR_KINDS_H

#include "executor/kind.h"

/** As executor_new(), and gives the executor its kind. */
async_executor *executor_build(const char *name, async_executor_config config,
                               executor_origin origin, bool may_persist, failure *fault);

/** Has every executor that would start threads be of this kind, from now on. None may have any. */
void kinds_replace_threads(const executor_kind *replacement);

/** A `dispatch` that only appends the call to the shared queue. */
admission_result kind_queue_call(admission *entry);

/** Returns whether this is a loop that only this thread, or else no thread, has taken on. */
bool kind_is_loop_for_this_thread(const async_executor *executor);

/** Makes a loop's descriptor readable. Needs its lock. */
void loop_signal(async_executor *loop);

#endif
