#include "future/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct {
    _Alignas(CACHE_LINE) lock lock;
} stripes[61];

static THREAD_LOCAL agenda *current_agenda;

lock *watch_lock(const async_future *future)
{
    return &stripes[(uintptr_t)future % LENGTH_OF(stripes)].lock;
}

static inline bool add(async_future *future, watcher *added, unsigned long references)
{
    if (future_is_inherited(future))
        future_disown(future);
    lock_acquire(watch_lock(future));
    /* Either this sees DONE, or future_settle() sees WATCHED and comes for the lock. */
    unsigned long flags = added->sleeper ? FUTURE_HAS_SLEEPER : FUTURE_HAS_WORK;
    bool pending = !(future_mark_and_retain(future, flags, references) & FUTURE_DONE);
    added->waiting = pending;
    if (pending)
        list_append(&future->watchers, &added->node);
    lock_release(watch_lock(future));
    return pending;
}

bool watch_add(async_future *future, watcher *added)
{
    return add(future, added, 0);
}

void watch_add_or_fire(async_future *future, watcher *added, agenda *later)
{
    if (!watch_add(future, added))
        list_append(&later->watchers, &added->node);
}

/* Returns the agenda that has to take more work, if that would otherwise nest too deep. */
static agenda *too_deep(void)
{
    enum { DEEPEST = 16 };
    if (!current_agenda || current_agenda->depth < DEEPEST)
        return NULL;
    current_agenda->has_deferred = true;
    return current_agenda;
}

void watch_add_now(async_future *future, watcher *added)
{
    tools_check(future);
    if (!add(future, added, 1))
        agenda_add(NULL, added);
}

void agenda_add(agenda *later, watcher *added)
{
    agenda now = {0}, *outer = too_deep();
    list_append(&(outer ? outer : later ? later : &now)->watchers, &added->node);
    if (now.watchers.first)
        agenda_run(&now);
}

static void unlink_watcher(async_future *future, watcher *linked)
{
    list_remove(&future->watchers, &linked->node);
    linked->waiting = false;
}

bool watch_remove(async_future *future, watcher *removed)
{
    lock_acquire(watch_lock(future));
    bool was_waiting = removed->waiting;
    if (was_waiting)
        unlink_watcher(future, removed);
    lock_release(watch_lock(future));
    return was_waiting;
}

/* Takes over the future's lock. Wakes the sleepers, ahead of any callback that might be slow. With
 * an agenda, moves the other watchers to it. */
static void notify_and_unlock(async_future *future, agenda *later)
{
    latch *last_sleeper = NULL;
    for (list_node *node = future->watchers.first, *next; node; node = next) {
        next = node->next;
        watcher *each = CONTAINER_OF(node, watcher, node);
        if (each->sleeper) {
            unlink_watcher(future, each);
            latch_wake(last_sleeper);
            last_sleeper = latch_open_quietly(each->sleeper);
        } else if (later) {
            unlink_watcher(future, each);
            list_append(&later->watchers, node);
        }
    }
    lock_release(watch_lock(future));
    latch_wake(last_sleeper);
}

static void notify(async_future *future, agenda *later)
{
    lock_acquire(watch_lock(future));
    notify_and_unlock(future, later);
}

void watch_nudge(async_future *future)
{
    /* A write, so that a sleeper who adds itself afterwards sees what changed. */
    if (future_mark(future, 0) & FUTURE_HAS_SLEEPER)
        notify(future, NULL);
}

static void fire_all(agenda *later)
{
    for (list_node *node; (node = list_take_first(&later->watchers));) {
        watcher *due = CONTAINER_OF(node, watcher, node);
        due->fire(due, later);
    }
}

void agenda_begin(agenda *later)
{
    later->outer = current_agenda;
    later->depth = current_agenda ? current_agenda->depth + 1 : 0;
    current_agenda = later;
}

void agenda_run(agenda *later)
{
    if (current_agenda != later)
        agenda_begin(later);
    fire_all(later);
    current_agenda = later->outer;
}

void agenda_run_deferred(void)
{
    for (agenda *each = current_agenda; each; each = each->outer) {
        if (each->has_deferred)
            fire_all(each);
    }
}

void agenda_abandon_all(void)
{
    agenda_finish_all();
    current_agenda = NULL;
}

void agenda_finish_all(void)
{
    for (agenda *each = current_agenda; each; each = each->outer)
        fire_all(each);
}

static failure *as_cancelled(const async_future *future, failure *outcome)
{
    failure_release(outcome);
    return describe_briefly(future, ASYNC_CANCELLED, "cancelled by async_cancel()", true);
}

bool future_settle(async_future *future, failure *outcome, agenda *later)
{
    if (future_is_inherited(future))
        future_disown(future);
    /* A success has no `failure` to store between the two steps. */
    unsigned long before = future_state(future);
    while (!outcome && !(before & (FUTURE_SETTLED | FUTURE_CANCELLED))) {
        tools_release(future);
        if (atomic_compare_exchange_weak_explicit(&future->state, &before,
                                                  before | FUTURE_SETTLED | FUTURE_DONE,
                                                  memory_order_acq_rel, memory_order_acquire)) {
            tools_acquire(future);
            if (before & FUTURE_WATCHED)
                notify(future, later);
            return true;
        }
    }
    before = future_mark(future, FUTURE_SETTLED);
    if (before & FUTURE_SETTLED) {
        failure_release(outcome);
        return false;
    }
    /* A timeout stays one: unlike a cancel, it does not promise that the body has returned. */
    if ((before & FUTURE_CANCELLED) && !(outcome && outcome->error.status == ASYNC_TIMEOUT))
        outcome = as_cancelled(future, outcome);
    future->failure = outcome;
    /* Release: publishes `failure` and the result. Pairs with the acquire in future_state(). */
    if (future_mark(future, FUTURE_DONE) & FUTURE_WATCHED)
        notify(future, later);
    return true;
}

bool future_settle_now(async_future *future, failure *outcome)
{
    agenda later = {0};
    bool settled = future_settle(future, outcome, &later);
    agenda_run(&later);
    return settled;
}

bool future_conclude(async_future *future, failure *outcome, agenda *later)
{
    call_policy *policy = call_policy_of(future);
    if (policy && policy->generation == future_generation) { /* a parent's policy stays there */
        if (future_state(future) & (FUTURE_CANCELLED | FUTURE_SETTLED))
            outcome = as_cancelled(future, outcome);
        policy->steps->ended(policy, outcome, later);
        return true;
    }
    bool is_settled = future_settle(future, outcome, later);
    async_release(future);
    return is_settled;
}

void future_set_inner(async_future *future, async_future *inner)
{
    lock_acquire(watch_lock(future));
    async_future *previous = future->inner;
    future->inner = inner;
    notify_and_unlock(future, NULL);
    async_release(previous);
}

async_future *future_get_inner(async_future *future)
{
    lock_acquire(watch_lock(future));
    async_future *inner = async_retain(future->inner);
    lock_release(watch_lock(future));
    return inner;
}

void future_disown(async_future *future)
{
    lock_acquire(watch_lock(future));
    if (future_is_inherited(future) && !(future_state(future) & FUTURE_DONE)) {
        future->watchers = (list){0};
        future->failure =
            describe_briefly(future, ASYNC_CANCELLED, "it belongs to the parent process", true);
        atomic_store(&future->queued, QUEUED_NOWHERE);
        future_mark(future, FUTURE_SETTLED | FUTURE_DONE);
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

/* ---- Queries ---- */

/* The answers are constant, but noting that a failure was read, or a fork seen, is a write. */
static async_future *writable(const async_future *future)
{
    union {
        const async_future *given;
        async_future *same;
    } both = {future};
    return both.same;
}

bool async_is_done(const async_future *future)
{
    tools_check(future);
    if (future_is_inherited(future))
        future_disown(writable(future));
    return future_state(future) & FUTURE_DONE;
}

bool async_is_cancelled(const async_future *future)
{
    if (!async_is_done(future))
        return future_state(future) & FUTURE_CANCELLED;
    return future->failure && future->failure->error.status == ASYNC_CANCELLED;
}

const async_error *async_error_of(const async_future *future)
{
    if (!async_is_done(future) || !future->failure)
        return NULL;
    future_mark(writable(future), FUTURE_OBSERVED);
    return &future->failure->error;
}

/* ---- Following ---- */

typedef struct {
    watcher watcher;
    async_future *outer;
} follower;

static record_class follower_class(void)
{
    return record_class_for(&(size_t){sizeof(follower)});
}

/* A failure from async_failed() or a promise names no call, so it becomes the outer one's. Once it
 * has been passed on, it is for the receiver to be read or reported. */
static void copy_outcome(async_future *outer, const char *executor, agenda *later)
{
    failure *outcome = outer->inner->failure;
    if (!outcome) {
        future_conclude(outer, NULL, later);
        return;
    }
    async_future *inner = async_retain(outer->inner);
    if (outer->function && outcome->error.function[0] == '\0')
        outcome = describe_failure(outer, executor, outcome->error, outcome->expected);
    else
        failure_retain(outcome);
    if (future_conclude(outer, outcome, later))
        future_mark(inner, FUTURE_OBSERVED);
    async_release(inner);
}

static void inner_ended(watcher *self, agenda *later)
{
    follower *waiting = CONTAINER_OF(self, follower, watcher);
    copy_outcome(waiting->outer, NULL, later);
    record_free(waiting, follower_class());
}

/* Returns whether to release it may drop a result, which must come before the next future's end. */
static bool may_drop_result(const async_future *future)
{
    return future && (!(future_state(future) & FUTURE_DONE) || future->failure ||
                      (future->function && future->function->result.drop) ||
                      (future->inner && future->inner->role != ROLE_VALUE));
}

/* As future_set_inner() and then future_conclude() with a success, in fewer atomic steps. Returns
 * false if it has done only the first. */
static bool succeed_with(async_future *outer, async_future *inner, agenda *later)
{
    lock *guard = watch_lock(outer);
    lock_acquire(guard);
    async_future *previous = outer->inner;
    outer->inner = inner;
    bool is_watched = outer->watchers.first != NULL, is_done = false;
    unsigned long state = future_state(outer);
    tools_release(outer);
    while (!is_done && !future_is_private(state) &&
           !(state & (FUTURE_SETTLED | FUTURE_CANCELLED | FUTURE_HAS_POLICY)))
        is_done = atomic_compare_exchange_weak_explicit(
            &outer->state, &state, (state | FUTURE_SETTLED | FUTURE_DONE) - FUTURE_REFERENCE,
            memory_order_acq_rel, memory_order_acquire);
    if (is_watched) /* each watcher has a reference, and cannot leave without the lock */
        notify_and_unlock(outer, is_done ? later : NULL);
    else
        lock_release(guard);
    async_release(previous);
    return is_done;
}

missed_cancel future_follow(async_future *outer, async_future *inner, const char *executor,
                            agenda *later)
{
    if (future_is_inherited(outer) || may_drop_result(outer->inner) ||
        (inner && (!async_is_done(inner) || inner->failure)))
        future_set_inner(outer, inner);
    else if (succeed_with(outer, inner, later))
        return (missed_cancel){0};
    if (inner && async_is_done(inner)) {
        copy_outcome(outer, executor, later);
        return (missed_cancel){0};
    }
    follower *waiting = inner ? record_allocate(follower_class(), sizeof *waiting) : NULL;
    if (!waiting) {
        missed_cancel unwatched = {async_retain(inner), true};
        future_conclude(outer, inner ? &failure_no_memory : NULL, later);
        return unwatched;
    }
    /* Either this sees CANCELLED, or async_cancel() sees FOLLOWS. */
    unsigned long before = future_mark(outer, FUTURE_FOLLOWS);
    bool heeds_deadline = (before & FUTURE_HAS_POLICY) || outer->role == ROLE_DEPENDENT;
    unsigned long called_off =
        FUTURE_CANCELLED | FUTURE_TIMED_OUT | (heeds_deadline ? FUTURE_SETTLED : 0);
    missed_cancel missed = {before & called_off ? async_retain(inner) : NULL,
                            before & (FUTURE_INTERRUPT | FUTURE_TIMED_OUT)};
    *waiting = (follower){.watcher.fire = inner_ended, .outer = outer};
    watch_add_or_fire(inner, &waiting->watcher, later);
    return missed;
}

void future_inherit(async_future *dependent, async_future *source, agenda *later)
{
    failure *outcome = source->failure;
    if (outcome && outcome->error.status == ASYNC_CANCELLED) {
        /* Nobody cancelled the dependent itself. */
        async_error error = outcome->error;
        error.status = ASYNC_FAILED;
        error.code = ECANCELED;
        outcome = failure_copy(&error, outcome->expected);
    } else if (outcome && outcome->error.status == ASYNC_STORED) {
        async_error error = outcome->error;
        error.message = "it was stored, so nothing here can follow its run";
        outcome = failure_copy(&error, false);
    } else if (outcome) {
        failure_retain(outcome);
    }
    if (future_settle(dependent, outcome, later) && outcome)
        future_mark(source, FUTURE_OBSERVED);
}
