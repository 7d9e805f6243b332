#include "future/watch.h"

#include "future/describe.h"

#include <errno.h>

/* ---- Agendas ---- */

enum { DEEPEST_AGENDA = 16 };

THREAD_LOCAL agenda *current_agenda;

static void fire_all(agenda *later, bool runs_calls)
{
    while (later->steps.first || (runs_calls && later->calls.first)) {
        watcher *next = LIST_ITEM(
            list_take_first(later->steps.first ? &later->steps : &later->calls), watcher, node);
        next->fire(next, later);
    }
}

void agenda_work_through(agenda *later)
{
    if (later->depth < DEEPEST_AGENDA) {
        fire_all(later, true);
    } else {
        list_append_all(&later->outer->steps, &later->steps);
        list_append_all(&later->outer->calls, &later->calls);
        later->outer->has_deferred = true;
    }
}

void agendas_catch_up(void)
{
    for (agenda *each = current_agenda; each; each = each->outer)
        fire_all(each, each->has_deferred);
}

bool agendas_run(const async_future *call)
{
    for (agenda *each = current_agenda; each; each = each->outer) {
        for (EACH(watcher, listed, each->calls, node)) {
            if (listed->runs == call) {
                list_remove(&each->calls, &listed->node);
                listed->fire(listed, each);
                return true;
            }
        }
    }
    return false;
}

void agendas_finish(void)
{
    for (agenda *each = current_agenda; each; each = each->outer)
        fire_all(each, true);
}

/* ---- Watching ---- */

static struct {
    _Alignas(CACHE_LINE) lock lock;
} stripes[61];

lock *watch_lock(const async_future *future)
{
    return &stripes[(uintptr_t)future % LENGTH_OF(stripes)].lock;
}

bool watch_add(async_future *future, watcher *added)
{
    if (future_is_inherited(future))
        future_disown(future);
    lock_acquire(watch_lock(future));
    /* Either this sees DONE, or future_settle() sees WATCHED and comes for the lock. */
    unsigned long flag = added->fire ? FUTURE_HAS_WORK : FUTURE_HAS_SLEEPER;
    bool is_pending = !(future_mark(future, flag) & FUTURE_DONE) || added->outlasts_outcome;
    added->waiting = is_pending;
    if (is_pending)
        list_append(&future->watchers, &added->node);
    lock_release(watch_lock(future));
    return is_pending;
}

void watch_add_or_fire(async_future *future, watcher *added, agenda *later)
{
    if (!watch_add(future, added))
        agenda_add(later, added);
}

void watch_add_or_fire_now(async_future *future, watcher *added)
{
    agenda now;
    agenda_begin(&now);
    watch_add_or_fire(future, added, &now);
    agenda_end(&now);
}

bool watch_remove(async_future *future, watcher *removed)
{
    lock_acquire(watch_lock(future));
    bool was_waiting = removed->waiting;
    if (was_waiting)
        list_remove(&future->watchers, &removed->node);
    removed->waiting = false;
    lock_release(watch_lock(future));
    return was_waiting;
}

/* Wakes the sleepers. With an agenda, moves the other watchers to it. */
static void notify(async_future *future, agenda *later)
{
    latch *last_sleeper = NULL;
    lock_acquire(watch_lock(future));
    for (list_node *node = future->watchers.first, *next; node; node = next) {
        next = node->next;
        watcher *each = CONTAINER_OF(node, watcher, node);
        if (each->fire && !later)
            continue;
        list_remove(&future->watchers, node);
        each->waiting = false;
        if (each->fire) {
            agenda_add(later, each);
        } else {
            latch_wake(last_sleeper);
            last_sleeper = latch_open_quietly(each->sleeper);
        }
    }
    lock_release(watch_lock(future));
    latch_wake(last_sleeper);
}

void watch_nudge(async_future *future)
{
    notify(future, NULL);
}

/* ---- The outcome ---- */

failure *outcome_as_cancelled(const async_future *future, failure *outcome)
{
    failure_release(outcome);
    return describe_briefly(future, ASYNC_CANCELLED, "cancelled by async_cancel()", true);
}

bool future_settle(async_future *future, failure *outcome, agenda *later)
{
    if (future_is_inherited(future))
        future_disown(future);
    unsigned long before = future_mark(future, FUTURE_SETTLED);
    if (before & FUTURE_SETTLED) {
        if (before & FUTURE_HAS_HELPER) /* a group's owner may wait for the body */
            watch_nudge(future);
        failure_release(outcome);
        return false;
    }
    /* A timeout stays one: unlike a cancel, it does not promise that the body has returned. */
    if ((before & FUTURE_CANCELLED) && !(outcome && outcome->error.status == ASYNC_TIMEOUT))
        outcome = outcome_as_cancelled(future, outcome);

    unsigned long flags = FUTURE_DONE;
    if (outcome) {
        supervisor *group = future->supervisor;
        tools_acquire(future);
        if (group)
            group->on_failure(group, future, outcome);
        future->failure = outcome;
        flags |= FUTURE_FAILED;
    } else if (future->inner) { /* so that no get has to walk the chain */
        future->holder = future_holder(future->inner);
        flags |= future_has_one_owner(future->inner) ? FUTURE_ONE_OWNER : 0;
    }
    /* This publishes the outcome, to future_flags(). */
    if (future_mark(future, flags) & FUTURE_WATCHED)
        notify(future, later);
    return true;
}

bool future_inherit_failure(async_future *dependent, async_future *source, agenda *later)
{
    failure *outcome = future_failure(source);
    if (!outcome)
        return false;
    async_error error = outcome->error;
    if (error.status == ASYNC_CANCELLED) { /* nobody cancelled the dependent itself */
        error.status = ASYNC_FAILED;
        error.code = ECANCELED;
        outcome = failure_copy(&error, outcome->expected);
    } else if (error.status == ASYNC_STORED) {
        error.message = "it was stored, so nothing here can follow its run";
        outcome = failure_copy(&error, false);
    } else {
        failure_retain(outcome);
    }
    if (future_settle(dependent, outcome, later))
        future_mark(source, FUTURE_OBSERVED);
    return true;
}

void future_set_inner(async_future *future, async_future *inner)
{
    lock_acquire(watch_lock(future));
    async_future *previous = future->inner;
    future->inner = inner;
    lock_release(watch_lock(future));
    async_release(previous);
}

async_future *future_get_inner(async_future *future)
{
    lock_acquire(watch_lock(future));
    async_future *inner = async_retain(future->inner);
    lock_release(watch_lock(future));
    return inner;
}

/* ---- Queries ---- */

/* The answers are constant, but noting that a failure was read, or a fork seen, is a write. */
static async_future *writable(const async_future *future)
{
    return (async_future *)(uintptr_t)future; // NOLINT(performance-no-int-to-ptr)
}

bool async_is_done(const async_future *future)
{
    tools_check(future);
    if (future_is_inherited(future))
        future_disown(writable(future));
    return future_flags(future) & FUTURE_DONE;
}

bool async_is_cancelled(const async_future *future)
{
    if (!async_is_done(future))
        return future_flags(future) & FUTURE_CANCELLED;
    return future_failure(future) && future->failure->error.status == ASYNC_CANCELLED;
}

const async_error *async_error_of(const async_future *future)
{
    if (!async_is_done(future) || !future_failure(future))
        return NULL;
    future_mark(writable(future), FUTURE_OBSERVED);
    return &future->failure->error;
}

/* ---- Forks ---- */

void future_disown(async_future *future)
{
    lock_acquire(watch_lock(future));
    if (future_is_inherited(future)) { /* even one that is done may have been running */
        future->watchers = (list){0};
        call_set_phase(future, PHASE_ENDED);
    }
    if (future_is_inherited(future) && !(future_flags(future) & FUTURE_DONE)) {
        future->failure =
            describe_briefly(future, ASYNC_CANCELLED, "it belongs to the parent process", true);
        future_mark(future, FUTURE_SETTLED | FUTURE_DONE | FUTURE_FAILED);
    }
    /* Release: pairs with the acquire in future_is_inherited(). */
    atomic_store_explicit(&future->generation, future_generation, memory_order_release);
    lock_release(watch_lock(future));
}

void watch_fork(fork_stage stage)
{
    if (stage == FORK_CHILD) {
        memset(stripes, 0, sizeof stripes);
        future_generation++;
    }
}
