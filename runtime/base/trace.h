/* The file that ASYNC_TRACE names: Chrome trace events, written as they happen. */
#ifndef ASYNCRT_BASE_TRACE_H
#define ASYNCRT_BASE_TRACE_H

#include "base/clock.h"
#include "base/fork.h"

#include <stdbool.h>

/** Opens the file if that has not been tried. Returns 0, also if none is named, or an errno. */
int trace_open(void);

bool trace_is_on(void);

/** Marks where this thread makes a call. Returns the number of the arrow that starts there. */
uint64_t trace_call(const char *function, instant now);

typedef struct {
    const char *function, *executor;
    int attempt;
    const char *error; /* or NULL */
} traced_run;

/** Adds the slice in which this thread ran it. */
void trace_run(traced_run run, uint64_t arrow, instant start, instant end);

/** Completes the file. Returns 0, or an errno if any of it could not be written. */
int trace_close(void);

void trace_fork(fork_stage stage);

#endif
