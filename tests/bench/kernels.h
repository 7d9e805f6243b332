/* The bodies of the loops and of the search, inline so that every peer compiles the same code. */
#ifndef TESTS_BENCH_KERNELS_H
#define TESTS_BENCH_KERNELS_H

enum { QUEENS = 12, ALL_COLUMNS = (1 << QUEENS) - 1 };

/** The squares of the next row that the queens so far attack. */
typedef struct {
    unsigned columns, rising, falling;
} board;

static inline unsigned free_squares(board so_far)
{
    return ALL_COLUMNS & ~(so_far.columns | so_far.rising | so_far.falling);
}

/** Puts a queen on the lowest of `squares`. */
static inline board place_queen(board so_far, unsigned squares)
{
    unsigned square = squares & -squares;
    board next = {so_far.columns | square, (so_far.rising | square) << 1,
                  (so_far.falling | square) >> 1};
    return next;
}

static inline void scale_one(float *out, const float *in, long i)
{
    out[i] = 0.5F * out[i] + in[i];
}

#endif
