#include "executor/deque.h"

#include <stdlib.h>

typedef struct {
    body_id maker;
    int looks_left; /* since its worker waits for the lock meanwhile */
} theft;

static bool is_last_look(async_future *call, stamp queued_at, void *context)
{
    (void)queued_at;
    theft *wanted = context;
    return (call->is_awaited && call->maker == wanted->maker) || --wanted->looks_left == 0;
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

    enum { MOST_LOOKS = 64 };
    theft wanted = {maker, MOST_LOOKS};
    lock_acquire(&deque->lock);
    async_future *call =
        maker ? ring_find(&deque->ring, is_last_look, &wanted) : ring_pop(&deque->ring);
    if (maker && wanted.looks_left == 0)
        call = NULL;
    else if (maker && call)
        ring_remove(&deque->ring, call);
    if (call)
        SET_HINT(deque->stolen, HINT(deque->stolen) + 1);
    lock_release(&deque->lock);
    return call;
}

void deque_shrink(call_deque *deque)
{
    lock_acquire(&deque->lock);
    ring_shrink(&deque->ring);
    lock_release(&deque->lock);
}

call_deque *deques_adopt(deque_list *all)
{
    call_deque *first = deques_first(all), *deque = first;
    while (deque && deque->has_worker)
        deque = deque->next;
    bool has_lane_left = !first || first->lane < UINT16_MAX;
    if (!deque && has_lane_left && (deque = aligned_alloc(_Alignof(call_deque), sizeof *deque))) {
        *deque = (call_deque){.next = first, .lane = first ? first->lane + 1 : 1};
        tools_release(all);
        atomic_store_explicit(&all->first, deque, memory_order_release);
    }
    if (deque)
        deque->has_worker = true;
    return deque;
}

size_t deques_length(const deque_list *all)
{
    size_t length = 0;
    for (call_deque *each = deques_first(all); each; each = each->next) {
        lock_acquire(&each->lock);
        length += ring_length(&each->ring);
        lock_release(&each->lock);
    }
    return length;
}

unsigned long long deques_submitted(const deque_list *all)
{
    unsigned long long submitted = 0;
    for (call_deque *each = deques_first(all); each; each = each->next) {
        lock_acquire(&each->lock);
        submitted += each->submitted;
        lock_release(&each->lock);
    }
    return submitted;
}

bool deques_withdraw(const deque_list *all, async_future *call)
{
    call_deque *deque = deques_first(all);
    while (deque && deque->lane != HINT(call->lane))
        deque = deque->next;
    if (!deque)
        return false;
    lock_acquire(&deque->lock);
    bool is_here = deque_holds(deque, call);
    if (is_here)
        ring_remove(&deque->ring, call);
    lock_release(&deque->lock);
    return is_here;
}

async_future *deques_find(const deque_list *all, ring_test *is_found, void *context)
{
    async_future *found = NULL;
    for (call_deque *each = deques_first(all); each && !found; each = each->next) {
        lock_acquire(&each->lock);
        found = ring_find(&each->ring, is_found, context);
        lock_release(&each->lock);
    }
    return found;
}

void deques_destroy(deque_list *all)
{
    for (call_deque *each = deques_first(all), *next; each; each = next) {
        next = each->next;
        ring_destroy(&each->ring);
        free(each);
    }
}
