/* An executor's room: places for calls, bytes for their arguments, and the callers that wait.
 *
 * A call takes a *place* when it is accepted, and returns it when it ends. An executor has one for
 * each thread and each slot of its queue, so an idle worker counts before it has woken. A worker
 * keeps the places that it frees in its deque, and uses them for its own calls. Other threads leave
 * them in the shared queue. The executor collects them when it has run out. So the limit is exact,
 * and yet workers share no counter.
 *
 * Callers get room in the order in which they asked. A call that must not wait goes over the limit
 * and has no place, so such calls cannot keep the others out. */
#ifndef ASYNCRT_EXECUTOR_ROOM_H
#define ASYNCRT_EXECUTOR_ROOM_H

#include "executor/waiter.h"

/** A small call does not count against `queue_bytes`, unless it is held for a retry. */
static inline bool call_is_small(const async_future *call)
{
    const future_block *copies = future_blocks(call);
    if (unlikely(copies) && call->has_policy)
        copies = block_next(copies);
    if (unlikely(copies) && call->decorated)
        copies = block_next(copies);
    return call->size_class < RECORD_SMALL_CLASSES && !copies;
}

/* ---- These need the executor's lock ---- */

/** Gives the call room in its executor, and returns true, if there is some and nobody waits. */
bool room_take(async_future *call);

/** Returns whether a place is free. */
bool room_has_place(async_executor *executor);

/** Gives the call a place that has just been made for it, or that `evicted` has. */
void room_take_new(async_future *call, async_future *evicted);

/** Takes that place back, if it could not be made after all. */
void room_undo_new(async_future *call);

/** Sets the number of places. */
void room_resize(async_executor *executor, size_t places);

/** Has the callers that wait look at the executor again. */
void room_wake_all(async_executor *executor);

/** Moves some places to a deque that has none, if the executor has plenty. */
void room_lend(async_executor *executor, call_deque *deque);

/** Waits its turn for room, and drops the lock meanwhile. Returns false, without any, if the wait
 * is part of a deadlock, or `may_go_on` says no; that is asked whenever the executor has changed.
 */
bool room_await(async_future *call, bool (*may_go_on)(async_executor *executor));

/* ---- These need the lock of the worker's deque ---- */

/** As room_take(), for a worker's own call. */
static inline bool room_take_own(async_future *call, call_deque *deque)
{
    if (unlikely(HINT(deque->places) == 0 || !call_is_small(call) ||
                 HINT(call->executor->state.room_wanted)))
        return false;
    SET_HINT(deque->places, HINT(deque->places) - 1);
    call->has_place = true;
    return true;
}

/** Frees the call's place. Call room_announce() once the lock is dropped. */
static inline void room_keep_place(async_future *call, call_deque *deque)
{
    SET_HINT(deque->places, HINT(deque->places) + call->has_place);
    call->has_place = false;
}

/* ---- These need no lock to be held ---- */

void room_hand_over(async_executor *executor);

/** Whoever frees room stores that and then reads `room_wanted`; a caller stores that and then looks
 * for room. Each does so in sequential order, or under the deque's lock, so one sees the other. */
static inline void room_announce(async_executor *executor)
{
    if (unlikely(atomic_load(&executor->state.room_wanted)))
        room_hand_over(executor);
}

/** Frees one place. */
static inline void room_free_place(async_executor *executor)
{
    call_deque *deque = context_deque_in(executor);
    deque = likely(deque) ? deque : &executor->state.queue;
    lock_acquire(&deque->lock);
    SET_HINT(deque->places, HINT(deque->places) + 1);
    lock_release(&deque->lock);
    room_announce(executor);
}

/** For an exit() in a signal handler: gives up this thread's wait for room and returns true, if it
 * was asleep in one. */
bool room_abandon_wait(void);

/** Has a call count against `queue_bytes` whether it fits or not; and takes that back. */
void room_weigh(async_future *call);
void room_return_bytes(async_future *call);

/** Returns whatever room the call has. */
static inline void room_return(async_future *call)
{
    if (unlikely(call->is_weighed))
        room_return_bytes(call);
    if (call->has_place) {
        call->has_place = false;
        room_free_place(call->executor);
    }
}

#endif
