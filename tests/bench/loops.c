#include "bench/loops.h"

#include "bench/measure.h"
#include "bench/peer.h"

#include <stdint.h>
#include <string.h>

enum { LARGE = 4000000, SMALL = 20000, ROWS = 2000, OUTER = 64, SLEEPERS = 16 };

static float in[LARGE], out[LARGE];

static void scale_large(void)
{
    peer_scale(out, in, LARGE);
}

static void scale_small(void)
{
    peer_scale(out, in, SMALL);
}

static void scale_with_pauses(void)
{
    peer_scale(out, in, SMALL);
    for (double start = now(); now() - start < 20000;)
        continue;
}

static void costly_row(long row)
{
    uint64_t state = 1;
    for (long steps = row * row / 100; steps > 0; steps--) {
        state = state * 0x9E3779B97F4A7C15 + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void uneven_rows(void)
{
    peer_each(costly_row, ROWS);
}

static void scale_row(long row)
{
    peer_scale(out + row * SMALL, in + row * SMALL, SMALL);
}

static void nested_loops(void)
{
    peer_each(scale_row, OUTER);
}

static void sum_large(void)
{
    expect(peer_sum(in, LARGE) == LARGE, "the sum is right");
}

static void sum_small(void)
{
    expect(peer_sum(in, SMALL) == SMALL, "the sum is right");
}

static void sleep_briefly(long row)
{
    (void)row;
    rest(1);
}

static void blocking_bodies(void)
{
    peer_each(sleep_briefly, SLEEPERS);
}

void run_short_loops(void)
{
    for (int i = 0; i < 100; i++)
        scale_small();
}

bool measure_loop(const char *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } loops[] = {{"loop_large", scale_large},        {"loop_small", scale_small},
                 {"loop_paused", scale_with_pauses}, {"loop_uneven", uneven_rows},
                 {"loop_nested", nested_loops},      {"loop_sum", sum_large},
                 {"loop_sum_small", sum_small},      {"loop_blocking", blocking_bodies}};
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        if (strcmp(name, loops[i].name) != 0)
            continue;
        for (long j = 0; j < LARGE; j++)
            in[j] = out[j] = 1;
        printf("%s %.2f\n", name, time_per_call(loops[i].run, 1) / 1e3);
        return true;
    }
    return false;
}
