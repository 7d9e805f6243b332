/* Runs one thread at a time, in an order that a seed decides, and owns the clock.
 *
 * Threads are real, and pass a baton. They switch only at the runtime's atomics, in the C library's
 * functions that scheduler.c stands in for, and in those below. So the simulator needs no locks. */
#ifndef TESTS_SIMULATION_SCHEDULER_H
#define TESTS_SIMULATION_SCHEDULER_H

#include <stdbool.h>
#include <stdint.h>

#define SIM_MS INT64_C(1000000)

/** Runs `first` as the first thread, which must end the process. Calls `on_hang` if no thread has
 * called sim_progress() for too long, and `on_idle` when all will sleep for over a millisecond. */
_Noreturn void sim_run(uint64_t seed, void *(*first)(void *), void (*on_hang)(const char *how),
                       void (*on_idle)(void));
void sim_progress(void);

/** Lets another thread run, if the seed says so. */
void sim_step(void);

/** Lets no other thread run again, for a last report. */
void sim_freeze(void);

/** Nanoseconds since the start. */
int64_t sim_now(void);

/** The part of sim_now() in which every thread slept of its own accord. A delay that shows on this
 * clock cannot be blamed on the scheduler. */
int64_t sim_idle_time(void);

void sim_sleep(int ms);

/** Sleeps for `ms` of idle time, so whatever could happen at once has happened. */
void sim_settle(int ms);

/** Sleeps until the descriptor is readable, or `*stop` is set and sim_wake_pollers() is called. */
void sim_poll(int descriptor, const bool *stop);
void sim_wake_pollers(void);

int sim_thread_number(void);
void sim_print_threads(void);

#endif
