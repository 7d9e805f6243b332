/* A small mutex, which is all zeros when free. It mostly guards a few instructions, so a thread
 * that finds it taken spins before it sleeps. User code never runs under one.
 *
 * Releasing is a look at `has_sleeper` and a plain store, not one atomic step, which halves the
 * cost. A thread that goes to sleep between the two is missed, so its sleep has a time limit.
 * Exclusion never depends on that. */
#ifndef ASYNCRT_OS_LOCK_H
#define ASYNCRT_OS_LOCK_H

#include "os/compiler.h"
#include "os/fork.h"
#include "os/latch.h"
#include "os/tools.h"

#include <stdbool.h>

typedef struct {
    atomic_uint is_held;
    atomic_bool has_sleeper;
} lock;

/** How many locks this thread has, or is about to have. A signal handler that finds any must not
 * come back into the runtime. */
extern THREAD_LOCAL volatile int locks_in_use;

void lock_acquire_contended(lock *mutex);

static inline bool lock_try(lock *mutex)
{
    return !atomic_exchange_explicit(&mutex->is_held, true, memory_order_acquire);
}

static inline void lock_acquire(lock *mutex)
{
    locks_in_use++;
    if (unlikely(!lock_try(mutex)))
        lock_acquire_contended(mutex);
    tools_acquire(mutex);
}

static inline void lock_release(lock *mutex)
{
    tools_release(mutex);
    /* Read first: once it is free, another thread may free its memory. */
    bool has_sleeper = atomic_load_explicit(&mutex->has_sleeper, memory_order_relaxed);
    if (unlikely(has_sleeper))
        atomic_store_explicit(&mutex->has_sleeper, false, memory_order_relaxed);
    atomic_store_explicit(&mutex->is_held, false, memory_order_release);
    if (unlikely(has_sleeper))
        futex_wake(&mutex->is_held, 1);
    atomic_signal_fence(memory_order_seq_cst);
    locks_in_use--;
}

/** Holds the lock across a fork, so that the child finds what it guards in one piece. */
void lock_fork(lock *mutex, fork_stage stage);

/* ---- Spinning ---- */

/* Polling for a moment before sleeping. A sleep and its wake-up cost tens of microseconds, so
 * polling wins when work comes back to back, and only burns time when it does not. Each kind of
 * wait keeps a history, and polls only if its last wait was short, and ended by a thread on another
 * CPU: one on the same CPU cannot run while this one polls. */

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

/** Learns from a wait that went on to sleep on `wake`. */
void spin_after_sleep(spinner *history, const latch *wake);

#endif
