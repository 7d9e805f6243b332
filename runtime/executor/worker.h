/* A pool's threads: starting, idling, waking and retiring.
 *
 * An idle worker is a searcher, which polls for a moment, and then a sleeper. It changes between
 * those and being busy only under the executor's lock, under which calls are also queued.
 * What stays true: if a call is queued and a worker sleeps, then some worker is searching, or is
 * on its way to take a call that leaves none behind. So a caller wakes a sleeper only when nobody
 * searches, and a searcher who leaves calls behind wakes the next.
 *
 * A push to a deque needs only that deque's lock, and then reads `needs_rousing`. The last searcher
 * sets that, and then looks into each deque under its lock. So one of them sees the other. */
#ifndef ASYNCRT_EXECUTOR_WORKER_H
#define ASYNCRT_EXECUTOR_WORKER_H

#include "executor/run.h"

/* ---- These need the executor's lock ---- */

/** Starts a worker, with `first` as its first call unless that is NULL. Returns 0 or an errno
 * value. */
int worker_start(async_executor *executor, async_future *first);

/** The same, but drops the lock meanwhile, for a caller who has a reference. Threads that end with
 * their one call would all have to wait for it. */
int worker_start_unlocked(async_executor *executor, async_future *call);

/** Starts workers until there are `core` of them, but no more than `most`. */
int worker_start_core(async_executor *executor, size_t most);

latch *worker_rouse_sleeper(executor_state *state);

/** Sees to it that some worker looks at the queue. Give the result to latch_wake(). */
static inline latch *worker_rouse(executor_state *state)
{
    return state->workers.searchers == 0 && state->workers.sleeper_count > 0
               ? worker_rouse_sleeper(state)
               : NULL;
}

static inline void worker_note_stand_by(async_executor *pool)
{
    atomic_store_explicit(&pool->state.stands_by, true, memory_order_relaxed);
}

/** Has every worker look at the executor's size and phase again. */
void worker_rouse_all(async_executor *executor);

/* ---- These need no lock to be held ---- */

void worker_rouse_for_deque(async_executor *executor);

/** As worker_rouse(), after a push to a deque. */
static inline void worker_note_push(async_executor *executor)
{
    if (unlikely(atomic_load_explicit(&executor->state.needs_rousing, memory_order_relaxed)))
        worker_rouse_for_deque(executor);
}

/** Starts the core threads if the executor has `prestart`, and reports a failure to do so. */
async_status worker_prestart(async_executor *executor);

/** Reports what worker_start() returned, unless that is 0. Returns the matching status. */
async_status worker_report_error(const async_executor *executor, int error);

/** Joins the worker that ended last, if nobody has. */
void worker_join_last(async_executor *executor);

typedef enum {
    HELPED,
    NOT_QUEUED,
    LEFT_TO_OTHERS, /* a worker is free, and should take it */
    CANNOT_HELP,
} help;

/** For a worker that waits for `call`: runs it here if it is queued on this worker's `pool`. */
help worker_help(async_executor *pool, async_future *call);

/** For a worker that waits for a call which another is running: runs one call that that one is sure
 * to wait for, and returns true, if it finds one. Any other might want a lock that the waiter has.
 */
bool worker_help_within(async_executor *pool, const async_future *running);

/** For a thread that waits for `call`: runs it, and returns true, if it is in this thread's deque.
 */
static inline bool worker_take_back(async_future *call)
{
    const worker_context *own = current_context;
    if (!own || !own->deque || call->executor != own->executor ||
        atomic_load_explicit(&call->queued, memory_order_relaxed) != own->deque->id ||
        future_is_inherited(call) || !context_has_stack_left(own) ||
        !deque_take_back(own->deque, call))
        return false;
    call_run(call, call->is_awaited ? RUN_UNSHARED : RUN_OUTSIDE);
    return true;
}

/** Has every executor forget that this thread works for it, and replace it if calls are queued.
 * For a thread that will wait for shutdown, which must then not wait for this thread. */
void worker_excuse_this_thread(void);

#endif
