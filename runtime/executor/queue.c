#include "executor/queue.h"

#include <string.h>

static record_class chunk_class(void)
{
    size_t size = sizeof(queue_chunk);
    return record_class_for(&size);
}

static queue_chunk *take_spare(call_queue *queue)
{
    queue_chunk *spare = queue->spare.is_kept ? atomic_exchange(&queue->spare.chunk, NULL) : NULL;
    return spare ? spare : record_allocate(chunk_class(), sizeof *spare);
}

static void replace_spare(call_queue *queue, queue_chunk *spare)
{
    tools_release(&queue->spare);
    queue_chunk *surplus =
        queue->spare.is_kept ? atomic_exchange(&queue->spare.chunk, spare) : spare;
    tools_acquire(&queue->spare);
    if (surplus)
        record_free(surplus, chunk_class());
}

static bool grow(call_queue *queue)
{
    queue_chunk *chunk = take_spare(queue);
    if (!chunk)
        return false;
    for (size_t offset = 0; offset < sizeof chunk->slots; offset += 64)
        prefetch_to_write((char *)chunk + offset);
    chunk->next = NULL;
    /* The head reads either link only once a push has published a slot in this chunk. */
    *(queue->tail.chunk ? &queue->tail.chunk->next : &queue->head.chunk) = chunk;
    queue->tail.chunk = chunk;
    queue->tail.index = queue->tail.stamped_end = 0;
    return true;
}

/* Slots that will share a reading are stamped together, so that a push pays nothing for it. */
bool queue_prepare_slots(call_queue *queue)
{
    if ((!queue->tail.chunk || queue->tail.index == QUEUE_CHUNK_SLOTS) && !grow(queue))
        return false;
    stamp *stamps = queue->tail.chunk->queued_at;
    unsigned next = queue->tail.index;
    stamps[next++] = stamp_from_clock(&queue->tail.stamps);
    const stamper stream = queue->tail.stamps;
    unsigned end =
        next + stream.shares < QUEUE_CHUNK_SLOTS ? next + stream.shares : QUEUE_CHUNK_SLOTS;
    while (next < end)
        stamps[next++] = stream.shared;
    queue->tail.stamped_end = end;
    return true;
}

/* Two chunks can take turns for ever. */
bool queue_reserve(call_queue *queue)
{
    queue->spare.is_kept = true;
    queue_chunk *spare = queue->tail.chunk || grow(queue) ? take_spare(queue) : NULL;
    if (spare)
        replace_spare(queue, spare);
    return spare != NULL;
}

/* ---- The head. The caller holds its lock. ---- */

static size_t head_position(const call_queue *queue)
{
    return atomic_load_explicit(&queue->head.position, memory_order_relaxed);
}

static size_t refresh_span(call_queue *queue)
{
    /* Acquire: pairs with the release in queue_push(). */
    queue->head.known_tail = atomic_load_explicit(&queue->tail.position, memory_order_acquire);
    tools_acquire(&queue->tail);
    return queue->head.known_tail - head_position(queue);
}

static void advance(call_queue *queue)
{
    queue->head.index++;
    atomic_store_explicit(&queue->head.position, head_position(queue) + 1, memory_order_release);
}

/* Skips holes, and returns the first call without removing it, or NULL. */
static inline async_future *first_call(call_queue *queue)
{
    while (queue->head.known_tail != head_position(queue) || refresh_span(queue) > 0) {
        if (unlikely(queue->head.index == QUEUE_CHUNK_SLOTS)) {
            queue_chunk *spent = queue->head.chunk;
            queue->head.chunk = spent->next;
            queue->head.index = 0;
            replace_spare(queue, spent);
        }
        async_future *call = queue->head.chunk->slots[queue->head.index];
        if (likely(call))
            return call;
        queue->head.holes--;
        advance(queue);
    }
    return NULL;
}

static queue_cursor cursor_at_head(const call_queue *queue)
{
    return (queue_cursor){head_position(queue), queue->head.chunk, queue->head.index};
}

/* Moves it past one slot, which must be before the tail, and returns what that holds. */
static async_future *cursor_step(queue_cursor *at)
{
    if (at->index == QUEUE_CHUNK_SLOTS)
        *at = (queue_cursor){at->position, at->chunk->next, 0};
    at->position++;
    return at->chunk->slots[at->index++];
}

static async_future *find_call(call_queue *queue, queue_test *is_found, void *context)
{
    if (refresh_span(queue) == 0)
        return NULL;
    for (queue_cursor at = cursor_at_head(queue); at.position != queue->head.known_tail;) {
        async_future *call = cursor_step(&at);
        if (call && is_found(call, at.chunk->queued_at[at.index - 1], context))
            return call;
    }
    return NULL;
}

/* Returns whether the call is still in the queue. */
static inline bool screen(async_future *call, bool may_allocate)
{
    call_policy *policy = call_policy_of(call);
    return !policy_needs_screening(policy) || policy->steps->screen(policy, may_allocate);
}

static void leave_hole(call_queue *queue, async_future *call)
{
    *queue_place_of(call)->slot = NULL;
    queue_mark_taken(call, queue_place_of(call));
    queue->head.holes++;
}

static void remove_call(call_queue *queue, async_future *call)
{
    leave_hole(queue, call);
    first_call(queue); /* so that a queue of nothing but holes is empty */
}

static inline const async_future *call_ahead(const call_queue *queue, unsigned distance)
{
    unsigned index = queue->head.index + distance;
    return index < QUEUE_CHUNK_SLOTS ? queue->head.chunk->slots[index]
                                     : queue->head.chunk->next->slots[index - QUEUE_CHUNK_SLOTS];
}

/* A call's header tells what else it has. The call just taken hints whether that is worth a look.
 */
static inline void prefetch_ahead(const call_queue *queue, const async_future *taken)
{
    prefetch_record(call_ahead(queue, PREFETCH_DISTANCE));
    const async_future *nearer = unlikely(taken->has_blocks || taken->size_class > 0)
                                     ? call_ahead(queue, PREFETCH_DISTANCE / 2)
                                     : NULL;
    if (!nearer)
        return;
    prefetch_whole(nearer, nearer->size_class);
    if (nearer->has_blocks)
        prefetch_whole(nearer->blocks.block, RECORD_SMALL_CLASSES - 1);
    if (nearer->inner)
        prefetch_record(nearer->inner);
    const async_future *nearest = call_ahead(queue, PREFETCH_DISTANCE / 4);
    const call_policy *policy = nearest ? call_policy_of(nearest) : NULL;
    if (policy)
        prefetch_to_write(policy->key);
    else if (nearest && nearest->inner && (policy = call_policy_of(nearest->inner)))
        prefetch_whole(policy, RECORD_SMALL_CLASSES - 1);
}

/* ---- Operations ---- */

size_t queue_length(call_queue *queue)
{
    lock_acquire(&queue->head.lock);
    size_t length = refresh_span(queue) - queue->head.holes;
    lock_release(&queue->head.lock);
    return length;
}

size_t queue_count_ended(call_queue *queue)
{
    lock_acquire(&queue->head.lock);
    size_t ended = queue->head.ended;
    lock_release(&queue->head.lock);
    return ended;
}

async_future *queue_pop_after(call_queue *queue, queue_view *view, bool has_ended)
{
    lock_acquire(&queue->head.lock);
    queue->head.ended += has_ended;
    async_future *call = first_call(queue);
    bool has_set_aside = false;
    queue_place *place = call ? queue_place_of(call) : NULL;
    if (unlikely(call && place != &call->place) && (has_set_aside = !screen(call, true)))
        call = NULL;
    if (call) {
        advance(queue);
        queue_mark_taken(call, place);
    }
    *view = (queue_view){head_position(queue), queue->head.known_tail - head_position(queue),
                         has_set_aside};
    if (call && view->calls_left > PREFETCH_DISTANCE)
        prefetch_ahead(queue, call);
    lock_release(&queue->head.lock);
    return call;
}

void queue_screen(call_queue *queue, bool may_allocate)
{
    enum { MOST_WITHOUT_MEMORY = 16384 };
    size_t end = atomic_load_explicit(&queue->tail.screen_until, memory_order_acquire);
    if (!queue_is_before(atomic_load(&queue->head.position), end))
        return;
    lock_acquire(&queue->head.lock);
    refresh_span(queue);
    if (queue_is_before(queue->head.known_tail, end)) /* that call is being pushed */
        end = queue->head.known_tail;
    queue_cursor *at = &queue->head.screened;
    if (!queue_is_before(head_position(queue), at->position)) /* its chunk may be gone */
        *at = cursor_at_head(queue);
    for (int slots = 0;
         queue_is_before(at->position, end) && (may_allocate || slots++ < MOST_WITHOUT_MEMORY);) {
        async_future *call = cursor_step(at);
        if (call)
            screen(call, may_allocate);
    }
    lock_release(&queue->head.lock);
}

void queue_set_aside(call_queue *queue, async_future *call)
{
    atomic_store_explicit(&queue->head.set_aside, queue_count_set_aside(queue) + 1,
                          memory_order_release);
    leave_hole(queue, call); /* for the worker that would have taken the call to skip */
}

static bool is_expendable(async_future *call, stamp queued_at, void *context)
{
    (void)queued_at, (void)context;
    return !call->essential;
}

async_future *queue_evict(call_queue *queue)
{
    lock_acquire(&queue->head.lock);
    async_future *found = find_call(queue, is_expendable, NULL);
    if (found)
        remove_call(queue, found);
    lock_release(&queue->head.lock);
    return found;
}

bool queue_search(call_queue *queue, queue_test *is_found, void *context)
{
    lock_acquire(&queue->head.lock);
    bool has_found = find_call(queue, is_found, context) != NULL;
    lock_release(&queue->head.lock);
    return has_found;
}

bool queue_withdraw(call_queue *queue, async_future *call)
{
    lock_acquire(&queue->head.lock);
    bool queued = atomic_load_explicit(&call->queued, memory_order_relaxed) == QUEUED_IN_SHARED;
    if (queued)
        remove_call(queue, call);
    lock_release(&queue->head.lock);
    return queued;
}

void queue_forget(call_queue *queue)
{
    lock_acquire(&queue->head.lock);
    if (!first_call(queue) && queue->head.chunk)
        memset(queue->head.chunk->slots, 0, sizeof queue->head.chunk->slots);
    lock_release(&queue->head.lock);
}

void queue_destroy(call_queue *queue)
{
    first_call(queue);
    replace_spare(queue, NULL);
    if (queue->head.chunk)
        record_free(queue->head.chunk, chunk_class());
}
