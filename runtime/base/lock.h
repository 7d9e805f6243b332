/* A mutex of one word, which is all zeros when free. It guards a few instructions at a time, so a
 * thread that finds it taken spins before it sleeps. User code never runs under one. */
#ifndef ASYNCRT_BASE_LOCK_H
#define ASYNCRT_BASE_LOCK_H

#include "base/compiler.h"
#include "base/futex.h"

typedef struct {
    atomic_uint state;
} lock;

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };

void lock_acquire_contended(lock *mutex);

static inline bool lock_try(lock *mutex)
{
    unsigned expected = LOCK_FREE;
    return atomic_compare_exchange_strong_explicit(&mutex->state, &expected, LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void lock_acquire(lock *mutex)
{
    if (unlikely(!lock_try(mutex)))
        lock_acquire_contended(mutex);
}

static inline void lock_release(lock *mutex)
{
    if (unlikely(atomic_exchange_explicit(&mutex->state, LOCK_FREE, memory_order_release) ==
                 LOCK_CONTENDED))
        futex_wake(&mutex->state, 1);
}

/** Holds the lock across a fork, so that the child finds what it guards in one piece. */
void lock_fork(lock *mutex, fork_stage stage);

#endif
