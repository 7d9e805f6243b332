/* Runs the plan through the runtime's public API, and tells the checker of each event. */
#ifndef TESTS_SIMULATION_PERFORM_H
#define TESTS_SIMULATION_PERFORM_H

#include "plan.h"

/** Returns NULL before it is created, and once it is being destroyed. */
async_executor *handle_of(const executor_plan *executor);
void set_variable(const char *name, int number, const char *unit);

/** The simulated program's main thread. It ends the process. */
void *perform_plan(void *unused);

#endif
