#include "call/gate.h"

#include "call/rules.h"
#include "call/timeout.h"
#include "executor/admit.h"

static failure *no_memory_for(async_future *call)
{
    return call_failure(call, ASYNC_NO_MEMORY, "no memory or thread for its policies", false);
}

void gate_enter(gated_call *self, agenda *later)
{
    async_future *call = self->policy.call;
    if (unlikely(self->is_stranded)) {
        self->is_stranded = false;
        call_refuse(call, no_memory_for(call));
        return;
    }
    permit_answer answer =
        unlikely(self->is_shut_out) && call_may_persist(call) ? PERMIT_DENIED : line_join(self);
    if (answer == PERMIT_GRANTED)
        answer = limit_join(self, later);
    if (answer == PERMIT_GRANTED)
        executor_dispatch(call);
    else if (answer == PERMIT_DENIED)
        call_shut_out(call);
}

static void pass(watcher *passage, agenda *later)
{
    gate_enter(CONTAINER_OF(passage, gated_call, passage), later);
}

void *gate_attach(async_future *call, const policy_steps *steps, size_t size, long timeout_ms)
{
    const async_abi_policies *policies = call->function->policies;
    const async_abi_numbers *numbers = rules_of(call->function);
    bool is_serial = policies && policies->serial_key, is_limited = rules_are_limited(numbers);
    struct limiter *limiter = is_limited ? limiter_of(call->function) : NULL;
    call_key *key = is_serial ? key_of(call, policies->serial_key, call->executor) : NULL;
    bool is_ready = (limiter || !is_limited) && (key || !is_serial);
    gated_call *self = is_ready ? policy_attach(call, steps, size) : NULL;
    if (!self) {
        key_free(key);
        return NULL;
    }
    self->limiter = limiter;
    if (key)
        line_set_key(self, key);
    self->policy.needs_permits = is_serial || is_limited;
    self->passage.fire = pass;
    self->passage.runs = call->executor->kind->runs_on_caller ? call : NULL;
    self->timeout_ms = timeout_ms > 0 ? timeout_ms : numbers->timeout;
    return self;
}

async_status gate_admit(gated_call *self)
{
    self->policy.has_run = false;
    if (!self->policy.needs_permits)
        return executor_admit(self->policy.call);
    agenda later;
    agenda_begin(&later);
    async_status status;
    if (executor_accept(self->policy.call, &status) == ACCEPTED)
        gate_enter(self, &later);
    agenda_end(&later);
    return status;
}

failure *gate_start(gated_call *self)
{
    if (!timeout_begin(self))
        return no_memory_for(self->policy.call);
    limit_note_start(self);
    return NULL;
}

failure *gate_end_attempt(gated_call *self, failure *outcome, agenda *later)
{
    limit_leave(self, later);
    return timeout_end(self, outcome);
}

bool gate_end_hold(call_policy *policy)
{
    gated_call *self = (gated_call *)policy;
    call_phase phase = call_phase_of(policy->call);
    if (!phase_is_held_at_gate(phase))
        return policy_end_hold(policy);
    bool is_taken = phase == PHASE_HELD_FOR_KEY ? line_take_held(self) : limit_take_held(self);
    if (is_taken)
        call_refuse(policy->call, NULL);
    return is_taken;
}

void gate_excuse(call_policy *policy, agenda *later)
{
    gate_end_attempt((gated_call *)policy, NULL, later);
    line_leave((gated_call *)policy, later);
}

/* ---- All of an executor's calls that are held here ---- */

void gates_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    limits_visit_held(executor, visit, context);
    lines_visit_held(executor, visit, context);
}

typedef struct {
    list calls; /* of `passage` nodes */
    bool keeps_order;
} collection;

/* If so, it must be stored before those behind it, and as it ends it lets the next one be. */
static bool may_yet_be_stored(const gated_call *holder)
{
    call_phase phase = call_phase_of(holder->policy.call);
    return phase != PHASE_FOLLOWING &&
           (phase != PHASE_RUNNING || function_retries(holder->policy.call->function));
}

static visit_step collect(call_policy *held, instant due, void *context)
{
    (void)due;
    collection *found = context;
    gated_call *self = (gated_call *)held;
    bool is_in_line = call_phase_of(held->call) == PHASE_HELD_FOR_KEY;
    if (found->keeps_order && is_in_line && may_yet_be_stored(self->key->holder))
        return VISIT_NEXT_LIST;
    if (call_is_spared(held->call))
        return VISIT_ON;
    if (is_in_line)
        self->is_in_line = false;
    list_append(&found->calls, &self->passage.node);
    return VISIT_TAKE;
}

void gates_end_holds(async_executor *closed, bool is_overdue)
{
    collection found = {.keeps_order = closed->config.reject == ASYNC_PERSIST && !is_overdue};
    gates_visit_held(closed, collect, &found);
    for (list_node *node; (node = list_take_first(&found.calls));)
        call_shut_out(CONTAINER_OF(node, gated_call, passage.node)->policy.call);
}
