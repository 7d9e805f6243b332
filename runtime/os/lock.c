#include "os/lock.h"

#include "os/thread.h"

#include <stdatomic.h>
#include <time.h>

THREAD_LOCAL volatile int locks_in_use;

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
        futex_wait(&mutex->is_held, true, clock_add(spin_clock(), LONGEST_SLEEP_MS));
    }
}

void lock_fork(lock *mutex, fork_stage stage)
{
    if (stage == FORK_PREPARE)
        lock_acquire(mutex);
    else
        lock_release(mutex);
}

/* ---- Spinning ---- */

#define SPIN_TIME (50 * MICROSECOND)
#define SHORT_WAIT (200 * MICROSECOND) /* allows for the wake-ups on both sides */

enum { POLLS_PER_CLOCK_READ = 32 };

instant spin_clock(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

bool spin_can_help(void)
{
    static atomic_int known;
    int cpus = atomic_load_explicit(&known, memory_order_relaxed);
    if (cpus == 0) {
        cpus = cpus_in_affinity();
        atomic_store_explicit(&known, cpus, memory_order_relaxed);
    }
    return cpus > 1;
}

bool spin_again(spinner *history)
{
    if (history->pointless || !spin_can_help()) {
        history->started = spin_clock();
        return false;
    }
    spin_pause(1);
    if (++history->polls % POLLS_PER_CLOCK_READ != 0)
        return true;
    instant now = spin_clock();
    if (history->started == 0)
        history->started = now;
    return now - history->started < SPIN_TIME;
}

void spin_after_sleep(spinner *history, const latch *wake)
{
    history->pointless =
        spin_clock() - history->started > SHORT_WAIT || latch_was_opened_on_this_cpu(wake);
}

void spin_nap(instant length)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
}
