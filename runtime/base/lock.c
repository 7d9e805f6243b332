#include "base/lock.h"

#include "base/spin.h"

enum { FIRST_BACK_OFF = 64, LAST_BACK_OFF = 128, LONGEST_SLEEP_MS = 1 };

void lock_acquire_contended(lock *mutex)
{
    /* Growing pauses leave the cache line with the holder, which then gets a run of turns. */
    for (int pauses = FIRST_BACK_OFF; pauses <= LAST_BACK_OFF && spin_can_help(); pauses *= 2) {
        spin_pause(pauses);
        if (!atomic_load_explicit(&mutex->is_held, memory_order_relaxed) && lock_try(mutex))
            return;
    }
    for (;;) {
        /* Also on the last turn, since a release wakes one sleeper and there may be more. */
        atomic_store(&mutex->has_sleeper, true);
        if (lock_try(mutex))
            return;
        futex_wait(&mutex->is_held, true, clock_after(LONGEST_SLEEP_MS));
    }
}

void lock_fork(lock *mutex, fork_stage stage)
{
    if (stage == FORK_PREPARE)
        lock_acquire(mutex);
    else if (stage == FORK_PARENT)
        lock_release(mutex);
    else
        atomic_store(&mutex->is_held, false);
}
