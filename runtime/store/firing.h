/* The runs of @durable jobs, of which all processes together store each one once.
 *
 * A job is one row, with the time of its last firing. A process reads that row, decides here
 * whether to fire, and then stores a run and moves the time on, unless another process has done so.
 * The runs stand in a line, so they never overlap, and at most one of them waits. Their signature
 * names the job, so a process that has it disabled does not claim them. */
#ifndef ASYNCRT_STORE_FIRING_H
#define ASYNCRT_STORE_FIRING_H

#include "os/clock.h"
#include "os/fork.h"
#include "store/driver.h"

#include <asyncrt_abi.h>

typedef struct {
    const async_abi_stored *stored;
    const char *suffix; /* such as "_2", for its function's second schedule; else "" */
    bool is_disabled, skips_missed;
    long period_ms; /* of a rate or a delay; else 0, and it fires when it is told to */
    bool is_delay;
    uint64_t schedule;     /* a digest of a cron job's expression and zone; else 0 */
    int64_t missed_firing; /* its latest before this process began, in ms since 1970; or 0 */
} firing_rule;

typedef struct durable_job durable_job;

/** Returns a job that lasts for ever, or NULL with `*status` set. Call it before poller_start(). */
durable_job *firings_add(const firing_rule *rule, async_status *status);

/** Says that its time has come; or with a period, that its initial delay is over. Follow it with
 * poller_wake(). */
void firing_note(durable_job *job, int64_t time_ms);

/** Sets how many runs this process has had, and how many of them have failed. */
void firing_count(const durable_job *job, async_job_stats *stats);

/* ---- For those who claim and run them ---- */

/** Steps through the jobs, from and to NULL. */
durable_job *firings_next(const durable_job *previous);

const firing_rule *firing_rule_of(const durable_job *job);
const char *firing_signature(const durable_job *job);

/** Returns whether a run that was stored so long ago, and has not started, is not to run. */
bool firing_is_stale(const durable_job *job, int64_t age_ms);

/** Counts an attempt. */
void firing_count_run(durable_job *job, bool has_failed);

/** For a run's last outcome: returns the value for SQL_END_JOB, or 0. Call firing_look_again() once
 * that outcome has been added. */
int64_t firing_row_to_end(const durable_job *job);
void firing_look_again(durable_job *job);

/* ---- For the poller, in this order ---- */

typedef enum { FIRINGS_REST, FIRINGS_READ, FIRINGS_WRITE } firings_need;

firings_need firings_prepare(instant now);
void firings_write(store_connection *store); /* among the chores */
void firings_read(store_connection *store);

/** Returns when they need the next round. */
instant firings_review(bool has_succeeded);

void firings_fork(fork_stage stage);

#endif
