/* Results. One lies in its call's frame, or in the future at the end of a chain of `inner`s. */
#ifndef ASYNCRT_FUTURE_VALUE_H
#define ASYNCRT_FUTURE_VALUE_H

#include "future/future.h"

/** Copies out the result of a future that has succeeded. */
async_status value_read(async_future *future, void *out, size_t size, async_value_kind kind);

/** For a call with a `drop` function and no references: frees the result if nobody took it. */
void value_drop_untaken(async_future *call);

/** Sets aside, as the `inner` of a call that has not begun, a future for its body's ASYNC_RESULT().
 * A result that must be dropped would leak if there were no memory for one. */
bool value_reserve(async_future *call);

/** Returns a new future that has failed with `outcome`, which it takes over. */
async_future *value_failed(failure *outcome);

#endif
