/* The store's numbers, for metrics. To count takes as long as the backlog is, so a count is used
 * again until a hundred times that has passed. */
#ifndef ASYNCRT_STORE_BACKLOG_H
#define ASYNCRT_STORE_BACKLOG_H

#include "os/fork.h"
#include "store/tally.h"

/** Visits each function, under a lock. Returns false if there is no store, or it cannot be read. */
bool backlog_visit(void (*visit)(const store_tally *tally, void *context), void *context);

void backlog_fork(fork_stage stage);

#endif
