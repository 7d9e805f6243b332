#include "call/blockers.h"

#include "call/gate.h"

#include <stdlib.h>

bool future_stack_push(future_stack *stack, async_future *future)
{
    if (!stack->items) {
        stack->items = stack->first_items;
        stack->capacity = sizeof stack->first_items / sizeof(async_future *);
    } else if (stack->count == stack->capacity) {
        bool is_first = stack->items == stack->first_items;
        async_future **items =
            realloc(is_first ? NULL : stack->items, 2 * stack->capacity * sizeof(async_future *));
        stack->has_lost_one |= !items;
        if (!items)
            return false;
        stack->items =
            is_first ? memcpy(items, stack->first_items, sizeof stack->first_items) : items;
        stack->capacity *= 2;
    }
    stack->items[stack->count++] = async_retain(future);
    return true;
}

void future_stack_cut(future_stack *stack, size_t count)
{
    while (stack->count > count)
        async_release(stack->items[--stack->count]);
}

void future_stack_destroy(future_stack *stack)
{
    future_stack_cut(stack, 0);
    if (stack->items != stack->first_items)
        free(stack->items);
}

static need need_of_combination(async_future *future, future_stack *blockers, size_t most)
{
    const combination *all = future_payload(future);
    bool needs_any = future->role == ROLE_ANY;
    for (size_t i = 0; needs_any && i < all->count; i++) {
        if (future_ends_by_itself(all->inputs[i]))
            return NEEDS_ALL;
    }
    for (size_t i = HINT(all->ended); i < all->count; i++) {
        if (future_ends_by_itself(all->inputs[i]))
            continue;
        if (!needs_any && most-- == 0) {
            blockers->has_left_out_inputs = true;
            break;
        }
        future_stack_push(blockers, all->inputs[i]);
    }
    return needs_any ? NEEDS_ANY : NEEDS_ALL;
}

static need need_of_dependent(async_future *future, future_stack *blockers, size_t most_inputs)
{
    need found = NEEDS_ALL;
    lock_acquire(watch_lock(future));
    call_phase phase = call_phase_of(future);
    if (phase == PHASE_PENDING && future->role == ROLE_PROMISE)
        found = NEEDS_PROMISE;
    else if (phase == PHASE_PENDING && future->role != ROLE_STAGE)
        found = need_of_combination(future, blockers, most_inputs);
    else if ((phase == PHASE_PENDING || phase == PHASE_FOLLOWING) && future->inner &&
             !future_ends_by_itself(future->inner))
        future_stack_push(blockers, future->inner);
    lock_release(watch_lock(future));
    return found;
}

/* A holder keeps its permit until the call has ended, even if a deadline ends its future. */
static void push_holder(async_future *holder, void *blockers)
{
    future_stack_push(blockers, holder);
}

need blockers_of(async_future *future, future_stack *blockers, size_t most_inputs)
{
    if (future_is_inherited(future))
        return NEEDS_ALL;
    switch (call_phase_of(future)) {
    case PHASE_PENDING:
    case PHASE_FOLLOWING:
        return need_of_dependent(future, blockers, most_inputs);
    case PHASE_HELD_FOR_KEY:
    case PHASE_HELD_FOR_LIMIT:
        return permit_visit_blockers((gated_call *)call_policy_of(future), push_holder, blockers)
                   ? NEEDS_PERMIT
                   : NEEDS_SHARE;
    case PHASE_QUEUED:
        return NEEDS_THREAD;
    case PHASE_DROPPED:
        return NEEDS_RESTART;
    default:
        return NEEDS_ALL;
    }
}
