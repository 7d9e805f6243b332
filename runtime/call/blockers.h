/* What keeps a future from ending. A waiter asks this to find a call that it may run, and the
 * search for deadlocks to find circles. */
#ifndef ASYNCRT_CALL_BLOCKERS_H
#define ASYNCRT_CALL_BLOCKERS_H

#include "future/future.h"

enum { FUTURE_STACK_START = 8 };

/** References to futures. It needs no memory for a few, so it must not move. */
typedef struct {
    async_future **items;
    size_t count, capacity;
    bool has_lost_one; /* for lack of memory */
    bool has_left_out_inputs;
    async_future *first_items[FUTURE_STACK_START];
} future_stack;

static inline void future_stack_begin(future_stack *stack)
{
    stack->items = stack->first_items;
    stack->count = 0;
    stack->capacity = FUTURE_STACK_START;
    stack->has_lost_one = stack->has_left_out_inputs = false;
}

/** Takes a reference and returns true, unless there is no memory. */
bool future_stack_push(future_stack *stack, async_future *future);

/** Releases all but the first `count`. For 0, it also frees its memory. */
void future_stack_cut(future_stack *stack, size_t count);

typedef enum {
    NEEDS_NOTHING, /* but time: it is running, moving, held for a time, or has ended */
    NEEDS_ALL,     /* of its blockers to end */
    NEEDS_ANY,
    NEEDS_PERMIT,  /* which its blocker, if any, gives up as it ends */
    NEEDS_SHARE,   /* of a limit: any of its blockers must get on, but none need end */
    NEEDS_THREAD,  /* of its executor */
    NEEDS_PROMISE, /* to be completed, by whom the runtime cannot know */
    NEEDS_RESTART, /* it has been dropped, and never ends */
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
