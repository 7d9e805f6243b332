/* Time. Every wait in the runtime is measured on the monotonic clock, so setting the wall clock
 * stretches none of them. */
#ifndef ASYNCRT_OS_CLOCK_H
#define ASYNCRT_OS_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/** Nanoseconds on the monotonic clock. */
typedef int64_t instant;

#define NEVER INT64_MAX
#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/** Returns nanoseconds. Use it through a function that tests can stand in for, such as the next. */
static inline int64_t clock_read(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

instant clock_now(void);

/** In the test mode, time stands still until the test moves it: see os/simulation.h. */
typedef struct {
    bool is_on;
    _Atomic instant now;
    int64_t wall_offset; /* from that to the wall clock */
} simulated_clock;

extern simulated_clock simulated_time;

static inline bool is_simulated(void)
{
    return simulated_time.is_on;
}

/** Unlike an instant, this counts on while the machine is suspended, as other machines do. */
static inline int64_t clock_since_boot(void)
{
    return clock_read(CLOCK_BOOTTIME);
}

/** Returns the instant `ms` after `start`, or NEVER if that is beyond the clock. */
static inline instant clock_add(instant start, long ms)
{
    if (ms <= 0)
        return start;
    return ms >= (NEVER - start) / MILLISECOND ? NEVER : start + ms * MILLISECOND;
}

static inline instant clock_after(long ms)
{
    return ms == __LONG_MAX__ ? NEVER : clock_add(clock_now(), ms);
}

static inline instant clock_earlier(instant a, instant b)
{
    return a < b ? a : b;
}

#endif
