/* A round of the poller's: one operation on the store, with all that is due. It does the chores,
 * fires jobs, claims rows, renews leases, looks for dead processes, and takes the outcomes along.
 * One thread at a time runs these: the one that starts the poller, and then the poller. */
#ifndef ASYNCRT_STORE_ROUND_H
#define ASYNCRT_STORE_ROUND_H

#include "os/clock.h"
#include "store/driver.h"

#include <stdatomic.h>

/** What any thread may tell the next round, and learn from the last. */
typedef struct {
    atomic_bool may_claim, may_fire;
    atomic_bool wants_survey, wants_renewal;
    atomic_bool has_news;       /* of rows; a round sets `has_backlog` before it clears this */
    atomic_bool has_batch_news; /* a batch may have lost its last call */
    atomic_bool has_backlog;    /* some row may be waiting for this process */
    atomic_bool is_swamped;     /* the last claim left rows behind */
} round_signals;

extern round_signals rounds;

/** For any thread, as leases_on_acknowledge() describes. Returns whether a round has to begin
 * sooner than the last one has planned. */
bool rounds_note_outcome(long due_in);

void rounds_begin(bool consumes);

/** Takes in the program's functions, and what the store holds for them. */
bool round_survey(store_error *why);

/** Does what is due, and sets `*next` to when more will be. Returns false if the store fails. */
bool round_run(instant *next, store_error *why);

/** Commits the outcomes that are left, and tells the store that this process takes no more. */
bool rounds_end(store_error *why);

/** For a forked child. */
void rounds_reset(void);

#endif
