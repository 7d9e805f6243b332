#include "call/gate.h"

#include "call/alarm.h"
#include "call/rules.h"
#include "executor/admit.h"
#include "future/body.h"
#include "future/describe.h"

/* ---- @timeout ---- */

static void time_out(timed_action *alarm);

/* Sets the next alarm, unless the attempt has ended since `previous` was set. */
static bool set_alarm(gated_call *self, const timed_action *previous, long ms)
{
    timed_action *alarm = action_new(self->policy.call, &timeout_pool, time_out);
    lock_acquire(watch_lock(self->policy.call));
    bool is_set = alarm && self->timeout == previous && timer_set(&alarm->alarm, clock_after(ms));
    if (self->timeout == previous)
        self->timeout = is_set ? alarm : NULL;
    lock_release(watch_lock(self->policy.call));
    if (!is_set)
        action_discard(alarm);
    return is_set;
}

/* The first alarm interrupts the attempt, and the second tells of one that has not noticed. */
static void time_out(timed_action *alarm)
{
    enum { LEAST_GRACE_MS = 1000 };
    async_future *call = alarm->subject;
    gated_call *self = (gated_call *)call_policy_of(call);
    lock_acquire(watch_lock(call));
    bool goes_on = self->timeout == alarm;
    bool is_second = goes_on && (future_mark(call, FUTURE_TIMED_OUT) & FUTURE_TIMED_OUT);
    if (is_second)
        self->timeout = NULL;
    async_future *returned =
        goes_on && call_phase_of(call) == PHASE_FOLLOWING ? async_retain(call->inner) : NULL;
    lock_release(watch_lock(call));
    if (is_second) {
        report_failure(describe_briefly(
            call, ASYNC_TIMEOUT,
            "it is still running long after its timeout; it should test async_interrupted()",
            false));
    } else if (goes_on) {
        scope_wake_interrupted();
        if (returned)
            async_cancel(returned, true);
        set_alarm(self, alarm,
                  self->timeout_ms > LEAST_GRACE_MS ? self->timeout_ms : LEAST_GRACE_MS);
    }
    async_release(returned);
}

/* Takes over the attempt's outcome, and returns that as the timeout has made it. */
static failure *end_timeout(gated_call *self, failure *outcome)
{
    async_future *call = self->policy.call;
    lock_acquire(watch_lock(call));
    timed_action *unused = action_replace(&self->timeout, NULL);
    unsigned long flags = future_unmark(call, FUTURE_TIMED_OUT);
    lock_release(watch_lock(call));
    action_discard(unused);
    /* The timeout has cancelled the future that the body returned. */
    if ((flags & FUTURE_TIMED_OUT) && !(flags & FUTURE_CALLED_OFF) && outcome &&
        outcome->error.status == ASYNC_CANCELLED) {
        failure_release(outcome);
        return call_timed_out(call);
    }
    return outcome;
}

/* ---- An attempt's steps ---- */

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
    permit_answer answer = call_may_persist(call) && line_is_closed(self)
                               ? PERMIT_DENIED
                               : permit_ask(self, FOR_LINE, later);
    if (answer == PERMIT_GRANTED)
        answer = permit_ask(self, FOR_LIMIT, later);
    if (answer == PERMIT_GRANTED)
        executor_dispatch(call);
    else if (answer == PERMIT_DENIED)
        call_shut_out(call);
}

static void pass(watcher *passage, agenda *later)
{
    gate_enter(CONTAINER_OF(passage, gated_call, passage), later);
}

void gate_give_way(async_future *call, agenda *later)
{
    gated_call *self = (gated_call *)call_policy_of(call);
    permit_return(self, FOR_LIMIT, later);
    self->has_given_way = true;
    agenda_add(later, &self->passage);
}

void *gate_attach(async_future *call, const policy_steps *steps, size_t size, long timeout_ms)
{
    const async_abi_policies *policies = call->function->policies;
    const async_abi_numbers *numbers = rules_of(call->function);
    bool is_serial = policies && policies->serial_key, is_limited = rules_are_limited(numbers);
    call_key *limit = is_limited ? limit_of(call->function) : NULL;
    call_key *key = is_serial ? key_of(call, policies->serial_key, call->executor) : NULL;
    bool is_ready = (limit || !is_limited) && (key || !is_serial);
    gated_call *self = is_ready ? policy_attach(call, steps, size) : NULL;
    if (!self) {
        key_free(key);
        return NULL;
    }
    if (key)
        permit_require(self, FOR_LINE, key);
    if (limit)
        permit_require(self, FOR_LIMIT, limit);
    self->passage.fire = pass;
    self->passage.runs = call->executor->kind->runs_on_caller ? call : NULL;
    self->timeout_ms = timeout_ms > 0 ? timeout_ms : numbers->timeout;
    return self;
}

async_status gate_admit(gated_call *self)
{
    self->policy.has_run = self->has_given_way = false;
    if (!self->policy.needs_permits)
        return executor_admit(self->policy.call);
    agenda later;
    agenda_begin(&later);
    async_status status;
    if (executor_accept(self->policy.call, &status))
        gate_enter(self, &later);
    agenda_end(&later);
    return status;
}

failure *gate_start(gated_call *self)
{
    if (self->timeout_ms > 0 && !set_alarm(self, NULL, self->timeout_ms))
        return no_memory_for(self->policy.call);
    limit_note_start(self);
    return NULL;
}

failure *gate_end_attempt(gated_call *self, failure *outcome, agenda *later)
{
    permit_return(self, FOR_LIMIT, later);
    return self->timeout_ms > 0 ? end_timeout(self, outcome) : outcome;
}

bool gate_end_hold(call_policy *policy)
{
    if (!phase_is_held_at_gate(call_phase_of(policy->call)))
        return policy_end_hold(policy);
    bool is_taken = permit_take_held((gated_call *)policy);
    if (is_taken)
        call_refuse(policy->call, NULL);
    return is_taken;
}

void gate_excuse(call_policy *policy, agenda *later)
{
    gate_end_attempt((gated_call *)policy, NULL, later);
    line_leave((gated_call *)policy, later);
}

/* ---- Shutdown ---- */

typedef struct {
    list calls; /* of `passage` nodes */
    bool keeps_order;
} collection;

/* If so, it must be stored before those behind it, and as it ends it lets the next one be. */
static bool holder_may_yet_be_stored(const call_key *line)
{
    const async_future *holder = LIST_ITEM(line->turnstile.holders.first, permit, node)->call;
    call_phase phase = call_phase_of(holder);
    return phase != PHASE_FOLLOWING &&
           (phase != PHASE_RUNNING || function_retries(holder->function));
}

static visit_step collect(call_policy *held, instant due, void *context)
{
    (void)due;
    collection *found = context;
    gated_call *self = (gated_call *)held;
    if (found->keeps_order && call_phase_of(held->call) == PHASE_HELD_FOR_KEY &&
        holder_may_yet_be_stored(self->permits[FOR_LINE].key))
        return VISIT_NEXT_LIST;
    if (call_is_spared(held->call))
        return VISIT_ON;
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
