/* A stretch of time in which a thread works for an executor: a worker's whole life, or one run on a
 * borrowed thread. Contexts nest. They tell a task from an outside caller, and tell a drain who is
 * still busy. */
#ifndef ASYNCRT_EXECUTOR_CONTEXT_H
#define ASYNCRT_EXECUTOR_CONTEXT_H

#include "executor/executor.h"

typedef struct worker_context {
    struct worker_context *outer;
    async_executor *executor;
    list_node node; /* in the executor's `contexts`, unless excused */
    bool is_worker;
    bool retired; /* a worker that no longer counts among `threads` */
    bool excused; /* the executor has forgotten this thread: see worker_excuse_this_thread() */
    async_future *call;    /* a worker's, that holds capacity */
    bool owes_place;       /* of a call that has ended, which it gives back with its next pop */
    bool has_seen_more;    /* calls behind the one that it has taken from the shared queue */
    async_future *helped;  /* the innermost that it runs for a waiter and has not made; or NULL */
    call_deque *deque;     /* a worker's, from its first call on its own pool until it retires */
    uintptr_t stack_limit; /* a worker starts no call below this address */
    const char *thread;    /* a worker's name */

    /* Only its own thread writes these, so that no call pays for a shared counter. */
    _Atomic(const async_abi_function *) running;
    _Atomic(const void *) running_origin;
    _Atomic stamp running_since;
    atomic_ullong completed;
    stamper stamps;
} worker_context;

extern THREAD_LOCAL worker_context *current_context;

/** For the worker itself: returns whether it may start another call. */
static inline bool context_has_stack_left(const worker_context *own)
{
    return (uintptr_t)__builtin_frame_address(0) > own->stack_limit;
}

/** Starts a context on a borrowed thread. It needs the executor's lock, and ending it does not. */
void context_begin_guest(worker_context *guest, async_executor *executor);
void context_end_guest(worker_context *guest);

/** Puts it on its executor's list, or takes it off. Both need that lock. */
void context_list(worker_context *own);
void context_unlist(worker_context *own);

/** Clears this thread's `running`, and waits for any thread that is reading it. */
void context_forget_function(void);

/** Returns whether this thread is working for `executor`, at any depth. */
bool context_is_for(const async_executor *executor);

/** Returns the pool whose worker this thread is, or NULL. */
async_executor *context_home(void);

/* ---- Loops that this thread serves ---- */

/** Returns a loop that this thread has taken on, or NULL. It may be gone: only compare it. */
const async_executor *loop_of_this_thread(void);

bool loop_is_this_threads(const async_executor *executor);

/** Returns whether this is a loop that no living thread has taken on. */
bool loop_is_unattended(const async_executor *executor);

/** Makes this thread the one that serves a loop; or, if it is, ends that and returns true. */
void loop_attend(async_executor *executor);
bool loop_stop_attending(async_executor *executor);

void contexts_fork(fork_stage stage);

#endif
