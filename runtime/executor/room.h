/* Room in an executor: counting it, giving it back, and waiting for it. */
#ifndef ASYNCRT_EXECUTOR_ROOM_H
#define ASYNCRT_EXECUTOR_ROOM_H

#include "executor/executor.h"

/** Returns how many calls may be accepted and not ended. Needs the executor's lock. */
static inline size_t room_capacity(const async_executor *executor)
{
    const async_executor_config *config = &executor->config;
    int threads = executor->state.threads;
    if (threads > config->max || config->kind == ASYNC_THREAD_PER_TASK)
        threads = config->max;
    return (size_t)threads + (size_t)config->queue + executor->state.extra_room;
}

/** Needs the executor's lock. */
static inline bool room_exists(async_executor *executor)
{
    executor_state *state = &executor->state;
    size_t capacity = room_capacity(executor);
    if (likely(state->accepted - state->known_ended < capacity))
        return true;
    /* Sequentially consistent: see room_give_back(). */
    state->known_ended = atomic_load(&state->ended);
    return state->accepted - state->known_ended < capacity ||
           executor->config.queue == ASYNC_UNBOUNDED;
}

void room_wake_one(async_executor *executor);

/** Wakes every blocked caller to look again. Needs the executor's lock. */
void room_wake_all(async_executor *executor);

/** Notes that an accepted call has ended or left the queue. Takes the lock if it has to. */
static inline void room_give_back(async_executor *executor)
{
    /* This writes `ended` and reads `room_wanted`; room_wait() writes `room_wanted` and reads
     * `ended`. All four are sequentially consistent, so one side sees the other. */
    atomic_fetch_add(&executor->state.ended, 1);
    if (unlikely(atomic_load(&executor->state.room_wanted)))
        room_wake_one(executor);
}

/** Sleeps until there may be room. Needs the executor's lock, and drops it meanwhile.
 * Returns false if this thread must not wait, because room might then never come. */
bool room_wait(async_executor *executor, bool waited_before);

#endif
