/* What differs between the kinds of executors, as a table of operations. kinds.c has the tables of
 * the four kinds, and lifecycle/test_mode.c the one that takes their place in the test mode. */
#ifndef ASYNCRT_EXECUTOR_KIND_H
#define ASYNCRT_EXECUTOR_KIND_H

#include "executor/waiter.h"

typedef enum {
    ACCEPTED,
    STARTED,   /* accepted, and given to a thread that was started for it */
    RUNS_HERE, /* accepted, for its caller to run */
    FULL,
    SHUT_DOWN,
    FAULTY,
    CALLED_OFF, /* this and those below come after it was accepted */
    NO_MEMORY,
    NO_THREAD,
} admission_result;

/** One call's way in, with what is left to do once the executor's lock is dropped. */
typedef struct {
    async_executor *executor;
    async_future *call;
    latch *roused;         /* a worker to wake */
    async_future *evicted; /* a call to refuse */
    async_reject_policy policy;
    int thread_error;
    bool is_retained; /* the lock has been dropped, so it took a reference to the executor */
} admission;

/** All but `may_help` need the executor's lock. */
typedef struct executor_kind {
    /* How many calls may be accepted and not ended. */
    size_t (*count_places)(const async_executor *executor);
    /* Gets a call that has been accepted on its way to a thread. */
    admission_result (*dispatch)(admission *entry);
    /* Whether a caller may wait for room. If not, its call goes over the limit. */
    bool (*makes_room)(const async_executor *executor);

    /* The rest is for kinds that queue calls, and NULL for the others. */

    /* Whether this thread, which waits for one of the queued calls, is to run it itself. */
    bool (*may_help)(async_executor *executor);
    /* How many threads take the queued calls; or 0 if one is free, or will come. */
    int (*count_busy_threads)(const async_executor *executor);
    /* How many of those a waiter holds up. */
    int (*count_threads_in)(const async_executor *executor, const waiter *thread);
    /* Runs a call on a further thread. Returns 0 or an errno value. NULL if no other will do. */
    int (*lend_thread)(async_executor *executor, async_future *call);

    bool has_workers;    /* that stay, from `core` to `max` */
    bool runs_on_caller; /* `dispatch` always returns RUNS_HERE */
} executor_kind;

/** Takes a reference before the lock is dropped, since a destroy may end meanwhile. */
static inline void admission_retain(admission *entry)
{
    if (!entry->is_retained)
        executor_retain(entry->executor);
    entry->is_retained = true;
}

#endif
