/* Holds what happens in a run against the docs. perform.c tells it of each event, and the first
 * broken promise ends the process. Where the docs are silent, it allows either. */
#ifndef TESTS_SIMULATION_CHECKER_H
#define TESTS_SIMULATION_CHECKER_H

#include "plan.h"

typedef enum { RETURNED_VALUE, RETURNED_FUTURE, FAILED, SNOOZED } ending;

typedef struct {
    async_status status;
    int value; /* the result, or the code of a failure */
} outcome;

/* A script that is running. Those of one thread form a stack. */
typedef struct frame {
    const node *node;
    struct frame *below;
    int thread;
    const step *inside; /* the step that is in the runtime now, or NULL */
    long step_event;    /* when that step began: as an event's number, and on both clocks */
    int64_t step_time, step_idle_time;
    int64_t overtaken_at; /* the idle time at which a later caller got room first, or 0 */
    bool has_nested;      /* the step has run some other script */
} frame;

/* What is known of a node. Events are numbered from 1, so 0 is "not yet". */
typedef struct {
    async_future *future; /* once it is made, unless it is dropped */
    long making, made, last_returned;
    int64_t making_time, made_idle_time;
    frame *running;
    int runs, snoozes, discards;
    ending last_ending;
    int references, decorations; /* that the runtime still has */
    const char *no_run_after;    /* why it must not start from now on, or NULL */
    const node *passed_by;       /* the first lower call that started while this one was queued */
    int64_t passed_at;           /* as idle time */
    bool cancel_was_tried, was_cancelled, has_deadline;
    bool has_outcome;
    outcome outcome;
} node_facts;

node_facts *facts_of(const node *n);

extern bool is_verbose;

/** Adds a line to the history. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
long events_so_far(void);

/** Reports a broken rule and ends the process. */
_Noreturn void fail(const char *rule, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void fail_as_hang(const char *how);

void check_run_begins(frame *run);
void check_run_ends(const frame *run, ending how);
void check_step_begins(frame *run, const step *next);

/** `status` is what the runtime returned; of a cancel, ASYNC_OK stands for true. */
void check_step_ends(frame *run, async_status status);

/** Reads the outcome of a future that has ended. */
void check_outcome_is_stable(const node *n);

/** Call this some idle time after the deadline. */
void check_deadline_has_acted(const node *n);

void check_closing_begins(void);
void check_destroyed(const executor_plan *executor, async_status status);
void check_shut_down(async_status status);

/* These three are for when everything has ended, the last once all futures are released too. */
void check_outcomes(void);
void check_counters(const executor_plan *executor, const async_executor_stats *stats);
void check_nothing_is_left(void);

#endif
