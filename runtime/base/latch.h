/* What one thread sleeps on until another opens it. It lives on the sleeper's stack, and all
 * zeros is closed. Others reach it through a list whose lock the sleeper takes before leaving. */
#ifndef ASYNCRT_BASE_LATCH_H
#define ASYNCRT_BASE_LATCH_H

#include "base/futex.h"

#include <sched.h>
#include <stddef.h>

typedef struct {
    atomic_uint state;
    atomic_int opener_cpu; /* plus 1, if it was opened while slept on */
} latch;

enum { LATCH_CLOSED, LATCH_SLEPT_ON, LATCH_OPEN };

/** Returns false if `deadline` came first. */
static inline bool latch_wait(latch *gate, instant deadline)
{
    unsigned closed = LATCH_CLOSED;
    atomic_compare_exchange_strong(&gate->state, &closed, LATCH_SLEPT_ON);
    /* Acquire: pairs with the release in latch_open_quietly(). */
    while (atomic_load_explicit(&gate->state, memory_order_acquire) != LATCH_OPEN) {
        if (!futex_wait(&gate->state, LATCH_SLEPT_ON, deadline))
            return false;
    }
    return true;
}

/** The half of opening that needs the list's lock. Give the result to latch_wake() after
 * unlocking, so that the sleeper does not wake only to wait for the lock. */
static inline latch *latch_open_quietly(latch *gate)
{
    if (atomic_load_explicit(&gate->state, memory_order_relaxed) == LATCH_SLEPT_ON)
        atomic_store_explicit(&gate->opener_cpu, sched_getcpu() + 1, memory_order_relaxed);
    unsigned before = atomic_exchange_explicit(&gate->state, LATCH_OPEN, memory_order_release);
    return before == LATCH_SLEPT_ON ? gate : NULL;
}

/** The latch may be gone by now: only its address is used. NULL is harmless. */
static inline void latch_wake(latch *gate)
{
    if (gate)
        futex_wake(&gate->state, 1);
}

static inline void latch_open(latch *gate)
{
    latch_wake(latch_open_quietly(gate));
}

/** For the sleeper, once it is awake. */
static inline bool latch_was_opened_on_this_cpu(const latch *gate)
{
    int cpu = atomic_load_explicit(&gate->opener_cpu, memory_order_relaxed);
    return cpu > 0 && cpu == sched_getcpu() + 1;
}

#endif
