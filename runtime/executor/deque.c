#include "executor/deque.h"

#include <stdlib.h>

/* It looks at only a few, since their worker waits for the lock meanwhile. */
static async_future *take_member(call_ring *ring, body_id maker)
{
    enum { MOST_LOOKS = 64 };
    ring_position head = ring_head(ring);
    for (ring_position at = head; at != ring_tail(ring) && at - head < MOST_LOOKS; at++) {
        async_future *call = *ring_slot(ring, at);
        if (call && HINT(call->grouping) == GROUPED_BY_MAKER && HINT(call->maker) == maker) {
            ring_remove(ring, call);
            return call;
        }
    }
    return NULL;
}

async_future *deque_steal(call_deque *deque, body_id maker)
{
    /* A lone call that is new is about to be taken by its maker, and would cost more to move than
     * to run. */
    unsigned pushes = HINT(deque->pushes);
    bool has_news = pushes != HINT(deque->pushes_seen);
    if (has_news)
        SET_HINT(deque->pushes_seen, pushes);
    if (ring_length(&deque->ring) <= has_news)
        return NULL;

    lock_acquire(&deque->lock);
    async_future *call = maker ? take_member(&deque->ring, maker) : ring_pop(&deque->ring);
    lock_release(&deque->lock);
    return call;
}

async_future *deques_take_next(call_deque *shared)
{
    async_future *call = NULL;
    for (int priority = PRIORITY_HIGH; priority >= PRIORITY_LOW && !call; priority--)
        call = deques_take(shared, priority);
    return call;
}

bool deques_have_call(const call_deque *shared, call_priority least)
{
    const call_deque *each = shared;
    while (each && (each->priority < least || ring_is_empty(&each->ring)))
        each = deque_next(each);
    return each != NULL;
}

bool deque_make_slot(call_deque *deque)
{
    lock_acquire(&deque->lock);
    bool has_slot = ring_make_slot(&deque->ring);
    lock_release(&deque->lock);
    return has_slot;
}

bool deque_is_large(const call_deque *deque)
{
    return deque && (ring_is_large(&deque->ring) || deque_is_large(deque->high) ||
                     deque_is_large(deque->low));
}

void deque_shrink(call_deque *deque)
{
    for (int priority = PRIORITY_LOW; priority <= PRIORITY_HIGH; priority++) {
        call_deque *each = deque_for(deque, priority);
        if (!each)
            continue;
        lock_acquire(&each->lock);
        ring_shrink(&each->ring);
        lock_release(&each->lock);
    }
}

/* Returns NULL for lack of memory or lanes. */
static call_deque *add_deque(call_deque *shared, call_priority priority)
{
    call_deque *first = deque_next(shared);
    bool has_lane_left = !first || first->lane < UINT16_MAX;
    call_deque *deque = has_lane_left ? aligned_alloc(_Alignof(call_deque), sizeof *deque) : NULL;
    if (deque) {
        *deque =
            (call_deque){.next = first, .lane = first ? first->lane + 1 : 1, .priority = priority};
        tools_release(&shared->next);
        atomic_store_explicit(&shared->next, deque, memory_order_release);
    }
    return deque;
}

call_deque *deques_adopt(call_deque *shared)
{
    call_deque *deque = deque_next(shared);
    while (deque && (deque->has_worker || deque->priority != PRIORITY_NORMAL))
        deque = deque_next(deque);
    if (deque || (deque = add_deque(shared, PRIORITY_NORMAL)))
        deque->has_worker = true;
    return deque;
}

call_deque *deques_provide(call_deque *shared, call_priority priority)
{
    _Atomic(call_deque *) *place = priority == PRIORITY_HIGH ? &shared->high : &shared->low;
    if (!*place)
        *place = add_deque(shared, priority);
    return *place;
}

size_t deques_length(call_deque *first)
{
    size_t length = 0;
    for (call_deque *each = first; each; each = deque_next(each)) {
        lock_acquire(&each->lock);
        length += ring_length(&each->ring);
        lock_release(&each->lock);
    }
    return length;
}

bool deques_withdraw(call_deque *first, async_future *call)
{
    call_deque *deque = first;
    while (deque && deque->lane != HINT(call->lane))
        deque = deque_next(deque);
    if (!deque)
        return false;
    lock_acquire(&deque->lock);
    bool is_here = deque_holds(deque, call);
    if (is_here)
        ring_remove(&deque->ring, call);
    lock_release(&deque->lock);
    return is_here;
}

async_future *deques_find(call_deque *first, ring_test *is_found, void *context)
{
    async_future *found = NULL;
    for (call_deque *each = first; each && !found; each = deque_next(each)) {
        lock_acquire(&each->lock);
        found = ring_find(&each->ring, is_found, context);
        lock_release(&each->lock);
    }
    return found;
}

async_future *deques_evict(call_deque *first, call_priority highest,
                           bool (*is_chosen)(const async_future *call))
{
    async_future *found = NULL;
    for (int priority = PRIORITY_LOW; priority <= highest; priority++) {
        for (call_deque *each = first; each && !found; each = deque_next(each)) {
            if (each->priority != priority)
                continue;
            lock_acquire(&each->lock);
            found = ring_evict(&each->ring, is_chosen);
            lock_release(&each->lock);
        }
    }
    return found;
}

void deques_destroy(call_deque *shared)
{
    for (call_deque *each = shared, *next; each; each = next) {
        next = deque_next(each);
        ring_destroy(&each->ring);
        if (each != shared)
            free(each);
    }
}
