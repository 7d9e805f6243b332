#include "future/follow.h"

#include "future/describe.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
    watcher watcher;
    async_future *outer;
} follower;

/* Once a failure has been passed on, it is for the receiver to be read or reported. */
static void pass_on(async_future *source, async_future *receiver, failure *outcome, agenda *later)
{
    if (future_settle(receiver, outcome, later) && outcome)
        future_mark(source, FUTURE_OBSERVED);
}

/* A failure from async_failed() or a promise names no call, so it becomes the outer one's. */
static void copy_outcome(async_future *outer, const char *executor, agenda *later)
{
    failure *outcome = outer->inner->failure;
    if (outcome && outer->function && outcome->error.function[0] == '\0')
        outcome = describe_failure(outer, executor, outcome->error, outcome->expected);
    else if (outcome)
        failure_retain(outcome);
    pass_on(outer->inner, outer, outcome, later);
    async_release(outer);
}

static void inner_ended(watcher *self, agenda *later)
{
    follower *waiting = CONTAINER_OF(self, follower, watcher);
    copy_outcome(waiting->outer, NULL, later);
    free(waiting);
}

missed_cancel future_follow(async_future *outer, async_future *inner, const char *executor,
                            agenda *later)
{
    future_set_inner(outer, inner);
    if (inner && async_is_done(inner)) {
        copy_outcome(outer, executor, later);
        return (missed_cancel){0};
    }
    follower *waiting = inner ? malloc(sizeof *waiting) : NULL;
    if (!waiting) {
        missed_cancel unwatched = {async_retain(inner), true};
        future_settle(outer, inner ? &failure_no_memory : NULL, later);
        async_release(outer);
        return unwatched;
    }
    /* Either this sees CANCELLED, or async_cancel() sees FOLLOWS. */
    unsigned long before = future_mark(outer, FUTURE_FOLLOWS);
    missed_cancel missed = {before & FUTURE_CANCELLED ? async_retain(inner) : NULL,
                            before & FUTURE_INTERRUPT};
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
    } else if (outcome) {
        failure_retain(outcome);
    }
    pass_on(source, dependent, outcome, later);
}
