#include "call/roster.h"

#include "future/body.h"

enum { FEWEST_SLOTS = 16, MOST_PASSED = 256 };

void member_stop(async_future *member)
{
    async_cancel(member, true);
    if ((future_flags(member) & FUTURE_HAS_DEADLINE) &&
        !(future_mark(member, FUTURE_INTERRUPT) & FUTURE_INTERRUPT))
        scope_wake_interrupted();
}

void member_forget(async_future *member)
{
    const failure *outcome = future_failure(member);
    if (unlikely(outcome)) {
        future_mark(member, FUTURE_OBSERVED);
        if (!outcome->expected && outcome != &failure_no_memory) /* which has been reported */
            report_error(&outcome->error);
    }
    async_release(member);
}

async_future *roster_take_ended(roster *self, bool out_of_turn, bool has_stopped)
{
    member_array *members = &self->members;
    size_t passed = 0;
    for (size_t i = members->first; i < members->end && passed < MOST_PASSED; i++) {
        async_future *member = members->slots[i];
        if (member_has_ended(member)) {
            size_t filler = has_stopped && i > members->first ? --members->end : members->first++;
            members->slots[i] = members->slots[filler];
            return member;
        }
        if (!out_of_turn)
            break;
        passed += member_awaits_turn(member);
    }
    return NULL;
}

static record_class class_for(size_t capacity, size_t *bytes)
{
    *bytes = capacity * sizeof(async_future *);
    return record_class_for(bytes);
}

bool roster_rebuild(roster *self, bool sweeps, member_array *left)
{
    member_array old = self->members, fresh = {.capacity = FEWEST_SLOTS};
    async_future **kept = old.slots + old.first;
    size_t untried = 0, bytes;
    for (size_t i = old.first; i < old.end; i++) {
        async_future *member = old.slots[i];
        if (sweeps && member_has_ended(member))
            continue;
        old.slots[i] = kept[fresh.end];
        kept[fresh.end++] = member;
        untried += i < self->untried;
    }
    self->untried = untried;
    while (fresh.capacity < 2 * fresh.end)
        fresh.capacity *= 2;
    record_class size_class = class_for(fresh.capacity, &bytes);
    if (!(fresh.slots = record_allocate(size_class, bytes)))
        return false;
    memcpy(fresh.slots, kept, fresh.end * sizeof(async_future *));
    self->members = fresh;
    old.first += fresh.end;
    *left = old;
    return true;
}

void roster_dispose(const member_array *left)
{
    for (size_t i = left->first; i < left->end; i++)
        member_forget(left->slots[i]);
    if (left->capacity > ROSTER_FIRST_SLOTS)
        record_free(left->slots, class_for(left->capacity, &(size_t){0}));
}

void roster_cancel(roster *self, const async_future *oldest)
{
    for (size_t position = SIZE_MAX; position > 0;) {
        lock_acquire(&self->lock);
        const member_array *members = &self->members;
        position = position < members->end ? position : members->end;
        async_future *member = position > members->first ? members->slots[--position] : NULL;
        async_retain(member);
        lock_release(&self->lock);
        if (!member)
            return;
        position = member == oldest ? 0 : position;
        member_stop(member);
        async_release(member);
    }
}

async_future *roster_find_pending(roster *self, bool wants_latest)
{
    for (member_array *members = &self->members;;) {
        lock_acquire(&self->lock);
        async_future *member = roster_count(self) == 0 ? NULL
                               : wants_latest          ? members->slots[members->end - 1]
                                                       : members->slots[members->first];
        bool has_ended = member && member_has_ended(member);
        if (!has_ended)
            async_retain(member);
        else if (wants_latest)
            members->end--;
        else
            members->first++;
        lock_release(&self->lock);
        if (!has_ended)
            return member;
        member_forget(member);
    }
}
