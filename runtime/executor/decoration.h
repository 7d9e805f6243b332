/* What goes around a call's body, on the executors that ask for it: the program's decorator, and
 * timings. */
#ifndef ASYNCRT_EXECUTOR_DECORATION_H
#define ASYNCRT_EXECUTOR_DECORATION_H

#include "executor/executor.h"

/** Makes the call `decorated`, before it gets a policy. Returns false for lack of memory. */
bool decoration_add(async_future *call);

/** Fills the decoration in: from the text that a stored call was given, or for NULL, from the
 * thread that makes the call. */
void decoration_load(async_future *call, const char *text);

/** Returns the text to store with the call, for free(); or NULL. */
char *decoration_save(async_future *call);

/** Has timings count the next attempt as a call of its own. */
void decoration_note_retry(async_future *call);

/** These two go around the body. */
void decoration_install(async_future *call);
void decoration_restore(async_future *call, const failure *outcome);

void decoration_release(async_future *call);

#endif
