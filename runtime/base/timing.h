/* When a job runs, as text: the one parser behind @scheduled and the environment. */
#ifndef ASYNCRT_BASE_TIMING_H
#define ASYNCRT_BASE_TIMING_H

#include "base/problem.h"

enum { TIMING_UNSET = -1 };

/** Durations are in milliseconds. The strings are borrowed, or NULL. */
typedef struct {
    long fixed_rate, fixed_delay, initial_delay;
    const char *cron, *zone;
} timing;

static inline timing timing_unset(void)
{
    return (timing){TIMING_UNSET, TIMING_UNSET, TIMING_UNSET, NULL, NULL};
}

/** Returns the canonical spelling of key number `index`, or NULL past the last. */
const char *timing_key(size_t index);

/** Sets one key from its text. */
bool timing_apply(timing *when, const char *key, const char *value, problem *why);

/** Checks the keys against each other. It reads neither the cron expression nor the zone. */
bool timing_check(const timing *when, problem *why);

/** Returns whether the cron expression is "-". */
bool timing_is_disabled(const timing *when);

/** Lays `changes` over `when`. A new rate, delay or expression replaces the old one of any kind. */
void timing_override(timing *when, const timing *changes);

#endif
