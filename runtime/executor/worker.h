/* An executor's own threads: starting, idling, waking and retiring.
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

#include "executor/kind.h"
#include "executor/run.h"

/* ---- These need the executor's lock ---- */

/** Starts a thread, with `first` as its first call unless that is NULL. Returns 0 or an errno
 * value. For CONTEXT_ONE_CALL it drops the lock meanwhile, since such threads need that to end; the
 * caller then needs a reference to the executor. */
int worker_start(async_executor *executor, context_role role, async_future *first);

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

/** Has every worker, and every caller that waits for room, look at its size and mode again. */
void worker_rouse_all(async_executor *executor);

/* ---- A worker's own calls ---- */

/** Needs the deque's lock. */
static inline admission_result worker_push_own(call_deque *own, async_future *call)
{
    if (unlikely(!ring_has_slot(&own->ring)) && !ring_make_slot(&own->ring))
        return NO_MEMORY;
    SET_HINT(own->pushes, HINT(own->pushes) + 1);
    return likely(ring_push(&own->ring, call, own->lane)) ? ACCEPTED : CALLED_OFF;
}

void worker_rouse_for_deque(async_executor *executor);

/** As worker_rouse(), after such a push, with no lock held. */
static inline void worker_note_push(async_executor *executor)
{
    if (unlikely(HINT(executor->state.needs_rousing)))
        worker_rouse_for_deque(executor);
}

/** Takes `call`, with the runner's reference, and returns true, if it is in this thread's deque. */
static inline bool worker_take_back(async_future *call)
{
    call_deque *own = context_deque_in(call->executor);
    if (!own || !deque_holds(own, call))
        return false;
    lock_acquire(&own->lock);
    bool is_taken = deque_holds(own, call);
    if (likely(is_taken)) {
        ring_remove(&own->ring, call);
        room_keep_place(call, own);
    }
    lock_release(&own->lock);
    room_announce(call->executor);
    return is_taken;
}

/* ---- These need no lock to be held ---- */

/** Takes the runner's reference of an accepted call, and returns true, if this is a worker that is
 * just ending a call and would take that one next. So a line stays on one thread, and wakes none.
 */
bool worker_take_next(async_future *call);

/** Starts the core threads if the executor has `prestart`, and reports a failure to do so. */
async_status worker_prestart(async_executor *executor);

/** Reports what worker_start() returned, unless that is 0. Returns the matching status. */
async_status worker_report_error(const async_executor *executor, int error);

/** Joins the worker that ended last, if nobody has. */
void worker_join_last(async_executor *executor);

/** Has every executor forget this thread and the calls that it is running, and replace it if calls
 * are queued. For a thread that will not go on before shutdown has ended, which must then not wait
 * for this thread. */
void worker_excuse_this_thread(void);

/** Does what the search has told a waiter to, if that is to run a call or to be excused. */
void worker_obey(waiter *self);

#endif
