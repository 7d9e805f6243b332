/* How long calls wait and run. An executor is timed only if the environment asks for it; its calls
 * then take the decorator's path, so the others pay nothing. */
#ifndef ASYNCRT_EXECUTOR_TIMINGS_H
#define ASYNCRT_EXECUTOR_TIMINGS_H

#include "base/clock.h"
#include "base/fork.h"
#include "base/trace.h"

#include <asyncrt.h>

enum { TIMING_BUCKETS = 9, MOST_TIMED_FUNCTIONS = 1024 };

/** Bucket n counts times up to 10^n microseconds, and the last all that are longer. */
typedef struct {
    unsigned long long counts[TIMING_BUCKETS];
    instant sum;
} histogram;

typedef struct {
    const char *function; /* lasts for ever */
    histogram wait, run;
} function_timings;

/** One call's. */
typedef struct {
    instant made, started;
    uint64_t arrow;
} call_times;

/** Returns whether ASYNC_TIMINGS or ASYNC_TRACE is set, and opens the trace. */
bool timings_are_wanted(void);

/** Reports a bad setting that the above has met, unless it has been reported. */
async_status timings_complain(void);

call_times timings_note_call(const char *function);
void timings_note_run(const call_times *times, traced_run run);

/** Copies function number `index`, or returns false past the last. */
bool timings_read(size_t index, function_timings *copy);

void timings_fork(fork_stage stage);

#endif
