#include "executor/room.h"

#include "base/spin.h"
#include "executor/dependency.h"
#include "executor/loop.h"
#include "executor/shift.h"
#include "future/scope.h"

#define NAP (200 * MICROSECOND)

enum { LONG_QUEUE = 1024 };

static void note_blocked(executor_state *state)
{
    atomic_store(&state->room_wanted, state->blocked.first != NULL);
}

static latch *unblock_first(executor_state *state)
{
    list_node *node = list_take_first(&state->blocked);
    note_blocked(state);
    return node ? latch_open_quietly(&CONTAINER_OF(node, executor_sleeper, node)->gate) : NULL;
}

void room_wake_one(async_executor *executor)
{
    executor_lock(executor);
    latch *caller = unblock_first(&executor->state);
    executor_unlock(executor);
    latch_wake(caller);
}

void room_wake_all(async_executor *executor)
{
    while (executor->state.blocked.first)
        latch_wake(unblock_first(&executor->state));
}

/* Any worker may be waiting for a stage's future, and the graph of waits cannot see that. */
static bool is_in_stage(void)
{
    const scope *each = current_scope;
    while (each && !each->dependent)
        each = each->outer;
    return each != NULL;
}

bool room_wait(async_executor *executor, bool waited_before)
{
    if (loop_of_this_thread() || loop_is_unattended(executor) || shift_is_for(executor) ||
        is_in_stage())
        return false;

    executor_state *state = &executor->state;
    /* A long queue of short calls will have much room in a moment. To be woken for the first slot
     * would cost a system call for each. */
    if (!waited_before && executor->config.queue >= LONG_QUEUE) {
        executor_unlock(executor);
        spin_nap(NAP);
        executor_lock(executor);
        return true;
    }
    executor_sleeper self = {0};
    (waited_before ? list_prepend : list_append)(&state->blocked, &self.node);
    note_blocked(state);

    bool may_wait = true;
    if (!room_exists(executor)) {
        executor_unlock(executor);
        dependency edge;
        may_wait = dependency_begin_for_room(&edge, executor, &self.gate);
        if (may_wait)
            latch_wait(&self.gate, NEVER);
        dependency_end(&edge);
        executor_lock(executor);
    }
    if (list_is_linked(&self.node)) {
        list_remove(&state->blocked, &self.node);
        note_blocked(state);
    }
    return may_wait;
}
