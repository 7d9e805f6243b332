#include "store/lease.h"

#include "base/text.h"
#include "base/timer.h"
#include "call/alarm.h"
#include "call/gate.h"
#include "call/rules.h"
#include "executor/declared.h"
#include "executor/decoration.h"
#include "future/body.h"
#include "future/describe.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/group_commit.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONGEST_WAIT_MS = 1000,
    SETBACK_MS = 1000,       /* after a lack of memory */
    ISOLATION_MS = 250,      /* after one death; eight times as long after each further one */
    LONGEST_DRAIN_MS = 2000, /* of the others, before a suspect starts all the same */
    WATCHES_PER_LEASE = 20,
    DEFAULT_CRASHES = 3,
};

typedef enum { LEASE_WAITING, LEASE_RUNNING, LEASE_DROPPED, LEASE_WITHDRAWN } lease_state;

/* It becomes its own outcome, so that ending needs no memory. */
struct lease {
    store_outcome outcome;
    int64_t id, token;
    char error[512];
    char mark[sizeof(signature) + 1]; /* for the signature of a row that does not fit */
    durable_job *job;
    int64_t batch;
    bool has_serial_key, is_limited, limits_store;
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

    void (*_Atomic on_acknowledge)(long due_in, bool is_in_batch);
} leases;

/* The call that this thread is telling the error handler of. */
static THREAD_LOCAL int64_t reported_id;

static lease *lease_at(list_node *node)
{
    return CONTAINER_OF(node, lease, node);
}

void leases_on_acknowledge(void (*notify)(long due_in, bool is_in_batch))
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

/* ---- Reserving places ---- */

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

/* Needs the lock. A suspect cannot keep the others out for ever, since it may be innocent. */
static bool is_isolating(void)
{
    return leases.suspect && (!leases.has_suspect_started || clock_now() < leases.isolation_end);
}

bool leases_end_rewind(lease_quota *quota)
{
    lock_acquire(&leases.lock);
    bool ends = quota->is_rewinding && quota->dropped == 0;
    quota->is_rewinding &= !ends;
    lock_release(&leases.lock);
    return ends;
}

int leases_reserve(lease_quota *quota, int wanted, bool *is_crowded)
{
    lock_acquire(&leases.lock);
    int granted = quota_count_free(quota), most = leases.follows_suspect ? 1 : wanted;
    granted = granted < most ? granted : most;
    /* Later calls must not pass those that are on their way back. */
    if (leases.is_stopped || quota->is_rewinding || is_isolating())
        granted = 0;
    quota->reserved += granted;
    *is_crowded |= quota->is_crowded;
    lock_release(&leases.lock);
    return granted;
}

/* A thread that comes free takes its next call before the poller can claim one. So each needs one
 * to run and one in waiting, which a quota has anyway if its calls are short. */
int leases_reserve_to_pass(lease_quota *quota, call_priority *above)
{
    int threads = quota_concurrency(quota), normal = 0, high = 0;
    lock_acquire(&leases.lock);
    bool is_slow = quota_count_recent_runs(quota) < 2 * threads || is_simulated();
    bool may_claim = is_slow && !leases.is_stopped && !quota->is_rewinding && !leases.suspect;
    call_priority lowest = may_claim ? executor_lowest_queued(quota->executor) : PRIORITY_HIGH;
    for (list_node *node = leases.all.first; node && lowest < PRIORITY_HIGH; node = node->next) {
        const lease *each = lease_at(node);
        if (each->quota == quota && each->state == LEASE_WAITING && each->call->priority >= 0)
            ++*(each->call->priority > 0 ? &high : &normal);
    }
    int places = 2 * threads - quota->running - high;
    *above = lowest == PRIORITY_LOW && normal < places ? PRIORITY_LOW : PRIORITY_NORMAL;
    int granted = places - (*above == PRIORITY_LOW ? normal : 0);
    granted = granted > 0 && lowest < PRIORITY_HIGH ? granted : 0;
    quota->reserved += granted;
    lock_release(&leases.lock);
    return granted;
}

void leases_unreserve(lease_quota *quota, int count)
{
    lock_acquire(&leases.lock);
    quota->reserved -= count;
    lock_release(&leases.lock);
}

/* ---- Ending ---- */

static void notify(long due_in, bool is_in_batch)
{
    void (*hook)(long, bool) = leases.on_acknowledge;
    if (hook)
        hook(due_in, is_in_batch);
}

/* Hands over its outcome. `due_in` is for leases_on_acknowledge(). */
static void acknowledge(lease *self, long due_in)
{
    lease_quota *quota = self->quota;
    self->outcome.has_news =
        self->limits_store ||
        (due_in == 0 && (self->outcome.statement != SQL_FINISH || self->has_serial_key));
    bool is_in_batch = self->batch != 0;
    durable_job *ended_job = self->outcome.job != 0 ? self->job : NULL;
    lock_acquire(&leases.lock);
    if (list_is_linked(&self->node))
        list_remove(&leases.all, &self->node);
    if (leases.suspect == self)
        leases.suspect = NULL;
    if (self->state == LEASE_RUNNING)
        quota_note_run(quota);
    quota->dropped -= self->state >= LEASE_DROPPED;
    quota->reserved -= self->outcome.statement != SQL_UNCLAIM;
    due_in = self->is_limited ? 0 : due_in;
    group_commit_add_outcome(&self->outcome); /* so that it is always in one of the two lists */
    lock_release(&leases.lock);

    if (ended_job)
        firing_look_again(ended_job);
    notify(due_in, is_in_batch);
}

void lease_unclaim(lease *self)
{
    self->outcome = (store_outcome){.statement = SQL_UNCLAIM, .values = {NUMBER(self->token)}};
    acknowledge(self, 0);
}

static void finish(lease *self)
{
    self->outcome = (store_outcome){.statement = SQL_FINISH,
                                    .values = {NUMBER(self->id)},
                                    .job = self->job ? firing_row_to_end(self->job) : 0};
    acknowledge(self, self->has_serial_key ? 0 : -1);
}

/* What becomes of a row that stays in the store. */
typedef struct {
    long pause;   /* in ms; or -1, and it is dead */
    bool has_run; /* to the body's end, so it is no longer a suspect */
    bool has_failed;
    const async_error *error; /* or NULL */
} setback;

/* The error handler is told of an error after which this process will not run the call again. */
static void put_back(lease *self, setback how)
{
    if (how.error) {
        snprintf(self->error, sizeof self->error, "%s (code %d)", how.error->message,
                 how.error->code);
        utf8_repair(self->error, strlen(self->error));
    }
    bool is_dead = how.pause < 0, is_final = is_dead || self->mark[0];
    self->outcome = (store_outcome){
        .statement = SQL_PUT_BACK,
        .values = {NUMBER(self->id), NUMBER(self->token),
                   TEXT(is_dead         ? "dead"
                        : how.pause > 0 ? "retrying"
                                        : "pending"),
                   NUMBER(is_dead ? 0 : how.pause), NUMBER(how.has_run), NUMBER(how.has_failed),
                   TEXT(how.error ? self->error : NULL), TEXT(self->mark)},
        .job = is_dead && self->job ? firing_row_to_end(self->job) : 0};
    int64_t id = self->id;
    acknowledge(self, is_dead && self->has_serial_key ? 0 : how.pause);
    if (how.error && is_final) {
        reported_id = id;
        report_error(how.error);
        reported_id = 0;
    }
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
    bool has_failed = outcome && outcome_uses_attempt(outcome) && !is_cut_off;
    if (self->job && policy->has_run)
        firing_count_run(self->job, has_failed);
    if (!outcome)
        finish(self);
    else if (has_failed)
        put_back(self, (setback){pause, true, true, &outcome->error});
    else if (outcome->is_snooze)
        put_back(self, (setback){pause, .has_run = true});
    else
        put_back(self,
                 (setback){.pause = outcome->error.status == ASYNC_NO_MEMORY ? SETBACK_MS : 0});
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
            each->quota->is_rewinding = true;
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
        int free_threads = quota_concurrency(quota) - quota->running;
        for (list_node *node = leases.all.first; node; node = node->next) {
            lease *each = lease_at(node);
            if (each->quota == quota && each->state == LEASE_WAITING && free_threads-- <= 0 &&
                each->claimed_at < limit)
                drop_from(each);
        }
    }
    withdraw_dropped();
}

void leases_give_back_all(void)
{
    lock_acquire(&leases.lock);
    for (list_node *node = leases.all.first; node; node = node->next)
        drop_from(lease_at(node));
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

void leases_lose_batch(int64_t batch)
{
    lock_acquire(&leases.lock);
    for (list_node *node = leases.all.first; node; node = node->next) {
        if (lease_at(node)->batch == batch)
            lose(lease_at(node));
    }
    withdraw_dropped();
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

/* Only the poller uses this. */
static struct {
    struct renewed {
        int64_t id, token;
        bool is_kept;
    } * all;
    size_t count;
    char *ids, *excused_ids;
} renewal;

static void add_id(text_buffer *ids, int64_t id)
{
    text_printf(ids, ",%" PRId64, id);
}

bool leases_prepare_renewal(void)
{
    text_buffer ids = text_on_heap(PTRDIFF_MAX), excused_ids = text_on_heap(PTRDIFF_MAX);
    text_add(&ids, "[0");
    text_add(&excused_ids, "[0");
    lock_acquire(&leases.lock);
    size_t count = renewal.count = 0;
    for (list_node *node = leases.all.first; node; node = node->next)
        count++;
    renewal.all = count > 0 ? malloc(count * sizeof *renewal.all) : NULL;
    for (list_node *node = leases.all.first; node && renewal.all; node = node->next) {
        const lease *each = lease_at(node);
        renewal.all[renewal.count++] = (struct renewed){each->id, each->token, false};
        add_id(&ids, each->id);
        if (is_excused(each))
            add_id(&excused_ids, each->id);
    }
    lock_release(&leases.lock);
    text_add(&ids, "]");
    text_add(&excused_ids, "]");
    renewal.ids = text_take(&ids);
    renewal.excused_ids = text_take(&excused_ids);
    if (renewal.all && renewal.ids && renewal.excused_ids)
        return true;
    leases_finish_renewal(false, 0);
    return false;
}

static void note_renewed(const char *const *columns, void *unused)
{
    (void)unused;
    int64_t id = column_number(columns[0]), token = column_number(columns[1]);
    for (struct renewed *each = renewal.all; each < renewal.all + renewal.count; each++)
        each->is_kept |= each->id == id && each->token == token;
}

void leases_write_renewal(store_connection *store)
{
    store_query(store, SQL_RENEW,
                VALUES(TEXT(renewal.ids), TEXT(renewal.excused_ids), NUMBER(connection_process())),
                note_renewed, NULL);
}

/* Both lists are in the order of the claims. Some leases have ended since, and new ones follow. */
void leases_finish_renewal(bool is_committed, int64_t asked_at)
{
    lock_acquire(&leases.lock);
    list_node *node = leases.all.first;
    for (size_t i = 0; i < renewal.count && node && is_committed; i++) {
        lease *each = lease_at(node);
        if (each->id != renewal.all[i].id || each->token != renewal.all[i].token)
            continue;
        if (renewal.all[i].is_kept)
            each->confirmed_at = asked_at;
        else
            lose(each);
        node = node->next;
    }
    withdraw_dropped();
    free(renewal.all);
    free(renewal.ids);
    free(renewal.excused_ids);
}

static long watch_ms(void)
{
    return connection_lease_ms() / WATCHES_PER_LEASE;
}

/* A process that is cut off cannot be told that its leases have ended. This runs on the timer,
 * since the poller is then waiting for the store. */
static void watch_leases(timer_alarm *alarm)
{
    lock_acquire(&leases.lock);
    for (list_node *node = leases.all.first; node; node = node->next) {
        if (!lease_at(node)->is_lost &&
            is_older_than(lease_at(node), connection_lease_ms() - watch_ms()))
            lose(lease_at(node));
    }
    leases.is_watching = leases.all.first && timer_set(alarm, clock_after(watch_ms()));
    lock_release(&leases.lock);
}

void leases_stop_watching(void)
{
    timer_cancel(&leases.watch);
}

/* ---- Starting ---- */

/* Until the store learns of this, or of the call's end, the call counts against every span. */
static void note_start(const lease *self)
{
    long per = self->limits_store ? rules_of(self->call->function)->per : 0;
    store_outcome *start = per > 0 ? malloc(sizeof *start) : NULL;
    if (!start)
        return;
    *start = (store_outcome){.statement = SQL_NOTE_START,
                             .values = {NUMBER(self->id), NUMBER(self->token)}};
    group_commit_add_outcome(start);
    notify(per, false);
}

/* No process takes a lease from a live one that has renewed it within half its length. */
static failure *starting(call_policy *policy)
{
    lease *self = lease_of(policy);
    lock_acquire(&leases.lock);
    if (self->state == LEASE_WAITING && is_older_than(self, connection_lease_ms() / 2))
        drop_from(self);
    bool starts = self->state == LEASE_WAITING;
    if (starts) {
        self->state = LEASE_RUNNING;
        self->quota->running++;
    }
    lock_release(&leases.lock);
    if (starts)
        note_start(self);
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
    bool is_listed = !leases.is_stopped && !self->quota->is_rewinding && !is_isolating();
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
    if (is_listed && !leases.is_watching && connection_is_remote()) {
        leases.watch.ring = watch_leases;
        leases.is_watching = timer_set(&leases.watch, clock_after(watch_ms()));
    }
    lock_release(&leases.lock);
    return is_listed;
}

lease *lease_new(lease_quota *quota, int64_t token, int64_t asked_at)
{
    lease *self = malloc(sizeof *self);
    if (self)
        *self = (lease){
            .token = token, .quota = quota, .claimed_at = asked_at, .confirmed_at = asked_at};
    return self;
}

/* Acknowledges a row that is not to run here, and returns true; or returns false. */
static bool refuse(lease *self, const row_source *source, const claimed_row *row,
                   async_future *call, async_status decoded)
{
    const async_abi_stored *stored = source->stored;
    const int64_t *numbers = row->numbers;
    char message[96];
    argument_text arguments;
    async_error error = {ASYNC_FAILED,           0,  message,
                         stored->function->name, "", self->quota->executor->name};
    if (decoded == ASYNC_INVALID && source->is_own) {
        error.status = ASYNC_INVALID;
        error.message = "its stored arguments cannot be read";
        put_back(self, (setback){-1, .has_failed = true, .error = &error});
    } else if (decoded == ASYNC_INVALID || decoded == ASYNC_WRONG_TYPE) {
        error.status = ASYNC_WRONG_TYPE;
        error.message =
            "it is kept for another release, since it has a value or an enumerator that "
            "this one cannot hold";
        snprintf(self->mark, sizeof self->mark, "!%s", signature_of_reader(stored).text);
        put_back(self, (setback){.error = &error});
    } else if (call &&
               numbers[ROW_CRASHES] >= (stored->crashes > 0 ? stored->crashes : DEFAULT_CRASHES)) {
        snprintf(message, sizeof message,
                 "its process died while running it and no other stored call (crashes = %d)",
                 (int)numbers[ROW_CRASHES]);
        error.arguments = describe_arguments(call, &arguments);
        if (self->job)
            firing_count_run(self->job, true);
        put_back(self, (setback){-1, .has_failed = true, .error = &error});
    } else if (self->job && !numbers[ROW_HAS_HISTORY] &&
               firing_is_stale(self->job, numbers[ROW_AGE])) {
        finish(self);
    } else {
        return false;
    }
    return true;
}

/* An inline executor would run it on the poller, which must stay free to renew leases. */
static stored_call *bind(async_future *call, async_executor *executor, const claimed_row *row)
{
    call->admission =
        ADMIT_ALWAYS; /* it had capacity a moment ago, and must not be stored a second time */
    call_set_priority(call, (call_priority)row->numbers[ROW_PRIORITY]);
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
    return gate_attach(call, &stored_steps, sizeof(stored_call), (long)row->numbers[ROW_TIMEOUT]);
}

void lease_start(lease *self, const row_source *source, const claimed_row *row)
{
    const async_abi_function *function = source->stored->function;
    int64_t attempts = row->numbers[ROW_ATTEMPTS];
    int deaths = (int)row->numbers[ROW_DEATHS];
    self->id = row->numbers[ROW_ID];
    self->job = source->job;
    self->has_serial_key = row->numbers[ROW_IS_SERIAL];
    self->is_limited = rules_are_limited(rules_of(function));
    self->limits_store = function->policies && function->policies->limits_store;
    self->batch = row->batch;
    async_abi_builder built;
    async_status decoded = codec_decode(function, row->arguments, source->is_own, &built);
    async_future *call = self->call = built.call;
    if (refuse(self, source, row, call, decoded)) {
        async_release(call);
        return;
    }
    stored_call *running = call ? bind(call, self->quota->executor, row) : NULL;
    if (!running) {
        if (call)
            call_refuse(call, NULL);
        put_back(self, (setback){.pause = SETBACK_MS});
        return;
    }
    running->lease = self;
    running->id = self->id;
    running->gate.policy.retries = (uint16_t)(attempts < UINT16_MAX ? attempts : UINT16_MAX);
    bool is_listed = list_lease(self, deaths);
    if (is_listed && deaths == 0)
        gate_admit(&running->gate);
    else if (!is_listed ||
             policy_hold(&running->gate.policy, PHASE_HELD_FOR_SCHEDULE, NEVER, NULL) != ASYNC_OK)
        call_refuse(call, failure_plain(ASYNC_CANCELLED));
}

long long async_call_id(void)
{
    const async_future *running = scope_task(current_scope);
    if (!running)
        return reported_id;
    call_policy *policy = call_policy_of(running);
    return policy && policy->steps == &stored_steps
               ? CONTAINER_OF(policy, stored_call, gate.policy)->id
               : 0;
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
        quota->reserved = quota->running = quota->dropped = 0;
    }
}
