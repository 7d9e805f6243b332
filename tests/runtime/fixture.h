/* What the runtime's tests share: gates to order threads, tasks that stop at them, a recorder for
 * the error handler, and a clock that moves only when told. */
#ifndef TESTS_RUNTIME_FIXTURE_H
#define TESTS_RUNTIME_FIXTURE_H

#include "os/tools.h"
#include "support/test.h"

#include <asyncrt.h>
#include <asyncrt_abi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

#define assert_outcome(actual, expected)                                                           \
    ck_assert_str_eq(async_status_name(actual), async_status_name(expected))

/** Waits for something that another thread is bound to do. The test's time limit ends a failure. */
#define EVENTUALLY(condition)                                                                      \
    while (!(condition))                                                                           \
    sched_yield()

/* ---- Gates: all zeros is closed ---- */

typedef struct {
    atomic_uint is_open;
} gate;

void gate_open(gate *which);
void gate_pass(gate *which);

/* ---- Tasks ---- */

/** A task's story, for `hold` and `note` to write and a test to read. Make it static: a task may
 * outlast the test's function. */
typedef struct {
    gate started;
    gate may_end;
    atomic_int runs;
    atomic_int discards;
    int order; /* among all jobs that have started, from 1 */
    char thread[80];
} job;

void note(void *context);    /* records the run */
void hold(void *context);    /* records it, then waits for `may_end` */
void discard(void *context); /* records that it will never run */
void nothing(void *context);
void fail_with_7(void *context);
async_future *supply_42(void *context);

/** Sleeps until it is interrupted, then waits for `may_end`. */
void sleep_then_hold(void *context);

/** Submits `hold` and returns when it is running. */
async_future *occupy(async_executor *executor, job *holder);

/** Waits for the future, releases it, and returns its outcome. */
async_status finish(async_future *future);

/** As finish(), for a future that must give an int. */
int finish_with_int(async_future *future);

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);

/* ---- Executors ---- */

/** Returns settings from text such as "core=2 queue=0". */
async_executor_config settings(const char *text);
async_executor *create_with(const char *name, async_executor_config config);
async_executor *create(const char *name, const char *text);
async_executor_stats stats_of(async_executor *executor);

/** Returns whether it is a loop. If so, this thread becomes the loop's. */
bool serve_if_loop(async_executor *executor);

/** Returns how many tasks are asleep in a wait, on all executors. */
int waiting_tasks(void);

/* ---- The error handler ---- */

typedef struct {
    async_status status;
    int code;
    char message[400], function[64], arguments[600], executor[64], thread[80];
} reported_error;

/** Installs a handler that records errors. */
void record_errors(void);
int error_count(void);
const reported_error *error_number(int index);

/** Sends stderr to a file; the second returns what it has got so far. */
void capture_stderr(void);
const char *captured_stderr(void);

/** Runs `scenario` in a child process and returns its exit status. */
int exit_status_of(void (*scenario)(void));

/** Returns how often the runtime has asked the system for memory. */
long memory_requests(void);

/* ---- The fake clock ---- */

/** Stops the runtime's clock, at a time that these functions call 0. */
void clock_freeze(void);
void clock_advance(long ms);

/** As EVENTUALLY(), while the frozen clock runs fast. */
#define AS_TIME_PASSES(condition)                                                                  \
    for (; !(condition); sched_yield())                                                            \
    clock_advance(10)

/** Sets the frozen wall clock, which then moves with the other, and tells the runtime. */
void clock_set_wall(int64_t seconds);

/** Returns the frozen time, in ms. */
long clock_elapsed(void);

/** Returns once some thread sleeps until exactly that time. */
void clock_await_sleeper(long until_ms);

/** Returns the time until which the timer sleeps. */
long clock_await_timer(void);

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer) ||                           \
    defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define RECORDS_ARE_RECYCLED 0
#else
#define RECORDS_ARE_RECYCLED 1
#endif

#endif
