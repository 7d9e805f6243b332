/* Futures over several others, and promises. <asyncrt.h> has the functions that make them. */
#ifndef ASYNCRT_CALL_COMBINE_H
#define ASYNCRT_CALL_COMBINE_H

#include "future/future.h"

/** Returns an input of an async_all() or an async_any(), borrowed; or NULL past the last, and once
 * it is no longer pending. Needs its watch_lock(). */
async_future *combination_input(async_future *combination, size_t index);

/** Returns how many of its first inputs are known to have ended. */
size_t combination_count_ended(async_future *combination);

#endif
