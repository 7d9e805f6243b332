/* Which rows this process takes from the store, and taking them. Only one thread uses it. */
#ifndef ASYNCRT_STORE_INTAKE_H
#define ASYNCRT_STORE_INTAKE_H

#include "base/fork.h"
#include "store/driver.h"

/** Decides which functions to claim rows for, and reports rows that fit none. Stores the driver. */
bool intake_survey(const store_driver **driver, store_error *why);

/** Notes that any function may have rows that are due. */
void intake_expect_rows(void);

/** Returns whether some function may still have rows that are due. */
bool intake_has_backlog(void);

typedef enum { INTAKE_NO_ROOM, INTAKE_COMMITTED, INTAKE_FAILED } intake_result;

/** Claims and launches as many rows as the executors have room for. */
intake_result intake_claim(store_error *why);

void intake_fork(fork_stage stage);

#endif
