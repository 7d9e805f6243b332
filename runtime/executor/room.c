#include "executor/room.h"

/* ---- Bytes ---- */

static size_t size_of(const async_future *call)
{
    size_t bytes = call->size_class < RECORD_CLASSES ? record_sizes[call->size_class]
                                                     : call->function->frame_size;
    for (const future_block *block = future_blocks(call); block; block = block_next(block))
        bytes += sizeof *block + block->size;
    return bytes;
}

void room_weigh(async_future *call)
{
    if (!call->is_weighed)
        atomic_fetch_add(&call->executor->state.bytes, size_of(call));
    call->is_weighed = true;
}

void room_return_bytes(async_future *call)
{
    call->is_weighed = false;
    atomic_fetch_sub(&call->executor->state.bytes, size_of(call));
    room_announce(call->executor);
}

/* One call always fits an empty queue, however large it is. A small one needs bytes only while
 * calls are failing, since it may be the next to be held. */
static bool bytes_fit(const async_future *call)
{
    const executor_state *state = &call->executor->state;
    if (call->is_weighed || (call_is_small(call) && state->holds.counts[PHASE_HELD_FOR_RETRY] == 0))
        return true;
    size_t used = atomic_load(&state->bytes), limit = call->executor->config.queue_bytes;
    return used == 0 || (used <= limit && size_of(call) <= limit - used);
}

/* ---- Places ---- */

/* Unless it `is_thorough`, it may miss a place that is being freed right now. */
static void collect(async_executor *executor, bool is_thorough)
{
    executor_state *state = &executor->state;
    for (call_deque *each = &state->queue; each; each = deque_next(each)) {
        if (!is_thorough && HINT(each->places) == 0)
            continue;
        lock_acquire(&each->lock);
        state->room.taken -= HINT(each->places);
        state->room.collected += HINT(each->places);
        SET_HINT(each->places, 0);
        lock_release(&each->lock);
    }
}

static size_t count_free(const room_state *room)
{
    return room->taken < room->places ? room->places - room->taken : 0;
}

void room_take_new(async_future *call, async_future *evicted)
{
    if (evicted && evicted->has_place)
        evicted->has_place = false;
    else
        call->executor->state.room.taken++;
    call->has_place = true;
    if (!call_is_small(call))
        room_weigh(call);
}

void room_undo_new(async_future *call)
{
    call->has_place = false;
    call->executor->state.room.taken--;
}

bool room_has_place(async_executor *executor)
{
    if (count_free(&executor->state.room) == 0)
        collect(executor, false);
    return count_free(&executor->state.room) > 0;
}

static inline bool take_if_it_fits(async_future *call)
{
    bool fits = room_has_place(call->executor) && bytes_fit(call);
    if (fits)
        room_take_new(call, NULL);
    return fits;
}

bool room_take(async_future *call)
{
    return !call->executor->state.room.blocked.first && take_if_it_fits(call);
}

void room_lend(async_executor *executor, call_deque *deque)
{
    enum { MOST = 64 };
    room_state *room = &executor->state.room;
    size_t share = count_free(room) / 2 / (size_t)executor->state.workers.threads;
    if (share == 0 || room->blocked.first || HINT(deque->places) > 0)
        return;
    share = share < MOST ? share : MOST;
    room->taken += share;
    lock_acquire(&deque->lock);
    SET_HINT(deque->places, HINT(deque->places) + share);
    lock_release(&deque->lock);
}

/* ---- Callers that wait ---- */

typedef struct {
    list_node node; /* among the `blocked`, until its call has room */
    async_future *call;
    latch wake;
} room_request;

static THREAD_LOCAL room_request *volatile sleeping_request;

/* Gives room to the first callers. Returns the last of them, for latch_wake(). */
static latch *grant(async_executor *executor)
{
    list *blocked = &executor->state.room.blocked;
    latch *last = NULL;
    for (room_request *first;
         (first = LIST_ITEM(blocked->first, room_request, node)) && take_if_it_fits(first->call);) {
        list_remove(blocked, &first->node);
        latch_wake(last);
        last = latch_open_quietly(&first->wake);
    }
    if (!blocked->first && HINT(executor->state.room_wanted))
        atomic_store(&executor->state.room_wanted, false);
    return last;
}

void room_hand_over(async_executor *executor)
{
    executor_lock(executor);
    latch *caller = grant(executor);
    executor_unlock(executor);
    latch_wake(caller);
}

void room_resize(async_executor *executor, size_t places)
{
    room_state *room = &executor->state.room;
    if (places < room->places)
        collect(executor, false);
    room->places = places;
    latch_wake(grant(executor));
}

void room_wake_all(async_executor *executor)
{
    for (EACH(room_request, each, executor->state.room.blocked, node))
        latch_open(&each->wake);
}

/* Returns whether the call has its room. */
static bool leave(room_request *request)
{
    if (!list_is_linked(&request->node))
        return true;
    list_remove(&request->call->executor->state.room.blocked, &request->node);
    latch_wake(grant(request->call->executor));
    return false;
}

static bool may_overfill(const async_executor *executor)
{
    return current_context && current_context->overfills.executor == executor &&
           current_context->overfills.collected == executor->state.room.collected;
}

/* Returns false if the search for deadlocks has ended the wait. */
static bool sleep_in_turn(room_request *request)
{
    async_executor *executor = request->call->executor;
    if (may_overfill(executor))
        return false;
    request->wake = (latch){0};
    if (!atomic_exchange(&executor->state.room_wanted, true))
        collect(executor, true);
    latch_wake(grant(executor));
    if (!list_is_linked(&request->node))
        return true;
    sleeping_request = request;
    executor_unlock(executor);
    waiter self = {.kind = WAIT_FOR_ROOM,
                   .executor = executor,
                   .wake = &request->wake,
                   .is_task = thread_is_in_task()};
    waiter_sleep(&self, NEVER);
    executor_lock(executor);
    sleeping_request = NULL;
    latch_wake(grant(executor));
    if (self.verdict == VERDICT_OVERFILL && current_context) {
        current_context->overfills.executor = executor;
        current_context->overfills.collected = executor->state.room.collected;
    }
    return self.verdict == VERDICT_NONE;
}

bool room_await(async_future *call, bool (*may_go_on)(async_executor *executor))
{
    room_request request = {.call = call};
    list_append(&call->executor->state.room.blocked, &request.node);
    while (list_is_linked(&request.node) && may_go_on(call->executor) && sleep_in_turn(&request))
        continue;
    return leave(&request);
}

bool room_abandon_wait(void)
{
    room_request *request = sleeping_request;
    if (!request)
        return false;
    executor_lock(request->call->executor);
    leave(request);
    executor_unlock(request->call->executor);
    room_return(request->call);
    return true;
}
