/* Which executors wait for which, so that a wait for room never closes a cycle.
 * One sleeping worker makes an edge, even if its pool has others that are free: to queue a call
 * over the limit too early is better than to find the deadlock too late. */
#ifndef ASYNCRT_EXECUTOR_DEPENDENCY_H
#define ASYNCRT_EXECUTOR_DEPENDENCY_H

#include "base/latch.h"
#include "base/list.h"

#include <asyncrt.h>

/** A thread of `from` that sleeps until `to` gets on. The executors are only compared. */
typedef struct {
    list_node node;
    const async_executor *from, *to;
    latch *for_room; /* NULL if it waits for a result */
    bool is_listed;
    bool visited;
} dependency;

/** Notes that this thread will wait for room in `to`. Returns false if that would close a cycle.
 * Opens `gate` if a cycle closes later. */
bool dependency_begin_for_room(dependency *edge, const async_executor *to, latch *gate);

/** Notes that this thread will wait for a call on `to`, which may be NULL. */
void dependency_begin_for_result(dependency *edge, const async_executor *to);

/** Follows either beginning. */
void dependency_end(dependency *edge);

void dependency_fork(fork_stage stage);

#endif
