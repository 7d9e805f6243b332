/* Seeded random numbers, by SplitMix64. */
#ifndef TESTS_SIMULATION_RANDOM_H
#define TESTS_SIMULATION_RANDOM_H

#include <stdint.h>

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int random_below(uint64_t *state, int limit)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = *state;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int)((bits ^ bits >> 31) % (uint64_t)limit);
}

/* These draw from the file's own `dice`. */
#define BELOW(limit) random_below(&dice, limit)
#define ONE_IN(odds) (BELOW(odds) == 0)
#define ONE_OF(...) ((const int[]){__VA_ARGS__})[BELOW(LENGTH_OF(((const int[]){__VA_ARGS__})))]

#endif
