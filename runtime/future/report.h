/* The way to the error handler, for errors that no caller will read. */
#ifndef ASYNCRT_FUTURE_REPORT_H
#define ASYNCRT_FUTURE_REPORT_H

#include "future/scope.h"

void report_error(const async_error *error);

/** Reports a failure and releases it. NULL is harmless. */
void report_failure(failure *unread);

/** Reports a problem with an executor, or with none if that is NULL. Returns `status`. */
async_status report_problem(async_status status, const char *executor, const char *format, ...)
    ASYNC_PRINTF(3, 4);

/** Reports, without allocating, that `function` had no memory. */
void report_no_memory(const char *function);

/** Runs a program's hook in a scope of its own, and reports it if it fails. */
void report_run_hook(void (*hook)(void *context), void *context);

void report_fork(fork_stage stage);

#endif
