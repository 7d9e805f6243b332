/* Knowing when a round of calls has ended, for one file of a benchmark. */
#ifndef TESTS_BENCH_ROUND_H
#define TESTS_BENCH_ROUND_H

#include <semaphore.h>
#include <stdatomic.h>

static struct {
    _Alignas(128) atomic_long left;
    sem_t none_left;
} round_state;

static inline void begin_round(long calls)
{
    round_state.left = calls;
}

static inline int count_down(void)
{
    if (atomic_fetch_sub(&round_state.left, 1) == 1)
        sem_post(&round_state.none_left);
    return 0;
}

static inline void await_round(void)
{
    while (sem_wait(&round_state.none_left) != 0)
        continue;
}

#endif
