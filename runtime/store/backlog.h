/* The store's numbers, for metrics. To count takes as long as the backlog is, so a count is used
 * again until a hundred times that has passed. */
#ifndef ASYNCRT_STORE_BACKLOG_H
#define ASYNCRT_STORE_BACKLOG_H

#include "os/fork.h"
#include "store/tally.h"

/** Calls `show` once, perhaps under a lock. Nothing is known if there is no store, or it cannot be
 * read. */
void backlog_show(void (*show)(const store_tally *first, bool is_known, void *context),
                  void *context);

void backlog_fork(fork_stage stage);

#endif
