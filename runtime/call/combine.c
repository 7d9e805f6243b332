/* Futures over several others, and promises. */
#include "call/blockers.h"
#include "executor/finish.h"
#include "executor/follow.h"

#include <errno.h>

/* Returns whether this thread is the first to take a pending future on, and so is its runner. */
static bool claim(async_future *future)
{
    lock_acquire(watch_lock(future));
    bool is_first = atomic_compare_exchange_strong(&future->phase, &(unsigned char){PHASE_PENDING},
                                                   PHASE_MOVING);
    lock_release(watch_lock(future));
    return is_first;
}

/* ---- Combinations. Their lookouts lie behind their inputs, and each has a reference. ---- */

typedef struct {
    watcher watcher;
    async_future *future;
} lookout;

static lookout *lookouts_of(combination *self)
{
    return (lookout *)(void *)(self->inputs + self->count);
}

static async_future *combine(future_role role, async_future *const *futures, size_t count,
                             void (*fire)(watcher *fired, agenda *later))
{
    size_t lookouts = role == ROLE_ANY ? count : 1;
    size_t payload =
        sizeof(combination) + count * sizeof(async_future *) + lookouts * sizeof(lookout);
    async_future *future =
        count <= PTRDIFF_MAX / 2 / sizeof(lookout) ? future_new(role, &payload) : NULL;
    if (!future)
        return NULL;
    combination *self = future_payload(future);
    *self = (combination){.count = count};
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = async_retain(futures[i]);
    for (size_t i = 0; i < lookouts; i++)
        lookouts_of(self)[i] = (lookout){.watcher.fire = fire, .future = async_retain(future)};
    return future;
}

/* An async_all has one lookout, which watches one input at a time, in order. */
static void gather(watcher *fired, agenda *later)
{
    async_future *all = CONTAINER_OF(fired, lookout, watcher)->future;
    combination *self = future_payload(all);
    for (size_t next = HINT(self->ended); next < self->count; next++) {
        SET_HINT(self->ended, next);
        if (!async_is_done(self->inputs[next]) && watch_add(self->inputs[next], fired))
            return;
    }
    claim(all);
    for (size_t i = 0; i < self->count && !future_inherit_failure(all, self->inputs[i], later); i++)
        continue;
    call_finish(async_retain(all), NULL, later);
    for (size_t i = 0; i < self->count; i++)
        async_release(self->inputs[i]);
    async_release(all);
}

async_future *async_all(async_future *const *futures, size_t count)
{
    async_future *all = combine(ROLE_ALL, futures, count, gather);
    if (!all)
        return future_out_of_memory("async_all");
    agenda later;
    agenda_begin(&later);
    gather(&lookouts_of(future_payload(all))->watcher, &later);
    agenda_end(&later);
    return all;
}

/* An async_any has a lookout for each input. One that lives long, such as a promise to stop, must
 * not collect those of races that are over. */
static void dismiss_losers(async_future *any)
{
    combination *self = future_payload(any);
    for (size_t i = 0; i < self->count; i++) {
        if (watch_remove(self->inputs[i], &lookouts_of(self)[i].watcher)) {
            async_release(self->inputs[i]);
            async_release(any);
        }
    }
}

static void finish_race(watcher *fired, agenda *later)
{
    lookout *own = CONTAINER_OF(fired, lookout, watcher);
    async_future *any = own->future;
    combination *self = future_payload(any);
    async_future *input = self->inputs[own - lookouts_of(self)];
    if (claim(any)) {
        future_set_inner(any, async_retain(input));
        future_inherit_failure(any, input, later);
        call_finish(async_retain(any), NULL, later);
        dismiss_losers(any);
    }
    async_release(input);
    async_release(any);
}

async_future *async_any(async_future *const *futures, size_t count)
{
    if (count == 0)
        return value_failed(
            failure_new(ASYNC_INVALID, "async_any() of no futures would never end"));
    async_future *any = combine(ROLE_ANY, futures, count, finish_race);
    if (!any)
        return future_out_of_memory("async_any");
    agenda later;
    agenda_begin(&later);
    for (size_t i = 0; i < count; i++)
        watch_add_or_fire(futures[i], &lookouts_of(future_payload(any))[i].watcher, &later);
    agenda_end(&later);
    if (call_phase_of(any) != PHASE_PENDING) /* it was won before the last lookout was added */
        dismiss_losers(any);
    return any;
}

/* ---- Promises: a reference to a future, under a type that may complete it ---- */

static async_future *future_of(async_promise *promise)
{
    return (async_future *)(void *)promise;
}

static bool claim_promise(async_future *future)
{
    return !async_is_done(future) && claim(future);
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
    if (!claim_promise(future)) {
        async_release(outcome);
        return false;
    }
    bool is_known = !outcome || async_is_done(outcome);
    const failure *given = is_known && outcome ? future_failure(outcome) : NULL;
    agenda later;
    agenda_begin(&later);
    future_follow(async_retain(future), outcome, NULL, &later);
    /* A cancel or a deadline can still come between the claim and the outcome. */
    bool won = !is_known || (async_is_done(future) && future_failure(future) == given);
    agenda_end(&later);
    return won;
}

void async_promise_release(async_promise *promise)
{
    static const async_error abandoned = {.status = ASYNC_FAILED,
                                          .code = EPIPE,
                                          .message = "its promise was released, not completed"};
    async_future *future = future_of(promise);
    if (!future || !claim_promise(future)) {
        async_release(future);
        return;
    }
    agenda later;
    agenda_begin(&later);
    call_finish(future, failure_copy(&abandoned, false), &later);
    agenda_end(&later);
}
