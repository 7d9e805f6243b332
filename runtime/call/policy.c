#include "call/policy.h"

#include "call/alarm.h"
#include "executor/admit.h"
#include "executor/run.h"

#include <string.h>

/* ---- Held calls. Whoever takes one off the list has the runner's reference. ---- */

static struct {
    lock lock;
    list calls;
    list inherited; /* after a fork: keeps them reachable, for leak checkers */
    atomic_bool stopped;
} held;

/* Needs the lock. */
static void unlist(call_policy *self)
{
    list_remove(&held.calls, &self->held);
    executor_count_hold(self->call->executor, self->reason, -1);
}

static void release_hold(timed_action *release)
{
    call_policy *self = call_policy_of(action_subject(release));
    lock_acquire(&held.lock);
    bool is_current = self->release == release;
    if (is_current) {
        self->release = NULL;
        unlist(self);
    }
    lock_release(&held.lock);
    if (is_current) {
        self->is_due = true;
        self->steps->resume(self);
    }
}

async_status policy_hold(call_policy *self, instant due, async_abi_executor *pool)
{
    atomic_fetch_and(&self->call->state, ~(unsigned long)FUTURE_FOLLOWS);
    future_set_inner(self->call, NULL);
    bool is_timed = due != NEVER && !policy_is_called_off(self);
    timed_action *release = is_timed ? action_new(self->call, pool, release_hold) : NULL;

    /* A cancel sets its flag and then takes the lock, so one of us sees the other. */
    lock_acquire(&held.lock);
    async_status status = ASYNC_OK;
    if (policy_is_called_off(self)) {
        status = ASYNC_CANCELLED;
    } else if (is_timed && !(release && timer_set(&release->alarm, due))) {
        status = ASYNC_NO_MEMORY;
    } else {
        self->release = release;
        list_append(&held.calls, &self->held);
        executor_count_hold(self->call->executor, self->reason, 1);
    }
    lock_release(&held.lock);
    if (status != ASYNC_OK)
        action_discard(release);
    return status;
}

bool policy_move_hold(call_policy *self, instant due, async_abi_executor *pool)
{
    timed_action *unused = action_new(self->call, pool, release_hold);
    lock_acquire(&held.lock);
    bool is_held = list_is_linked(&self->held);
    bool is_moved = is_held && unused && timer_set(&unused->alarm, due);
    if (is_moved)
        unused = action_replace(&self->release, unused);
    lock_release(&held.lock);
    action_discard(unused);
    return is_moved || !is_held;
}

/* Takes over the lock. */
static void take_held(call_policy *self)
{
    unlist(self);
    timed_action *unused = action_replace(&self->release, NULL);
    lock_release(&held.lock);
    action_discard(unused);
}

bool policy_take_held(call_policy *self)
{
    lock_acquire(&held.lock);
    bool is_held = list_is_linked(&self->held);
    if (is_held)
        take_held(self);
    else
        lock_release(&held.lock);
    return is_held;
}

bool policy_end_hold(async_future *call)
{
    call_policy *self = call_policy_of(call);
    bool was_held = policy_take_held(self);
    if (was_held)
        self->steps->resume(self);
    return was_held;
}

void policies_stop(void)
{
    lock_acquire(&held.lock);
    atomic_store(&held.stopped, true);
    while (held.calls.first) {
        call_policy *self = CONTAINER_OF(held.calls.first, call_policy, held);
        take_held(self);
        self->steps->resume(self);
        lock_acquire(&held.lock);
    }
    lock_release(&held.lock);
}

void policies_on_clock_change(void)
{
    lock_acquire(&held.lock);
    for (list_node *node = held.calls.first; node; node = node->next) {
        const call_policy *each = CONTAINER_OF(node, call_policy, held);
        if (each->follows_wall_clock && each->release && timer_cancel(&each->release->alarm))
            timer_set(&each->release->alarm, clock_now());
    }
    lock_release(&held.lock);
}

void policies_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    lock_acquire(&held.lock);
    for (list_node *node = held.calls.first; node; node = node->next) {
        const call_policy *each = CONTAINER_OF(node, call_policy, held);
        if (each->call->executor == executor && each->reason != HELD_UNCOUNTED &&
            !visit(each->call, each->reason, each->release ? each->release->alarm.due : NEVER,
                   context))
            break;
    }
    lock_release(&held.lock);
}

void policies_fork(fork_stage stage)
{
    lock_fork(&held.lock, stage);
    if (stage == FORK_CHILD) {
        held.inherited = held.calls;
        held.calls = (list){0};
        atomic_store(&held.stopped, false);
    }
}

/* ---- The other steps ---- */

void *policy_attach(async_future *call, const policy_steps *steps, size_t size, bool is_gated,
                    bool has_started)
{
    call_policy *self = future_add_block(call, &(size_t){size});
    if (!self)
        return NULL;
    memset(self, 0, size);
    *self = (call_policy){
        .steps = steps, .call = call, .is_gated = is_gated, .generation = future_generation};
    if (has_started)
        future_mark(call, FUTURE_HAS_POLICY | FUTURE_STARTED);
    else /* no other thread knows it yet */
        atomic_store_explicit(&call->state, future_state(call) | FUTURE_HAS_POLICY,
                              memory_order_relaxed);
    return self;
}

bool policy_is_called_off(const call_policy *self)
{
    return (future_state(self->call) & (FUTURE_CANCELLED | FUTURE_SETTLED)) ||
           atomic_load(&held.stopped) || self->generation != future_generation;
}

async_status policy_admit(call_policy *self)
{
    async_future *call = self->call, *kept = policy_keep_if_shared(call);
    async_status status = ASYNC_OK;
    self->has_run = false;
    /* A hold that ends on one of the runtime's pools has taken that thread for this run. */
    if (self->is_due && call->executor == context_home() &&
        call->executor->origin == ORIGIN_INTERNAL)
        call_run(call, RUN_OUTSIDE);
    else
        status = executor_admit(call);
    call_note_queued(kept);
    return status;
}

void policy_finish(call_policy *self, failure *outcome, agenda *later)
{
    async_future *call = self->call;
    unsigned long state = future_state(call);
    if (!outcome && future_is_private(state) && !(state & (FUTURE_WATCHED | FUTURE_CANCELLED))) {
        future_destroy(call);
        return;
    }
    if (later)
        future_settle(call, outcome, later);
    else
        future_settle_now(call, outcome);
    async_release(call);
}
