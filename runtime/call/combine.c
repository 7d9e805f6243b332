/* Futures over several others. Each keeps its bookkeeping in its own payload, and its `inner`
 * names an input, so that a waiting worker knows what to run. */
#include "executor/context.h"
#include "executor/run.h"
#include "future/watch.h"

#include <errno.h>

static async_future *new_combination(size_t head, size_t count, size_t each)
{
    size_t payload = head + count * each;
    return count <= PTRDIFF_MAX / 2 / each ? future_new(ROLE_DEPENDENT, &payload) : NULL;
}

/* ---- All: watches one input at a time, in order ---- */

typedef struct {
    watcher watcher;
    async_future *future;
    size_t count;
    size_t next;
    async_future *inputs[];
} gathering;

static void gather(watcher *fired, agenda *later)
{
    gathering *self = CONTAINER_OF(fired, gathering, watcher);
    async_future *all = self->future;
    for (; self->next < self->count; self->next++) {
        async_future *input = self->inputs[self->next];
        if (async_is_done(input))
            continue;
        future_set_inner(all, async_retain(input));
        if (watch_add(input, &self->watcher))
            return;
    }
    future_set_inner(all, NULL);

    size_t first_failed = 0;
    while (first_failed < self->count && !self->inputs[first_failed]->failure)
        first_failed++;
    if (first_failed < self->count)
        future_inherit(all, self->inputs[first_failed], later);
    else
        future_settle(all, NULL, later);
    for (size_t i = 0; i < self->count; i++)
        async_release(self->inputs[i]);
    async_release(all);
}

async_future *async_all(async_future *const *futures, size_t count)
{
    async_future *all = new_combination(sizeof(gathering), count, sizeof(async_future *));
    if (!all)
        return future_out_of_memory("async_all");
    gathering *self = future_payload(all);
    *self = (gathering){.watcher.fire = gather, .future = async_retain(all), .count = count};
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = async_retain(futures[i]);

    agenda later = {0};
    gather(&self->watcher, &later);
    agenda_run(&later);
    return all;
}

/* ---- Any: watches every input. Each watcher holds its input and the race. ---- */

typedef struct {
    watcher watcher;
    async_future *future;
    async_future *input;
} entrant;

typedef struct {
    size_t count;
    entrant entrants[];
} race;

static void dismiss(entrant *done)
{
    async_release(done->input);
    async_release(done->future);
}

/* An input that lives long, such as a promise to stop, must not collect the losers' watchers. */
static void dismiss_losers(async_future *any)
{
    race *all = future_payload(any);
    for (size_t i = 0; i < all->count; i++) {
        if (watch_remove(all->entrants[i].input, &all->entrants[i].watcher))
            dismiss(&all->entrants[i]);
    }
}

static void finish(watcher *fired, agenda *later)
{
    entrant *self = CONTAINER_OF(fired, entrant, watcher);
    async_future *any = self->future;
    if (!(future_mark(any, FUTURE_CLAIMED) & FUTURE_CLAIMED)) {
        future_set_inner(any, async_retain(self->input));
        future_inherit(any, self->input, later);
        dismiss_losers(any);
    }
    dismiss(self);
}

/* The creator is likely to wait for the race, and can run only what is on its own pool. */
static async_future *likely_obstacle(async_future *const *futures, size_t count)
{
    const async_executor *home = context_home();
    for (size_t i = 0; home && i < count; i++) {
        if (futures[i]->executor == home &&
            (futures[i]->role == ROLE_CALL || (future_state(futures[i]) & FUTURE_CLAIMED)))
            return futures[i];
    }
    return futures[0];
}

async_future *async_any(async_future *const *futures, size_t count)
{
    if (count == 0)
        return value_failed(
            failure_new(ASYNC_INVALID, "async_any() of no futures would never end"));
    async_future *any = new_combination(sizeof(race), count, sizeof(entrant));
    if (!any)
        return future_out_of_memory("async_any");
    any->is_race = true;
    any->inner = async_retain(likely_obstacle(futures, count));
    race *all = future_payload(any);
    all->count = count;
    for (size_t i = 0; i < count; i++)
        all->entrants[i] = (entrant){
            .watcher.fire = finish, .future = async_retain(any), .input = async_retain(futures[i])};

    agenda later = {0};
    for (size_t i = 0; i < count; i++)
        watch_add_or_fire(futures[i], &all->entrants[i].watcher, &later);
    agenda_run(&later);
    if (future_state(any) & FUTURE_CLAIMED) /* the winner may have come before the last was added */
        dismiss_losers(any);
    return any;
}

/* ---- Promises: a reference to a future, under a type that may complete it ---- */

static async_future *future_of(async_promise *promise)
{
    return (async_future *)(void *)promise;
}

/* Returns whether this thread is the one to give the future its outcome. */
static bool claim(async_future *future)
{
    return !async_is_done(future) && !(future_mark(future, FUTURE_CLAIMED) &
                                       (FUTURE_CLAIMED | FUTURE_CANCELLED | FUTURE_SETTLED));
}

async_promise *async_promise_new(async_future **future)
{
    *future = future_new(ROLE_PROMISE, &(size_t){0});
    if (!*future)
        *future = future_out_of_memory("async_promise_new");
    return (async_promise *)(void *)async_retain(*future);
}

bool async_promise_complete(async_promise *promise, async_future *outcome)
{
    async_future *future = future_of(promise);
    if (!claim(future)) {
        async_release(outcome);
        return false;
    }
    bool is_known = !outcome || async_is_done(outcome);
    const failure *given = is_known && outcome ? outcome->failure : NULL;
    agenda later = {0};
    follow_and_pass_cancels(async_retain(future), outcome, NULL, &later);
    /* A cancel or a deadline can still come between the claim and the outcome. */
    bool won = !is_known || (async_is_done(future) && future->failure == given);
    agenda_run(&later);
    return won;
}

void async_promise_release(async_promise *promise)
{
    static const async_error abandoned = {.status = ASYNC_FAILED,
                                          .code = EPIPE,
                                          .message = "its promise was released, not completed"};
    async_future *future = future_of(promise);
    if (future && claim(future))
        future_settle_now(future, failure_copy(&abandoned, false));
    async_release(future);
}
