#include "call/attempts.h"

#include "call/alarm.h"
#include "call/builder.h"
#include "call/gate.h"
#include "call/rules.h"
#include "executor/admit.h"
#include "executor/follow.h"
#include "os/wall_clock.h"

#include <errno.h>

typedef struct {
    gated_call gate;
    failure *last_failure;
    instant due; /* of its first attempt, or 0 for at once; these two are constant */
    bool is_by_wall_clock;
    call_key *unique_key; /* until it starts; or NULL */
} attempts;

static attempts *attempts_of(call_policy *policy)
{
    return CONTAINER_OF(policy, attempts, gate.policy);
}

/* Counts down to when it is due, and stays at 0. */
static instant time_left(const attempts *self)
{
    instant now = self->due == 0 ? 0 : self->is_by_wall_clock ? wall_clock_now() : clock_now();
    return self->due > now ? self->due - now : 0;
}

/* ---- @unique ---- */

/* For each key, the latest call that has not started. That is the key's `holder` while it is here.
 */
static key_table unstarted;

static void remove_key(key_shard *shard, call_key *key)
{
    key_remove(shard, key);
    key->holder = NULL;
}

/* A merge must not make the call start later, or take it past another call of its line. */
static bool may_merge_into(attempts *self, const attempts *equal)
{
    instant left = time_left(self); /* first, so that a tie counts as no later */
    return !(future_flags(equal->gate.policy.call) & (FUTURE_STARTED | FUTURE_CALLED_OFF)) &&
           time_left(equal) <= left && line_ends_with(&self->gate, &equal->gate, self->due != 0);
}

/* Returns a reference to the call that it may merge into. If there is none and this one
 * `is_accepted`, later ones can merge into it. */
static async_future *find_equal(attempts *self, bool is_accepted)
{
    key_shard *shard = key_shard_for(&unstarted, self->unique_key);
    async_future *equal = NULL;
    lock_acquire(&shard->lock);
    call_key *known = key_find(shard, self->unique_key);
    if (known && may_merge_into(self, known->holder)) {
        equal = async_retain(((attempts *)known->holder)->gate.policy.call);
    } else if (is_accepted) {
        if (known)
            remove_key(shard, known);
        self->unique_key->holder = self;
        key_insert(shard, self->unique_key);
    }
    lock_release(&shard->lock);
    return equal;
}

static void stop_merging(attempts *self)
{
    call_key *key = self->unique_key;
    if (!key)
        return;
    key_shard *shard = key_shard_for(&unstarted, key);
    lock_acquire(&shard->lock);
    if (key->holder)
        remove_key(shard, key);
    lock_release(&shard->lock);
    key_free(key);
    self->unique_key = NULL;
}

void merges_fork(fork_stage stage)
{
    static key_table inherited;
    key_table_fork(&unstarted, &inherited, stage);
}

/* ---- Ending ---- */

/* The arguments go first, since the next call with its key may count on that. */
static void let_go(attempts *self, agenda *later)
{
    async_future *call = self->gate.policy.call;
    call_drop_arguments(call);
    stop_merging(self);
    line_leave(&self->gate, later);
    executor_release(call->executor);
}

static void finish(attempts *self, failure *outcome, agenda *later)
{
    failure_release(self->last_failure);
    if (unlikely(outcome == &failure_dropped)) /* which runs none of the program's code */
        self->gate.policy.call->arguments = ARGUMENTS_NONE;
    let_go(self, later);
    call_finish(self->gate.policy.call, outcome, later);
}

/* For a call that should have run, or run again, and cannot. If its executor persists, it starts
 * afresh from the store. */
static void give_up(attempts *self, async_status why)
{
    async_future *call = self->gate.policy.call;
    call->admission = ADMIT_BY_POLICY;
    self->gate.policy.has_given_up = true;
    if (call_is_called_off(call)) {
        call_refuse(call, NULL);
    } else if (call_may_persist(call)) {
        instant left = time_left(self);
        if (why == ASYNC_CANCELLED)
            line_close(&self->gate);
        executor_hooks.store(
            call, &(async_options){.delay = left > 0 ? (long)(left / MILLISECOND) + 1 : 0});
    } else if (halt.is_on) {
        call_refuse(call, &failure_dropped);
    } else if (self->last_failure) { /* which says more */
        call_refuse(call, failure_retain(self->last_failure));
    } else {
        const char *message = why == ASYNC_CANCELLED ? "shut down before it was due"
                                                     : "no memory or thread for its policies";
        call_refuse(call, call_failure(call, why, message, false));
    }
}

/* A call that could not be stored ends with its own last failure, if it has one. */
static failure *outcome_after_giving_up(attempts *self, failure *outcome)
{
    if (!outcome || outcome->expected || !self->last_failure || outcome == self->last_failure)
        return outcome;
    report_failure(outcome);
    return failure_retain(self->last_failure);
}

/* ---- Between attempts ---- */

/* An inline executor runs the body on the thread that resumes it, which must hold up no other. */
static async_status hold(attempts *self, call_phase phase, instant due)
{
    bool is_ordered = phase == PHASE_HELD_FOR_DELAY && !self->gate.passage.runs;
    async_status status =
        policy_hold(&self->gate.policy, phase, due, is_ordered ? &delay_pool : &timeout_pool);
    if (status != ASYNC_OK)
        give_up(self, status);
    return status;
}

static async_status hold_until_due(attempts *self)
{
    if (!self->gate.policy.follows_wall_clock)
        return hold(self, PHASE_HELD_FOR_DELAY, self->due);
    wall_clock_watch(); /* without it, only a jump forwards goes unseen */
    instant left = time_left(self), now = clock_now();
    return hold(self, PHASE_HELD_FOR_DELAY, left < NEVER - now ? now + left : NEVER);
}

static void hold_for_retry(attempts *self, failure *outcome, long ms)
{
    async_future *call = self->gate.policy.call;
    failure_release(self->last_failure);
    self->last_failure = outcome;
    if (!outcome->is_snooze)
        self->gate.policy.retries++;
    value_forget(call);
    if (call->function->copies && function_retries(call->function))
        copies_restore(call);
    room_weigh(call);
    hold(self, PHASE_HELD_FOR_RETRY, clock_after(ms));
}

static void attempt_ended(call_policy *policy, failure *outcome, agenda *later)
{
    attempts *self = attempts_of(policy);
    outcome = gate_end_attempt(&self->gate, outcome, later);
    long ms = outcome && policy->has_run && policy->may_run_again
                  ? rules_pause_after(policy, outcome)
                  : -1;
    if (self->gate.policy.has_given_up) {
        finish(self, outcome_after_giving_up(self, outcome), later);
    } else if (outcome && !policy->has_run && policy->call->admission == ADMIT_ALWAYS) {
        /* It was accepted once, and that holds. */
        bool lacks_memory = outcome->error.status == ASYNC_NO_MEMORY;
        failure_release(outcome);
        give_up(self, lacks_memory ? ASYNC_NO_MEMORY : ASYNC_CANCELLED);
    } else if (ms >= 0) {
        hold_for_retry(self, outcome, ms);
    } else {
        finish(self, outcome, later);
    }
}

static failure *attempt_starting(call_policy *policy)
{
    stop_merging(attempts_of(policy));
    return gate_start(&attempts_of(policy)->gate);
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
    } else if (policy->follows_wall_clock && time_left(self) > 0) {
        hold_until_due(self);
    } else if (needs_reserve && !(reserve = value_reserve(function))) {
        give_up(self, ASYNC_NO_MEMORY);
    } else {
        if (reserve)
            future_set_inner(call, reserve);
        policy->follows_wall_clock = false;
        call->admission = ADMIT_ALWAYS;
        if (call->decorated)
            decoration_note_retry(call);
        gate_admit(&self->gate);
    }
}

static const policy_steps steps = {.starting = attempt_starting,
                                   .ended = attempt_ended,
                                   .resume = resume,
                                   .end_hold = gate_end_hold,
                                   .excuse = gate_excuse};

/* ---- Merging ---- */

/* If there is a call to merge into, this one goes on as a plain future that follows it. */
static bool merges(attempts *self, bool is_accepted)
{
    async_future *call = self->gate.policy.call;
    async_future *equal = self->unique_key ? find_equal(self, is_accepted) : NULL;
    if (!equal)
        return false;
    if (call->owes_outcome) { /* the other has come while this one waited for room */
        room_return(call);
        executor_lock(call->executor);
        call_count(call, COUNT_CANCELLED);
        progress_note(call->executor);
        executor_unlock(call->executor);
    }
    agenda later;
    agenda_begin(&later);
    let_go(self, &later);
    call->has_policy = false;
    if (future_is_private(future_flags(call))) {
        async_release(equal);
        call_finish(call, NULL, &later);
    } else {
        future_follow(call, equal, NULL, &later);
    }
    agenda_end(&later);
    return true;
}

/* No call merges into one that may yet be rejected, or that waits for room. */
static async_status admit_unique(attempts *self)
{
    if (merges(self, false))
        return ASYNC_OK;
    agenda later;
    agenda_begin(&later);
    async_status status;
    if (executor_accept(self->gate.policy.call, &status) && !merges(self, true))
        gate_enter(&self->gate, &later);
    agenda_end(&later);
    return status;
}

/* ---- Beginning ---- */

static async_status begin(async_future *call, const async_options *options)
{
    const async_abi_policies *policies = call->function->policies;
    bool is_unique = policies && policies->unique_key;
    call_set_priority(call, priority_of(call->function, options->priority));
    /* Calls merge only within one priority, so each has a realm of its own. */
    const char *realm = is_unique ? (const char *)policies + (call->priority - PRIORITY_LOW) : NULL;
    call_key *key = is_unique ? key_of(call, policies->unique_key, realm) : NULL;
    attempts *self =
        !is_unique || key ? gate_attach(call, &steps, sizeof *self, options->timeout) : NULL;
    if (!self) {
        key_free(key);
        return admit_or_refuse(
            call, call_failure(call, ASYNC_NO_MEMORY, "no memory for the call", false));
    }
    executor_retain(call->executor); /* it may be destroyed while the call follows a future */
    self->unique_key = key;
    self->gate.policy.may_run_again = function_retries(call->function);
    if (options->at != 0 && wall_clock_now() < options->at * SECOND) {
        self->gate.policy.follows_wall_clock = self->is_by_wall_clock = true;
        self->due = options->at * SECOND;
    } else if (options->delay > 0) {
        self->due = clock_after(options->delay);
    }
    if (self->due == 0)
        return is_unique ? admit_unique(self) : gate_admit(&self->gate);
    if (merges(self, true))
        return ASYNC_OK;
    line_expect(&self->gate);
    return hold_until_due(self);
}

async_status attempts_begin(async_future *call, const async_options *options)
{
    int saved = errno;
    async_status status = begin(call, options);
    errno = saved;
    return status;
}
