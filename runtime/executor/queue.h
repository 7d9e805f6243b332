/* An executor's shared queue, first in, first out: a chain of arrays of pointers, which grows and
 * shrinks with its content. The two ends have their own locks and cache lines, so callers and
 * workers meet only in `tail.position`. The tail's lock is the executor's; the head's is taken
 * here. A call that is withdrawn leaves a hole, which the head skips. All zeros is an empty queue.
 *
 * A call that `needs_screening` must be shown to its policy before it may run, and the policy may
 * set it aside. That happens once, and in the order of the queue: when the call is popped, or
 * earlier if somebody needs to know. */
#ifndef ASYNCRT_EXECUTOR_QUEUE_H
#define ASYNCRT_EXECUTOR_QUEUE_H

#include "base/stamp.h"
#include "future/future.h"
#include "os/lock.h"

enum { QUEUE_CHUNK_SLOTS = 170 }; /* which fill a record of 2,048 bytes */

typedef struct queue_chunk {
    async_future *slots[QUEUE_CHUNK_SLOTS];
    struct queue_chunk *next;
    stamp queued_at[QUEUE_CHUNK_SLOTS]; /* apart, since workers never read them */
} queue_chunk;

typedef struct {
    size_t position;
    const queue_chunk *chunk;
    unsigned index;
} queue_cursor;

typedef struct {
    struct {
        _Alignas(CACHE_LINE) atomic_size_t position; /* slots ever filled */
        atomic_size_t screen_until;                  /* past the last call that needed it */
        queue_chunk *chunk;
        unsigned index;       /* in `chunk` */
        unsigned stamped_end; /* the slots up to here have their stamps already */
        stamper stamps;
    } tail;
    struct {
        _Alignas(CACHE_LINE) lock lock;
        atomic_size_t position; /* slots ever passed */
        size_t known_tail;      /* spares a look at the tail's line for each call */
        queue_chunk *chunk;     /* the first is set by the first push */
        unsigned index;         /* in `chunk` */
        size_t holes;
        size_t ended; /* see queue_pop_after() */
        atomic_size_t set_aside;
        queue_cursor screened; /* how far queue_screen() has come */
    } head;
    struct { /* only after queue_reserve(), since it slows both ends */
        _Alignas(CACHE_LINE) atomic_bool is_kept;
        _Atomic(queue_chunk *) chunk; /* from the head, for the tail; or NULL */
    } spare;
} call_queue;

/** Compares positions, which may wrap. */
static inline bool queue_is_before(size_t a, size_t b)
{
    return (ptrdiff_t)(a - b) < 0;
}

bool queue_prepare_slots(call_queue *queue);

/** Sees to it that from now on, a push that fails for lack of memory will succeed once the queue
 * has been emptied. Needs the tail's lock. */
bool queue_reserve(call_queue *queue);

/** A deadline may store a failure while a stage, or a call with a policy, is being queued. So those
 * keep their place elsewhere: a stage at the start of its frame. */
static inline queue_place *queue_place_of(async_future *call)
{
    unsigned long state = future_state(call);
    return likely(!(state & (FUTURE_HAS_POLICY | FUTURE_CLAIMED))) ? &call->place
           : state & FUTURE_HAS_POLICY                             ? &call_policy_of(call)->place
                                                                   : future_payload(call);
}

/** For a call that has been taken out of a queue or a deque, under that one's lock. */
static inline void queue_mark_taken(async_future *call, queue_place *place)
{
    place->slot = NULL; /* it may share its place with `failure` */
    /* Release: whoever sees this may store a failure there. */
    atomic_store_explicit(&call->queued, QUEUED_NOWHERE, memory_order_release);
}

/** Appends a call. Needs the tail's lock. Returns false for lack of memory. */
static ALWAYS_INLINE bool queue_push(call_queue *queue, async_future *call)
{
    if (unlikely(queue->tail.index == queue->tail.stamped_end) && !queue_prepare_slots(queue))
        return false;
    size_t position = atomic_load_explicit(&queue->tail.position, memory_order_relaxed);
    async_future **slot = &queue->tail.chunk->slots[queue->tail.index++];
    *slot = call;
    queue_place *place = queue_place_of(call);
    place->slot = slot;
    if (unlikely(place != &call->place) && call_needs_screening(call))
        atomic_store_explicit(&queue->tail.screen_until, position + 1, memory_order_release);
    tools_release(&queue->tail);
    /* Release: a cancel may be looking at the call already. */
    atomic_store_explicit(&call->queued, QUEUED_IN_SHARED, memory_order_release);
    /* Release: publishes the slot, its chunk and the call. Pairs with the acquire in queue.c. */
    atomic_store_explicit(&queue->tail.position, position + 1, memory_order_release);
    return true;
}

/** Notes that calls have stopped coming, so that the next stamp is exact. Needs the tail's lock. */
static inline void queue_note_pause(call_queue *queue)
{
    queue->tail.stamped_end = queue->tail.index;
}

/** Counts slots, holes too. Under the tail's lock it is never too small; without, it is a hint. */
static inline size_t queue_span(const call_queue *queue)
{
    /* Acquire: the tail that is read next is then no older than the one that the head passed. */
    size_t head = atomic_load_explicit(&queue->head.position, memory_order_acquire);
    return atomic_load_explicit(&queue->tail.position, memory_order_relaxed) - head;
}

/** Counts calls. */
size_t queue_length(call_queue *queue);

/** What a pop left behind. */
typedef struct {
    size_t position;
    size_t calls_left; /* that the head knows of; the tail may have moved on */
    bool has_set_aside;
} queue_view;

/** Removes and returns the first call; or NULL, if there is none or it has been set aside. It also
 * counts the call before, if that `has_ended`, which so needs no atomic operation of its own. */
async_future *queue_pop_after(call_queue *queue, queue_view *view, bool has_ended);

/** Returns NULL only if the queue is empty. */
static inline async_future *queue_pop(call_queue *queue)
{
    queue_view view = {.has_set_aside = true};
    async_future *call = NULL;
    while (view.has_set_aside)
        call = queue_pop_after(queue, &view, false);
    return call;
}

/** Returns that count. A pop that this misses sees what this thread has stored before. */
size_t queue_count_ended(call_queue *queue);

/** Screens the calls that are queued now. Unless it `may_allocate`, it stops after 16,384.
 */
void queue_screen(call_queue *queue, bool may_allocate);

/** For the `screen` step: removes the call, which keeps its place in the executor. */
void queue_set_aside(call_queue *queue, async_future *call);

/** Counts the calls ever set aside. */
static inline size_t queue_count_set_aside(const call_queue *queue)
{
    return atomic_load_explicit(&queue->head.set_aside, memory_order_acquire);
}

/** Removes and returns the first call that is not essential, or NULL. */
async_future *queue_evict(call_queue *queue);

typedef bool queue_test(async_future *call, stamp queued_at, void *context);

/** Tests the calls in order, and returns true once one passes. None can leave meanwhile. */
bool queue_search(call_queue *queue, queue_test *is_found, void *context);

/** Removes `call` and returns true, if it is still queued. Needs the tail's lock. */
bool queue_withdraw(call_queue *queue, async_future *call);

/** Clears the slots of an empty queue, where a leak checker would take them for references. Needs
 * the tail's lock. */
void queue_forget(call_queue *queue);

/** Frees an empty queue that nobody else is using. */
void queue_destroy(call_queue *queue);

#endif
