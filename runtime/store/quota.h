/* How many stored calls to claim for an executor: what its threads can start, and ahead of that
 * only what they have shown that they get through in a moment. */
#ifndef ASYNCRT_STORE_QUOTA_H
#define ASYNCRT_STORE_QUOTA_H

#include "executor/executor.h"

/** An executor's share of the leases. Their lock guards all but `executor`, which is constant. */
typedef struct {
    list_node node;
    async_executor *executor;
    int reserved;      /* places, for the leases that it has and those that are being claimed */
    int running;       /* of those */
    int dropped;       /* of those, which are on their way back to the store */
    bool is_rewinding; /* some are, or have been since the poller last asked */
    bool is_crowded;   /* other calls filled the executor at the last look */
    unsigned long long calls_ended; /* on the executor, stored or not, at that look */
    int64_t window;                 /* of time */
    int ran[2];                     /* calls, in that window and in the one before */
} lease_quota;

/** Returns how many calls it takes to keep all the executor's threads busy. It is thread-safe. */
int quota_concurrency(const lease_quota *quota);

/* ---- These need the lock of the leases ---- */

/** Looks at the executor, and returns how many more places may be reserved. */
int quota_count_free(lease_quota *quota);

/** Notes that one of its running calls has ended. */
void quota_note_run(lease_quota *quota);

/** Returns how many have done so in about the last tenth of a second. */
int quota_count_recent_runs(lease_quota *quota);

#endif
