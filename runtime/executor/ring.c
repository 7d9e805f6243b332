#include "executor/ring.h"

#include <errno.h>

enum { FEWEST_SLOTS = 64, MOST_SLOTS = sizeof(size_t) > 4 ? 1 << 30 : 1 << 26 };

static ring_note *note_at(const call_ring *ring, ring_position position)
{
    return &ring->notes[position & (ring->size - 1)];
}

/* Needs both locks. */
static inline void move_tail_back(call_ring *ring, ring_position position)
{
    SET_HINT(ring->tail.position, position);
    ring->head.known_tail = position;
    if (ring_is_before(position, ring->tail.batch))
        ring->tail.batch = position;
}

/* Goes past the oldest call, and the holes behind it. */
static inline void advance_head(call_ring *ring)
{
    ring_position head = ring_head(ring) + 1;
    for (; unlikely(HINT(ring->head.holes) > 0) && !*ring_slot(ring, head); head++)
        SET_HINT(ring->head.holes, HINT(ring->head.holes) - 1);
    tools_release(&ring->head);
    /* Release: the slots may now be used again. Pairs with the acquire in ring_head(). */
    atomic_store_explicit(&ring->head.position, head, memory_order_release);
}

/* ---- Taking calls ---- */

async_future *ring_pop(call_ring *ring)
{
    if (ring_known_span(ring) == 0) {
        ring->head.known_tail = ring_tail(ring);
        tools_acquire(&ring->tail);
        if (ring_known_span(ring) == 0)
            return NULL;
    }
    async_future **slot = ring_slot(ring, ring_head(ring)), *call = *slot;
    if (unlikely(records_are_watched)) /* a leak checker would take it for a reference */
        *slot = NULL;
    call_set_phase(call, PHASE_MOVING);
    advance_head(ring);
    if (ring_known_span(ring) > PREFETCH_DISTANCE)
        prefetch_record(*ring_slot(ring, ring_head(ring) + PREFETCH_DISTANCE));
    return call;
}

void ring_remove(call_ring *ring, async_future *call)
{
    ring_position position = HINT(call->position);
    ring_position tail = ring_tail(ring);
    *ring_slot(ring, position) = NULL;
    call_set_phase(call, PHASE_MOVING);
    if (position + 1 == tail) {
        for (tail--; unlikely(HINT(ring->head.holes) > 0) && !*ring_slot(ring, tail - 1); tail--)
            SET_HINT(ring->head.holes, HINT(ring->head.holes) - 1);
    } else if (position == ring_head(ring)) {
        advance_head(ring);
    } else {
        SET_HINT(ring->head.holes, HINT(ring->head.holes) + 1);
    }
    move_tail_back(ring, tail);
}

/* The calls that it passes over move up, so that the next eviction finds no hole in its way. */
async_future *ring_evict(call_ring *ring, bool (*is_chosen)(const async_future *call))
{
    ring_position at = ring_head(ring), tail = ring_tail(ring);
    while (at != tail && !(*ring_slot(ring, at) && (!is_chosen || is_chosen(*ring_slot(ring, at)))))
        at++;
    async_future *call = at != tail ? *ring_slot(ring, at) : NULL;
    if (!call)
        return NULL;
    for (; at != ring_head(ring) && at + 1 != tail; at--) {
        *note_at(ring, at) = *note_at(ring, at - 1);
        if ((*ring_slot(ring, at) = *ring_slot(ring, at - 1)))
            SET_HINT((*ring_slot(ring, at))->position, at);
    }
    SET_HINT(call->position, at);
    ring_remove(ring, call);
    return call;
}

async_future *ring_pop_from_latest_batch(call_ring *ring)
{
    ring_position last = ring_tail(ring) - 1, head = ring_head(ring);
    ring_position *first = &note_at(ring, last)->batch;
    if (last - *first > last - head) /* it starts before the head */
        *first = head;
    while (!*ring_slot(ring, *first))
        ++*first;
    async_future *call = *ring_slot(ring, *first);
    ring_remove(ring, call);
    return call;
}

async_future *ring_find(const call_ring *ring, ring_test *is_found, void *context)
{
    for (ring_position at = ring_head(ring); at != ring_tail(ring); at++) {
        async_future *call = *ring_slot(ring, at);
        if (call && is_found(call, note_at(ring, at)->queued_at, context))
            return call;
    }
    return NULL;
}

/* ---- Its size ---- */

/* Copies the calls to `fresh`, and leaves the holes behind. Returns the new tail. */
static ring_position copy_calls(call_ring *ring, const call_ring *fresh)
{
    ring_position to = ring_head(ring), previous = to, batch = to;
    for (ring_position from = to; from != ring_tail(ring); from++) {
        async_future *call = *ring_slot(ring, from);
        if (!call)
            continue;
        if (ring_is_before(previous, note_at(ring, from)->batch))
            batch = to;
        if (to != from)
            SET_HINT(call->position, to);
        *ring_slot(fresh, to) = call;
        *note_at(fresh, to++) = (ring_note){note_at(ring, from)->queued_at, batch};
        previous = from;
    }
    ring->tail.batch = ring_is_before(previous, ring->tail.batch) ? to : batch;
    return to;
}

static size_t bytes_for(ring_position size)
{
    return size * (sizeof(async_future *) + sizeof(ring_note));
}

/* Its memory is a record, since malloc would keep what a burst has needed. */
static bool resize(call_ring *ring, ring_position size)
{
    int saved = errno;
    size_t bytes = bytes_for(size);
    record_class size_class = record_class_for(&bytes);
    call_ring fresh = {.calls = record_allocate(size_class, bytes), .size = size};
    if (fresh.calls) {
        fresh.notes = (ring_note *)(void *)(fresh.calls + size);
        move_tail_back(ring, copy_calls(ring, &fresh));
        ring_destroy(ring);
        ring->calls = fresh.calls;
        ring->notes = fresh.notes;
        ring->size = size;
        ring->tail.known_head = ring_head(ring);
        SET_HINT(ring->head.holes, 0);
    }
    errno = saved;
    return fresh.calls != NULL;
}

bool ring_make_slot(call_ring *ring)
{
    if (ring_has_slot(ring))
        return true;
    ring_position size = FEWEST_SLOTS;
    while (size < 2 * ring_length(ring) && size < MOST_SLOTS)
        size *= 2;
    return ring_length(ring) < size && resize(ring, size);
}

void ring_shrink(call_ring *ring)
{
    if (ring_is_large(ring) && ring_is_empty(ring))
        resize(ring, RING_KEPT_SLOTS);
}

void ring_destroy(call_ring *ring)
{
    if (ring->calls)
        record_free(ring->calls, record_class_for(&(size_t){bytes_for(ring->size)}));
}
