/* The failure and interrupt state of whatever user code this thread is running. Scopes nest, since
 * a thread may run a call or a callback in the middle of another. */
#ifndef ASYNCRT_FUTURE_SCOPE_H
#define ASYNCRT_FUTURE_SCOPE_H

#include "base/latch.h"
#include "future/future.h"

typedef struct scope {
    struct scope *outer;
    async_future *call;          /* NULL in a callback, hook or handler */
    async_future *dependent;     /* while a stage starts: the future that is waiting to follow it */
    const char *executor;        /* its name, or NULL */
    const atomic_bool *stopping; /* the executor's request to all its tasks, or NULL */
    failure *failure;            /* from async_fail() */
    failure *caught;             /* lent out by async_catch() */
    bool saw_interrupt;
} scope;

extern THREAD_LOCAL scope *current_scope;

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

/** As latch_wait(), but an interrupt of the current scope opens the latch too. */
bool scope_wait_interruptibly(latch *gate, instant deadline);

/** Wakes the threads that wait in a scope which is now interrupted. */
void scope_wake_interrupted(void);

void scope_fork(fork_stage stage);

#endif
