/* The calls that one worker has made on its own pool. The worker works at the bottom, and others
 * steal from the top. Each deque has its own lock and cache lines, so a call that its maker takes
 * back touches nothing shared. The lock costs what the fence of a lock-free deque would, and lets a
 * cancel take a call from the middle, which leaves a hole.
 *
 * Each call in a deque has a place in the executor, as in the shared queue. A deque that
 * borrows keeps spare places, which capacity.c lends and reclaims. A closed one takes no calls.
 *
 * An executor keeps its deques until it is freed, so any thread may walk their list. */
#ifndef ASYNCRT_EXECUTOR_DEQUE_H
#define ASYNCRT_EXECUTOR_DEQUE_H

#include "executor/queue.h"

typedef struct {
    async_future *call; /* or NULL, for a hole; never at either end */
    const async_future
        *needed_by; /* a running call that cannot end before it, or NULL; only compare it */
    size_t batch;   /* the calls that the same body has made lie from this position on */
    unsigned long long serial; /* `pushes`, with this one */
    stamp queued_at;
} deque_entry;

typedef struct call_deque {
    _Alignas(CACHE_LINE) lock lock; /* guards what follows; the atomics are also read without it */
    deque_entry *entries;           /* a ring, whose size is a power of two; or NULL */
    size_t size;
    size_t top, bottom; /* the oldest call's position, and the next one's */
    size_t batch;       /* `bottom`, when its worker last popped */
    atomic_size_t length;
    atomic_ullong pushes;
    atomic_ullong held_pushes; /* of those, calls that had been held */
    atomic_ullong seen;        /* `pushes`, when a thief last looked */
    atomic_uint stolen;        /* since its worker last began or took back a call */
    unsigned places;
    atomic_bool is_open, borrows; /* these change under the executor's lock too */

    _Alignas(CACHE_LINE) struct call_deque *next; /* these two are constant */
    uint8_t id;                                   /* what its calls have in `queued` */
    bool has_worker;                              /* under the executor's lock */
} call_deque;

typedef struct {
    _Atomic(call_deque *) first;
} deque_list;

enum {
    DEQUE_MOST_PLACES = 256,
    /* A worker that only feeds others does so faster through the shared queue. */
    DEQUE_MOST_STOLEN = 32,
};

static inline call_deque *deques_first(const deque_list *all)
{
    /* Acquire: pairs with the release in deques_adopt(). */
    call_deque *first = atomic_load_explicit(&all->first, memory_order_acquire);
    tools_acquire(all);
    return first;
}

/** Without its lock this is a hint, but for its worker it is never too small. */
static inline size_t deque_length(const call_deque *deque)
{
    return atomic_load_explicit(&deque->length, memory_order_relaxed);
}

static inline unsigned long long deque_held_pushes(const call_deque *deque)
{
    return atomic_load_explicit(&deque->held_pushes, memory_order_relaxed);
}

static inline bool deque_is_open(const call_deque *deque)
{
    return atomic_load_explicit(&deque->is_open, memory_order_relaxed);
}

static inline bool deque_borrows(const call_deque *deque)
{
    return atomic_load_explicit(&deque->borrows, memory_order_relaxed);
}

static inline bool deque_only_feeds_others(const call_deque *deque)
{
    return atomic_load_explicit(&deque->stolen, memory_order_relaxed) >= DEQUE_MOST_STOLEN;
}

static inline void deque_forget_thefts(call_deque *deque)
{
    if (unlikely(atomic_load_explicit(&deque->stolen, memory_order_relaxed) > 0))
        atomic_store_explicit(&deque->stolen, 0, memory_order_relaxed);
}

/* ---- These need the deque's lock ---- */

static inline deque_entry *deque_at(const call_deque *deque, size_t position)
{
    return &deque->entries[position & (deque->size - 1)];
}

static inline async_future *deque_remove(call_deque *deque, size_t position)
{
    async_future *call = deque_at(deque, position)->call;
    deque_at(deque, position)->call = NULL;
    queue_mark_taken(call, queue_place_of(call));
    size_t length = deque_length(deque) - 1;
    atomic_store_explicit(&deque->length, length, memory_order_relaxed);
    if (length == 0)
        deque->bottom = deque->top;
    while (length > 0 && !deque_at(deque, deque->bottom - 1)->call)
        deque->bottom--;
    while (length > 0 && !deque_at(deque, deque->top)->call)
        deque->top++;
    return call;
}

/* ---- For its worker ---- */

/** Appends a call. One that `was_held` has its place already. Returns false if the deque is closed,
 * or lacks a place or an entry. */
static ALWAYS_INLINE bool deque_push(call_deque *deque, async_future *call,
                                     const async_future *needed_by, stamp now, bool was_held)
{
    lock_acquire(&deque->lock);
    bool fits = (was_held ? deque_is_open(deque) : deque->places > 0) &&
                deque->bottom - deque->top < deque->size;
    if (likely(fits)) {
        unsigned long long serial = atomic_load_explicit(&deque->pushes, memory_order_relaxed) + 1;
        atomic_store_explicit(&deque->pushes, serial, memory_order_relaxed);
        atomic_store_explicit(&deque->length, deque_length(deque) + 1, memory_order_relaxed);
        if (was_held)
            atomic_store_explicit(&deque->held_pushes, deque_held_pushes(deque) + 1,
                                  memory_order_relaxed);
        else
            deque->places--;
        if (queue_is_before(deque->bottom, deque->batch))
            deque->batch = deque->bottom;
        queue_place_of(call)->position = deque->bottom;
        *deque_at(deque, deque->bottom++) =
            (deque_entry){call, needed_by, deque->batch, serial, now};
        /* Release: a cancel may be looking at the call already. */
        atomic_store_explicit(&call->queued, deque->id, memory_order_release);
    }
    lock_release(&deque->lock);
    return fits;
}

/** Removes and returns the oldest call, or the oldest of the latest batch; or NULL. Calls that were
 * made in a row often wait each for the one before, and backwards they would need a deep stack. */
static inline async_future *deque_pop(call_deque *deque, bool from_latest_batch)
{
    async_future *call = NULL;
    lock_acquire(&deque->lock);
    if (deque_length(deque) > 0) {
        deque_entry *last = deque_at(deque, deque->bottom - 1);
        size_t position = deque->top;
        if (from_latest_batch && queue_is_before(position, last->batch))
            position = last->batch;
        while (!deque_at(deque, position)->call)
            position++;
        if (from_latest_batch)
            last->batch = position;
        call = deque_remove(deque, position);
    }
    deque->batch = deque->bottom;
    lock_release(&deque->lock);
    return call;
}

/** Keeps the place of a call that has ended, and returns true, if it has a use for it. */
static inline bool deque_keep_place(call_deque *deque)
{
    if (!deque_borrows(deque))
        return false;
    lock_acquire(&deque->lock);
    bool is_kept = deque_borrows(deque) && deque->places < DEQUE_MOST_PLACES;
    deque->places += is_kept;
    lock_release(&deque->lock);
    return is_kept;
}

/** Removes one of its executor's calls and keeps its place. Returns false if the call is not here,
 * or the deque does not borrow. */
static inline bool deque_take_back(call_deque *deque, async_future *call)
{
    lock_acquire(&deque->lock);
    bool is_taken = atomic_load_explicit(&call->queued, memory_order_relaxed) == deque->id &&
                    deque_borrows(deque);
    if (likely(is_taken)) {
        deque_remove(deque, queue_place_of(call)->position);
        deque->places++;
        deque_forget_thefts(deque);
    }
    lock_release(&deque->lock);
    return is_taken;
}

/* ---- For other workers ---- */

/** Returns whether it has calls, or has had any since a thief last looked. */
static inline bool deque_is_in_use(const call_deque *deque)
{
    return deque_length(deque) > 0 ||
           atomic_load_explicit(&deque->seen, memory_order_relaxed) !=
               atomic_load_explicit(&deque->pushes, memory_order_relaxed);
}

/** Removes and returns the oldest call, if it was there when a thief last looked; else NULL. A call
 * that its worker is about to take would cost more to move than to run.
 * With `awaited`, it is the oldest of those that that call needs. */
async_future *deque_steal(call_deque *deque, const async_future *awaited);

/* ---- These need the executor's lock ---- */

/** Returns a closed deque that no worker has, and gives it to the caller; or NULL. */
call_deque *deques_adopt(deque_list *all);

/** Opens it, with room for one more call and with `*places`, or with none if it has some. Stores
 * how many it took. Returns false for lack of memory. */
bool deque_open(call_deque *deque, unsigned *places);

/** Closes it, and returns its spare places. */
unsigned deque_close(call_deque *deque);

/** For its worker: frees a large ring that is empty. */
void deque_shrink(call_deque *deque);

/** Counts calls. A push that this misses sees what this thread has stored before. */
size_t deques_length(const deque_list *all);

/** Counts the calls that they have ever taken: those that had been held, or the others. */
unsigned long long deques_pushes(const deque_list *all, bool were_held);

/** As queue_withdraw(). */
bool deques_withdraw(const deque_list *all, async_future *call);

/* ---- For any thread ---- */

/** As queue_pop() and queue_search(). */
async_future *deques_pop(const deque_list *all);
bool deques_search(const deque_list *all, queue_test *is_found, void *context);

/** Frees empty deques that nobody else is using. */
void deques_destroy(deque_list *all);

#endif
