#include "future/scope.h"

#include "base/lock.h"

THREAD_LOCAL scope *current_scope;

typedef struct {
    list_node node;
    const scope *scope;
    latch *gate;
} sleeper;

static struct {
    lock lock;
    list sleepers;
} interruptible;

static bool is_interrupted(const scope *running)
{
    return (running->call && (future_state(running->call) & FUTURE_INTERRUPT)) ||
           (running->stopping && atomic_load(running->stopping));
}

bool async_interrupted(void)
{
    if (!current_scope || !is_interrupted(current_scope))
        return false;
    current_scope->saw_interrupt = true;
    return true;
}

int async_attempt(void)
{
    return current_scope && current_scope->call ? current_scope->call->retries + 1 : 1;
}

bool scope_wait_interruptibly(latch *gate, instant deadline)
{
    if (!current_scope)
        return latch_wait(gate, deadline);

    /* An interrupter sets its flag and then takes the lock, so one of us sees the other. */
    sleeper self = {.scope = current_scope, .gate = gate};
    lock_acquire(&interruptible.lock);
    list_append(&interruptible.sleepers, &self.node);
    lock_release(&interruptible.lock);

    bool opened = is_interrupted(self.scope) || latch_wait(gate, deadline);

    lock_acquire(&interruptible.lock);
    list_remove(&interruptible.sleepers, &self.node);
    lock_release(&interruptible.lock);
    return opened;
}

void scope_wake_interrupted(void)
{
    lock_acquire(&interruptible.lock);
    for (list_node *node = interruptible.sleepers.first; node; node = node->next) {
        const sleeper *each = CONTAINER_OF(node, sleeper, node);
        if (is_interrupted(each->scope))
            latch_open(each->gate);
    }
    lock_release(&interruptible.lock);
}

async_status async_sleep(long ms)
{
    latch gate = {0};
    scope_wait_interruptibly(&gate, clock_after(ms));
    return async_interrupted() ? ASYNC_INTERRUPTED : ASYNC_OK;
}

void scope_fork(fork_stage stage)
{
    lock_fork(&interruptible.lock, stage);
    if (stage == FORK_CHILD)
        interruptible.sleepers = (list){0};
}
