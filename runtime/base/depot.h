/* The records that no thread holds: a stack for each size, over slabs from the system. Those that
 * have not been needed for a while go back to it. */
#ifndef ASYNCRT_BASE_DEPOT_H
#define ASYNCRT_BASE_DEPOT_H

#include "base/records.h"

/** Stores up to `wanted` records, and returns how many: none only for lack of memory. */
unsigned depot_withdraw(record_class size_class, void **records, unsigned wanted);

/** Never needs memory. */
void depot_deposit(record_class size_class, void *const *records, unsigned count);

/** Cancels the alarms that would return memory later, so that the timer can stop. */
void depot_stop_trimming(void);

void depot_fork(fork_stage stage);

#endif
