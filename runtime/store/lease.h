/* Stored calls that this process has claimed, from their row to its outcome.
 *
 * A call starts only under a lease that was confirmed a short while ago; one that has to wait, or
 * whose lease is in doubt, goes back to the store.
 *
 * A call that was held by a process that died is a suspect. It runs with no other stored call
 * beside it, so that another death has one call to blame. */
#ifndef ASYNCRT_STORE_LEASE_H
#define ASYNCRT_STORE_LEASE_H

#include "executor/room.h"
#include "store/firing.h"
#include "store/quota.h"

typedef struct lease lease;

/** Returns NULL if it has none, or with `may_add`, for lack of memory. It lasts for ever. */
lease_quota *leases_quota_of(async_executor *executor, bool may_add);

/** Once calls go back to the store, the quota takes no row until this has returned true, which it
 * does when all have gone. So no claim that was asked for before them can pass them. */
bool leases_end_rewind(lease_quota *quota);

/** Sets aside up to `wanted` places, and returns how many. Each is used by lease_start(), or given
 * back. Sets `*is_crowded` if other calls fill the executor: nothing tells when those end. */
int leases_reserve(lease_quota *quota, int wanted, bool *is_crowded);

/** For a quota that is used up: sets aside places for rows that would pass calls in the
 * executor's queue, and sets `*above` to the priority that they must exceed. */
int leases_reserve_to_pass(lease_quota *quota, call_priority *above);
void leases_unreserve(lease_quota *quota, int count);

/** Prepares for a row, so that nothing is lost for lack of memory once it is claimed. Returns NULL
 * for that lack. The lease counts from `asked_at`, by clock_since_boot(). free() frees it. */
lease *lease_new(lease_quota *quota, int64_t token, int64_t asked_at);

/** What runs a row. */
typedef struct {
    const async_abi_stored *stored;
    durable_job *job; /* or NULL */
    bool is_own;      /* the row has that function's signature */
} row_source;

typedef struct {
    int64_t numbers[ROW_COLUMNS]; /* of the columns that hold one */
    int64_t batch;                /* its digest */
    const char *arguments, *context;
} claimed_row;

/** Runs a row that has been claimed, and takes over its lease. */
void lease_start(lease *self, const row_source *source, const claimed_row *row);

/** Takes over a lease whose commit may or may not have happened, and releases all with its token.
 */
void lease_unclaim(lease *self);

/** Sets what to call when one has been acknowledged, with the ms until it, or a row that waited
 * for it, is due; or -1. */
void leases_on_acknowledge(void (*notify)(long due_in, bool is_in_batch));

/** Interrupts or gives back the calls of the batch with that digest. */
void leases_lose_batch(int64_t batch);

bool leases_exist(void);

/* ---- For the poller ---- */

/** Returns whether there are leases, and memory to renew them. The other two then follow. */
bool leases_prepare_renewal(void);
void leases_write_renewal(store_connection *store);
void leases_finish_renewal(bool is_committed, int64_t asked_at);

/** Gives back the calls that have waited too long behind others. */
void leases_give_back_stalled(void);

typedef enum { NO_SUSPECT_WAITS, SUSPECT_WAITS, SUSPECT_IS_READY } suspect_state;

/** One that is ready is to be started as soon as the outcomes so far are committed. */
suspect_state leases_suspect(void);
void leases_start_suspect(void);

/* ---- For shutdown ---- */

/** Gives back every call that has not started, now and from now on, and excuses the others. */
void leases_stop(void);

/** For the test mode: gives back the calls that have not started, this once. */
void leases_give_back_all(void);

/** Cancels the alarm that watches them, so that the timer can stop. */
void leases_stop_watching(void);

void leases_fork(fork_stage stage);

#endif
