/* A kind of seed of its own: groups and parallel loops on the plan's executors. What a member does
 * is drawn as it runs, and each rule is checked where it can break. */
#ifndef TESTS_SIMULATION_GROUPS_H
#define TESTS_SIMULATION_GROUPS_H

#include <asyncrt.h>

void groups_seed(unsigned long long seed);

/** Begins and ends a few groups and loops. */
void *groups_perform(void *unused);

/** The body of the annotated functions, for the bytes that groups.c has given them. */
async_future *groups_run_call(const char *bytes);

/** Lets go of the members, once all have ended. */
void groups_release(void);

#endif
