/* What one worker of a pool has to itself: the calls that it has made on that pool, and the places
 * that it has freed there. The worker takes its latest calls, and others steal the oldest. Each
 * deque has its own lock and cache lines, so a call that its maker runs touches nothing shared. The
 * lock costs what the fence of a lock-free deque would, and lets a cancel take a call from the
 * middle.
 *
 * An executor keeps its deques until it is freed, so any thread may walk their list. */
#ifndef ASYNCRT_EXECUTOR_DEQUE_H
#define ASYNCRT_EXECUTOR_DEQUE_H

#include "executor/ring.h"

typedef struct call_deque {
    _Alignas(CACHE_LINE) struct call_deque *next; /* these two are constant */
    uint16_t lane;
    bool has_worker; /* under the executor's lock */

    _Alignas(CACHE_LINE) lock lock; /* guards the rest, of which the atomics are hints without it */
    atomic_size_t places;           /* see executor/room.h */
    unsigned long long submitted;   /* calls that have taken one of those */
    atomic_uint pushes, pushes_seen; /* the second is the first, when a thief last looked */
    atomic_uint picks, picks_seen;   /* the same, for the calls that its worker has begun */
    atomic_uint stolen;              /* since its worker last began or took back a call */
    atomic_uint doublings;           /* executor/pick.c's */
    call_ring ring;
} call_deque;

typedef struct {
    _Atomic(call_deque *) first;
} deque_list;

/* For counters that have one writer at a time, and so need no atomic addition. */
#define HINT(counter) atomic_load_explicit(&(counter), memory_order_relaxed)
#define SET_HINT(counter, value) atomic_store_explicit(&(counter), value, memory_order_relaxed)

static inline call_deque *deques_first(const deque_list *all)
{
    /* Acquire: pairs with the release in deques_adopt(). */
    call_deque *first = atomic_load_explicit(&all->first, memory_order_acquire);
    tools_acquire(all);
    return first;
}

/** Needs its lock. */
static inline bool deque_holds(const call_deque *deque, const async_future *call)
{
    return call_phase_of(call) == PHASE_QUEUED && HINT(call->lane) == deque->lane;
}

/* ---- For its worker ---- */

/** A worker that only feeds others does so faster through the shared queue. */
static inline bool deque_only_feeds_others(const call_deque *deque)
{
    enum { MOST_STOLEN = 32 };
    return HINT(deque->stolen) >= MOST_STOLEN;
}

/** Removes and returns the first of the calls that the latest body has made, or else the oldest of
 * all; or NULL. Calls that were made in a row often wait each for the one before, and backwards
 * they would need a deep stack. */
static inline async_future *deque_pop(call_deque *deque, bool from_latest_body)
{
    async_future *call = NULL;
    lock_acquire(&deque->lock);
    if (!ring_is_empty(&deque->ring))
        call = from_latest_body ? ring_pop_from_latest_batch(&deque->ring) : ring_pop(&deque->ring);
    ring_end_batch(&deque->ring);
    lock_release(&deque->lock);
    return call;
}

/** Frees most of a large one that is empty. */
void deque_shrink(call_deque *deque);

/* ---- For other workers ---- */

/** Returns whether it has calls, or has had any since a thief last looked. */
static inline bool deque_is_in_use(const call_deque *deque)
{
    return !ring_is_empty(&deque->ring) || HINT(deque->pushes_seen) != HINT(deque->pushes);
}

/** Removes and returns the oldest call, or NULL. With `maker`, it is the oldest of those that that
 * body will wait for. */
async_future *deque_steal(call_deque *deque, body_id maker);

/* ---- These need the executor's lock ---- */

/** Returns a deque that no worker has, and gives it to the caller; or NULL. */
call_deque *deques_adopt(deque_list *all);

/** Counts calls. A push that this misses sees what this thread has stored before. */
size_t deques_length(const deque_list *all);

unsigned long long deques_submitted(const deque_list *all);

/** Removes the call and returns true, if it is in one of them. */
bool deques_withdraw(const deque_list *all, async_future *call);

/** As ring_find(). The call may leave at once, so only compare it. */
async_future *deques_find(const deque_list *all, ring_test *is_found, void *context);

/** Frees empty deques that nobody else is using. */
void deques_destroy(deque_list *all);

#endif
