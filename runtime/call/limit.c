#include "call/limit.h"

#include "call/alarm.h"
#include "call/rules.h"

#include <limits.h>
#include <stdlib.h>

typedef struct limiter {
    list holders; /* the lock of the front of `waiting` guards these two, and the last group */
    long holder_count;
    wait_line waiting;
    lock lock;        /* of the back */
    bool has_waiting; /* under both */
    struct limiter *next;

    _Alignas(CACHE_LINE) const async_abi_numbers *numbers;
    long unstarted;        /* of the holders */
    timed_action *release; /* for when the rate allows the next */
    long oldest, recent;   /* `starts` is a ring, with those of the last `per` */
    instant starts[];
} limiter;

static struct {
    lock lock;
    _Atomic(limiter *) first;
} limiters;

limiter *limiter_of(const async_abi_function *function)
{
    /* The ABI header is C99, so it cannot say that this is atomic. */
    _Atomic(limiter *) *place = (_Atomic(limiter *) *)&function->policies->state.limiter;
    limiter *own = atomic_load(place);
    tools_acquire(&limiters);
    if (own)
        return own;
    const async_abi_numbers *numbers = rules_of(function);
    lock_acquire(&limiters.lock);
    own = atomic_load(place);
    size_t size = sizeof *own + (size_t)numbers->rate * sizeof(instant);
    if (!own && (own = aligned_alloc(CACHE_LINE, (size / CACHE_LINE + 1) * CACHE_LINE))) {
        *own = (limiter){.next = limiters.first, .numbers = numbers};
        tools_release(&limiters);
        atomic_store(&limiters.first, own);
        atomic_store(place, own);
    }
    lock_release(&limiters.lock);
    return own;
}

static void lock_both(limiter *limit)
{
    lock_acquire(&limit->lock);
    permit_lock_front(&limit->waiting);
}

static void unlock_both(limiter *limit)
{
    limit->has_waiting = limit->waiting.front.first != NULL;
    if (!limit->has_waiting)
        limit->waiting.turns = 0;
    lock_release(&limit->waiting.front_lock);
    lock_release(&limit->lock);
}

/* ---- Under the limiter's locks ---- */

static bool is_at_running_limit(const limiter *limit)
{
    return limit->numbers->running > 0 && limit->holder_count >= limit->numbers->running;
}

/* A queued call may start at any moment, so it counts against every span until it has. */
static long count_free(limiter *limit, instant *when)
{
    const async_abi_numbers *numbers = limit->numbers;
    long by_running = numbers->running > 0 ? numbers->running - limit->holder_count : LONG_MAX;
    if (numbers->rate == 0 || by_running <= 0)
        return by_running;
    instant now = clock_now();
    for (; limit->recent > 0 && clock_add(limit->starts[limit->oldest], numbers->per) <= now;
         limit->recent--)
        limit->oldest = (limit->oldest + 1) % numbers->rate;
    long by_rate = numbers->rate - limit->recent - limit->unstarted;
    if (by_rate <= 0 && limit->recent > 0)
        *when = clock_earlier(*when, clock_add(limit->starts[limit->oldest], numbers->per));
    return by_rate < by_running ? by_rate : by_running;
}

static void grant(gated_call *self)
{
    list_append(&self->limiter->holders, &self->among_holders);
    self->limiter->holder_count++;
    self->limiter->unstarted++;
    self->has_limit_permit = true;
    self->is_in_rate = false;
}

static void grant_to_waiting(limiter *limit, agenda *later)
{
    while (limit->waiting.front.first && count_free(limit, &(instant){NEVER}) > 0) {
        gated_call *next = permit_take_first(&limit->waiting);
        grant(next);
        agenda_add(later, &next->passage);
    }
}

/* Returns when a call that waits can go, if that is a matter of time and no alarm is set; else
 * NEVER. */
static instant alarm_time(limiter *limit)
{
    instant when = NEVER;
    if (limit->numbers->rate == 0 || !limit->waiting.front.first || limit->release)
        return NEVER;
    return count_free(limit, &when) > 0 ? clock_now() : when;
}

/* ---- The rate's alarm ---- */

static void rate_allows(timed_action *release);

/* Without an alarm nothing would ever release the calls that wait, so they are then refused. */
static void set_alarm(limiter *limit, agenda *later)
{
    timed_action *release = action_new(NULL, &timeout_pool, rate_allows);
    if (release)
        release->context = limit;
    lock_both(limit);
    instant when = alarm_time(limit);
    if (when != NEVER && release && timer_set(&release->alarm, when)) {
        limit->release = release;
        release = NULL;
    }
    for (gated_call *each;
         when != NEVER && !limit->release && (each = permit_take_first(&limit->waiting));) {
        each->is_stranded = true;
        agenda_add(later, &each->passage);
    }
    unlock_both(limit);
    action_discard(release);
}

/* Takes over the lock, and sees to it that there is an alarm just if one is needed. */
static inline void unlock(limiter *limit, agenda *later)
{
    bool needs_alarm = alarm_time(limit) != NEVER;
    timed_action *unused =
        limit->waiting.front.first ? NULL : action_replace(&limit->release, NULL);
    unlock_both(limit);
    action_discard(unused);
    if (needs_alarm)
        set_alarm(limit, later);
}

static void rate_allows(timed_action *release)
{
    limiter *limit = release->context;
    agenda later;
    agenda_begin(&later);
    lock_both(limit);
    if (limit->release == release)
        limit->release = NULL;
    grant_to_waiting(limit, &later);
    unlock(limit, &later);
    agenda_end(&later);
}

/* ---- A call's steps ---- */

permit_answer limit_join(gated_call *self, agenda *later)
{
    limiter *limit = self->limiter;
    if (!limit || self->has_limit_permit)
        return PERMIT_GRANTED;
    permit_answer answer = PERMIT_GRANTED;
    lock_acquire(&limit->lock);
    if (limit->has_waiting) {
        answer = permit_await(self, PHASE_HELD_FOR_LIMIT, &limit->waiting);
        lock_release(&limit->lock);
        return answer;
    }
    permit_lock_front(&limit->waiting);
    if (count_free(limit, &(instant){NEVER}) > 0)
        grant(self);
    else
        answer = permit_await(self, PHASE_HELD_FOR_LIMIT, &limit->waiting);
    list_append_all(&limit->waiting.front, &limit->waiting.back);
    unlock(limit, later);
    return answer;
}

void limit_note_start(gated_call *self)
{
    limiter *limit = self->limiter;
    if (!self->has_limit_permit || limit->numbers->rate == 0)
        return;
    agenda later;
    agenda_begin(&later);
    lock_both(limit);
    limit->starts[(limit->oldest + limit->recent++) % limit->numbers->rate] = clock_now();
    limit->unstarted--;
    self->is_in_rate = true;
    unlock(limit, &later);
    agenda_end(&later);
}

void limit_leave(gated_call *self, agenda *later)
{
    limiter *limit = self->limiter;
    if (!self->has_limit_permit)
        return;
    /* Without a rate, this lets just one call go. */
    bool is_long = limit->numbers->rate == 0 && permit_lock_front_alone(&limit->waiting);
    if (!is_long)
        lock_both(limit);
    list_remove(&limit->holders, &self->among_holders);
    limit->holder_count--;
    limit->unstarted -= !self->is_in_rate;
    self->has_limit_permit = false;
    grant_to_waiting(limit, later);
    if (is_long)
        lock_release(&limit->waiting.front_lock);
    else
        unlock(limit, later);
}

/* ---- For any thread ---- */

bool limit_take_held(gated_call *self)
{
    agenda later;
    agenda_begin(&later);
    lock_both(self->limiter);
    bool is_held = call_phase_of(self->policy.call) == PHASE_HELD_FOR_LIMIT;
    if (is_held)
        permit_end_wait(self, &self->limiter->waiting);
    unlock(self->limiter, &later);
    agenda_end(&later);
    return is_held;
}

/* Only the first call that waits names the holders, so that the search has few edges. */
bool limit_visit_blockers(gated_call *self, blocker_visitor *visit, void *context)
{
    limiter *limit = self->limiter;
    lock_both(limit);
    bool needs_an_end = is_at_running_limit(limit);
    bool needs_a_start = limit->numbers->rate > 0 && limit->unstarted >= limit->numbers->rate;
    if (call_phase_of(self->policy.call) == PHASE_HELD_FOR_LIMIT &&
        (needs_an_end || needs_a_start)) {
        const gated_call *first = gated_at(limit->waiting.front.first);
        for (list_node *node = limit->holders.first; node && first == self; node = node->next) {
            const gated_call *holder = CONTAINER_OF(node, gated_call, among_holders);
            if (needs_an_end || !holder->is_in_rate)
                visit(holder->policy.call, context);
        }
        if (first != self)
            visit(first->policy.call, context);
    }
    unlock_both(limit);
    return limit->numbers->running == 1;
}

int limit_count_free(const async_abi_function *function, instant *when)
{
    if (!rules_are_limited(rules_of(function)))
        return INT_MAX;
    limiter *limit = limiter_of(function);
    if (!limit)
        return 1;
    lock_both(limit);
    long count = limit->waiting.front.first ? 0 : count_free(limit, when);
    unlock_both(limit);
    return count > 0 ? (int)count : 0;
}

void limits_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    limiter *first = atomic_load(&limiters.first);
    tools_acquire(&limiters);
    for (limiter *limit = first; limit; limit = limit->next) {
        lock_both(limit);
        permit_visit(&limit->waiting, executor, visit, context);
        unlock_both(limit);
    }
}

void limits_fork(fork_stage stage)
{
    if (stage == FORK_PREPARE)
        lock_fork(&limiters.lock, stage);
    for (limiter *limit = limiters.first; limit; limit = limit->next) {
        lock_fork(&limit->lock, stage);
        lock_fork(&limit->waiting.front_lock, stage);
        if (stage == FORK_CHILD)
            *limit = (limiter){.next = limit->next, .numbers = limit->numbers};
    }
    if (stage != FORK_PREPARE)
        lock_fork(&limiters.lock, stage);
}
