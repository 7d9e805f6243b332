/* An executor's state, which the files of this folder share.
 *
 * Room is counted in calls that have been accepted and have not ended, against threads + queue.
 * So an idle worker counts as room before it has woken, and a hand-off is accepted as soon as the
 * previous call has ended.
 *
 * Phases only advance:
 *   OPEN     -> DRAINING  shutdown or destroy, with `wait`: only tasks may still make calls
 *   DRAINING -> CLOSED    the drain is over, or `await` ran out; at once without `wait`
 *
 * Lock order: `lock`, then the queue's head or the registry's. */
#ifndef ASYNCRT_EXECUTOR_EXECUTOR_H
#define ASYNCRT_EXECUTOR_EXECUTOR_H

#include "base/latch.h"
#include "executor/queue.h"

#include <pthread.h>

typedef enum { PHASE_OPEN, PHASE_DRAINING, PHASE_CLOSED } executor_phase;

typedef enum {
    ORIGIN_DECLARED, /* by an annotation, or the built-in pool: it lasts for ever */
    ORIGIN_CREATED,  /* by async_executor_create() */
    ORIGIN_INTERNAL, /* the runtime's own: nameless to the program, and open in every phase */
} executor_origin;

/** A thread asleep in one of an executor's lists. */
typedef struct {
    list_node node;
    latch gate;
} executor_sleeper;

/** What starts afresh in a forked child. */
typedef struct {
    call_queue queue;

    /* Written by workers as calls end. */
    _Alignas(CACHE_LINE) atomic_size_t ended;
    atomic_ullong completed; /* but for those that `shifts` have counted */
    atomic_ullong failed, cancelled;
    atomic_bool room_wanted; /* `blocked` is not empty */
    atomic_bool oversized;   /* there are more threads than `max` */
    atomic_bool stopping;    /* shut down without `wait`: tasks are interrupted */

    _Alignas(CACHE_LINE) lock lock; /* guards the rest, and the config's `core` and `max` */
    executor_phase phase;
    size_t accepted;    /* calls ever queued, or handed to a new thread */
    size_t known_ended; /* spares a look at the workers' line for each call */
    size_t extra_room;  /* for calls whose threads have been excused */
    int threads;        /* workers that will take another call */
    int searchers;      /* of those, idle and awake: each will look at the queue again */
    bool has_poller;    /* one of those is polling */
    int sleeper_count;
    list sleepers; /* idle workers, the latest first so that the others can time out */
    unsigned long long submitted, rejected, over_limit;

    list blocked;  /* callers waiting for room, the earliest first */
    list shifts;   /* every thread that is working for it, or has still to run its stop hook */
    int guests;    /* of those, borrowed threads */
    int observers; /* threads that wait for it to become idle */
    int peak_threads;
    unsigned long long threads_named;
    bool used;
    bool has_unjoined;
    pthread_t unjoined; /* the last worker to end; the next one, or shutdown, joins it */
    int stored_calls;   /* claimed from the store, or about to be */
    bool loop_signalled;
    instant deadline; /* when `await` runs out */
    bool overdue;     /* and that has been reported */
} executor_state;

struct async_executor {
    executor_state state;

    /* Constant once it is registered, but for `core` and `max`. It owns the strings. */
    async_executor_config config;
    char *name;
    char *prefix;
    failure *fault; /* a bad setting, with which it refuses every call; or NULL */
    executor_origin origin;
    bool has_decorator; /* or is timed */
    bool is_timed;
    int loop_fd;

    _Atomic(const void *) loop_thread; /* see loop.c */
    const void *inherited_chunks[2];   /* after a fork: keeps them reachable, for leak checkers */
    atomic_size_t references;
    list_node registration; /* these two are under the registry's lock */
    bool destroyed;
};

static inline void executor_lock(async_executor *executor)
{
    lock_acquire(&executor->state.lock);
}

static inline void executor_unlock(async_executor *executor)
{
    lock_release(&executor->state.lock);
}

/** Counts the threads that are running something for it. Needs the executor's lock. */
static inline int executor_active(const async_executor *executor)
{
    const executor_state *state = &executor->state;
    return state->threads - state->searchers - state->sleeper_count + state->guests;
}

#endif
