/* Who is told when a future ends, and the ending itself.
 *
 * Ending one future can end others, which can end more. So that a long chain needs no deep stack,
 * watchers are not called where their future ends: they join an agenda, which the outermost
 * caller works through. */
#ifndef ASYNCRT_FUTURE_WATCH_H
#define ASYNCRT_FUTURE_WATCH_H

#include "future/future.h"
#include "os/lock.h"

struct agenda {
    list watchers;
    struct agenda *outer;
    int depth;
    bool has_deferred;
};

/** Either a sleeping thread, which has `sleeper`, or work to do, which has `fire`. */
typedef struct watcher {
    list_node node;
    bool waiting; /* it is among its future's watchers; under watch_lock() */
    latch *sleeper;
    void (*fire)(struct watcher *self, agenda *later);
} watcher;

/** The lock for a future's `watchers` and `inner`. Futures share them: never hold two. */
lock *watch_lock(const async_future *future);

/** Adds a watcher and returns true, unless the future is done. */
bool watch_add(async_future *future, watcher *added);

/** Adds a watcher, or puts it on the agenda if the future is done. */
void watch_add_or_fire(async_future *future, watcher *added, agenda *later);

/** Adds a watcher, which gets a reference, or fires it now if the future is done. Deep within other
 * watchers, it is deferred until the present one returns, so that a loop of them needs no deep
 * stack. */
void watch_add_now(async_future *future, watcher *added);

/** Returns true if the watcher was still waiting, and so will not fire. If it was not, `future`
 * may already be freed. */
bool watch_remove(async_future *future, watcher *removed);

/** Wakes the future's sleepers so that they look at it again. */
void watch_nudge(async_future *future);

/** Has `later` fire a watcher that watches nothing; for NULL, fires it now. Deep within other
 * watchers, it is deferred as above. */
void agenda_add(agenda *later, watcher *added);

/** May come before agenda_run(), for when the program's code can run in between, and exit. */
void agenda_begin(agenda *later);

void agenda_run(agenda *later);

/** Fires what has been deferred, for a thread that is about to wait. */
void agenda_run_deferred(void);

/** Fires what is left on the agendas that this thread has begun, and may not return to. */
void agenda_finish_all(void);

/** The same, for a thread that certainly will not. */
void agenda_abandon_all(void);

/** Ends the future with `outcome`, which it takes over; NULL is success.
 * Returns false if its outcome was decided before. */
bool future_settle(async_future *future, failure *outcome, agenda *later);

/** As future_settle(), and fires its watchers now. */
bool future_settle_now(async_future *future, failure *outcome);

/** Replaces `inner`, taking over that reference. */
void future_set_inner(async_future *future, async_future *inner);

/** Returns a reference to `inner`, or NULL. */
async_future *future_get_inner(async_future *future);

/** Ends a future that was pending when this process was forked, since what would have ended it
 * stayed in the parent. Its watchers are the parent's too, and are forgotten. */
void future_disown(async_future *future);

static inline bool future_is_inherited(const async_future *future)
{
    return unlikely(atomic_load_explicit(&future->generation, memory_order_acquire) !=
                    future_generation);
}

/** Gives `outcome` and the runner's reference to the call's policy. Without one, settles the future
 * and drops that reference. Returns false if the outcome has gone to nobody. */
bool future_conclude(async_future *future, failure *outcome, agenda *later);

/** Ends a call that has succeeded in one step, and returns true, if nobody watches it. */
static inline bool call_end_unwatched(async_future *call)
{
    unsigned long state = future_state(call);
    while (likely(
        !(state & (FUTURE_SETTLED | FUTURE_WATCHED | FUTURE_CANCELLED | FUTURE_HAS_POLICY)))) {
        if (future_is_private(state)) {
            tools_acquire(call);
            future_destroy(call);
            return true;
        }
        tools_release(call);
        /* Release: publishes the result. Pairs with the acquire in future_state(). */
        if (atomic_compare_exchange_weak_explicit(
                &call->state, &state, (state | FUTURE_SETTLED | FUTURE_DONE) - FUTURE_REFERENCE,
                memory_order_acq_rel, memory_order_acquire))
            return true;
    }
    return false;
}

/** As future_conclude(). */
static inline void call_end(async_future *call, failure *outcome)
{
    if (likely(!outcome && call_end_unwatched(call)))
        return;
    agenda later = {0};
    agenda_begin(&later);
    future_conclude(call, outcome, &later);
    agenda_run(&later);
}

void watch_fork(fork_stage stage);

/* ---- Following: taking an outcome from another future, with no thread in between ---- */

/** An inner future that the caller must cancel: the outer one was cancelled before there was an
 * inner one to pass that to, or had no memory to follow it. */
typedef struct {
    async_future *inner; /* a reference, or NULL */
    bool interrupt;
} missed_cancel;

/** Has `outer` end as `inner` does, taking over one reference to each. NULL is success.
 * `executor` is the name for a failure to carry, or NULL. */
missed_cancel future_follow(async_future *outer, async_future *inner, const char *executor,
                            agenda *later);

/** Ends `dependent` with the failure of `source`, which is done, or with success. */
void future_inherit(async_future *dependent, async_future *source, agenda *later);

#endif
