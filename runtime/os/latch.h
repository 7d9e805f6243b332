/* What one thread sleeps on until another opens it. It lives on the sleeper's stack, and all
 * zeros is closed. Others reach it through a list whose lock the sleeper takes before leaving. */
#ifndef ASYNCRT_OS_LATCH_H
#define ASYNCRT_OS_LATCH_H

#include "os/simulation.h"
#include "os/tools.h"

#include <sched.h>
#include <stddef.h>

typedef struct {
    atomic_uint state;
    atomic_int opener_cpu; /* plus 1, if it was opened while slept on */
} latch;

enum { LATCH_CLOSED, LATCH_SLEPT_ON, LATCH_OPEN };

/** Returns false if `deadline` came first. */
static inline bool latch_wait(latch *self, instant deadline)
{
    unsigned closed = LATCH_CLOSED;
    atomic_compare_exchange_strong(&self->state, &closed, LATCH_SLEPT_ON);
    /* Acquire: pairs with the release in latch_open_quietly(). */
    while (atomic_load_explicit(&self->state, memory_order_acquire) != LATCH_OPEN) {
        if (!sleep_on_word(&self->state, LATCH_SLEPT_ON, deadline))
            return false;
    }
    tools_acquire(self);
    return true;
}

static inline bool latch_is_open(const latch *self)
{
    return atomic_load(&self->state) == LATCH_OPEN;
}

/** What this thread may have opened and not yet woken, in case a signal handler calls exit(). */
extern THREAD_LOCAL latch *volatile latch_last_opened;

/** The half of opening that needs the list's lock. Give the result to latch_wake() after
 * unlocking, so that the sleeper does not wake only to wait for the lock. */
static inline latch *latch_open_quietly(latch *self)
{
    if (atomic_load_explicit(&self->state, memory_order_relaxed) == LATCH_SLEPT_ON)
        atomic_store_explicit(&self->opener_cpu, sched_getcpu() + 1, memory_order_relaxed);
    latch_last_opened = self;
    tools_release(self);
    unsigned before = atomic_exchange_explicit(&self->state, LATCH_OPEN, memory_order_release);
    latch *to_wake = before == LATCH_SLEPT_ON ? self : NULL;
    latch_last_opened = to_wake;
    return to_wake;
}

/** The latch may be gone by now: only its address is used. NULL is harmless. */
static inline void latch_wake(latch *self)
{
    if (self) {
        futex_wake(&self->state, 1);
        latch_last_opened = NULL;
    }
}

static inline void latch_open(latch *self)
{
    latch_wake(latch_open_quietly(self));
}

/** For the sleeper, once it is awake. */
static inline bool latch_was_opened_on_this_cpu(const latch *self)
{
    int cpu = atomic_load_explicit(&self->opener_cpu, memory_order_relaxed);
    return cpu > 0 && cpu == sched_getcpu() + 1;
}

#endif
