/* Taking rows from the store. Only the dispatcher uses it. */
#ifndef ASYNCRT_STORE_INTAKE_H
#define ASYNCRT_STORE_INTAKE_H

#include "store/driver.h"

/** Notes that any function may have rows that are due. */
void intake_expect_rows(void);

/** Returns whether some function may still have rows that are due. */
bool intake_has_backlog(void);

typedef enum { INTAKE_NO_ROOM, INTAKE_COMMITTED, INTAKE_FAILED } intake_result;

/** Claims and launches as many rows as the executors have room for. */
intake_result intake_claim(store_error *why);

#endif
