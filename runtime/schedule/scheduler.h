/* The program's jobs, from annotations and from async_schedule(), over the process's life. */
#ifndef ASYNCRT_SCHEDULE_SCHEDULER_H
#define ASYNCRT_SCHEDULE_SCHEDULER_H

#include "os/fork.h"

#include <asyncrt.h>

/** Creates the annotated jobs that are new; and then lets all jobs run. Both report each job that
 * fails, and return the first error. */
async_status scheduler_prepare(void);
async_status scheduler_start(void);

/** For the process's end: tells the error handler if jobs have waited for a start in vain. */
void scheduler_report_unstarted(void);

void scheduler_fork(fork_stage stage);

#endif
