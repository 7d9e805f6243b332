/* Where an executor's calls are queued, and its freed places kept. Its shared queue is a deque, and
 * heads a list of one more for each worker. Any thread may walk that, since none ever leaves it.
 *
 * A worker's deque has the calls that it has made on its own pool. It takes the latest, and others
 * steal the oldest. Each deque has its own lock and cache lines, so a call that its maker runs
 * touches nothing shared. The lock costs what the fence of a lock-free deque would, and lets a
 * cancel take a call from the middle.
 *
 * Calls with a priority are in two more, which all workers share. Those join the list when they are
 * first needed, so that an executor without such calls pays nothing.
 *
 * In the shared queue, that lock guards only the head. The tail is under the executor's lock. */
#ifndef ASYNCRT_EXECUTOR_DEQUE_H
#define ASYNCRT_EXECUTOR_DEQUE_H

#include "executor/ring.h"

typedef struct call_deque {
    _Alignas(CACHE_LINE) _Atomic(struct call_deque *) next;
    uint16_t lane;                          /* constant; 0 for the shared queue */
    bool has_worker;                        /* under the executor's lock */
    call_priority priority;                 /* constant */
    _Atomic(struct call_deque *) high, low; /* the shared queue's; or NULL */

    _Alignas(CACHE_LINE) lock lock; /* guards the rest, of which the atomics are hints without it */
    atomic_size_t places;           /* see executor/room.h */
    unsigned long long submitted;   /* calls that have taken one of those */
    atomic_uint pushes, pushes_seen; /* the second is the first, when a thief last looked */
    atomic_uint picks, picks_seen;   /* the same, for the calls that its worker has begun */
    atomic_uint doublings;           /* executor/pick.c's */
    call_ring ring;
} call_deque;

static inline call_deque *deque_next(const call_deque *previous)
{
    /* Acquire: pairs with the release in deques_adopt(). */
    call_deque *next = atomic_load_explicit(&previous->next, memory_order_acquire);
    tools_acquire(&previous->next);
    return next;
}

/** Needs its lock. */
static inline bool deque_holds(const call_deque *deque, const async_future *call)
{
    return call_phase_of(call) == PHASE_QUEUED && HINT(call->lane) == deque->lane;
}

/** Removes and returns the oldest call, with the runner's reference; or NULL. */
static inline async_future *deque_take_oldest(call_deque *deque)
{
    lock_acquire(&deque->lock);
    async_future *call = ring_pop(&deque->ring);
    lock_release(&deque->lock);
    return call;
}

/** Returns the executor's deque for a priority, or NULL if it has had no such call. */
static inline call_deque *deque_for(call_deque *shared, call_priority priority)
{
    if (priority == PRIORITY_NORMAL)
        return shared;
    call_deque *deque = priority == PRIORITY_HIGH ? shared->high : shared->low;
    if (unlikely(deque))
        tools_acquire(&shared->next);
    return deque;
}

/** As deque_take_oldest(), for the deque of that priority. */
static inline async_future *deques_take(call_deque *shared, call_priority priority)
{
    call_deque *deque = deque_for(shared, priority);
    return deque && !ring_is_empty(&deque->ring) ? deque_take_oldest(deque) : NULL;
}

/** The same for the highest priority that has a call, in an executor without workers. */
async_future *deques_take_next(call_deque *shared);

/** Returns whether any seems to have a call of that priority or a higher one. */
bool deques_have_call(const call_deque *shared, call_priority least);

/* ---- For its worker ---- */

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

/* ---- For other workers ---- */

/** Returns whether it has calls, or has had any since a thief last looked. */
static inline bool deque_is_in_use(const call_deque *deque)
{
    return !ring_is_empty(&deque->ring) || HINT(deque->pushes_seen) != HINT(deque->pushes);
}

/** Removes and returns the oldest call, or NULL. With `maker`, it is the oldest of those that that
 * body has in its groups. */
async_future *deque_steal(call_deque *deque, body_id maker);

/* ---- These need the executor's lock. Most go through `first` and the deques behind it. ---- */

/** As ring_make_slot(), ring_is_large() and ring_shrink(). The last two include the deques for
 * priorities in the shared queue. */
bool deque_make_slot(call_deque *deque);
bool deque_is_large(const call_deque *deque);
void deque_shrink(call_deque *deque);

/** Returns a deque that no worker has, and gives it to the caller; or NULL. */
call_deque *deques_adopt(call_deque *shared);

/** Returns the deque for high or low calls, which it may add; or NULL for lack of memory. */
call_deque *deques_provide(call_deque *shared, call_priority priority);

/** Counts calls. A push that this misses sees what this thread has stored before. */
size_t deques_length(call_deque *first);

/** Removes the call and returns true, if it is still queued. */
bool deques_withdraw(call_deque *first, async_future *call);

/** As ring_find(). The call may leave at once, so only compare it. */
async_future *deques_find(call_deque *first, ring_test *is_found, void *context);

/** As ring_evict(), from the lowest priority up to `highest`. */
async_future *deques_evict(call_deque *first, call_priority highest,
                           bool (*is_chosen)(const async_future *call));

/** For an executor that is being freed. */
void deques_destroy(call_deque *shared);

#endif
