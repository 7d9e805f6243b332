/* The two ends that a call can come to: it is run, or it is refused. Whoever has taken it from the
 * caller or the queue does exactly one of them, which is why moved arguments are freed once.
 * Both take over the runner's reference, and need no lock to be held. */
#ifndef ASYNCRT_EXECUTOR_RUN_H
#define ASYNCRT_EXECUTOR_RUN_H

#include "executor/context.h"
#include "executor/executor.h"
#include "future/watch.h"

typedef enum {
    RUN_HOLDS_CAPACITY, /* it was accepted, and gives its capacity back as it ends */
    RUN_OUTSIDE,        /* it holds none */
    RUN_UNSHARED,       /* nor does any other thread know its future */
} run_accounting;

/** Runs a call in `current_context`, or in none if the call has no executor. */
void call_run(async_future *call, run_accounting accounting);

/** Counts the program's bodies that this thread has run on borrowed time. */
extern THREAD_LOCAL size_t bodies_run_outside;

/** Ends a call whose body has ended its thread. */
void call_abandon(async_future *call, run_accounting accounting);

/** Ends a call that will never run, with `outcome`. */
void call_refuse(async_future *call, failure *outcome);

/** Returns whether the call goes to the store if its executor cannot take it. */
static inline bool call_may_persist(const async_future *call)
{
    return call->executor->config.reject == ASYNC_PERSIST && call->function->stored &&
           !call->essential;
}

/** Ends a call that shutdown has kept from running. */
void call_shut_out(async_future *call);

/** Returns a failure that names the call and its executor. */
failure *call_failure(async_future *call, async_status status, const char *message, bool expected);

/** Returns the outcome of an attempt that has noticed its timeout. */
failure *call_timed_out(async_future *call);

/** Returns the outcome for the future of a call that has been stored. */
failure *call_stored_outcome(async_future *call);

/** Lets go of the arguments of a call that will never run. */
void call_release_arguments(async_future *call);

/* ---- Cancelling ---- */

/** If the call is queued, takes it out and refuses it with `outcome`, which it then takes over.
 * Returns whether it did. One with a policy may also be held: it must be cancelled or settled
 * already, and `outcome` NULL. */
bool call_withdraw(async_future *call, failure *outcome);

/** The same, but leaves a call that has a policy, which would have its say on the refusal. */
bool call_withdraw_plain(async_future *call, failure *outcome);

/** Follows the queuing of a call that others may have cancelled or waited for meanwhile. Takes over
 * a reference to it, or does nothing for NULL. */
void call_note_queued(async_future *kept);

/** future_follow(), and a cancel that came too early is passed on to `inner`. */
void follow_and_pass_cancels(async_future *outer, async_future *inner, const char *executor,
                             agenda *later);

/* ---- Decoration ---- */

/* What goes around a call's body, on the executors that ask for it: the program's decorator, and
 * timings. It lies in the call's first block, or in the one after its policy. */

/** Makes the call `decorated`. Returns false for lack of memory. */
bool decoration_add(async_future *call);

/** Fills the decoration in, on the thread that makes the call. */
void decoration_capture(async_future *call);

/** Binds a call to an executor, on the caller's thread. Returns false for lack of memory. */
static inline bool call_bind(async_future *call, async_executor *executor)
{
    call->executor = executor;
    if (unlikely(executor->has_decorator) && decoration_add(call))
        decoration_capture(call);
    return call->decorated == executor->has_decorator;
}

/** Fills it in from the text that a stored call was given, unless that is NULL. */
void decoration_load(async_future *call, const char *text);

/** Returns that text for free(), or NULL. */
char *decoration_save(async_future *call);

/** Has timings count the next attempt as a call of its own. */
void decoration_note_retry(async_future *call);

#endif
