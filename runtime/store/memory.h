/* The store of the test mode. It is private to the process, so nothing in it is ever locked, lost
 * or paused. */
#ifndef ASYNCRT_STORE_MEMORY_H
#define ASYNCRT_STORE_MEMORY_H

#include "store/driver.h"

extern const store_driver memory_store;

/** Forgets its calls and jobs. */
void memory_store_clear(void);

#endif
