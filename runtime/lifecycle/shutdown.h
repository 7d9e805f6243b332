/* Shutdown, on request and at exit. */
#ifndef ASYNCRT_LIFECYCLE_SHUTDOWN_H
#define ASYNCRT_LIFECYCLE_SHUTDOWN_H

#include "os/fork.h"

/** Has exit() shut down, from an exit handler. Called at first use and not at load, so that it runs
 * before those that a program registers while it sets up, which may close what calls still need. */
void shutdown_at_exit(void);

/** For the beginning of exit(): puts that handler ahead of all others. */
void shutdown_before_handlers(void *unused);

void shutdown_fork(fork_stage stage);

#endif
