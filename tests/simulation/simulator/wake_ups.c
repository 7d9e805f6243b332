#include "wake_ups.h"

#include "executor/executor.h" /* first, or its parameters would shadow the plan's `node` */

#include "checker.h"
#include "perform.h"

static bool has_queued_call(const executor_state *state)
{
    const call_deque *each = &state->queue;
    while (each && ring_is_empty(&each->ring))
        each = deque_next(each);
    return each != NULL;
}

void check_no_wake_up_is_lost(void)
{
    for (EACH_EXECUTOR(e)) {
        const async_executor *executor = handle_of(e);
        if (executor && executor->state.needs_rousing && has_queued_call(&executor->state))
            fail("lost wake-up", "%s has a call, and its idle workers all sleep", e->name);
    }
}
