/* Workloads for parallel loops. */
#ifndef TESTS_BENCH_LOOPS_H
#define TESTS_BENCH_LOOPS_H

#include <stdbool.h>

/** Runs the workload of that name and prints its time, or returns false if there is none. */
bool measure_loop(const char *name);

/** Runs many short loops, as a burst before an idle second. */
void run_short_loops(void);

#endif
