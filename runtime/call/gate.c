#include "call/gate.h"

#include "call/alarm.h"
#include "call/rules.h"
#include "executor/admit.h"
#include "executor/declared.h"
#include "executor/run.h"
#include "future/body.h"
#include "os/simulation.h"

#include <limits.h>
#include <stdlib.h>

/* One function's @limit. It lasts for ever. */
typedef struct limiter {
    struct limiter *next;
    const async_abi_numbers *numbers;
    list waiting, holders;
    long holder_count, unstarted; /* of the holders */
    timed_action *release;        /* for when the rate allows the next */
    long oldest, recent;          /* `starts` is a ring, with those of the last `per` */
    instant starts[];
} limiter;

static struct {
    _Alignas(CACHE_LINE) lock lock;
    limiter *limiters;
    atomic_size_t taken; /* keys and slots; it is also read without the lock */
    key_table lines;
} gates;

static gated_call *gated(const async_future *call)
{
    call_policy *policy = call_policy_of(call);
    return policy && policy->is_gated && policy->generation == future_generation
               ? (gated_call *)policy
               : NULL;
}

static gated_call *in_line_at(list_node *node)
{
    return node ? CONTAINER_OF(node, gated_call, in_line) : NULL;
}

static gated_call *at_limiter_at(list_node *node)
{
    return node ? CONTAINER_OF(node, gated_call, at_limiter) : NULL;
}

void *gate_attach(async_future *call, const policy_steps *steps, size_t size, long timeout_ms,
                  bool has_started)
{
    const async_abi_policies *policies = call->function->policies;
    bool needs_key = policies && policies->serial_key;
    call_key *key = needs_key ? key_of(call, policies->serial_key, call->executor) : NULL;
    gated_call *self =
        key || !needs_key ? policy_attach(call, steps, size, true, has_started) : NULL;
    if (!self) {
        key_free(key);
        return NULL;
    }
    self->timeout_ms = timeout_ms > 0 ? timeout_ms : rules_of(call->function)->timeout;
    self->policy.key = key;
    return self;
}

/* ---- Under the lock ---- */

/* What to do once it is dropped. */
typedef struct {
    list passed;          /* of `passage` nodes */
    limiter *needs_alarm; /* or NULL */
    timed_action *unused;
} aftermath;

static void count_taken(int change)
{
    size_t before = atomic_load_explicit(&gates.taken, memory_order_relaxed);
    atomic_store_explicit(&gates.taken, before + (size_t)change, memory_order_relaxed);
}

static void set_wait(gated_call *self, hold_reason reason)
{
    if (self->waits_for)
        executor_count_hold(self->policy.call->executor, self->waits_for, -1);
    self->waits_for = (uint8_t)reason;
    if (reason)
        executor_count_hold(self->policy.call->executor, reason, 1);
}

static void pass(gated_call *self, aftermath *after)
{
    set_wait(self, 0);
    list_append(&after->passed, &self->passage.node);
}

/* The ABI header is C99, so it cannot say that this is atomic. */
static _Atomic(limiter *) *limiter_place(const async_abi_function *function)
{
    return (_Atomic(limiter *) *)&function->policies->state.limiter;
}

/* Returns NULL for lack of memory. */
static limiter *limiter_of(const async_abi_function *function, const async_abi_numbers *numbers)
{
    limiter *own = atomic_load(limiter_place(function));
    if (!own && (own = malloc(sizeof *own + (size_t)numbers->rate * sizeof(instant)))) {
        *own = (limiter){.next = gates.limiters, .numbers = numbers};
        atomic_store(limiter_place(function), gates.limiters = own);
    }
    return own;
}

/* A queued call may start at any moment, so it counts against every span until it has. */
static long room_in(limiter *limit, instant *when)
{
    const async_abi_numbers *numbers = limit->numbers;
    long room = numbers->running > 0 ? numbers->running - limit->holder_count : LONG_MAX;
    if (numbers->rate == 0 || room <= 0)
        return room;
    instant now = clock_now();
    for (; limit->recent > 0 && clock_add(limit->starts[limit->oldest], numbers->per) <= now;
         limit->recent--)
        limit->oldest = (limit->oldest + 1) % numbers->rate;
    long by_rate = numbers->rate - limit->recent - limit->unstarted;
    if (by_rate <= 0 && limit->recent > 0)
        *when = clock_earlier(*when, clock_add(limit->starts[limit->oldest], numbers->per));
    return by_rate < room ? by_rate : room;
}

static void take_slot(gated_call *self)
{
    list_append(&self->limiter->holders, &self->at_limiter);
    self->limiter->holder_count++;
    self->limiter->unstarted++;
    count_taken(1);
    self->is_in_rate = false;
}

static void give_slots(limiter *limit, aftermath *after)
{
    instant when = NEVER;
    while (limit->waiting.first && room_in(limit, &when) > 0) {
        gated_call *next = at_limiter_at(list_take_first(&limit->waiting));
        take_slot(next);
        pass(next, after);
    }
    if (!limit->waiting.first && limit->release && !after->unused)
        after->unused = action_replace(&limit->release, NULL);
    else if (when != NEVER && !limit->release)
        after->needs_alarm = limit;
}

/* For a call that has its key, or needs none. */
static void ask_for_slot(gated_call *self, aftermath *after)
{
    const async_future *call = self->policy.call;
    /* On an executor that is stopping, it will only be stored or refused. */
    self->limiter =
        executor_is_stopping(call->executor) ? NULL : atomic_load(limiter_place(call->function));
    if (!self->limiter) {
        pass(self, after);
        return;
    }
    set_wait(self, HELD_FOR_LIMIT);
    list_append(&self->limiter->waiting, &self->at_limiter);
    give_slots(self->limiter, after);
}

static void leave_limiter(gated_call *self, aftermath *after)
{
    limiter *limit = self->limiter;
    if (!limit)
        return;
    bool has_slot = self->waits_for != HELD_FOR_LIMIT;
    list_remove(has_slot ? &limit->holders : &limit->waiting, &self->at_limiter);
    limit->holder_count -= has_slot;
    count_taken(-has_slot);
    limit->unstarted -= has_slot && !self->is_in_rate;
    self->limiter = NULL;
    give_slots(limit, after);
}

static void leave_line(gated_call *self, aftermath *after)
{
    call_key *line = self->line;
    if (!line)
        return;
    self->line = NULL;
    list_remove(&line->calls, &self->in_line);
    gated_call *first = in_line_at(line->calls.first);
    if (!first) {
        key_table_remove(&gates.lines, line);
        key_free(line);
        count_taken(-1);
    } else if (first->waits_for == HELD_FOR_KEY) {
        ask_for_slot(first, after);
    }
}

/* Takes the runner's reference of a call that waits. It leaves its line when it has ended. */
static void stop_waiting(gated_call *self, aftermath *after)
{
    leave_limiter(self, after);
    set_wait(self, 0);
}

/* ---- With the lock dropped ---- */

static void queue_passed(watcher *fired, agenda *later)
{
    (void)later;
    const gated_call *self = CONTAINER_OF(fired, gated_call, passage);
    async_future *call = self->policy.call, *kept = policy_keep_if_shared(call);
    if (unlikely(self->is_shut_out) && call_may_persist(call))
        executor_refuse_held(call, NULL);
    else
        executor_admit_held(call);
    call_note_queued(kept);
}

static void set_rate_alarm(limiter *limit);

/* Takes over the lock. */
static inline void unlock_and_act(aftermath *after, agenda *later)
{
    lock_release(&gates.lock);
    action_discard(after->unused);
    if (after->needs_alarm)
        set_rate_alarm(after->needs_alarm);
    for (list_node *node; (node = list_take_first(&after->passed));)
        agenda_add(later, CONTAINER_OF(node, watcher, node));
}

static void rate_allows(timed_action *release)
{
    limiter *limit = release->context;
    aftermath after = {0};
    lock_acquire(&gates.lock);
    if (limit->release == release) {
        limit->release = NULL;
        give_slots(limit, &after);
    }
    unlock_and_act(&after, NULL);
}

static failure *no_memory_for(async_future *call)
{
    return call_failure(call, ASYNC_NO_MEMORY, "no memory or thread for its policies", false);
}

/* Without an alarm nothing would ever release the calls that wait, so they are refused. */
static void set_rate_alarm(limiter *limit)
{
    timed_action *release = action_new(NULL, &timeout_pool, rate_allows);
    instant when = NEVER;
    list lost = {0};
    lock_acquire(&gates.lock);
    when = room_in(limit, &when) > 0 ? clock_now() : when;
    bool is_needed = limit->waiting.first && !limit->release && when != NEVER;
    if (release)
        release->context = limit;
    if (is_needed && release && timer_set(&release->alarm, when)) {
        limit->release = release;
        release = NULL;
    }
    for (gated_call *each; is_needed && !limit->release &&
                           (each = at_limiter_at(list_take_first(&limit->waiting)));) {
        each->limiter = NULL;
        set_wait(each, 0);
        list_append(&lost, &each->at_limiter);
    }
    lock_release(&gates.lock);
    action_discard(release);
    for (gated_call *each; (each = at_limiter_at(list_take_first(&lost)));)
        executor_refuse_held(each->policy.call, no_memory_for(each->policy.call));
}

/* ---- The steps ---- */

/* Needs the lock. Returns whether the call has its key, or needs none. */
static bool join_line(gated_call *self, bool may_allocate)
{
    if (self->policy.key && !self->line) {
        self->line = key_table_intern(&gates.lines, self->policy.key, may_allocate);
        if (self->line == self->policy.key) { /* it is the line's now */
            self->policy.key = NULL;
            count_taken(1);
        }
        list_append(&self->line->calls, &self->in_line);
    }
    return !self->line || self->line->calls.first == &self->in_line;
}

/* Needs the lock, which a cancel takes after it has set its flag, so one of us sees the other. */
static bool is_called_off(const async_future *call)
{
    return future_state(call) & (FUTURE_CANCELLED | FUTURE_SETTLED);
}

/* Needs the lock. A waiter may now find a blocker. */
static void nudge_if_held(const gated_call *self)
{
    if (self->waits_for && (future_state(self->policy.call) & FUTURE_HAS_SLEEPER))
        watch_nudge(self->policy.call);
}

bool gate_screen(call_policy *policy, bool may_allocate)
{
    gated_call *self = (gated_call *)policy;
    async_future *call = policy->call;
    hold_reason reason = 0;
    lock_acquire(&gates.lock);
    limiter *limit = atomic_load(limiter_place(call->function));
    if (is_called_off(call)) /* it will not run */
        limit = NULL;
    else if (!join_line(self, may_allocate))
        reason = HELD_FOR_KEY;
    else if (limit && limit->holder_count == limit->numbers->running)
        reason = HELD_FOR_LIMIT;
    self->limiter = reason == HELD_FOR_KEY ? NULL : limit;
    if (reason == HELD_FOR_LIMIT)
        list_append(&limit->waiting, &self->at_limiter);
    else if (self->limiter)
        take_slot(self);
    atomic_store_explicit(&policy->needs_screening, false, memory_order_release);
    if (reason) {
        executor_set_aside(call);
        set_wait(self, reason);
    }
    nudge_if_held(self);
    lock_release(&gates.lock);
    return !reason;
}

/* A limit's turns go across executors, so only this one's queue may hold unscreened calls. */
static async_executor *usual_executor_of(const async_future *call)
{
    return declared_if_built(call->function->executor);
}

/* Callers and workers that shared the lines for each call would spend their time in passing cache
 * lines to and fro. So where a call can, it goes through the queue and joins as it comes out. */
static bool may_screen_later(const gated_call *self, const async_abi_numbers *numbers)
{
    const async_future *call = self->policy.call;
    return self->policy.steps->screen && !call->essential && numbers->rate == 0 &&
           (numbers->running == 0 || (atomic_load(limiter_place(call->function)) &&
                                      call->executor == usual_executor_of(call))) &&
           call->executor->config.kind == ASYNC_POOL && !is_simulated();
}

async_status gate_admit(gated_call *self)
{
    async_future *call = self->policy.call;
    const async_abi_function *function = call->function;
    const async_abi_numbers *numbers = rules_of(function);
    bool is_limited = numbers->running > 0 || numbers->rate > 0;
    if (!is_limited && !(function->policies && function->policies->serial_key))
        return policy_admit(&self->policy);
    self->passage.fire = queue_passed;
    bool is_later = may_screen_later(self, numbers);
    atomic_store_explicit(&self->policy.needs_screening, is_later, memory_order_relaxed);
    if (is_later)
        return policy_admit(&self->policy);

    self->policy.has_run = false;
    async_status status;
    if (!executor_accept_held(call, &status))
        return status;
    executor_screen(call->executor); /* earlier calls join first */
    async_executor *usual = is_limited ? usual_executor_of(call) : NULL;
    if (usual && usual != call->executor)
        executor_screen(usual);
    lock_acquire(&gates.lock);
    bool lacks_memory = is_limited && !limiter_of(function, numbers);
    if (lacks_memory || is_called_off(call) || executor_is_stopping(call->executor)) {
        lock_release(&gates.lock);
        executor_refuse_held(call, lacks_memory ? no_memory_for(call) : NULL);
        return lacks_memory ? ASYNC_NO_MEMORY : ASYNC_OK;
    }
    aftermath after = {0};
    if (join_line(self, true))
        ask_for_slot(self, &after);
    else
        set_wait(self, HELD_FOR_KEY);
    nudge_if_held(self);
    unlock_and_act(&after, NULL);
    return ASYNC_OK;
}

static bool set_timeout(gated_call *self, const timed_action *previous, long ms,
                        void (*act)(timed_action *self))
{
    timed_action *timeout = action_new(self->policy.call, &timeout_pool, act);
    lock_acquire(&gates.lock);
    bool is_set =
        timeout && self->timeout == previous && timer_set(&timeout->alarm, clock_after(ms));
    if (self->timeout == previous)
        self->timeout = is_set ? timeout : NULL;
    lock_release(&gates.lock);
    if (!is_set)
        action_discard(timeout);
    return is_set;
}

static void tell_of_overrun(timed_action *timeout)
{
    gated_call *self = gated(action_subject(timeout));
    lock_acquire(&gates.lock);
    bool goes_on = self->timeout == timeout;
    if (goes_on)
        self->timeout = NULL;
    lock_release(&gates.lock);
    if (goes_on)
        report_failure(describe_briefly(
            action_subject(timeout), ASYNC_TIMEOUT,
            "it is still running long after its timeout; it should test async_interrupted()",
            false));
}

static void time_out(timed_action *timeout)
{
    enum { LEAST_GRACE_MS = 1000 };
    async_future *call = action_subject(timeout);
    gated_call *self = gated(call);
    lock_acquire(&gates.lock);
    bool goes_on = self->timeout == timeout;
    unsigned long state = goes_on ? future_mark(call, FUTURE_TIMED_OUT) : 0;
    async_future *returned = state & FUTURE_FOLLOWS ? future_get_inner(call) : NULL;
    lock_release(&gates.lock);
    if (!goes_on)
        return;
    scope_wake_interrupted();
    if (returned)
        async_cancel(returned, true);
    async_release(returned);
    set_timeout(self, timeout,
                self->timeout_ms > LEAST_GRACE_MS ? self->timeout_ms : LEAST_GRACE_MS,
                tell_of_overrun);
}

failure *gate_start(gated_call *self)
{
    if (self->timeout_ms > 0 && !set_timeout(self, NULL, self->timeout_ms, time_out))
        return no_memory_for(self->policy.call);
    atomic_store_explicit(&self->is_running, true, memory_order_relaxed);
    limiter *limit = self->limiter;
    if (!limit || limit->numbers->rate == 0)
        return NULL;
    aftermath after = {0};
    lock_acquire(&gates.lock);
    limit->starts[(limit->oldest + limit->recent++) % limit->numbers->rate] = clock_now();
    limit->unstarted--;
    self->is_in_rate = true;
    give_slots(limit, &after);
    unlock_and_act(&after, NULL);
    return NULL;
}

failure *gate_end_attempt(gated_call *self, failure *outcome, agenda *later)
{
    atomic_store_explicit(&self->is_running, false, memory_order_relaxed);
    if (!self->limiter && self->timeout_ms == 0)
        return outcome;
    async_future *call = self->policy.call;
    aftermath after = {0};
    lock_acquire(&gates.lock);
    timed_action *timeout = action_replace(&self->timeout, NULL);
    unsigned long state = atomic_fetch_and(&call->state, ~(unsigned long)FUTURE_TIMED_OUT);
    leave_limiter(self, &after);
    unlock_and_act(&after, later);
    action_discard(timeout);
    /* The timeout has cancelled the future that the body returned. */
    if ((state & FUTURE_TIMED_OUT) && outcome && outcome->error.status == ASYNC_CANCELLED &&
        !(state & (FUTURE_CANCELLED | FUTURE_SETTLED))) {
        failure_release(outcome);
        return call_timed_out(call);
    }
    return outcome;
}

void gate_leave(gated_call *self, agenda *later)
{
    key_free(self->policy.key);
    self->policy.key = NULL;
    if (!self->line)
        return;
    aftermath after = {0};
    lock_acquire(&gates.lock);
    leave_line(self, &after);
    unlock_and_act(&after, later);
}

void gate_close_line(gated_call *self)
{
    executor_screen(self->policy.call->executor);
    lock_acquire(&gates.lock);
    for (list_node *node = self->line ? self->in_line.next : NULL; node; node = node->next)
        in_line_at(node)->is_shut_out = true;
    lock_release(&gates.lock);
}

int gate_room(const async_abi_function *function, instant *when)
{
    const async_abi_numbers *numbers = rules_of(function);
    if (numbers->running == 0 && numbers->rate == 0)
        return INT_MAX;
    lock_acquire(&gates.lock);
    limiter *limit = limiter_of(function, numbers);
    long room = !limit ? 1 : limit->waiting.first ? 0 : room_in(limit, when);
    lock_release(&gates.lock);
    return room > 0 ? (int)room : 0;
}

/* ---- Ending a wait early ---- */

bool gate_end_hold(async_future *call)
{
    gated_call *self = gated(call);
    if (policy_end_hold(call))
        return true;
    if (!self)
        return false;
    aftermath after = {0};
    lock_acquire(&gates.lock);
    bool was_held = self->waits_for != 0;
    if (was_held)
        stop_waiting(self, &after);
    unlock_and_act(&after, NULL);
    if (was_held)
        executor_refuse_held(call, NULL);
    return was_held;
}

/* Needs the lock. The first of a line comes before the rest of it. */
static void visit_waiting(const async_executor *executor, hold_visitor *visit, void *context)
{
    for (const limiter *limit = gates.limiters; limit; limit = limit->next) {
        for (list_node *node = limit->waiting.first; node; node = node->next) {
            async_future *call = at_limiter_at(node)->policy.call;
            if (call->executor == executor && !visit(call, HELD_FOR_LIMIT, NEVER, context))
                return;
        }
    }
    for (call_key *line = NULL; (line = key_table_next(&gates.lines, line));) {
        for (list_node *node = line->calls.first; node && line->realm == executor;
             node = node->next) {
            if (in_line_at(node)->waits_for == HELD_FOR_KEY &&
                !visit(in_line_at(node)->policy.call, HELD_FOR_KEY, NEVER, context))
                return;
        }
    }
}

void gates_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    lock_acquire(&gates.lock);
    visit_waiting(executor, visit, context);
    lock_release(&gates.lock);
}

typedef struct {
    list calls; /* of `passage` nodes */
    bool keeps_order;
} collection;

/* If so, it must be stored before those behind it, and as it ends it lets the next one be. */
static bool may_yet_be_stored(const gated_call *first)
{
    return !first->waits_for && (!atomic_load_explicit(&first->is_running, memory_order_relaxed) ||
                                 function_retries(first->policy.call->function));
}

static bool collect(async_future *call, hold_reason reason, instant due, void *context)
{
    (void)due;
    collection *found = context;
    gated_call *self = gated(call);
    if (!found->keeps_order || reason != HELD_FOR_KEY ||
        !may_yet_be_stored(in_line_at(self->line->calls.first)))
        list_append(&found->calls, &self->passage.node);
    return true;
}

void gates_end_holds(async_executor *closed, bool is_overdue)
{
    collection found = {.keeps_order = closed->config.reject == ASYNC_PERSIST && !is_overdue};
    executor_screen(closed);
    lock_acquire(&gates.lock);
    visit_waiting(closed, collect, &found);
    for (list_node *node = found.calls.first; node; node = node->next) {
        gated_call *each = CONTAINER_OF(node, gated_call, passage.node);
        if (each->limiter)
            list_remove(&each->limiter->waiting, &each->at_limiter);
        each->limiter = NULL;
        set_wait(each, 0);
    }
    lock_release(&gates.lock);
    for (list_node *node; (node = list_take_first(&found.calls));)
        executor_refuse_held(CONTAINER_OF(node, gated_call, passage.node)->policy.call, NULL);
}

/* ---- Calls that wait for shutdown, which must first finish the calls behind them ---- */

static void let_others_pass(gated_call *self)
{
    aftermath after = {0};
    lock_acquire(&gates.lock);
    timed_action *timeout = action_replace(&self->timeout, NULL);
    if (!self->waits_for) {
        leave_limiter(self, &after);
        leave_line(self, &after);
    }
    unlock_and_act(&after, NULL);
    action_discard(timeout);
}

static bool follows_stalled(async_future *call)
{
    enum { MOST_LINKS = 1024 }; /* the chain may be a circle */
    async_future *link = future_get_inner(call);
    for (int i = 0; link && !(future_state(link) & FUTURE_STALLED) && i < MOST_LINKS; i++) {
        async_future *inner = link->is_race ? NULL : future_get_inner(link);
        async_release(link);
        link = inner;
    }
    bool is_stalled = link && (future_state(link) & FUTURE_STALLED);
    async_release(link);
    return is_stalled;
}

/* Returns an array for free(), of references to the calls that have a key or a slot. */
static async_future **list_holders(size_t *count)
{
    lock_acquire(&gates.lock);
    size_t most = atomic_load(&gates.taken);
    async_future **holders = most > 0 ? malloc(most * sizeof(async_future *)) : NULL;
    for (call_key *line = NULL; holders && (line = key_table_next(&gates.lines, line));)
        holders[(*count)++] = async_retain(in_line_at(line->calls.first)->policy.call);
    for (const limiter *limit = gates.limiters; holders && limit; limit = limit->next) {
        for (list_node *node = limit->holders.first; node; node = node->next)
            holders[(*count)++] = async_retain(at_limiter_at(node)->policy.call);
    }
    lock_release(&gates.lock);
    return holders;
}

void gate_stall(async_future *call)
{
    if (gated(call))
        let_others_pass(gated(call));
    size_t count = 0;
    async_future **holders = list_holders(&count);
    for (size_t i = 0; i < count; i++) {
        if (follows_stalled(holders[i]))
            let_others_pass(gated(holders[i]));
        async_release(holders[i]);
    }
    free(holders);
}

void gates_fork(fork_stage stage)
{
    static key_table inherited;
    lock_fork(&gates.lock, stage);
    if (stage != FORK_CHILD)
        return;
    key_table_abandon(&gates.lines, &inherited);
    gates.taken = 0;
    for (limiter *limit = gates.limiters; limit; limit = limit->next)
        *limit = (limiter){.next = limit->next, .numbers = limit->numbers};
}

/* ---- For those who wait ---- */

/* As gated(). If the call is queued, it has been screened when this returns. */
static const gated_call *screened(async_future *call)
{
    const gated_call *self = gated(call);
    async_executor *executor =
        self && policy_needs_screening(&self->policy) ? registry_retain_queue_of(call) : NULL;
    if (executor) {
        executor_screen(executor);
        executor_release(executor);
    }
    return self;
}

async_future *gate_blocker_of(async_future *call)
{
    const gated_call *self = screened(call), *blocker = NULL;
    if (!self)
        return NULL;
    lock_acquire(&gates.lock);
    if (self->waits_for == HELD_FOR_KEY)
        blocker = in_line_at(self->line->calls.first);
    for (list_node *node = self->waits_for == HELD_FOR_LIMIT ? self->limiter->holders.first : NULL;
         node; node = node->next) {
        blocker = at_limiter_at(node);
        if (atomic_load(&blocker->policy.call->queued))
            break;
    }
    if (!blocker && self->waits_for)
        blocker = self;
    async_future *found = blocker ? async_retain(blocker->policy.call) : NULL;
    lock_release(&gates.lock);
    return found;
}

size_t gate_blockers_of(async_future *call, async_future **blockers, bool *are_holders)
{
    const gated_call *self = screened(call);
    size_t count = 0;
    lock_acquire(&gates.lock);
    const limiter *limit = self && self->waits_for == HELD_FOR_LIMIT ? self->limiter : NULL;
    if (self && self->waits_for == HELD_FOR_KEY)
        blockers[count++] = async_retain(in_line_at(self->line->calls.first)->policy.call);
    *are_holders = limit != NULL;
    if (limit && limit->holder_count == limit->numbers->running &&
        limit->holder_count <= GATE_MOST_BLOCKERS) {
        for (list_node *node = limit->holders.first; node; node = node->next)
            blockers[count++] = async_retain(at_limiter_at(node)->policy.call);
    }
    lock_release(&gates.lock);
    return count;
}

bool gate_note_result(async_future *call, async_future *returned)
{
    gated_call *self = gated(call);
    bool is_holder = self && (self->line || self->limiter);
    /* A holder may be following this call. */
    if (async_is_done(returned) || (!is_holder && atomic_load(&gates.taken) == 0))
        return false;
    future_set_inner(call, async_retain(returned)); /* for another thread's search to find */
    if (is_holder && follows_stalled(call))
        let_others_pass(self);
    return true;
}
