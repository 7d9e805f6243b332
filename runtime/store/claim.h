/* Taking rows. Each executor has one claim for all its functions, so that their rows start in the
 * order of their priorities and ids. One thread at a time uses this: the one that starts the
 * poller, and then the poller. */
#ifndef ASYNCRT_STORE_CLAIM_H
#define ASYNCRT_STORE_CLAIM_H

#include "os/clock.h"
#include "store/driver.h"

/** Follows a change of the groups. Returns false for lack of memory. */
bool claims_update(void);

/** A claim goes on behind the last row taken. After this, the next starts from the most urgent. */
void claims_start_over(void);

/** The same, and notes that any function may have rows that are pending. */
void claims_expect_rows(void);

/** Returns whether some may still have. */
bool claims_have_backlog(void);

/** Prepares a claim for each executor that has a backlog and capacity, and returns whether there is
 * one. Lowers `*again` to when a function's rate will allow more, and sets `*is_crowded` if calls
 * that are not stored fill an executor. */
bool claims_prepare(int64_t asked_at, instant *again, bool *is_crowded);

/** Returns whether one of those needs SQL_TRY_LOCK first, for a limit that the store keeps. */
bool claims_need_lock(void);

void claims_write(store_connection *store);
void claims_read(store_connection *store);

/** Starts the rows that were claimed. Returns when a rate of the store's will allow more. */
instant claims_finish(bool has_succeeded);

/** For a forked child. */
void claims_reset(void);

#endif
