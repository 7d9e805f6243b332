/* The store of the test mode. It is private to the process, so nothing in it is ever locked, lost
 * or paused. */
#ifndef ASYNCRT_STORE_MEMORY_H
#define ASYNCRT_STORE_MEMORY_H

#include "store/driver.h"

extern const store_driver memory_store;

/** Counts the rows of a function that are not running. */
size_t memory_store_count_waiting(const char *function);

/** Forgets its calls and jobs. */
void memory_store_clear(void);

#endif
