/* What keeps a future from ending. A waiter asks this to find a call that it may run, and the
 * search for deadlocks to find circles. */
#ifndef ASYNCRT_CALL_BLOCKERS_H
#define ASYNCRT_CALL_BLOCKERS_H

#include "future/future.h"

/** References to futures. All zeros is an empty one. It must not move, since it keeps the first few
 * in itself: a waiter can then get on when there is no memory. */
typedef struct {
    async_future **items;
    size_t count, capacity;
    bool has_lost_one; /* for lack of memory */
    bool has_left_out_inputs;
    async_future *first_items[8];
} future_stack;

/** Takes a reference and returns true, unless there is no memory. */
bool future_stack_push(future_stack *stack, async_future *future);

/** Releases all but the first `count`. */
void future_stack_cut(future_stack *stack, size_t count);

void future_stack_destroy(future_stack *stack);

/** The payload of an async_all() or an async_any(). While that is pending, its watch_lock() keeps
 * the inputs alive. */
typedef struct {
    size_t count;
    atomic_size_t ended; /* so many of the first inputs are known to have */
    async_future *inputs[];
} combination;

/** Each is a bit, so that the search can name sets of them. */
typedef enum {
    NEEDS_ALL = 1 << 0, /* of its blockers to end. With none, it needs only time */
    NEEDS_ANY = 1 << 1,
    NEEDS_PERMIT = 1 << 2,  /* which its blocker, if any, gives up as it ends */
    NEEDS_SHARE = 1 << 3,   /* of a limit: any of its blockers must get on, but none need end */
    NEEDS_THREAD = 1 << 4,  /* of its executor */
    NEEDS_PROMISE = 1 << 5, /* to be completed, by whom the runtime cannot know */
    NEEDS_RESTART = 1 << 6, /* it has been dropped, and never ends */
} need;

/** Returns whether a wait for the future will end whatever its call does. */
static inline bool future_ends_by_itself(const async_future *future)
{
    return future_flags(future) & (FUTURE_DONE | FUTURE_HAS_DEADLINE);
}

/** Says what the call, or other future, needs in order to end, and pushes its blockers. Of an
 * async_all it pushes no more than `most_inputs`. */
need blockers_of(async_future *future, future_stack *blockers, size_t most_inputs);

#endif
