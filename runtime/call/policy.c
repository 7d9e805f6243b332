#include "call/policy.h"

#include "call/alarm.h"

#include <string.h>

void *policy_attach(async_future *call, const policy_steps *steps, size_t size)
{
    call_policy *self = future_add_block(call, &(size_t){size});
    if (!self)
        return NULL;
    memset(self, 0, size);
    *self = (call_policy){.steps = steps, .call = call, .generation = future_generation};
    call->has_policy = true;
    return self;
}

/* With `rung`, it takes the call only if that is still its action. With `guest`, it begins that
 * context in the same step, so that a drain waits for what becomes of the call. */
static bool take(call_policy *self, const timed_action *rung, worker_context *guest)
{
    async_executor *executor = executor_retain_for(self->call);
    if (!executor)
        return false;
    timed_action *unused = NULL;
    executor_lock(executor);
    call_phase phase = call_phase_of(self->call);
    bool is_taken = phase_is_held_for_time(phase) && (!rung || self->release == rung);
    if (is_taken) {
        list_remove(&executor->state.holds.calls, &self->node);
        executor->state.holds.counts[phase]--;
        unused = rung ? NULL : action_replace(&self->release, NULL);
        self->release = NULL;
        /* Last, since an action that has rung and finds this ends without taking the lock. */
        call_set_phase(self->call, PHASE_MOVING);
    }
    if (is_taken && guest)
        context_begin_guest(guest, executor);
    executor_unlock(executor);
    executor_release(executor);
    action_discard(unused);
    return is_taken;
}

static bool resume(call_policy *self, const timed_action *rung)
{
    worker_context guest;
    if (!take(self, rung, &guest))
        return false;
    self->steps->resume(self);
    context_end_guest(&guest);
    return true;
}

bool policy_take_held(call_policy *self)
{
    return take(self, NULL, NULL);
}

bool policy_end_hold(call_policy *self)
{
    return phase_is_held_for_time(call_phase_of(self->call)) && resume(self, NULL);
}

static void release_hold(timed_action *release)
{
    resume(call_policy_of(release->subject), release);
}

async_status policy_hold(call_policy *self, call_phase phase, instant due, async_abi_executor *pool)
{
    async_future *call = self->call;
    async_executor *executor = call->executor;
    if (call->inner)
        future_set_inner(call, NULL);
    bool is_timed = due != NEVER && !policy_is_called_off(self);
    timed_action *release = is_timed ? action_new(call, pool, release_hold) : NULL;

    async_status status = ASYNC_OK;
    executor_lock(executor);
    if (executor->state.mode != MODE_OPEN || !call_enter(call, phase)) {
        status = ASYNC_CANCELLED;
    } else if (is_timed && !(release && timer_set(&release->alarm, due))) {
        call_set_phase(call, PHASE_MOVING);
        status = ASYNC_NO_MEMORY;
    } else {
        self->release = release;
        list_append(&executor->state.holds.calls, &self->node);
        executor->state.holds.counts[phase]++;
    }
    executor_unlock(executor);
    if (status != ASYNC_OK)
        action_discard(release);
    return status;
}

bool policy_move_hold(call_policy *self, instant due, async_abi_executor *pool)
{
    async_executor *executor = executor_retain_for(self->call);
    if (!executor)
        return true;
    timed_action *unused = action_new(self->call, pool, release_hold);
    executor_lock(executor);
    bool is_held = phase_is_held_for_time(call_phase_of(self->call));
    bool is_moved = is_held && unused && timer_set(&unused->alarm, due);
    if (is_moved)
        unused = action_replace(&self->release, unused);
    executor_unlock(executor);
    executor_release(executor);
    action_discard(unused);
    return is_moved || !is_held;
}

void policies_end_holds(async_executor *closing)
{
    for (;;) {
        executor_lock(closing);
        call_policy *first = LIST_ITEM(closing->state.holds.calls.first, call_policy, node);
        async_future *call = first ? async_retain(first->call) : NULL;
        executor_unlock(closing);
        if (!call)
            return;
        policy_end_hold(first);
        async_release(call);
    }
}

static visit_step ring_if_by_wall_clock(call_policy *held, instant due, void *context)
{
    (void)context;
    if (held->follows_wall_clock && due != NEVER && timer_cancel(&held->release->alarm))
        timer_set(&held->release->alarm, clock_now());
    return VISIT_ON;
}

void policies_on_clock_change(void)
{
    for (async_executor *each = NULL; (each = registry_next(each));)
        policies_visit_held(each, ring_if_by_wall_clock, NULL);
}

void policies_visit_held(async_executor *executor, hold_visitor *visit, void *context)
{
    executor_lock(executor);
    for (EACH(call_policy, each, executor->state.holds.calls, node))
        visit(each, each->release ? each->release->alarm.due : NEVER, context);
    executor_unlock(executor);
}
