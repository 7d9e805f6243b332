#include "executor/waiter.h"

#include "base/timer.h"
#include "future/body.h"

static struct {
    _Alignas(CACHE_LINE) lock lock;
    list waiters;
} stripes[13];

static size_t stripe_of(const waiter *listed)
{
    return (uintptr_t)listed % LENGTH_OF(stripes);
}

/* ---- When to search ---- */

/* The pause between searches doubles while they find nothing, and a new waiter cuts it short. */
#define SHORTEST_PAUSE (100 * MICROSECOND)
#define FIRST_PAUSE MILLISECOND
#define LONGEST_PAUSE (250 * MILLISECOND)

enum { PAUSE_PER_COST = 20 }; /* so that searches in vain take a twentieth of one CPU at most */

static struct {
    lock lock;
    timer_alarm alarm;
    atomic_bool is_soon; /* the alarm is set for a new waiter */
    instant pause, not_before;
} schedule = {.pause = FIRST_PAUSE};

static bool anybody_waits(void)
{
    waiters_freeze();
    bool is_any = waiters_next(NULL) != NULL;
    waiters_thaw();
    return is_any;
}

static void ring(timer_alarm *alarm)
{
    (void)alarm;
    atomic_store(&schedule.is_soon, false); /* first, so that a waiter is seen or asks again */
    if (anybody_waits() && !executor_hooks.start_search())
        waiters_plan_search(FOUND_NOTHING, clock_now());
}

/* Needs the lock. Returns false if the timer cannot start; the next waiter then tries again. */
static bool set_alarm(void)
{
    instant due = clock_now() + schedule.pause;
    timer_cancel(&schedule.alarm);
    if (!schedule.alarm.ring)
        schedule.alarm.ring = ring;
    return timer_set(&schedule.alarm, due > schedule.not_before ? due : schedule.not_before);
}

static void ask_for_search(void)
{
    if (atomic_load(&schedule.is_soon) || !executor_hooks.start_search)
        return;
    lock_acquire(&schedule.lock);
    schedule.pause = clock_earlier(schedule.pause, FIRST_PAUSE);
    if (!atomic_exchange(&schedule.is_soon, true) && !set_alarm())
        atomic_store(&schedule.is_soon, false);
    lock_release(&schedule.lock);
}

void waiters_plan_search(search_result last, instant start)
{
    lock_acquire(&schedule.lock);
    instant now = clock_now(), rest = PAUSE_PER_COST * (now - start);
    schedule.not_before = last == FOUND_A_FAULT ? 0 : now + rest;
    schedule.pause =
        last == FOUND_A_FAULT ? SHORTEST_PAUSE : clock_earlier(2 * schedule.pause, LONGEST_PAUSE);
    if (last != FOUND_NO_TASK && !atomic_load(&schedule.is_soon))
        set_alarm();
    lock_release(&schedule.lock);
}

void waiters_rest(void)
{
    waiters_freeze();
    lock_acquire(&schedule.lock);
    if (!waiters_next(NULL) && timer_cancel(&schedule.alarm))
        atomic_store(&schedule.is_soon, false);
    lock_release(&schedule.lock);
    waiters_thaw();
}

/* ---- The list ---- */

void waiter_list(waiter *self)
{
    if (self->is_task && self->kind != WAIT_AS_FOLLOWER)
        self->scope = current_scope;
    if (self->is_task && self->kind < WAIT_FOR_SHUTDOWN) {
        self->context = current_context;
        self->agenda = current_agenda;
        self->thread = context_thread_token();
    }
    self->since = self->since != 0 ? self->since : clock_now();
    self->verdict = VERDICT_NONE;
    lock_acquire(&stripes[stripe_of(self)].lock);
    list_append(&stripes[stripe_of(self)].waiters, &self->node);
    lock_release(&stripes[stripe_of(self)].lock);
    if (self->is_task)
        ask_for_search();
}

void waiter_unlist(waiter *self)
{
    lock_acquire(&stripes[stripe_of(self)].lock);
    if (list_is_linked(&self->node))
        list_remove(&stripes[stripe_of(self)].waiters, &self->node);
    lock_release(&stripes[stripe_of(self)].lock);
}

void waiters_freeze(void)
{
    for (size_t i = 0; i < LENGTH_OF(stripes); i++)
        lock_acquire(&stripes[i].lock);
}

void waiters_thaw(void)
{
    for (size_t i = 0; i < LENGTH_OF(stripes); i++)
        lock_release(&stripes[i].lock);
}

waiter *waiters_next(const waiter *previous)
{
    list_node *node = previous ? previous->node.next : NULL;
    for (size_t i = previous ? stripe_of(previous) + 1 : 0; !node && i < LENGTH_OF(stripes); i++)
        node = stripes[i].waiters.first;
    return LIST_ITEM(node, waiter, node);
}

void waiters_fork(fork_stage stage)
{
    for (size_t i = 0; i < LENGTH_OF(stripes); i++) {
        lock_fork(&stripes[i].lock, stage);
        while (stage == FORK_CHILD && list_take_first(&stripes[i].waiters))
            continue;
    }
    lock_fork(&schedule.lock, stage);
    if (stage == FORK_CHILD)
        schedule.is_soon = false;
}

/* ---- Sleeping ---- */

/* Needs the pool's lock. This thread is among those that wait. */
static bool must_stay(const async_executor *pool, bool is_between_calls)
{
    const executor_state *state = &pool->state;
    int others =
        state->workers.threads + state->spares - executor_idle_workers(pool) - state->waiting;
    return state->spares > 0 &&
           (others >= pool->config.max || (is_between_calls && state->resuming > 0));
}

static void begin_waiting(async_executor *pool)
{
    atomic_fetch_add(&pool->state.waiting, 1);
    if (atomic_load(&pool->state.spares) > 0) /* another may now go on */
        progress_announce();
}

static void end_waiting(async_executor *pool, bool is_between_calls)
{
    executor_state *state = &pool->state;
    if (likely(atomic_load(&state->spares) == 0)) {
        atomic_fetch_sub(&state->waiting, 1);
        return;
    }
    executor_lock(pool);
    state->resuming += !is_between_calls;
    for (unsigned ticket; ticket = progress_ticket(), must_stay(pool, is_between_calls);) {
        executor_unlock(pool);
        scope_pass_on_interrupts();
        progress_wait(ticket, NEVER);
        executor_lock(pool);
    }
    state->resuming -= !is_between_calls;
    atomic_fetch_sub(&state->waiting, 1);
    executor_unlock(pool);
    if (!is_between_calls)
        progress_announce();
}

void waiter_yield_to_spares(async_executor *pool)
{
    begin_waiting(pool);
    end_waiting(pool, true);
}

static bool sleep_until(waiter *self, instant deadline)
{
    if (!self->wake) {
        progress_wait(self->ticket, deadline);
        return true;
    }
    return self->kind == WAIT_FOR_FUTURE ? scope_wait(self->wake, deadline, self->is_interruptible)
                                         : latch_wait(self->wake, deadline);
}

/* Nothing waits for such a thread, but what it waits for may be futures that follow each other in a
 * circle. That is rare, so it lists itself late, and asks less and less often. */
static void sleep_as_bystander(waiter *self)
{
    bool can_ask = executor_hooks.start_search != NULL; /* the test mode searches unasked */
    if (can_ask && sleep_until(self, clock_now() + LONGEST_PAUSE))
        return;
    waiter_list(self);
    instant pause = LONGEST_PAUSE;
    do
        ask_for_search();
    while (!sleep_until(self, can_ask ? clock_now() + (pause *= 2) : NEVER));
    waiter_unlist(self);
}

static void sleep_as_task(waiter *self, instant deadline)
{
    async_executor *home = context_home(current_context);
    if (home)
        begin_waiting(home);
    waiter_list(self);
    sleep_until(self, deadline);
    waiter_unlist(self);
    if (home)
        end_waiting(home, false);
}

void waiter_sleep(waiter *self, instant deadline)
{
    if (self->is_task)
        sleep_as_task(self, deadline);
    else if (self->kind == WAIT_FOR_FUTURE && deadline == NEVER)
        sleep_as_bystander(self);
    else
        sleep_until(self, deadline);
}
