/* One job: a call that is held, runs, is held again, and so never overlaps itself. Each hold ends
 * on a thread of its own if need be, so that no job delays another. */
#ifndef ASYNCRT_SCHEDULE_JOB_H
#define ASYNCRT_SCHEDULE_JOB_H

#include "config/settings.h"
#include "os/fork.h"

#include <asyncrt_abi.h>

typedef struct {
    const char *name;
    timing when;
    async_executor *executor; /* NULL for the scheduler's threads */
    void (*task)(void *context);
    void *context;
    bool is_async;                  /* the task makes a call */
    const async_abi_stored *stored; /* the function of a @durable job, which has no task; or NULL */
} job_spec;

/** Returns the future of a new job, which has failed already if the spec is bad. The job waits for
 * jobs_start(), unless that has been called. */
async_future *job_create(job_spec spec);

/** Returns ASYNC_NO_MEMORY if one of them cannot be timed, which has been reported. */
async_status jobs_start(void);

bool jobs_are_running(void);

/** Has the cron jobs look at the wall clock again. */
void jobs_on_clock_change(void);

/** Visits each name with the sum of its jobs' numbers, under a lock. */
void jobs_visit(void (*visit)(const char *name, const async_job_stats *stats, void *context),
                void *context);

void jobs_fork(fork_stage stage);

#endif
