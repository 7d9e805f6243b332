/* Failures that say which call they belong to. */
#ifndef ASYNCRT_FUTURE_DESCRIBE_H
#define ASYNCRT_FUTURE_DESCRIBE_H

#include "future/future.h"

typedef struct {
    char text[512];
} argument_text;

/** Writes a call's arguments as `to="a@example.org", id=7`, cut short if they are long.
 * The call must not be running on another thread. */
const char *describe_arguments(async_future *call, argument_text *buffer);

/** Returns `error` with the call's function and arguments, and the executor's name or NULL. */
failure *describe_failure(async_future *call, const char *executor, async_error error,
                          bool expected);

/** Names only the function, if there is one, so it is safe while the body runs. */
failure *describe_briefly(const async_future *future, async_status status, const char *message,
                          bool expected);

#endif
