/* Calls that wait to run, in the order of their arrival: an array that is used as a ring, and grows
 * and shrinks with its content. Each deque (executor/deque.h) has one.
 *
 * The two ends have their own cache lines, and may have their own locks, which the owner supplies.
 * A call that is removed from the middle leaves a hole. All zeros is an empty ring. */
#ifndef ASYNCRT_EXECUTOR_RING_H
#define ASYNCRT_EXECUTOR_RING_H

#include "base/stamp.h"
#include "future/watch.h"

/* For counters that have one writer at a time, and so need no atomic addition. */
#define HINT(counter) atomic_load_explicit(&(counter), memory_order_relaxed)
#define SET_HINT(counter, value) atomic_store_explicit(&(counter), value, memory_order_relaxed)

/** Counts slots, and wraps. */
typedef uint32_t ring_position;

/** Apart from the calls, since a worker that takes one seldom needs this. */
typedef struct {
    stamp queued_at;
    ring_position batch; /* the calls that were pushed together with this one start here */
} ring_note;

typedef struct {
    async_future **calls; /* NULL is a hole, and is never at either end */
    ring_note *notes;
    ring_position size; /* a power of two, or 0; these three change under both locks */
    struct {
        _Alignas(CACHE_LINE) _Atomic ring_position position; /* of the next push */
        ring_position known_head; /* spares a look at the other end's line for each call */
        ring_position batch;      /* of the next push */
        stamper stamps;
    } tail;
    struct {
        _Alignas(CACHE_LINE) _Atomic ring_position position; /* of the oldest call */
        ring_position known_tail;
        _Atomic ring_position holes;
    } head;
} call_ring;

static inline bool ring_is_before(ring_position a, ring_position b)
{
    return (int32_t)(a - b) < 0;
}

static inline ring_position ring_head(const call_ring *ring)
{
    return atomic_load_explicit(&ring->head.position, memory_order_acquire);
}

static inline ring_position ring_tail(const call_ring *ring)
{
    return atomic_load_explicit(&ring->tail.position, memory_order_acquire);
}

static inline async_future **ring_slot(const call_ring *ring, ring_position position)
{
    return &ring->calls[position & (ring->size - 1)];
}

/** Without the tail's lock, this is a hint. */
static inline bool ring_is_empty(const call_ring *ring)
{
    return ring_head(ring) == ring_tail(ring);
}

/** Counts calls. Without both locks, this is a hint. */
static inline size_t ring_length(const call_ring *ring)
{
    ring_position first = ring_head(ring) + HINT(ring->head.holes), end = ring_tail(ring);
    return ring_is_before(first, end) ? end - first : 0;
}

/* ---- These need the tail's lock ---- */

static inline bool ring_has_slot(call_ring *ring)
{
    if (unlikely(ring_tail(ring) - ring->tail.known_head == ring->size)) {
        ring->tail.known_head = ring_head(ring);
        tools_acquire(&ring->head);
    }
    return ring_tail(ring) - ring->tail.known_head < ring->size;
}

enum { RING_KEPT_SLOTS = 4096 };

static inline bool ring_is_large(const call_ring *ring)
{
    return ring->size > RING_KEPT_SLOTS;
}

/** Appends a call to a ring that has a slot. Returns false if the call has been called off. */
static ALWAYS_INLINE bool ring_push(call_ring *ring, async_future *call, uint16_t lane)
{
    ring_position position = ring_tail(ring);
    SET_HINT(call->lane, lane);
    SET_HINT(call->position, position);
    if (unlikely(!call_enter(call, PHASE_QUEUED)))
        return false;
    *ring_slot(ring, position) = call;
    prefetch_to_write(ring_slot(ring, position + 4 * PREFETCH_DISTANCE));
    prefetch_to_write(&ring->notes[(position + 4 * PREFETCH_DISTANCE) & (ring->size - 1)]);
    ring->notes[position & (ring->size - 1)] =
        (ring_note){stamp_take(&ring->tail.stamps), ring->tail.batch};
    tools_release(&ring->tail);
    /* Release: publishes the slot and the call. Pairs with the acquire in ring_tail(). */
    atomic_store_explicit(&ring->tail.position, position + 1, memory_order_release);
    return true;
}

/** Notes that calls have stopped coming, so that the next stamp is exact. */
static inline void ring_note_pause(call_ring *ring)
{
    stamp_note_pause(&ring->tail.stamps);
}

/* ---- These need the head's lock ---- */

/** Removes and returns the oldest call, or NULL. */
async_future *ring_pop(call_ring *ring);

/** Counts the slots that the head knows of. The tail may have moved on. */
static inline ring_position ring_known_span(const call_ring *ring)
{
    return ring->head.known_tail - ring_head(ring);
}

/* ---- These need both locks ---- */

/** Sees to it that there is a slot. Returns false for lack of memory. A ring that has had a slot
 * has one whenever it is empty. */
bool ring_make_slot(call_ring *ring);

/** Frees most of a large ring that is empty. */
void ring_shrink(call_ring *ring);

/** Removes a call that is in it. */
void ring_remove(call_ring *ring, async_future *call);

/** Removes and returns the first call that passes, or any for NULL; or returns NULL. */
async_future *ring_evict(call_ring *ring, bool (*is_chosen)(const async_future *call));

/** Removes and returns the first call of the latest batch, from a ring that is not empty. */
async_future *ring_pop_from_latest_batch(call_ring *ring);

/** The calls that are pushed from now on are a new batch. */
static inline void ring_end_batch(call_ring *ring)
{
    ring->tail.batch = ring_tail(ring);
}

typedef bool ring_test(async_future *call, stamp queued_at, void *context);

/** Tests the calls in order, and returns the first that passes, or NULL. */
async_future *ring_find(const call_ring *ring, ring_test *is_found, void *context);

void ring_destroy(call_ring *ring);

#endif
