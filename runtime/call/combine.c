#include "call/combine.h"

#include "executor/finish.h"
#include "executor/follow.h"

#include <errno.h>

static async_future *new_combination(future_role role, size_t head, size_t count, size_t each)
{
    size_t payload = head + count * each;
    return count <= PTRDIFF_MAX / 2 / each ? future_new(role, &payload) : NULL;
}

/* Returns whether this thread is the first to take a pending future on, and so is its runner. */
static bool claim(async_future *future)
{
    lock_acquire(watch_lock(future));
    bool is_first = atomic_compare_exchange_strong(&future->phase, &(unsigned char){PHASE_PENDING},
                                                   PHASE_MOVING);
    lock_release(watch_lock(future));
    return is_first;
}

/* Takes over a reference to `dependent`. A NULL source is success. */
static void finish_like(async_future *dependent, async_future *source, agenda *later)
{
    failure *inherited = source ? outcome_inherited_from(source) : NULL;
    if (inherited && future_settle(dependent, inherited, later))
        future_mark(source, FUTURE_OBSERVED);
    call_finish(dependent, NULL, later);
}

/* ---- All: watches one input at a time, in order ---- */

typedef struct {
    watcher watcher;
    async_future *future;
    size_t count;
    atomic_size_t next; /* those before it have ended */
    async_future *inputs[];
} gathering;

static void gather(watcher *fired, agenda *later)
{
    gathering *self = CONTAINER_OF(fired, gathering, watcher);
    for (size_t next = HINT(self->next); next < self->count; next++) {
        async_future *input = self->inputs[next];
        SET_HINT(self->next, next);
        if (!async_is_done(input) && watch_add(input, &self->watcher))
            return;
    }
    async_future *all = self->future, *first_failed = NULL;
    claim(all);
    for (size_t i = 0; i < self->count && !first_failed; i++)
        first_failed = future_failure(self->inputs[i]) ? self->inputs[i] : NULL;
    finish_like(async_retain(all), first_failed, later);
    for (size_t i = 0; i < self->count; i++)
        async_release(self->inputs[i]);
    async_release(all);
}

async_future *async_all(async_future *const *futures, size_t count)
{
    async_future *all = new_combination(ROLE_ALL, sizeof(gathering), count, sizeof(async_future *));
    if (!all)
        return future_out_of_memory("async_all");
    gathering *self = future_payload(all);
    *self = (gathering){.watcher.fire = gather, .future = async_retain(all), .count = count};
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = async_retain(futures[i]);

    agenda later;
    agenda_begin(&later);
    gather(&self->watcher, &later);
    agenda_end(&later);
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
    if (claim(any)) {
        future_set_inner(any, async_retain(self->input));
        finish_like(async_retain(any), self->input, later);
        dismiss_losers(any);
    }
    dismiss(self);
}

async_future *async_any(async_future *const *futures, size_t count)
{
    if (count == 0)
        return value_failed(
            failure_new(ASYNC_INVALID, "async_any() of no futures would never end"));
    async_future *any = new_combination(ROLE_ANY, sizeof(race), count, sizeof(entrant));
    if (!any)
        return future_out_of_memory("async_any");
    race *all = future_payload(any);
    all->count = count;
    for (size_t i = 0; i < count; i++)
        all->entrants[i] = (entrant){
            .watcher.fire = finish, .future = async_retain(any), .input = async_retain(futures[i])};

    agenda later;
    agenda_begin(&later);
    for (size_t i = 0; i < count; i++)
        watch_add_or_fire(futures[i], &all->entrants[i].watcher, &later);
    agenda_end(&later);
    if (call_phase_of(any) !=
        PHASE_PENDING) /* the winner may have come before the last was added */
        dismiss_losers(any);
    return any;
}

size_t combination_count_ended(async_future *combination)
{
    const gathering *all = future_payload(combination);
    return combination->role == ROLE_ALL ? HINT(all->next) : 0;
}

async_future *combination_input(async_future *combination, size_t index)
{
    if (call_phase_of(combination) != PHASE_PENDING)
        return NULL;
    if (combination->role == ROLE_ANY) {
        const race *any = future_payload(combination);
        return index < any->count ? any->entrants[index].input : NULL;
    }
    const gathering *all = future_payload(combination);
    return index < all->count ? all->inputs[index] : NULL;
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
