/* Polling for a moment before sleeping. A sleep and its wake-up cost tens of microseconds, so
 * polling wins when work comes back to back, and only burns time when it does not. Each kind of
 * wait keeps a history, and polls only if its last wait was short, and ended by a thread on another
 * CPU: one on the same CPU cannot run while this one polls. */
#ifndef ASYNCRT_BASE_SPIN_H
#define ASYNCRT_BASE_SPIN_H

#include "base/clock.h"
#include "base/latch.h"

#include <stdbool.h>

typedef struct {
    instant started; /* of the present wait; 0 until it has lasted long enough to read the clock */
    unsigned polls;
    bool pointless; /* by the last wait */
} spinner;

static inline void spin_pause(int count)
{
    while (count-- > 0) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#else
        __asm__ volatile("");
#endif
    }
}

/** As clock_now(), but always real: polling must end even where tests have stopped that clock. */
instant spin_clock(void);

/** False on one CPU, where the awaited thread cannot run while this one polls. */
bool spin_can_help(void);

static inline void spin_begin(spinner *history)
{
    history->started = 0;
    history->polls = 0;
}

/** Pauses before the next poll. Returns false when it is time to sleep. */
bool spin_again(spinner *history);

/** Sleeps for a moment of real time, which nothing can cut short. */
void spin_nap(instant length);

/** Learns from a wait that went on to sleep on `gate`. */
void spin_after_sleep(spinner *history, const latch *gate);

#endif
