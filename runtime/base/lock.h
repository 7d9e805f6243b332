/* A small mutex, which is all zeros when free. It guards a few instructions at a time, so a thread
 * that finds it taken spins before it sleeps. User code never runs under one.
 *
 * Releasing is a look at `has_sleeper` and a plain store, not one atomic step, which halves the
 * cost. A thread that goes to sleep between the two is missed, so its sleep has a time limit.
 * Exclusion never depends on that. */
#ifndef ASYNCRT_BASE_LOCK_H
#define ASYNCRT_BASE_LOCK_H

#include "base/compiler.h"
#include "base/futex.h"

typedef struct {
    atomic_uint is_held;
    atomic_bool has_sleeper;
} lock;

void lock_acquire_contended(lock *mutex);

static inline bool lock_try(lock *mutex)
{
    return !atomic_exchange_explicit(&mutex->is_held, true, memory_order_acquire);
}

static inline void lock_acquire(lock *mutex)
{
    if (unlikely(!lock_try(mutex)))
        lock_acquire_contended(mutex);
}

static inline void lock_release(lock *mutex)
{
    /* Read first: once it is free, another thread may free its memory. */
    bool has_sleeper = atomic_load_explicit(&mutex->has_sleeper, memory_order_relaxed);
    if (unlikely(has_sleeper))
        atomic_store_explicit(&mutex->has_sleeper, false, memory_order_relaxed);
    atomic_store_explicit(&mutex->is_held, false, memory_order_release);
    if (unlikely(has_sleeper))
        futex_wake(&mutex->is_held, 1);
}

/** Holds the lock across a fork, so that the child finds what it guards in one piece. */
void lock_fork(lock *mutex, fork_stage stage);

#endif
