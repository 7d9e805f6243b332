/* Runs the plan through the runtime's public API, and tells the checker of each event. */
#ifndef TESTS_SIMULATION_PERFORM_H
#define TESTS_SIMULATION_PERFORM_H

/** The simulated program's main thread. It ends the process. */
void *perform_plan(void *unused);

#endif
