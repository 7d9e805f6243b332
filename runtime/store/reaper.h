/* When to take rows away from another process. The store's clock may have been set, and an outage
 * stops everyone's renewals, so a lease that has ended proves little by itself. What counts is how
 * long this process has seen it go without renewal, while the store was within reach.
 * Only the poller uses it. */
#ifndef ASYNCRT_STORE_REAPER_H
#define ASYNCRT_STORE_REAPER_H

#include "store/driver.h"

/** Asks which processes have running rows. */
void reaper_read(store_connection *store);

/** Follows that operation. Adds an outcome for each owner whose time is up, and returns whether
 * there was one. */
bool reaper_review(bool is_committed);

/** Returns whether a process from before this one's start has rows, and has shown no sign of life.
 * Those would have to run first to keep the order. */
bool reaper_doubts_predecessor(void);

/** Forgets all that it has seen. */
void reaper_reset(void);

#endif
