/* Where the errors of user code go: to the scope that it runs in, or else to the error handler. */
#ifndef ASYNCRT_FUTURE_REPORT_H
#define ASYNCRT_FUTURE_REPORT_H

#include "base/failure.h"
#include "os/compiler.h"
#include "os/fork.h"

/* ---- Scopes ---- */

/* The failure and interrupt state of whatever user code this thread is running. Scopes nest, since
 * a thread may run a call or a callback in the middle of another. */

typedef struct scope {
    struct scope *outer;
    async_future *call;          /* NULL in a hook, a handler or a listener */
    const char *executor;        /* its name, or NULL */
    const atomic_bool *stopping; /* the executor's request to all its tasks, or NULL */
    failure *failure;            /* from async_fail() */
    failure *caught;             /* lent out by async_catch() */
    struct supervisor *awaited;  /* the group that it waits for, and has yet to interrupt */
    const async_future *task;    /* of a part: the call that runs its loop, or NULL */
    bool saw_interrupt;
    bool is_part; /* of the outer one, whose interrupts it shares: a loop's body */
} scope;

extern THREAD_LOCAL scope *current_scope;

/** Returns the call on whose behalf a scope runs, or NULL. The scope may be NULL. */
static inline const async_future *scope_task(const scope *running)
{
    return !running ? NULL : running->is_part ? running->task : running->call;
}

static inline void scope_enter(scope *entered)
{
    entered->outer = current_scope;
    current_scope = entered;
}

/** Returns the scope's failure, which the caller then owns, or NULL. */
static inline failure *scope_leave(scope *left)
{
    current_scope = left->outer;
    if (unlikely(left->caught))
        failure_release(left->caught);
    return left->failure;
}

/* ---- The error handler ---- */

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
