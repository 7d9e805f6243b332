#include "store/quota.h"

#include <limits.h>

enum {
    MOST_AHEAD = 256, /* calls claimed beyond those that can start */
    WINDOW_MS = 50,
    MOST_AT_ONCE = 256,
    SHORT_QUEUE = 32,
};

static long long smaller(long long a, long long b)
{
    return a < b ? a : b;
}

/* Needs the executor's lock. A pool starts more than its core threads only for a full queue, which
 * is worth filling if it is short. */
static long long count_calls_to_fill(const async_executor *executor)
{
    const async_executor_config *config = &executor->config;
    if (config->kind == ASYNC_LOOP)
        return 1;
    if (config->kind == ASYNC_INLINE)
        return SHORT_QUEUE;
    bool can_grow = config->kind == ASYNC_POOL && config->max > 1 && config->core < config->max;
    if (!can_grow)
        return config->max;
    if (config->queue <= SHORT_QUEUE)
        return (long long)config->max + config->queue;
    int threads = executor_threads(executor);
    return threads > config->core ? threads : config->core;
}

int quota_concurrency(const lease_quota *quota)
{
    executor_lock(quota->executor);
    long long calls = count_calls_to_fill(quota->executor);
    executor_unlock(quota->executor);
    return calls < 1 ? 1 : (int)smaller(calls, MOST_AT_ONCE);
}

/* ---- The executor's speed ---- */

static void advance_window(lease_quota *quota)
{
    int64_t window = clock_now() / (WINDOW_MS * MILLISECOND);
    if (window != quota->window) {
        quota->ran[1] = window == quota->window + 1 ? quota->ran[0] : 0;
        quota->ran[0] = 0;
        quota->window = window;
    }
}

void quota_note_run(lease_quota *quota)
{
    advance_window(quota);
    quota->ran[0]++;
    quota->running--;
}

int quota_count_recent_runs(lease_quota *quota)
{
    advance_window(quota);
    return quota->ran[0] + quota->ran[1];
}

/* ---- Its room ---- */

/* Callers that wait for room take each place as it comes free. So once a call has ended on a full
 * executor, stored calls go over its limit, as many as it has threads. Held calls do not count,
 * since they leave its threads idle. */
static long long count_room(lease_quota *quota, int threads)
{
    async_executor *executor = quota->executor;
    async_executor_stats stats;
    async_executor_snapshot(executor, &stats);
    executor_lock(executor);
    bool is_open = executor_is_open(executor);
    long long capacity = executor->config.kind == ASYNC_INLINE
                             ? INT_MAX
                             : (long long)executor->config.max + executor->config.queue;
    executor_unlock(executor);

    unsigned long long ended = stats.completed + stats.failed + stats.cancelled;
    long long busy = (long long)stats.queued + (long long)stats.active;
    long long room = smaller(capacity - busy, capacity - quota->reserved);
    bool has_had_a_turn = quota->is_crowded && ended != quota->calls_ended;
    quota->is_crowded = room <= 0 && quota->reserved < threads;
    quota->calls_ended = ended;
    if (!is_open)
        return 0;
    return quota->is_crowded && has_had_a_turn ? threads - quota->reserved : room;
}

int quota_count_free(lease_quota *quota)
{
    int threads = quota_concurrency(quota), runs = quota_count_recent_runs(quota);
    long long wanted = runs > threads ? smaller(runs, threads + MOST_AHEAD) : threads;
    long long places = smaller(wanted - quota->reserved, count_room(quota, threads));
    return places > 0 ? (int)places : 0;
}
