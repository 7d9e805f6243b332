/* An executor's numbers. */
#include "executor/declared.h"
#include "executor/shift.h"

#include <string.h>

/* Needs the executor's lock. */
static unsigned long long count_completed(executor_state *state)
{
    unsigned long long sum = atomic_load(&state->completed);
    for (list_node *node = state->shifts.first; node; node = node->next)
        sum += atomic_load(&CONTAINER_OF(node, shift, node)->completed);
    return sum;
}

void async_executor_snapshot_sized(async_executor *executor, async_executor_stats *stats,
                                   size_t size)
{
    memset(stats, 0, size);
    if (!(executor = declared_or_default(executor)))
        return;
    executor_state *state = &executor->state;
    executor_lock(executor);
    const async_executor_stats now = {.threads = (size_t)state->threads,
                                      .peak_threads = (size_t)state->peak_threads,
                                      .active = (size_t)executor_active(executor),
                                      .queued = queue_length(&state->queue),
                                      .submitted = state->submitted,
                                      .completed = count_completed(state),
                                      .failed = atomic_load(&state->failed),
                                      .cancelled = atomic_load(&state->cancelled),
                                      .rejected = state->rejected,
                                      .over_limit = state->over_limit};
    executor_unlock(executor);
    memcpy(stats, &now, size < sizeof now ? size : sizeof now);
}
