/* How long calls wait and run, as histograms. An executor is timed only if the environment asks for
 * those, with ASYNC_TIMINGS, or for a trace. */
#ifndef ASYNCRT_OBSERVE_TIMINGS_H
#define ASYNCRT_OBSERVE_TIMINGS_H

#include "executor/executor.h"

enum { TIMING_BUCKETS = 9, MOST_TIMED_FUNCTIONS = 1024 };

/** Bucket n counts times up to 10^n microseconds, and the last all that are longer. */
typedef struct {
    unsigned long long counts[TIMING_BUCKETS];
    int64_t seconds, nanoseconds; /* their sum, which nanoseconds alone could not hold */
} histogram;

typedef struct {
    const char *function; /* lasts for ever */
    histogram wait, run;
} function_timings;

extern const call_timer timings_timer;

/** Reports a bad setting that has been met, unless it has been reported. */
async_status timings_complain(void);

/** Copies function number `index`, or returns false past the last. */
bool timings_read(size_t index, function_timings *copy);

void timings_fork(fork_stage stage);

#endif
