#include "store/lease.h"

#include "base/text.h"
#include "base/timer.h"
#include "call/alarm.h"
#include "call/attempts.h"
#include "call/gate.h"
#include "call/rules.h"
#include "executor/declared.h"
#include "executor/decoration.h"
#include "future/body.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/group_commit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_AHEAD = 128, /* calls claimed beyond those that can start */
    WINDOW_MS = 50,   /* over which an executor's speed is counted */
    LONGEST_WAIT_MS = 1000,
    SETBACK_MS = 1000,       /* after a lack of memory */
    ISOLATION_MS = 250,      /* after one death; eight times as long after each further one */
    LONGEST_DRAIN_MS = 2000, /* of the others, before a suspect starts all the same */
    WATCH_MS = 500,
    DEFAULT_CRASHES = 3,
};

/* Under the lock of `leases`, but for the executor. */
struct lease_quota {
    list_node node;
    async_executor *executor;
    int running, dropped;
    int64_t window;
    int ended[2]; /* in that window, and in the one before */
};

typedef enum { LEASE_WAITING, LEASE_RUNNING, LEASE_DROPPED, LEASE_WITHDRAWN } lease_state;

/* It becomes its own outcome, so that ending needs no memory. */
struct lease {
    store_outcome outcome;
    char error[512];
    signature reader; /* of the function, if the row does not fit that */
    bool has_serial_key, is_limited;
    lease_quota *quota;
    async_future *call;
    int64_t claimed_at;

    /* Under the lock of `leases`. */
    list_node node;
    lease_state state;
    int64_t confirmed_at;
    bool is_lost, is_excused;
};

typedef struct {
    gated_call gate;
    lease *lease;
    int64_t id;
} stored_call;

static struct {
    lock lock;
    list all; /* in the order of their claims */
    list quotas;
    bool is_stopped;
    bool is_watching;
    timer_alarm watch;

    lease *suspect;
    bool has_suspect_started;
    bool follows_suspect; /* the next row is likely to be one too */
    long isolation_ms;
    instant isolation_end; /* of the wait for others to end, and then of its time alone */

    void (*_Atomic on_acknowledge)(long due_in);
} leases;

/* The call that this thread is telling the error handler of. */
static THREAD_LOCAL int64_t reported_id;

static lease *lease_at(list_node *node)
{
    return CONTAINER_OF(node, lease, node);
}

void leases_on_acknowledge(void (*notify)(long due_in))
{
    leases.on_acknowledge = notify;
}

bool leases_exist(void)
{
    lock_acquire(&leases.lock);
    bool exist = leases.all.first != NULL;
    lock_release(&leases.lock);
    return exist;
}

/* ---- How many to claim ---- */

lease_quota *leases_quota_of(async_executor *executor, bool may_add)
{
    lock_acquire(&leases.lock);
    list_node *node = leases.quotas.first;
    while (node && CONTAINER_OF(node, lease_quota, node)->executor != executor)
        node = node->next;
    lease_quota *quota = node ? CONTAINER_OF(node, lease_quota, node) : NULL;
    if (!quota && may_add && (quota = calloc(1, sizeof *quota))) {
        quota->executor = executor;
        list_append(&leases.quotas, &quota->node);
    }
    lock_release(&leases.lock);
    return quota;
}

/* Needs the lock. */
static void advance_window(lease_quota *quota)
{
    int64_t window = spin_clock() / (WINDOW_MS * MILLISECOND);
    if (window != quota->window) {
        quota->ended[1] = window == quota->window + 1 ? quota->ended[0] : 0;
        quota->ended[0] = 0;
        quota->window = window;
    }
}

/* Needs the lock. A suspect cannot keep the others out for ever, since it may be innocent. */
static bool is_isolating(void)
{
    return leases.suspect && (!leases.has_suspect_started || clock_now() < leases.isolation_end);
}

int leases_reserve(lease_quota *quota, int wanted)
{
    int threads = room_concurrency(quota->executor);
    lock_acquire(&leases.lock);
    advance_window(quota);
    int ahead = quota->ended[0] + quota->ended[1] - threads;
    /* Later calls must not pass those that are on their way back. */
    bool may_claim = !leases.is_stopped && quota->dropped == 0 && !is_isolating();
    wanted = leases.follows_suspect ? 1 : wanted;
    lock_release(&leases.lock);
    ahead = ahead < 0 ? 0 : ahead > MOST_AHEAD ? MOST_AHEAD : ahead;
    return may_claim ? room_reserve(quota->executor, wanted, threads + ahead) : 0;
}

/* ---- Ending ---- */

static void acknowledge(lease *self, outcome_kind kind, long delay, const async_error *error)
{
    self->outcome.kind = kind;
    self->outcome.delay = delay;
    bool has_ended = kind == OUTCOME_DONE || kind == OUTCOME_DEAD;
    self->outcome.ends_turn = self->has_serial_key && has_ended;
    long due_in = self->outcome.ends_turn || self->is_limited ? 0 : has_ended ? -1 : delay;
    if (error) {
        snprintf(self->error, sizeof self->error, "%s (code %d)", error->message, error->code);
        utf8_repair(self->error, strlen(self->error));
        self->outcome.error = self->error;
    }
    lease_quota *quota = self->quota;
    int64_t id = self->outcome.id;
    lock_acquire(&leases.lock);
    if (list_is_linked(&self->node))
        list_remove(&leases.all, &self->node);
    if (leases.suspect == self)
        leases.suspect = NULL;
    advance_window(quota);
    quota->ended[0] += self->state == LEASE_RUNNING;
    quota->running -= self->state == LEASE_RUNNING;
    quota->dropped -= self->state >= LEASE_DROPPED;
    group_commit_add_outcome(&self->outcome); /* so that it is always in one of the two lists */
    lock_release(&leases.lock);
    if (kind != OUTCOME_UNCLAIM)
        room_unreserve(quota->executor, 1);

    void (*notify)(long) = leases.on_acknowledge;
    if (notify)
        notify(due_in);
    if (error && kind != OUTCOME_RETRY) {
        reported_id = id;
        report_error(error);
        reported_id = 0;
    }
}

void lease_unclaim(lease *self)
{
    acknowledge(self, OUTCOME_UNCLAIM, 0, NULL);
}

static lease *lease_of(call_policy *policy)
{
    return CONTAINER_OF(policy, stored_call, gate.policy)->lease;
}

static void call_ended(call_policy *policy, failure *outcome, agenda *later)
{
    lease *self = lease_of(policy);
    lock_acquire(&leases.lock);
    bool is_cut_off = self->is_lost || executor_is_stopping(self->quota->executor);
    lock_release(&leases.lock);
    gated_call *gate = &CONTAINER_OF(policy, stored_call, gate.policy)->gate;
    outcome = gate_end_attempt(gate, outcome, later);
    line_leave(gate, later); /* between attempts, the store keeps its place */
    long pause = rules_pause_after(policy, outcome);
    if (!outcome)
        acknowledge(self, OUTCOME_DONE, 0, NULL);
    else if (outcome->is_snooze)
        acknowledge(self, OUTCOME_RELEASE, pause, NULL);
    else if (!outcome_uses_attempt(outcome) || is_cut_off)
        acknowledge(self, OUTCOME_RELEASE,
                    outcome->error.status == ASYNC_NO_MEMORY ? SETBACK_MS : 0, NULL);
    else
        acknowledge(self, pause >= 0 ? OUTCOME_RETRY : OUTCOME_DEAD, pause >= 0 ? pause : 0,
                    &outcome->error);
    failure_release(outcome);
    call_finish(policy->call, NULL, later);
}

/* ---- Giving back ---- */

/* Needs the lock. Keeps this call from starting, and its executor's later ones, which would pass
 * it. */
static void drop_from(lease *first)
{
    for (list_node *node = &first->node; node; node = node->next) {
        lease *each = lease_at(node);
        if (each->quota == first->quota && each->state == LEASE_WAITING) {
            each->state = LEASE_DROPPED;
            each->quota->dropped++;
        }
    }
}

/* Takes over the lock. Cancelling ends a call, so that must happen without it. */
static void withdraw_dropped(void)
{
    for (list_node *node = leases.all.first; node;) {
        lease *each = lease_at(node);
        if (each->state != LEASE_DROPPED) {
            node = node->next;
            continue;
        }
        each->state = LEASE_WITHDRAWN;
        async_future *call = async_retain(each->call);
        lock_release(&leases.lock);
        async_cancel(call, false);
        async_release(call);
        lock_acquire(&leases.lock);
        node = leases.all.first;
    }
    lock_release(&leases.lock);
}

/* Those that wait only for plain calls stay, or a busy executor would never get to them. */
void leases_give_back_stalled(void)
{
    int64_t limit = clock_since_boot() - LONGEST_WAIT_MS * MILLISECOND;
    lock_acquire(&leases.lock);
    for (list_node *place = leases.quotas.first; place; place = place->next) {
        lease_quota *quota = CONTAINER_OF(place, lease_quota, node);
        int free_threads = room_concurrency(quota->executor) - quota->running;
        for (list_node *node = leases.all.first; node; node = node->next) {
            lease *each = lease_at(node);
            if (each->quota == quota && each->state == LEASE_WAITING && free_threads-- <= 0 &&
                each->claimed_at < limit)
                drop_from(each);
        }
    }
    withdraw_dropped();
}

/* A call that itself ends the process, by exit(), has no excuse. */
void leases_stop(void)
{
    lock_acquire(&leases.lock);
    leases.is_stopped = true;
    for (list_node *node = leases.all.first; node; node = node->next) {
        lease *each = lease_at(node);
        const scope *own = current_scope;
        while (own && own->call != each->call)
            own = own->outer;
        each->is_excused = !own;
        if (each->state == LEASE_WAITING)
            drop_from(each);
    }
    withdraw_dropped();
}

/* ---- Keeping and losing ---- */

/* Needs the lock. */
static void lose(lease *self)
{
    self->is_lost = true;
    if (self->state == LEASE_WAITING) {
        drop_from(self);
    } else if (self->state == LEASE_RUNNING) {
        future_mark(self->call, FUTURE_INTERRUPT);
        scope_wake_interrupted();
    }
}

static bool is_older_than(const lease *self, long ms)
{
    return clock_since_boot() - self->confirmed_at > ms * MILLISECOND;
}

/* Needs the lock. If a suspect that cannot be alone brings the process down, the calls beside it
 * are put off for a moment, so that it is alone next time. */
static bool is_excused(const lease *self)
{
    return self->is_excused || (is_isolating() && self != leases.suspect);
}

void leases_prepare_renewal(store_upkeep *upkeep)
{
    lock_acquire(&leases.lock);
    size_t count = 0;
    for (list_node *node = leases.all.first; node; node = node->next)
        count++;
    upkeep->renewals = count > 0 ? malloc(count * sizeof *upkeep->renewals) : NULL;
    for (list_node *node = leases.all.first; node && upkeep->renewals; node = node->next) {
        const lease *each = lease_at(node);
        upkeep->renewals[upkeep->renewal_count++] =
            (store_renewal){each->outcome.id, each->outcome.token, is_excused(each), false};
    }
    lock_release(&leases.lock);
}

/* Both lists are in the order of the claims. Some leases have ended since, and new ones follow. */
void leases_finish_renewal(store_upkeep *upkeep, bool is_committed, int64_t asked_at)
{
    lock_acquire(&leases.lock);
    list_node *node = leases.all.first;
    for (size_t i = 0; i < upkeep->renewal_count && node && is_committed; i++) {
        const store_renewal *renewal = &upkeep->renewals[i];
        lease *each = lease_at(node);
        if (each->outcome.id != renewal->id || each->outcome.token != renewal->token)
            continue;
        if (renewal->is_kept)
            each->confirmed_at = asked_at;
        else
            lose(each);
        node = node->next;
    }
    withdraw_dropped();
    free(upkeep->renewals);
}

/* A process that is cut off cannot be told that its leases have ended. This runs on the timer,
 * since the poller is then waiting for the store. */
static void watch_leases(timer_alarm *alarm)
{
    lock_acquire(&leases.lock);
    for (list_node *node = leases.all.first; node; node = node->next) {
        if (!lease_at(node)->is_lost &&
            is_older_than(lease_at(node), connection_driver()->lease_ms - WATCH_MS))
            lose(lease_at(node));
    }
    leases.is_watching = leases.all.first && timer_set(alarm, clock_after(WATCH_MS));
    lock_release(&leases.lock);
}

void leases_stop_watching(void)
{
    timer_cancel(&leases.watch);
}

/* ---- Starting ---- */

/* No process takes a lease from a live one that has renewed it within half its length. */
static failure *starting(call_policy *policy)
{
    lease *self = lease_of(policy);
    lock_acquire(&leases.lock);
    if (self->state == LEASE_WAITING && is_older_than(self, connection_driver()->lease_ms / 2))
        drop_from(self);
    bool starts = self->state == LEASE_WAITING;
    if (starts) {
        self->state = LEASE_RUNNING;
        self->quota->running++;
    }
    lock_release(&leases.lock);
    return starts ? gate_start(&CONTAINER_OF(policy, stored_call, gate.policy)->gate)
                  : failure_plain(ASYNC_CANCELLED);
}

static void resume_suspect(call_policy *policy)
{
    if (policy_is_called_off(policy))
        call_refuse(policy->call, failure_plain(ASYNC_CANCELLED));
    else
        gate_admit(&CONTAINER_OF(policy, stored_call, gate.policy)->gate);
}

static const policy_steps stored_steps = {.ended = call_ended,
                                          .starting = starting,
                                          .resume = resume_suspect,
                                          .end_hold = gate_end_hold,
                                          .excuse = gate_excuse};

suspect_state leases_suspect(void)
{
    lock_acquire(&leases.lock);
    suspect_state state = NO_SUSPECT_WAITS;
    if (leases.suspect && !leases.has_suspect_started)
        state = !leases.all.first->next || leases.isolation_end <= clock_now() ? SUSPECT_IS_READY
                                                                               : SUSPECT_WAITS;
    lock_release(&leases.lock);
    return state;
}

void leases_start_suspect(void)
{
    lock_acquire(&leases.lock);
    async_future *call = leases.suspect ? async_retain(leases.suspect->call) : NULL;
    leases.has_suspect_started = true;
    leases.isolation_end = clock_after(leases.isolation_ms);
    lock_release(&leases.lock);
    if (call)
        policy_end_hold(call_policy_of(call));
    async_release(call);
}

/* Returns false if the call must go back. */
static bool list_lease(lease *self, int deaths)
{
    lock_acquire(&leases.lock);
    bool is_listed = !leases.is_stopped && self->quota->dropped == 0 && !is_isolating();
    if (is_listed) {
        list_append(&leases.all, &self->node);
        leases.follows_suspect = deaths > 0;
    }
    if (is_listed && deaths > 0) {
        leases.suspect = self;
        leases.has_suspect_started = false;
        leases.isolation_ms = (long)ISOLATION_MS << 3 * (deaths < 5 ? deaths - 1 : 4);
        leases.isolation_end = clock_after(deaths > 1 ? LONGEST_DRAIN_MS : ISOLATION_MS);
    }
    if (is_listed && !leases.is_watching && connection_driver()->is_remote) {
        leases.watch.ring = watch_leases;
        leases.is_watching = timer_set(&leases.watch, clock_after(WATCH_MS));
    }
    lock_release(&leases.lock);
    return is_listed;
}

lease *lease_new(lease_quota *quota, int64_t token, int64_t asked_at)
{
    lease *self = malloc(sizeof *self);
    if (self)
        *self = (lease){.outcome.token = token,
                        .quota = quota,
                        .claimed_at = asked_at,
                        .confirmed_at = asked_at};
    return self;
}

/* Acknowledges a row that does not get as far as a call. */
static void refuse(lease *self, const async_abi_stored *stored, async_status status,
                   const char *message)
{
    self->reader = signature_of_reader(stored);
    self->outcome.signature = self->reader.text;
    acknowledge(self, status == ASYNC_WRONG_TYPE ? OUTCOME_UNFIT : OUTCOME_DEAD, 0,
                &(async_error){status, 0, message, stored->function->name, "",
                               self->quota->executor->name});
}

/* An inline executor would run it on the poller, which must stay free to renew leases. */
static stored_call *bind(async_future *call, async_executor *executor, const store_row *row)
{
    call->admission =
        ADMIT_ALWAYS; /* it had capacity a moment ago, and must not be stored a second time */
    failure *why = NULL;
    if (executor->config.kind == ASYNC_INLINE)
        executor = declared_resolve(&timeout_pool, &why);
    failure_release(why);
    call->executor = executor;
    if (!executor || (executor->has_decorator && !decoration_add(call)))
        return NULL;
    char *context = row->context && call->decorated ? codec_unquote(row->context) : NULL;
    if (call->decorated)
        decoration_load(call, context);
    free(context);
    return gate_attach(call, &stored_steps, sizeof(stored_call), row->timeout);
}

void lease_start(lease *self, const async_abi_stored *stored, bool is_own, const store_row *row)
{
    const async_abi_numbers *numbers = rules_of(stored->function);
    self->has_serial_key = row->has_serial_key;
    self->is_limited = numbers->running > 0 || numbers->rate > 0;
    self->outcome.id = row->id;
    self->outcome.may_be_job = stored->function->parameter_count == 0;
    if (row->crashes >= (stored->crashes > 0 ? stored->crashes : DEFAULT_CRASHES)) {
        char message[96];
        snprintf(message, sizeof message,
                 "its process died while running it and no other stored call (crashes = %d)",
                 row->crashes);
        refuse(self, stored, ASYNC_FAILED, message);
        return;
    }
    async_abi_builder built;
    async_status status = codec_decode(stored->function, row->arguments, is_own, &built);
    if (status == ASYNC_INVALID && is_own) {
        refuse(self, stored, status, "its stored arguments cannot be read");
        return;
    }
    if (status == ASYNC_INVALID || status == ASYNC_WRONG_TYPE) {
        refuse(self, stored, ASYNC_WRONG_TYPE,
               "it is kept for another release, since it has a value or an enumerator that this "
               "one cannot hold");
        return;
    }
    async_future *call = self->call = built.call;
    stored_call *running = call ? bind(call, self->quota->executor, row) : NULL;
    if (!running) {
        if (call)
            call_refuse(call, NULL);
        acknowledge(self, OUTCOME_RELEASE, SETBACK_MS, NULL);
        return;
    }
    running->lease = self;
    running->id = row->id;
    running->gate.policy.retries =
        (uint16_t)(row->attempts < UINT16_MAX ? row->attempts : UINT16_MAX);
    bool is_listed = list_lease(self, row->deaths);
    if (is_listed && row->deaths == 0)
        gate_admit(&running->gate);
    else if (!is_listed ||
             policy_hold(&running->gate.policy, PHASE_HELD_FOR_SCHEDULE, NEVER, NULL) != ASYNC_OK)
        call_refuse(call, failure_plain(ASYNC_CANCELLED));
}

long long async_call_id(void)
{
    async_future *running = current_scope ? current_scope->call : NULL;
    if (!running)
        return reported_id;
    call_policy *policy = call_policy_of(running);
    return policy && policy->steps == &stored_steps
               ? CONTAINER_OF(policy, stored_call, gate.policy)->id
               : attempts_stored_id(running);
}

void leases_fork(fork_stage stage)
{
    lock_fork(&leases.lock, stage);
    if (stage != FORK_CHILD)
        return;
    leases.all = (list){0};
    leases.suspect = NULL;
    leases.is_stopped = leases.is_watching = false;
    for (list_node *node = leases.quotas.first; node; node = node->next) {
        lease_quota *quota = CONTAINER_OF(node, lease_quota, node);
        quota->running = quota->dropped = 0;
    }
}
