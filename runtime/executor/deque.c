#include "executor/deque.h"

#include <stdlib.h>

enum { LEAST_ENTRIES = 256 };

/* Needs its lock. Returns `bottom` if there is none near the top. Callbacks run in the place of a
 * call that is done, and it does not need what they make. */
static size_t find_needed(const call_deque *deque, const async_future *awaited)
{
    enum { FURTHEST = 64 };
    for (size_t at = deque->top; at != deque->bottom && at - deque->top < FURTHEST; at++) {
        if (deque_at(deque, at)->call && deque_at(deque, at)->needed_by == awaited)
            return future_state(awaited) & FUTURE_SETTLED ? deque->bottom : at;
    }
    return deque->bottom;
}

async_future *deque_steal(call_deque *deque, const async_future *awaited)
{
    /* A chain of calls, each of which makes the next, should not have to wait for the lock. */
    unsigned long long pushes = atomic_load_explicit(&deque->pushes, memory_order_relaxed);
    if (deque_length(deque) <=
        (pushes != atomic_load_explicit(&deque->seen, memory_order_relaxed))) {
        atomic_store_explicit(&deque->seen, pushes, memory_order_relaxed);
        return NULL;
    }
    async_future *call = NULL;
    lock_acquire(&deque->lock);
    size_t position = awaited ? find_needed(deque, awaited) : deque->top;
    if (position != deque->bottom && deque_at(deque, position)->serial <= deque->seen) {
        call = deque_remove(deque, position);
        atomic_fetch_add_explicit(&deque->stolen, 1, memory_order_relaxed);
    } else {
        atomic_store_explicit(&deque->seen, deque->pushes, memory_order_relaxed);
    }
    lock_release(&deque->lock);
    return call;
}

call_deque *deques_adopt(deque_list *all)
{
    call_deque *first = deques_first(all), *deque = first;
    while (deque && deque->has_worker)
        deque = deque->next;
    if (!deque && !(first && first->id == UINT8_MAX) &&
        (deque = aligned_alloc(_Alignof(call_deque), sizeof *deque))) {
        *deque = (call_deque){.next = first, .id = first ? first->id + 1 : QUEUED_IN_FIRST_DEQUE};
        tools_release(all);
        atomic_store_explicit(&all->first, deque, memory_order_release);
    }
    if (deque)
        deque->has_worker = true;
    return deque;
}

/* Needs its lock. Leaves the holes behind. */
static bool move_to_new_ring(call_deque *deque)
{
    size_t size = LEAST_ENTRIES, length = 0;
    while (size < 2 * deque_length(deque))
        size *= 2;
    deque_entry *entries = calloc(size, sizeof *entries);
    if (!entries)
        return false;
    size_t batch = 0, previous = deque->top;
    for (size_t position = deque->top; position != deque->bottom; position++) {
        deque_entry entry = *deque_at(deque, position);
        if (entry.call) {
            entry.batch = batch = queue_is_before(previous, entry.batch) ? length : batch;
            queue_place_of(entry.call)->position = length;
            entries[length++] = entry;
            previous = position;
        }
    }
    deque->batch = queue_is_before(previous, deque->batch) ? length : batch;
    free(deque->entries);
    deque->entries = entries;
    deque->size = size;
    deque->top = 0;
    deque->bottom = length;
    return true;
}

bool deque_open(call_deque *deque, unsigned *places)
{
    lock_acquire(&deque->lock);
    bool has_room = deque->bottom - deque->top < deque->size || move_to_new_ring(deque);
    if (has_room && *places > 0)
        atomic_store_explicit(&deque->borrows, true, memory_order_relaxed);
    if (!has_room || deque->places > 0)
        *places = 0;
    deque->places += *places;
    if (has_room)
        atomic_store_explicit(&deque->is_open, true, memory_order_relaxed);
    lock_release(&deque->lock);
    return has_room;
}

unsigned deque_close(call_deque *deque)
{
    lock_acquire(&deque->lock);
    unsigned places = deque->places;
    deque->places = 0;
    atomic_store_explicit(&deque->is_open, false, memory_order_relaxed);
    atomic_store_explicit(&deque->borrows, false, memory_order_relaxed);
    lock_release(&deque->lock);
    return places;
}

void deque_shrink(call_deque *deque)
{
    if (deque->size <= LEAST_ENTRIES || deque_length(deque) > 0)
        return;
    lock_acquire(&deque->lock);
    free(deque->entries);
    deque->entries = NULL;
    deque->size = 0;
    lock_release(&deque->lock);
}

size_t deques_length(const deque_list *all)
{
    size_t length = 0;
    for (call_deque *each = deques_first(all); each; each = each->next) {
        if (deque_is_open(each) || deque_length(each) > 0) {
            lock_acquire(&each->lock);
            length += deque_length(each);
            lock_release(&each->lock);
        }
    }
    return length;
}

unsigned long long deques_pushes(const deque_list *all, bool were_held)
{
    unsigned long long pushes = 0;
    for (call_deque *each = deques_first(all); each; each = each->next) {
        lock_acquire(&each->lock);
        pushes += were_held ? each->held_pushes : each->pushes - each->held_pushes;
        lock_release(&each->lock);
    }
    return pushes;
}

bool deques_withdraw(const deque_list *all, async_future *call)
{
    uint8_t id = atomic_load(&call->queued);
    call_deque *deque = deques_first(all);
    while (deque && deque->id != id)
        deque = deque->next;
    if (!deque)
        return false;
    lock_acquire(&deque->lock);
    bool is_here = atomic_load_explicit(&call->queued, memory_order_relaxed) == id;
    if (is_here)
        deque_remove(deque, queue_place_of(call)->position);
    lock_release(&deque->lock);
    return is_here;
}

async_future *deques_pop(const deque_list *all)
{
    async_future *call = NULL;
    for (call_deque *each = deques_first(all); each && !call; each = each->next)
        call = deque_pop(each, false);
    return call;
}

bool deques_search(const deque_list *all, queue_test *is_found, void *context)
{
    bool has_found = false;
    for (call_deque *each = deques_first(all); each && !has_found; each = each->next) {
        lock_acquire(&each->lock);
        for (size_t position = each->top; position != each->bottom && !has_found; position++) {
            const deque_entry *entry = deque_at(each, position);
            has_found = entry->call && is_found(entry->call, entry->queued_at, context);
        }
        lock_release(&each->lock);
    }
    return has_found;
}

void deques_destroy(deque_list *all)
{
    for (call_deque *each = deques_first(all), *next; each; each = next) {
        next = each->next;
        free(each->entries);
        free(each);
    }
}
