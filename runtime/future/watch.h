/* A future's outcome, and who is told of it.
 *
 * Ending one future can end others, which can end more. So watchers are not called where their
 * future ends: they join an agenda, which is worked through once the thread holds no lock. Past a
 * small depth an agenda is left to the one around it, so that a long chain needs no deep stack. */
#ifndef ASYNCRT_FUTURE_WATCH_H
#define ASYNCRT_FUTURE_WATCH_H

#include "future/future.h"
#include "os/lock.h"

/** Either work to do, which has `fire`, or else a sleeping thread, which has `sleeper`. */
typedef struct watcher {
    list_node node;
    bool waiting;          /* it is among its future's watchers; under watch_lock() */
    bool outlasts_outcome; /* a sleeper that may be added once the future is done */
    void (*fire)(struct watcher *self, agenda *later);
    union {
        latch *sleeper;
        async_future *runs; /* the call that firing will run on that same thread, or NULL */
    };
} watcher;

/* ---- Agendas ---- */

/** The runtime's own steps come first, so that no callback that blocks can hold them up. */
struct agenda {
    list steps, calls; /* of watchers; the second has those that run a call */
    struct agenda *outer;
    int depth;
    bool has_deferred; /* it has been left what would have run at once, but for the depth */
};

/** The innermost that this thread has begun. */
extern THREAD_LOCAL agenda *current_agenda;

static inline void agenda_begin(agenda *later)
{
    *later =
        (agenda){.outer = current_agenda, .depth = current_agenda ? current_agenda->depth + 1 : 0};
    current_agenda = later;
}

static inline void agenda_add(agenda *later, watcher *added)
{
    list_append(added->runs ? &later->calls : &later->steps, &added->node);
}

void agenda_work_through(agenda *later);

/** Fires its watchers, and those that they add. */
static inline void agenda_end(agenda *later)
{
    if (unlikely(later->steps.first || later->calls.first))
        agenda_work_through(later);
    current_agenda = later->outer;
}

/** Returns whether this thread is firing the last watcher that it has. */
static inline bool agendas_are_done(void)
{
    const agenda *only = current_agenda;
    return only && !only->outer && !only->steps.first && !only->calls.first;
}

/** For a thread that is about to wait: fires all that it has put off, but for other calls. */
void agendas_catch_up(void);

/** Fires the watcher that runs `call`, and returns true, if one of this thread's agendas has it. */
bool agendas_run(const async_future *call);

/** Fires everything, for a thread that may not return to its agendas. */
void agendas_finish(void);

/* ---- Watching ---- */

/** The lock for a future's `watchers` and `inner`. Futures share them: never hold two. */
lock *watch_lock(const async_future *future);

/** Adds a watcher and returns true, unless the future is done. */
bool watch_add(async_future *future, watcher *added);

/** Adds a watcher, or puts it on the agenda if the future is done. */
void watch_add_or_fire(async_future *future, watcher *added, agenda *later);

/** Adds a watcher, or fires it now if the future is done. */
void watch_add_or_fire_now(async_future *future, watcher *added);

/** Returns true if the watcher was still waiting, and so will not fire. If it was not, `future`
 * may already be freed. */
bool watch_remove(async_future *future, watcher *removed);

/** Wakes the future's sleepers so that they look at it again. */
void watch_nudge(async_future *future);

/** Moves a call to a phase in which it waits, under the lock of where it will wait. Returns false,
 * and leaves it moving, if it has been called off. */
static inline bool call_enter(async_future *call, call_phase phase)
{
    if (likely(call->role == ROLE_CALL && !call->has_policy)) { /* no other thread knows it yet */
        call_set_phase(call, phase);
        return true;
    }
    atomic_store(&call->phase, (unsigned char)phase);
    unsigned long flags = future_flags(call);
    if (flags & FUTURE_CALLED_OFF)
        call_set_phase(call, PHASE_MOVING);
    else if (flags & FUTURE_HAS_HELPER)
        watch_nudge(call);
    return !(flags & FUTURE_CALLED_OFF);
}

/* ---- The outcome ---- */

/** Ends the future with `outcome`, which it takes over. NULL is success, with the result of `inner`
 * if it has one. Returns false if its outcome was decided before. */
bool future_settle(async_future *future, failure *outcome, agenda *later);

/** The same, and drops a reference. */
static inline void future_settle_and_release(async_future *future, failure *outcome, agenda *later)
{
    /* A plain success that nobody watches has nothing to store, and takes one step at most. */
    unsigned long flags = future_flags(future);
    while (likely(!outcome && !future->inner && !(flags & (FUTURE_CALLED_OFF | FUTURE_WATCHED)))) {
        if (future_is_private(flags)) {
            tools_acquire(future);
            async_release(future);
            return;
        }
        tools_release(future);
        unsigned long done = (flags | FUTURE_SETTLED | FUTURE_DONE) - FUTURE_REFERENCE;
        if (atomic_compare_exchange_weak(&future->flags, &flags, done))
            return;
    }
    future_settle(future, outcome, later);
    async_release(future);
}

/** Releases `outcome`, and returns that of a future which has been cancelled. */
failure *outcome_as_cancelled(const async_future *future, failure *outcome);

/** If `source` has failed, passes that on to a future that depends on it, and returns true. */
bool future_inherit_failure(async_future *dependent, async_future *source, agenda *later);

/** Replaces `inner`, taking over that reference. */
void future_set_inner(async_future *future, async_future *inner);

/** Returns a reference to `inner`, or NULL. */
async_future *future_get_inner(async_future *future);

/* ---- Forks ---- */

/** Ends a future that was pending when this process was forked, since what would have ended it
 * stayed in the parent. Its watchers are the parent's too, and are forgotten. */
void future_disown(async_future *future);

static inline bool future_is_inherited(const async_future *future)
{
    return unlikely(atomic_load_explicit(&future->generation, memory_order_acquire) !=
                    future_generation);
}

void watch_fork(fork_stage stage);

#endif
