#include "executor/pick.h"

static call_deque *deque_after(const call_deque *previous, const worker_context *own)
{
    call_deque *next = previous ? deque_next(previous) : NULL;
    return next ? next : deque_next(&own->executor->state.queue);
}

static bool is_anothers(const call_deque *deque, const worker_context *own)
{
    return deque != own->deque && deque->priority == PRIORITY_NORMAL;
}

/* At each tick of the clock: moves `victim` on to the next deque that has calls, and whose worker
 * has begun none since a thief last looked. */
static void look_for_stuck_worker(picker *self, const worker_context *own)
{
    call_deque *first = deque_after(self->victim, own), *each = first;
    self->victim_is_stuck = false;
    do {
        unsigned picks = HINT(each->picks);
        bool has_calls = is_anothers(each, own) && !ring_is_empty(&each->ring);
        if (has_calls && picks != HINT(each->picks_seen)) {
            SET_HINT(each->picks_seen, picks);
        } else if (has_calls && !self->victim_is_stuck) {
            self->victim = each;
            self->victim_is_stuck = true;
        }
    } while ((each = deque_after(each, own)) != first);
    /* One worker may have trees where another has small calls, so each has its own period. */
    if (self->victim_is_stuck)
        self->shares[SOURCE_STUCK_WORKER].doublings = HINT(self->victim->doublings);
}

/* Returns whether the source has a call. For the shared queue, the worker takes that itself. */
static bool take_from(picker *self, const worker_context *own, call_source source,
                      async_future **call)
{
    if (source == SOURCE_SHARED)
        return !ring_is_empty(&own->executor->state.queue.ring);
    if (source == SOURCE_OWN_OLDEST)
        *call = self->length > 0 ? deque_pop(own->deque, false) : NULL;
    else if (self->victim_is_stuck)
        self->victim_is_stuck = (*call = deque_steal(self->victim, 0)) != NULL;
    return *call != NULL;
}

static async_future *take_turns(picker *self, const worker_context *own)
{
    async_future *call = NULL;
    self->base = self->length;
    self->shares[SOURCE_OWN_OLDEST].is_open = false;
    self->shares[SOURCE_OWN_OLDEST].steps = 0;
    for (int tries = 0; tries < SOURCES; tries++) {
        self->turn = (call_source)((self->turn + 1) % SOURCES);
        if (take_from(self, own, self->turn, &call))
            break;
    }
    return call;
}

/* Counts a step down a tree, and returns whether the source is to get a call in between. A worker's
 * own old calls are mostly the other branches of that tree, so they get one seldom; but a step that
 * has left the deque as it was is no part of a tree, and counts for much. */
static inline bool is_due(share *own, call_source source, bool is_level)
{
    enum { PERIOD = 32, OWN_PERIOD = 1 << 14, LEVEL_STEP = OWN_PERIOD / PERIOD };
    own->steps += source == SOURCE_OWN_OLDEST && is_level ? LEVEL_STEP : 1;
    return own->steps >= (uint64_t)(source == SOURCE_OWN_OLDEST ? OWN_PERIOD : PERIOD)
                             << own->doublings;
}

static bool take_in_between(picker *self, const worker_context *own, call_source source,
                            async_future **call)
{
    enum { MOST_DOUBLINGS = 40 };
    share *its = &self->shares[source];
    its->steps = 0;
    if (!take_from(self, own, source, call))
        return false;
    its->doublings += its->is_open && its->doublings < MOST_DOUBLINGS;
    its->is_open = true;
    its->length = self->length;
    if (source == SOURCE_STUCK_WORKER)
        SET_HINT(self->victim->doublings, its->doublings);
    if (source == SOURCE_OWN_OLDEST) /* if that one does not multiply, the next may follow it */
        self->base = self->length;
    return true;
}

/* Notes that the worker is between two calls. Returns its deque's length. */
static inline size_t note_pick(picker *self, call_deque *deque)
{
    if (!deque)
        return 0;
    size_t length = ring_length(&deque->ring);
    SET_HINT(deque->picks, HINT(deque->picks) + 1);
    if (length == 0 && self->length > 0) {
        self->shares[SOURCE_OWN_OLDEST] = self->shares[SOURCE_SHARED] = (share){0};
        SET_HINT(deque->doublings, 0);
    }
    return length;
}

async_future *pick_from_deques(picker *self, const worker_context *own)
{
    async_future *call = deques_take(&own->executor->state.queue, PRIORITY_HIGH);
    if (unlikely(call))
        return call;
    if (unlikely(self->tick != own->stamps.shared)) {
        self->tick = own->stamps.shared;
        look_for_stuck_worker(self, own);
    }
    size_t length = note_pick(self, own->deque);
    bool is_level = length == self->length;
    self->length = length;
    for (share *each = self->shares; each < self->shares + SOURCES; each++)
        each->is_open &= length > each->length;
    if (self->base == 0 || length <= self->base)
        return take_turns(self, own);

    for (call_source source = 0; source < SOURCES; source++) {
        if (unlikely(is_due(&self->shares[source], source, is_level)) &&
            take_in_between(self, own, source, &call))
            return call;
    }
    return deque_pop(own->deque, true);
}

async_future *pick_when_idle(picker *self, const worker_context *own, bool *is_futile)
{
    enum { ROUNDS = 6, PAUSES = 48 };
    async_future *call = own->deque ? deque_pop(own->deque, true) : NULL;
    call_deque *shared = &own->executor->state.queue;
    bool has_looked = true;
    for (int round = 0; round < ROUNDS && has_looked && !call; round++) {
        has_looked = false;
        call_deque *first = deque_after(self->victim, own), *each = first;
        do {
            has_looked |= is_anothers(each, own) && deque_is_in_use(each);
            if (is_anothers(each, own) && (call = deque_steal(each, 0))) {
                self->victim = each;
                self->victim_is_stuck = false;
                return call;
            }
        } while ((each = deque_after(each, own)) != first);
        if (!ring_is_empty(&shared->ring))
            return NULL;
        if (has_looked && spin_can_help())
            spin_pause(PAUSES);
    }
    call = call ? call : deques_take(shared, PRIORITY_LOW);
    *is_futile = has_looked && !call;
    return call;
}

async_future *pick_member(const worker_context *own, body_id maker)
{
    async_future *call = NULL;
    for (call_deque *each = deque_after(NULL, own); each && !call; each = deque_next(each))
        call = is_anothers(each, own) ? deque_steal(each, maker) : NULL;
    return call;
}
