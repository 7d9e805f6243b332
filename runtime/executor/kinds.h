/* The kinds of executors: pool, thread_per_task, loop and inline. */
#ifndef ASYNCRT_EXECUTOR_KINDS_H
#define ASYNCRT_EXECUTOR_KINDS_H

#include "executor/kind.h"

/** Gives a new executor its kind. */
void kind_choose(async_executor *executor);

/** Has every executor that would start threads be of this kind, from now on. None may have any. */
void kinds_replace_threads(const executor_kind *replacement);

/** A `dispatch` that only appends the call to the shared queue. */
admission_result kind_queue_call(admission *entry);

/** Makes a loop's descriptor readable. Needs its lock. */
void loop_signal(async_executor *loop);

#endif
