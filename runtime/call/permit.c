#include "call/permit.h"

#include "call/alarm.h"
#include "call/rules.h"
#include "executor/backoff.h"

#include <limits.h>
#include <stdlib.h>

/* Under both locks of its turnstile. */
typedef struct rate {
    const async_abi_numbers *numbers;
    long unstarted;        /* of the holders */
    timed_action *release; /* for when it allows the next */
    long oldest, recent;   /* `starts` is a ring, with those of the last `per` */
    instant starts[];
} rate;

static key_table keys; /* the realm of a line is its executor, and that of a limit is NULL */

static gated_call *gated_at(list_node *node)
{
    return LIST_ITEM(node, gated_call, policy.node);
}

static call_priority priority_at(const gated_call *self, permit_kind kind)
{
    if (kind == FOR_LINE)
        return PRIORITY_NORMAL;
    return unlikely(self->has_given_way) ? PRIORITY_LOW : self->policy.call->priority;
}

/* ---- Under the lock of the front ---- */

/* A queued call may start at any moment, so it counts against every span until it has. */
static inline long count_free(const turnstile *at, instant *when)
{
    long by_running = at->most - at->taken;
    rate *pace = at->rate;
    if (!pace || by_running <= 0)
        return by_running;
    const async_abi_numbers *numbers = pace->numbers;
    instant now = clock_now();
    for (; pace->recent > 0 && clock_add(pace->starts[pace->oldest], numbers->per) <= now;
         pace->recent--)
        pace->oldest = (pace->oldest + 1) % numbers->rate;
    long by_rate = numbers->rate - pace->recent - pace->unstarted;
    if (by_rate <= 0 && pace->recent > 0)
        *when = clock_earlier(*when, clock_add(pace->starts[pace->oldest], numbers->per));
    return by_rate < by_running ? by_rate : by_running;
}

/* Returns when the first call can go, if that is a matter of time and no alarm is set; or NEVER. */
static instant alarm_time(const turnstile *at)
{
    instant when = NEVER;
    if (!at->rate || !at->front.first || at->rate->release)
        return NEVER;
    return count_free(at, &when) > 0 ? clock_now() : when;
}

static void grant(turnstile *at, permit *asked)
{
    list_append(&at->holders, &asked->node);
    at->taken++;
    if (at->rate)
        at->rate->unstarted++;
    asked->state = PERMIT_TAKEN;
}

/* Takes a held call out, with the runner's reference. */
static void end_wait(turnstile *at, gated_call *held)
{
    list_node *node = &held->policy.node;
    if (unlikely(priority_at(held, at->kind) != PRIORITY_NORMAL)) {
        if (node == at->last_high)
            at->last_high = node == at->front.first ? NULL : node->previous;
        if (node == at->first_low)
            at->first_low = node->next;
    }
    list_remove(&at->front, node);
    call_set_phase(held->policy.call, PHASE_MOVING);
}

static void insert_by_priority(turnstile *at, list_node *node, call_priority priority)
{
    list_node *first_not_high =
        priority == PRIORITY_HIGH && at->last_high ? at->last_high->next : at->front.first;
    list_insert_before(&at->front,
                       priority == PRIORITY_HIGH     ? first_not_high
                       : priority == PRIORITY_NORMAL ? at->first_low
                                                     : NULL,
                       node);
    if (priority == PRIORITY_HIGH)
        at->last_high = node;
    else if (priority == PRIORITY_LOW && !at->first_low)
        at->first_low = node;
}

static void grant_to_waiting(turnstile *at, agenda *later)
{
    while (at->front.first && count_free(at, &(instant){NEVER}) > 0) {
        gated_call *first = gated_at(at->front.first), *second = gated_at(at->front.first->next);
        if (second) { /* another CPU has made these, so fetch them in good time */
            prefetch_record(second->policy.call);
            prefetch_whole(gated_at(second->policy.node.next), 1);
        }
        at->turns++;
        end_wait(at, first);
        grant(at, &first->permits[at->kind]);
        agenda_add(later, &first->passage);
    }
}

/* ---- The locks ---- */

/* Needs the shard's lock. Moves all calls to the front. */
static turnstile *lock_front(call_key *key)
{
    lock_acquire(&key->turnstile.front_lock);
    list_append_all(&key->turnstile.front, &key->turnstile.back);
    return &key->turnstile;
}

static void unlock_front(turnstile *at)
{
    at->is_back_open = at->front.first && !at->first_low;
    if (!at->front.first)
        at->turns = 0;
    lock_release(&at->front_lock);
}

static turnstile *lock_both(call_key *key)
{
    lock_acquire(&key_shard_for(&keys, key)->lock);
    return lock_front(key);
}

/* Frees a line that has no call left. */
static void unlock_both(call_key *key)
{
    turnstile *at = &key->turnstile;
    key_shard *shard = key_shard_for(&keys, key);
    bool is_unused = at->kind == FOR_LINE && at->taken == 0 && !at->expected.first;
    unlock_front(at);
    if (is_unused) {
        key_remove(shard, key);
        key_free(key);
    }
    lock_release(&shard->lock);
}

/* Takes the lock of the front and returns true, if that is enough to let one call go. If not, a
 * thread that is working through many is too close behind their caller: see executor/backoff.h. */
static bool lock_front_alone(turnstile *at)
{
    enum { BUSY_TURNS = 4 };
    lock_acquire(&at->front_lock);
    if (!at->rate && at->front.first && at->front.first->next)
        return true;
    bool is_busy = !at->rate && at->turns >= BUSY_TURNS;
    lock_release(&at->front_lock);
    if (is_busy)
        backoff_give_head_start();
    return false;
}

/* Returns the key that the call is held for, with both locks; or NULL with none. */
static call_key *lock_if_held(gated_call *self)
{
    call_phase phase = call_phase_of(self->policy.call);
    const permit *awaited = &self->permits[phase == PHASE_HELD_FOR_KEY ? FOR_LINE : FOR_LIMIT];
    lock_acquire(&keys.shards[awaited->shard].lock);
    if (phase_is_held_at_gate(phase) && call_phase_of(self->policy.call) == phase) {
        turnstile *at = lock_front(awaited->key);
        if (call_phase_of(self->policy.call) == phase)
            return awaited->key;
        unlock_front(at);
    }
    lock_release(&keys.shards[awaited->shard].lock);
    return NULL;
}

/* ---- A rate's alarm ---- */

static void rate_allows(timed_action *release);

/* Without an alarm nothing would ever release the calls that wait, so they are then refused. */
static void set_alarm(call_key *limit, agenda *later)
{
    timed_action *release = action_new(NULL, &timeout_pool, rate_allows);
    if (release)
        release->context = limit;
    turnstile *at = lock_both(limit);
    instant when = alarm_time(at);
    if (when != NEVER && release && timer_set(&release->alarm, when)) {
        at->rate->release = release;
        release = NULL;
    }
    for (gated_call *each;
         when != NEVER && !at->rate->release && (each = gated_at(at->front.first));) {
        end_wait(at, each);
        each->is_stranded = true;
        agenda_add(later, &each->passage);
    }
    unlock_both(limit);
    action_discard(release);
}

/* As unlock_both(), and sees to it that there is an alarm just if one is needed. */
static void unlock_after_change(call_key *key, agenda *later)
{
    turnstile *at = &key->turnstile;
    bool needs_alarm = alarm_time(at) != NEVER;
    timed_action *unused =
        at->rate && !at->front.first ? action_replace(&at->rate->release, NULL) : NULL;
    unlock_both(key);
    action_discard(unused);
    if (needs_alarm)
        set_alarm(key, later);
}

static void rate_allows(timed_action *release)
{
    agenda later;
    agenda_begin(&later);
    turnstile *at = lock_both(release->context);
    if (at->rate->release == release)
        at->rate->release = NULL;
    grant_to_waiting(at, &later);
    unlock_after_change(release->context, &later);
    agenda_end(&later);
}

/* ---- Keys ---- */

/* Needs the shard's lock. Trades a key for the equal one in the table, which it may become. */
static call_key *share_key(key_shard *shard, call_key *own)
{
    call_key *known = key_find(shard, own);
    if (known)
        key_free(own);
    else
        key_insert(shard, own);
    return known ? known : own;
}

RARE static call_key *make_limit(const async_abi_function *function)
{
    const async_abi_numbers *numbers = rules_of(function);
    call_key *own = key_of_address(function->policies);
    rate *pace =
        numbers->rate > 0 ? malloc(sizeof *pace + (size_t)numbers->rate * sizeof(instant)) : NULL;
    if (!own || (numbers->rate > 0 && !pace)) {
        key_free(own);
        free(pace);
        return NULL;
    }
    if (pace)
        *pace = (rate){.numbers = numbers};
    own->turnstile = (turnstile){.most = numbers->running > 0 ? (int)numbers->running : INT_MAX,
                                 .kind = FOR_LIMIT,
                                 .generation = future_generation,
                                 .rate = pace};
    key_shard *shard = key_shard_for(&keys, own);
    lock_acquire(&shard->lock);
    call_key *limit = share_key(shard, own);
    lock_release(&shard->lock);
    if (limit->turnstile.rate != pace) /* another thread has come first */
        free(pace);
    return limit;
}

call_key *limit_of(const async_abi_function *function)
{
    /* The ABI header is C99, so it cannot say that this is atomic. */
    _Atomic(call_key *) *place = (_Atomic(call_key *) *)&function->policies->state.limit;
    call_key *limit = atomic_load(place);
    tools_acquire(&keys);
    if (unlikely(!limit || limit->turnstile.generation != future_generation) &&
        (limit = make_limit(function))) {
        tools_release(&keys);
        atomic_store(place, limit);
    }
    return limit;
}

void permit_require(gated_call *self, permit_kind kind, call_key *key)
{
    if (kind == FOR_LINE)
        key->turnstile.most = 1;
    self->permits[kind] = (permit){.call = self->policy.call,
                                   .key = key,
                                   .shard = (uint8_t)(key_shard_for(&keys, key) - keys.shards),
                                   .state = kind == FOR_LINE ? PERMIT_HAS_OWN_KEY : PERMIT_LACKING};
    self->policy.needs_permits = true;
}

/* Takes the shard's lock, and returns where the permit is to be asked for. */
static turnstile *approach(permit *own)
{
    lock_acquire(&keys.shards[own->shard].lock);
    if (own->state == PERMIT_HAS_OWN_KEY)
        own->key = share_key(&keys.shards[own->shard], own->key);
    else if (own->state == PERMIT_EXPECTED)
        list_remove(&own->key->turnstile.expected, &own->node);
    own->state = PERMIT_LACKING;
    return &own->key->turnstile;
}

/* ---- A call's steps ---- */

/* Returns whether the call is to be listed. */
static bool begin_hold(gated_call *self, permit_kind kind)
{
    call_phase phase = kind == FOR_LINE ? PHASE_HELD_FOR_KEY : PHASE_HELD_FOR_LIMIT;
    return !call_is_stopped(self->policy.call) && call_enter(self->policy.call, phase);
}

permit_answer permit_ask(gated_call *self, permit_kind kind, agenda *later)
{
    permit *own = &self->permits[kind];
    if (own->state == PERMIT_NEEDLESS || own->state >= PERMIT_TAKEN)
        return PERMIT_GRANTED;
    call_priority priority = priority_at(self, kind);
    permit_answer answer = PERMIT_AWAITED;
    turnstile *at = approach(own);
    if (at->is_back_open && priority == PRIORITY_NORMAL) {
        if (begin_hold(self, kind))
            list_append(&at->back, &self->policy.node);
        else
            answer = PERMIT_DENIED;
        lock_release(&keys.shards[own->shard].lock);
        return answer;
    }
    lock_front(own->key);
    if (!at->front.first && count_free(at, &(instant){NEVER}) > 0) {
        grant(at, own);
        answer = PERMIT_GRANTED;
    } else if (begin_hold(self, kind)) {
        insert_by_priority(at, &self->policy.node, priority);
    } else {
        answer = PERMIT_DENIED;
    }
    unlock_after_change(own->key, later);
    return answer;
}

void permit_return(gated_call *self, permit_kind kind, agenda *later)
{
    permit *own = &self->permits[kind];
    if (own->state < PERMIT_TAKEN)
        return;
    turnstile *at = &own->key->turnstile;
    bool is_alone = lock_front_alone(at);
    if (!is_alone)
        lock_both(own->key);
    list_remove(&at->holders, &own->node);
    at->taken--;
    if (at->rate)
        at->rate->unstarted -= own->state != PERMIT_USED;
    own->state = PERMIT_LACKING;
    grant_to_waiting(at, later);
    if (is_alone)
        lock_release(&at->front_lock);
    else
        unlock_after_change(own->key, later);
}

void limit_note_start(gated_call *self)
{
    permit *own = &self->permits[FOR_LIMIT];
    if (own->state != PERMIT_TAKEN || rules_of(own->call->function)->rate == 0)
        return;
    agenda later;
    agenda_begin(&later);
    rate *pace = lock_both(own->key)->rate;
    pace->starts[(pace->oldest + pace->recent++) % pace->numbers->rate] = clock_now();
    pace->unstarted--;
    own->state = PERMIT_USED;
    unlock_after_change(own->key, &later);
    agenda_end(&later);
}

/* ---- Lines ---- */

void line_expect(gated_call *self)
{
    permit *own = &self->permits[FOR_LINE];
    if (own->state == PERMIT_NEEDLESS)
        return;
    list_append(&approach(own)->expected, &own->node);
    own->state = PERMIT_EXPECTED;
    lock_release(&keys.shards[own->shard].lock);
}

bool line_ends_with(const gated_call *self, const gated_call *other, bool is_delayed)
{
    const permit *own = &self->permits[FOR_LINE];
    if (own->state == PERMIT_NEEDLESS)
        return true;
    lock_acquire(&keys.shards[own->shard].lock);
    call_key *line = key_find(&keys.shards[own->shard], own->key);
    bool is_last = false;
    if (line) {
        turnstile *at = lock_front(line);
        const list_node *its = &other->permits[FOR_LINE].node;
        if (is_delayed && at->expected.first) /* any other of those might be due in between */
            is_last = at->expected.first == its && !its->next;
        else
            is_last = at->front.first ? gated_at(at->front.first->previous) == other
                                      : at->holders.first == its;
        unlock_front(at);
    }
    lock_release(&keys.shards[own->shard].lock);
    return is_last;
}

void line_close(gated_call *self)
{
    if (self->permits[FOR_LINE].state == PERMIT_TAKEN)
        self->permits[FOR_LINE].key->turnstile.is_closed = true;
}

bool line_is_closed(const gated_call *self)
{
    const permit *own = &self->permits[FOR_LINE];
    return own->state == PERMIT_TAKEN && own->key->turnstile.is_closed;
}

void line_leave(gated_call *self, agenda *later)
{
    permit *own = &self->permits[FOR_LINE];
    if (own->state == PERMIT_HAS_OWN_KEY) {
        key_free(own->key);
    } else if (own->state == PERMIT_EXPECTED) {
        approach(own);
        lock_front(own->key);
        unlock_both(own->key);
    }
    permit_return(self, FOR_LINE, later);
    own->state = PERMIT_NEEDLESS;
}

/* ---- For any thread ---- */

bool permit_take_held(gated_call *self)
{
    call_key *key = lock_if_held(self);
    if (!key)
        return false;
    agenda later;
    agenda_begin(&later);
    end_wait(&key->turnstile, self);
    unlock_after_change(key, &later);
    agenda_end(&later);
    return true;
}

/* Where there are several holders, only the first call names them, so the search has few edges. */
bool permit_visit_blockers(gated_call *self, void (*visit)(async_future *blocker, void *context),
                           void *context)
{
    call_key *key = lock_if_held(self);
    if (!key)
        return true;
    const turnstile *at = &key->turnstile;
    const gated_call *first = gated_at(at->front.first);
    bool has_one = at->most == 1, needs_an_end = at->taken >= at->most;
    bool is_blocked = needs_an_end || (at->rate && at->rate->unstarted >= at->rate->numbers->rate);
    if (is_blocked && !has_one && first != self) {
        visit(first->policy.call, context);
    } else if (is_blocked) {
        for (EACH(permit, holder, at->holders, node)) {
            if (needs_an_end || holder->state != PERMIT_USED)
                visit(holder->call, context);
        }
    }
    unlock_both(key);
    return has_one;
}

int limit_count_free(const async_abi_function *function, instant *when)
{
    if (!rules_are_limited(rules_of(function)))
        return INT_MAX;
    call_key *limit = limit_of(function);
    if (!limit)
        return 1;
    const turnstile *at = lock_both(limit);
    long count = at->front.first ? 0 : count_free(at, when);
    unlock_both(limit);
    return count > 0 ? (int)count : 0;
}

static void visit_key(call_key *key, const async_executor *executor, hold_visitor *visit,
                      void *context)
{
    turnstile *at = lock_front(key);
    visit_step step = VISIT_ON;
    for (gated_call *each = gated_at(at->front.first), *next; each && step != VISIT_NEXT_LIST;
         each = next) {
        next = gated_at(each->policy.node.next);
        step = each->policy.call->executor == executor ? visit(&each->policy, NEVER, context)
                                                       : VISIT_ON;
        if (step == VISIT_TAKE)
            end_wait(at, each);
    }
    unlock_front(at);
}

void gates_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    for (size_t i = 0; i < 2 * (size_t)KEY_SHARDS; i++) { /* the limits, and then the lines */
        key_shard *shard = &keys.shards[i % KEY_SHARDS];
        lock_acquire(&shard->lock);
        for (call_key *each = NULL; (each = key_next(shard, each));) {
            if (each->realm == (i < KEY_SHARDS ? NULL : executor))
                visit_key(each, executor, visit, context);
        }
        lock_release(&shard->lock);
    }
}

void permits_fork(fork_stage stage)
{
    static key_table inherited;
    key_table_fork(&keys, &inherited, stage);
}
