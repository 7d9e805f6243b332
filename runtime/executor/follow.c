#include "executor/follow.h"

#include "executor/finish.h"
#include "future/describe.h"

/* While it watches the inner future, it has the runner's reference to the outer one. */
typedef struct {
    watcher watcher;
    async_future *outer;
    verdict verdict;
    waiter waiter; /* listed if others may be held for the outer call */
} follower;

static record_class follower_class(void)
{
    return record_class_for(&(size_t){sizeof(follower)});
}

/* A failure from async_failed() or a promise names no call, so it becomes the outer one's. Once it
 * has been passed on, it is for the receiver to be read or reported. */
static failure *pass_on_failure(async_future *outer, const char *executor)
{
    failure *outcome = future_failure(outer->inner);
    if (!(future_flags(outer) & FUTURE_SETTLED))
        future_mark(outer->inner, FUTURE_OBSERVED);
    return outer->function && outcome->error.function[0] == '\0'
               ? describe_failure(outer, executor, outcome->error, outcome->expected)
               : failure_retain(outcome);
}

static void take_outcome(async_future *outer, const char *executor, agenda *later)
{
    async_future *inner = outer->inner;
    failure *outcome = inner && future_failure(inner) ? pass_on_failure(outer, executor) : NULL;
    /* Only a call has copies that a result may point into. Other links of a chain can go. */
    if (inner && !outcome && inner->role != ROLE_CALL && inner->inner)
        future_set_inner(outer, async_retain(inner->inner));
    call_end_attempt(outer, outcome, later);
}

static void on_inner_end(watcher *fired, agenda *later)
{
    follower *self = CONTAINER_OF(fired, follower, watcher);
    async_future *outer = self->outer;
    verdict given = self->verdict;
    if (outer->has_policy)
        waiter_unlist(&self->waiter);
    if (given == VERDICT_EXCUSE) {
        call_policy *policy = call_policy_of(outer);
        policy->steps->excuse(policy, later);
        self->verdict = VERDICT_NONE;
        watch_add_or_fire(outer->inner, &self->watcher, later);
        return;
    }
    record_free(self, follower_class());
    call_set_phase(outer, PHASE_MOVING);
    if (given == VERDICT_CIRCLE) {
        future_set_inner(outer, NULL);
        call_end_attempt(outer,
                         describe_briefly(outer, ASYNC_INVALID,
                                          "it returned a future that cannot end until it has ended",
                                          false),
                         later);
    } else {
        take_outcome(outer, NULL, later);
    }
}

/* Returns the requests that have come too early for anybody to pass them on to the inner future. */
static unsigned long begin_following(async_future *outer)
{
    atomic_store(&outer->phase, PHASE_FOLLOWING);
    unsigned long flags = future_flags(outer);
    if (flags & FUTURE_HAS_HELPER)
        watch_nudge(outer);
    /* What a stage or an attempt has returned is a call of its own, which a deadline calls off. */
    bool heeds_deadline = outer->has_policy || outer->role == ROLE_STAGE;
    return flags & (FUTURE_CANCELLED | FUTURE_INTERRUPT | FUTURE_TIMED_OUT |
                    (heeds_deadline ? FUTURE_SETTLED : 0));
}

void future_follow(async_future *outer, async_future *inner, const char *executor, agenda *later)
{
    if (inner || outer->inner)
        future_set_inner(outer, inner);
    if (!inner || async_is_done(inner)) {
        take_outcome(outer, executor, later);
        return;
    }
    async_retain(inner); /* since `outer` may end as soon as it watches */
    unsigned long requests = FUTURE_INTERRUPT;
    follower *self = record_allocate(follower_class(), sizeof *self);
    if (self) {
        *self = (follower){.watcher.fire = on_inner_end,
                           .outer = outer,
                           .waiter = {.kind = WAIT_AS_FOLLOWER, .future = outer, .is_task = true}};
        requests = begin_following(outer);
        const call_policy *policy = call_policy_of(outer);
        if (policy && policy->needs_permits)
            waiter_list(&self->waiter);
        watch_add_or_fire(inner, &self->watcher, later);
    } else {
        call_end_attempt(outer, &failure_no_memory, later);
    }
    if (requests)
        async_cancel(inner, requests & (FUTURE_INTERRUPT | FUTURE_TIMED_OUT));
    async_release(inner);
}

void follower_give_verdict(async_future *outer, verdict given, agenda *later)
{
    async_future *inner = future_get_inner(outer);
    if (!inner)
        return;
    lock_acquire(watch_lock(inner));
    for (EACH(watcher, each, inner->watchers, node)) {
        follower *found = each->fire == on_inner_end ? CONTAINER_OF(each, follower, watcher) : NULL;
        if (found && found->outer == outer) {
            list_remove(&inner->watchers, &each->node);
            found->verdict = given;
            agenda_add(later, each);
            break;
        }
    }
    lock_release(watch_lock(inner));
    async_release(inner);
}
