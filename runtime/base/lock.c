#include "base/lock.h"

#include "base/spin.h"

enum { FIRST_BACK_OFF = 4, LAST_BACK_OFF = 128 };

void lock_acquire_contended(lock *mutex)
{
    /* Growing pauses leave the cache line with the holder, which then gets a run of turns. */
    for (int pauses = FIRST_BACK_OFF; pauses <= LAST_BACK_OFF && spin_can_help(); pauses *= 2) {
        spin_pause(pauses);
        if (atomic_load_explicit(&mutex->state, memory_order_relaxed) == LOCK_FREE &&
            lock_try(mutex))
            return;
    }
    while (atomic_exchange_explicit(&mutex->state, LOCK_CONTENDED, memory_order_acquire) !=
           LOCK_FREE)
        futex_wait(&mutex->state, LOCK_CONTENDED, NEVER);
}

void lock_fork(lock *mutex, fork_stage stage)
{
    if (stage == FORK_PREPARE)
        lock_acquire(mutex);
    else if (stage == FORK_PARENT)
        lock_release(mutex);
    else
        atomic_store(&mutex->state, LOCK_FREE);
}
