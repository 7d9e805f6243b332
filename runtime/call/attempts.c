#include "call/attempts.h"

#include "call/alarm.h"
#include "call/builder.h"
#include "call/gate.h"
#include "call/rules.h"
#include "future/report.h"
#include "os/wall_clock.h"

typedef struct {
    gated_call gate;
    failure *last_failure;
    instant due; /* of its first attempt, by the wall clock if the policy follows that; then 0 */
    call_key *own_key;  /* under the lock of `unstarted` */
    list_node merges;   /* the only one among that key's calls */
    bool has_merged;    /* another call has merged into it; under that lock too */
    bool is_readmitted; /* for that one's sake, after a rejection */
    bool is_being_stored;
    int64_t stored_id;
} attempts;

static const policy_steps steps;

static attempts *attempts_of(call_policy *policy)
{
    return CONTAINER_OF(policy, attempts, gate.policy);
}

/* ---- Merging ---- */

static struct {
    lock lock;
    key_table calls;
} unstarted;

/* Returns a reference to the call that this one merges into; or NULL, and takes over `key`. */
static async_future *find_equal(attempts *self, call_key *key)
{
    lock_acquire(&unstarted.lock);
    call_key *known = key_table_intern(&unstarted.calls, key, true);
    attempts *first = known != key ? CONTAINER_OF(known->calls.first, attempts, merges) : NULL;
    async_future *equal = first ? first->gate.policy.call : NULL;
    if (first && !(future_state(equal) & (FUTURE_STARTED | FUTURE_CANCELLED | FUTURE_SETTLED))) {
        async_retain(equal);
        first->has_merged = true;
    } else {
        if (first)
            first->own_key = NULL;
        known->calls = (list){0};
        list_append(&known->calls, &self->merges);
        self->own_key = known;
        equal = NULL;
    }
    lock_release(&unstarted.lock);
    if (known != key)
        key_free(key);
    return equal;
}

static void stop_merging(attempts *self)
{
    const async_abi_policies *policies = self->gate.policy.call->function->policies;
    if (!policies || !policies->unique_key)
        return;
    lock_acquire(&unstarted.lock);
    call_key *key = self->own_key;
    if (key)
        key_table_remove(&unstarted.calls, key);
    self->own_key = NULL;
    lock_release(&unstarted.lock);
    key_free(key);
}

/* The call with a @unique key that this thread is admitting for the first time, or NULL. */
static THREAD_LOCAL const attempts *admitting;

/* Another call may merge into it before its executor has answered. That one has been accepted. */
static bool is_owed_a_run(attempts *self, const failure *outcome)
{
    if (admitting != self || !outcome || outcome->error.status != ASYNC_REJECTED ||
        self->gate.policy.has_run || self->gate.policy.call->essential)
        return false;
    lock_acquire(&unstarted.lock);
    bool is_owed = self->has_merged;
    if (!is_owed) /* none merges from here on */
        future_mark(self->gate.policy.call, FUTURE_STARTED);
    lock_release(&unstarted.lock);
    return is_owed;
}

static async_status admit_unique(attempts *self)
{
    async_future *call = async_retain(self->gate.policy.call);
    const attempts *outer = admitting;
    admitting = self;
    self->gate.policy.keeps_arguments = true;
    async_status status = gate_admit(&self->gate);
    admitting = outer;
    if (status == ASYNC_REJECTED && self->is_readmitted)
        status = ASYNC_OK;
    async_release(call);
    return status;
}

/* It goes on as a plain future that follows the other. Its policy has not begun to act. */
static void merge(attempts *self, async_future *equal)
{
    async_future *call = self->gate.policy.call;
    call_release_arguments(call);
    gate_leave(&self->gate, NULL);
    executor_release(call->executor);
    if (future_is_private(atomic_fetch_and(&call->state, ~(unsigned long)FUTURE_HAS_POLICY))) {
        async_release(call);
        async_release(equal);
        return;
    }
    agenda later = {0};
    follow_and_pass_cancels(call, equal, NULL, &later);
    agenda_run(&later);
}

void attempts_fork(fork_stage stage)
{
    static key_table inherited;
    lock_fork(&unstarted.lock, stage);
    if (stage == FORK_CHILD)
        key_table_abandon(&unstarted.calls, &inherited);
}

/* ---- Ending ---- */

static void note_outcome(attempts *self, failure *outcome)
{
    failure_release(self->last_failure);
    self->last_failure = outcome;
}

static void finish(attempts *self, agenda *later)
{
    async_future *call = self->gate.policy.call;
    if (self->gate.policy.keeps_arguments)
        call_release_arguments(call);
    stop_merging(self);
    gate_leave(&self->gate, later);
    executor_release(call->executor);
    policy_finish(&self->gate.policy, self->last_failure, later);
}

static int64_t time_now(const attempts *self)
{
    return self->gate.policy.follows_wall_clock ? wall_clock_now() : clock_now();
}

/* For a call that should have run, or run again, and cannot. If its executor persists, it starts
 * afresh from the store. */
static void give_up(attempts *self, async_status why)
{
    async_future *call = self->gate.policy.call;
    bool is_wanted = !(future_state(call) & (FUTURE_CANCELLED | FUTURE_SETTLED));
    call->essential = false;
    self->gate.policy.has_run = false;
    self->is_being_stored = true;
    if (self->stored_id != 0 && why == ASYNC_CANCELLED) {
        call_refuse(call, NULL);
    } else if (is_wanted && call_may_persist(call)) {
        instant left = self->due != 0 ? self->due - time_now(self) : 0;
        if (why == ASYNC_CANCELLED)
            gate_close_line(&self->gate);
        executor_hooks.store(
            call, &(async_options){.delay = left > 0 ? (long)(left / MILLISECOND) + 1 : 0});
    } else {
        call_refuse(call, self->last_failure
                              ? failure_retain(self->last_failure) /* which says more */
                              : call_failure(call, why,
                                             why == ASYNC_CANCELLED
                                                 ? "shut down before it was due"
                                                 : "no memory or thread for its policies",
                                             false));
    }
}

/* A call that could not be stored ends with its own last failure, if it has one. */
static void finish_given_up(attempts *self, failure *outcome, agenda *later)
{
    if (!outcome || outcome->error.status == ASYNC_STORED || !self->last_failure)
        note_outcome(self, outcome);
    else if (outcome->expected || outcome == self->last_failure)
        failure_release(outcome);
    else
        report_failure(outcome);
    finish(self, later);
}

/* ---- Between attempts ---- */

/* An inline executor runs the body on the thread that resumes it, which must hold up no other. */
static async_status hold(attempts *self, hold_reason reason, instant due)
{
    bool is_ordered =
        reason == HELD_FOR_DELAY && self->gate.policy.call->executor->config.kind != ASYNC_INLINE;
    self->gate.policy.reason = (uint8_t)reason;
    async_status status =
        policy_hold(&self->gate.policy, due, is_ordered ? &delay_pool : &timeout_pool);
    if (status != ASYNC_OK)
        give_up(self, status);
    return status;
}

static async_status hold_until_due(attempts *self)
{
    if (!self->gate.policy.follows_wall_clock)
        return hold(self, HELD_FOR_DELAY, self->due);
    wall_clock_watch(); /* without it, only a jump forwards goes unseen */
    instant left = self->due - wall_clock_now(), now = clock_now();
    return hold(self, HELD_FOR_DELAY, left < NEVER - now ? now + left : NEVER);
}

/* A stored call can snooze. */
static bool may_run_again(const attempts *self)
{
    return function_retries(self->gate.policy.call->function) || self->stored_id != 0;
}

static void attempt_ended(call_policy *policy, failure *outcome, agenda *later)
{
    attempts *self = attempts_of(policy);
    async_future *call = policy->call;
    outcome = gate_end_attempt(&self->gate, outcome, later);
    if (self->is_being_stored) {
        finish_given_up(self, outcome, later);
        return;
    }
    if (!policy->has_run && call->essential && outcome) { /* it was accepted once, and that holds */
        async_status why =
            outcome->error.status == ASYNC_NO_MEMORY ? ASYNC_NO_MEMORY : ASYNC_CANCELLED;
        failure_release(outcome);
        give_up(self, why);
        return;
    }
    if (is_owed_a_run(self, outcome)) {
        failure_release(outcome);
        call->essential = true;
        self->is_readmitted = gate_admit(&self->gate) == ASYNC_OK;
        return;
    }
    note_outcome(self, outcome);
    long ms = policy->has_run && policy->keeps_arguments ? rules_pause_after(call, outcome) : -1;
    if (ms < 0) {
        finish(self, later);
        return;
    }
    if (!outcome->is_snooze)
        call->retries++;
    value_forget(call);
    if (call->function->copies && function_retries(call->function))
        copies_restore(call);
    hold(self, HELD_FOR_RETRY, clock_after(ms));
}

static failure *attempt_starting(call_policy *policy)
{
    attempts *self = attempts_of(policy);
    stop_merging(self);
    failure *why = gate_start(&self->gate);
    if (!why)
        policy->keeps_arguments = may_run_again(self);
    return why;
}

static void resume(call_policy *policy)
{
    attempts *self = attempts_of(policy);
    async_future *call = policy->call;
    const async_abi_function *function = call->function;
    bool needs_reserve = function->returns_future && function->result.drop;
    async_future *reserve = NULL;
    if (policy_is_called_off(policy)) {
        give_up(self, ASYNC_CANCELLED);
    } else if (policy->follows_wall_clock && wall_clock_now() < self->due) {
        hold_until_due(self);
    } else if (needs_reserve && !(reserve = value_reserve(function))) {
        give_up(self, ASYNC_NO_MEMORY);
    } else {
        if (reserve)
            future_set_inner(call, reserve);
        self->due = 0;
        policy->follows_wall_clock = false;
        call->essential = true;
        policy->keeps_arguments = true; /* until it starts, since give_up() needs them */
        if (call->decorated)
            decoration_note_retry(call);
        gate_admit(&self->gate);
    }
}

static const policy_steps steps = {
    .ended = attempt_ended, .starting = attempt_starting, .resume = resume, .screen = gate_screen};

/* ---- Beginning ---- */

static attempts *attach(async_future *call, long timeout_ms, bool has_started)
{
    attempts *self = gate_attach(call, &steps, sizeof *self, timeout_ms, has_started);
    if (self) {
        executor_retain(call->executor); /* it may be destroyed while the call waits for a time */
        self->gate.policy.keeps_arguments = function_retries(call->function);
    }
    return self;
}

async_status attempts_begin(async_future *call, const async_options *options, int64_t stored_id)
{
    const async_abi_policies *policies = call->function->policies;
    bool merges = policies && policies->unique_key;
    call_key *key = merges ? key_of(call, policies->unique_key, policies) : NULL;
    attempts *self = !merges || key ? attach(call, options->timeout, false) : NULL;
    if (!self) {
        key_free(key);
        return admit_or_refuse(
            call, call_failure(call, ASYNC_NO_MEMORY, "no memory for the call", false));
    }
    async_future *equal = key ? find_equal(self, key) : NULL;
    if (equal) {
        merge(self, equal);
        return ASYNC_OK;
    }
    self->stored_id = stored_id;
    self->gate.policy.keeps_arguments = may_run_again(self);
    self->gate.policy.follows_wall_clock = options->at != 0;
    self->due = options->at != 0     ? options->at * SECOND
                : options->delay > 0 ? clock_after(options->delay)
                                     : 0;
    if (options->at != 0 ? wall_clock_now() < self->due : self->due != 0)
        return hold_until_due(self);
    self->due = 0;
    self->gate.policy.follows_wall_clock = false;
    return merges ? admit_unique(self) : gate_admit(&self->gate);
}

void attempts_begin_retrying(async_future *call)
{
    attempts *self = attach(call, 0, true);
    if (self)
        self->gate.policy.has_run = true;
}

int64_t attempts_stored_id(const async_future *call)
{
    call_policy *policy = call_policy_of(call);
    return policy && policy->steps == &steps ? attempts_of(policy)->stored_id : 0;
}
