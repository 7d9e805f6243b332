#include "base/spin.h"

#include "base/cpus.h"

#include <stdatomic.h>
#include <time.h>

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

void spin_after_sleep(spinner *history, const latch *gate)
{
    history->pointless =
        spin_clock() - history->started > SHORT_WAIT || latch_was_opened_on_this_cpu(gate);
}

void spin_nap(instant length)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
}
