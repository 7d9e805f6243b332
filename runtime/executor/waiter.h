/* The list of all that wait inside the runtime, from which call/deadlock.c finds those that never
 * could go on. A waiter lists itself and sleeps. The search comes a moment later, if anybody
 * still waits by then, and wakes those that it has a verdict for.
 *
 * One verdict lends a pool a *spare* thread in the place of a worker that waits. While it has one,
 * its threads take turns: none leaves a wait or starts a call if `max` others are at work. */
#ifndef ASYNCRT_EXECUTOR_WAITER_H
#define ASYNCRT_EXECUTOR_WAITER_H

#include "executor/context.h"
#include "future/report.h"

typedef enum {
    WAIT_FOR_FUTURE,
    WAIT_FOR_ROOM,
    WAIT_FOR_IDLE,     /* a drain or a destroy */
    WAIT_FOR_SHUTDOWN, /* its thread works on, but the calls that it is in must wait */
    WAIT_AS_FOLLOWER,  /* no thread: `future` is a call that keeps permits while it follows */
} wait_kind;

/** A wait for a future or for idleness may get any of the first three, and worker_obey() carries
 * them out; a follower, CIRCLE or EXCUSE. Any verdict ends a wait for room, and none gives it a
 * call. */
typedef enum {
    VERDICT_NONE,
    VERDICT_CIRCLE,   /* the wait can never end */
    VERDICT_RUN,      /* run `call`, which is on this thread's agenda or has been taken for it */
    VERDICT_EXCUSE,   /* it will not end before shutdown has, so shutdown must not wait for it */
    VERDICT_OVERFILL, /* go over the limit, until the executor has room again */
    VERDICT_PASS,     /* go over the limit, this once */
} verdict;

typedef struct waiter {
    /* The waiter sets what applies, and zeros the rest. */
    wait_kind kind;
    async_future *future;
    async_executor *executor;
    latch *wake; /* or NULL, to sleep until there is progress after `ticket` */
    unsigned ticket;
    bool is_task;      /* others may need its thread, and it has no time limit */
    bool is_for_group; /* its owner cannot go on even if this wait fails */
    bool is_overdue;   /* a deadline has ended the future, and it waits for the body */
    bool is_interruptible, is_excused;

    /* What its thread is in the middle of. None of that changes while it is listed. */
    const scope *scope;
    const worker_context *context;
    const agenda *agenda;
    const void *thread;
    instant since; /* it was first listed */
    list_node node;

    unsigned long suspected_in; /* the number of a search */
    verdict verdict;
    async_future *call; /* of that verdict */
} waiter;

/** Returns whether this thread is in the middle of something that others may wait for. */
static inline bool thread_is_in_task(void)
{
    return current_scope || current_context || context_serves_a_loop();
}

void waiter_list(waiter *self);
void waiter_unlist(waiter *self);

/** Sleeps, listed, until `wake` opens or `deadline` passes. Then see `verdict`. */
void waiter_sleep(waiter *self, instant deadline);

/** For a worker that is between two calls: waits for its turn. */
void waiter_yield_to_spares(async_executor *pool);

/* ---- For the search ---- */

/** In between these two, no waiter comes or goes. */
void waiters_freeze(void);
void waiters_thaw(void);

/** Steps through them, from and to NULL. */
waiter *waiters_next(const waiter *previous);

typedef enum {
    FOUND_NO_TASK, /* the next search can wait for the next waiter */
    FOUND_NOTHING, /* yet what they wait for may change, so there must be another */
    FOUND_A_FAULT, /* others may follow */
} search_result;

/** Arranges the next search, after one that began at `start`. */
void waiters_plan_search(search_result last, instant start);

/** Cancels that, if nobody waits, so that the timer can stop. */
void waiters_rest(void);

void waiters_fork(fork_stage stage);

#endif
