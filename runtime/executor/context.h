/* A stretch of time in which a thread works for an executor: a worker's whole life, or one run on a
 * borrowed thread. Contexts nest. They tell a task from an outside caller, and tell a drain who is
 * still busy. */
#ifndef ASYNCRT_EXECUTOR_CONTEXT_H
#define ASYNCRT_EXECUTOR_CONTEXT_H

#include "executor/executor.h"

typedef enum {
    CONTEXT_GUEST,    /* a borrowed thread */
    CONTEXT_WORKER,   /* a pool's thread */
    CONTEXT_ONE_CALL, /* a thread that ends with its call */
    CONTEXT_SPARE,    /* the same, in the place of a worker that waits: see executor/waiter.h */
} context_role;

typedef struct worker_context {
    struct worker_context *outer;
    async_executor *executor;
    list_node node; /* in the executor's `contexts`, unless excused */
    context_role role;
    bool retired;    /* it no longer counts among the executor's threads */
    bool excused;    /* the executor has forgotten this thread, which waits for shutdown */
    bool keeps_time; /* timeouts depend on this thread, so it never waits for room */
    bool takes_next; /* these two are worker.c's */
    async_future *next;
    async_future *call;    /* whose body is running, unless this is a guest */
    call_deque *deque;     /* a worker's, until it retires; or NULL */
    uintptr_t stack_limit; /* the thread starts no call below this address */
    const char *thread;    /* its name, unless this is a guest */
    struct {               /* room.c's: it need not wait for room there, until some has come */
        const async_executor *executor;
        size_t collected;
    } overfills;

    /* Only its own thread writes these, so that no call pays for a shared counter. */
    _Atomic(const async_abi_function *) running;
    _Atomic(const void *) running_origin;
    _Atomic stamp running_since;
    atomic_ullong completed;
    stamper stamps;
} worker_context;

extern THREAD_LOCAL worker_context *current_context;

typedef struct {
    body_id id;
    body_id family; /* the same; but a member that its owner has taken back has the owner's */
} body_ids;

/** The body that this thread is running, or the last one if a worker is between two. */
extern THREAD_LOCAL body_ids current_body;

/** Starts a context on a borrowed thread. It needs the executor's lock, and ending it does not. */
void context_begin_guest(worker_context *guest, async_executor *executor);
void context_end_guest(worker_context *guest);

/** Puts it on its executor's list, or takes it off. Both need that lock. */
void context_list(worker_context *own);
void context_unlist(worker_context *own);

/** Returns the executor's counters, with its contexts' and deques' shares. Needs its lock. */
unsigned long long contexts_count(async_executor *executor, counter which);

/** Clears this thread's `running`, and waits for any thread that is reading it. */
void context_forget_function(void);

/** Returns this thread's deque, if it is a worker of `executor` and not a guest elsewhere. */
static inline call_deque *context_deque_in(const async_executor *executor)
{
    return current_context && current_context->executor == executor ? current_context->deque : NULL;
}

/* ---- Questions about a thread, given its innermost context, which may be NULL ---- */

/** Counts its contexts in which it works for `executor`. */
int context_count_for(const worker_context *innermost, const async_executor *executor);

static inline bool context_is_for(const worker_context *innermost, const async_executor *executor)
{
    return context_count_for(innermost, executor) > 0;
}

/** Returns the pool whose worker or spare it is, or NULL. */
async_executor *context_home(const worker_context *innermost);

static inline const worker_context *context_outermost(const worker_context *innermost)
{
    while (innermost && innermost->outer)
        innermost = innermost->outer;
    return innermost;
}

/** For the thread itself: returns whether it may start another call. */
static inline bool context_has_stack_left(const worker_context *innermost)
{
    return !innermost ||
           (uintptr_t)__builtin_frame_address(0) > context_outermost(innermost)->stack_limit;
}

/* ---- Loops that this thread serves ---- */

/** Returns what stands for this thread in `loop_thread`. */
const void *context_thread_token(void);

/** Returns whether this thread has taken on a loop. */
bool context_serves_a_loop(void);

/** Makes this thread the one that serves a loop; or, if it is, ends that and returns true. */
void context_attend(async_executor *loop);
bool context_stop_attending(async_executor *loop);

void contexts_fork(fork_stage stage);

#endif
