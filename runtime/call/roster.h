/* References to a group's members, in the order of their adding. Once the group has stopped, one
 * that has not ended only moves to a lower position, so a walk from the top down misses none, even
 * if it drops the lock in between. All zeros is an empty roster. It must not move, since it keeps
 * the first few in itself. */
#ifndef ASYNCRT_CALL_ROSTER_H
#define ASYNCRT_CALL_ROSTER_H

#include "future/future.h"
#include "os/lock.h"

enum { ROSTER_FIRST_SLOTS = 6 };

typedef struct {
    async_future **slots;
    size_t first, end, capacity;
} member_array;

typedef struct {
    lock lock; /* guards the rest */
    member_array members;
    size_t untried; /* the group's owner has tried to run those before this position */
    async_future *first_slots[ROSTER_FIRST_SLOTS];
} roster;

/** A deadline can end a future while its body runs, and that may use the owner's locals. Such
 * a member may seem to go on again for a moment, as it is taken out of a waiting phase. */
static inline bool member_has_ended(const async_future *member)
{
    if (likely((future_flags(member) & (FUTURE_DONE | FUTURE_HAS_DEADLINE)) == FUTURE_DONE))
        return true;
    if (!async_is_done(member))
        return false;
    if (!(future_flags(member) & FUTURE_HAS_DEADLINE))
        return true;
    call_phase phase = call_phase_of(member);
    return phase != PHASE_RUNNING && phase != PHASE_QUEUED && phase != PHASE_MOVING;
}

static inline bool member_awaits_turn(const async_future *member)
{
    call_phase phase = call_phase_of(member);
    return phase == PHASE_QUEUED || phase_is_held_at_gate(phase);
}

/** Cancels and interrupts it, even if a deadline has ended its future. */
void member_stop(async_future *member);

/** Lets go of one that has ended. A failure that nobody is to read goes to the error handler. */
void member_forget(async_future *member);

/* ---- These need its lock ---- */

static inline size_t roster_count(const roster *self)
{
    return self->members.end - self->members.first;
}

/** Removes and returns the oldest if it has ended, or NULL. With `out_of_turn`, any other that is
 * not far back in a queue will do, and the rest then lose their order. */
async_future *roster_take_ended(roster *self, bool out_of_turn, bool has_stopped);

/** Moves the members to an array with room for as many again, or returns false. With `sweeps`,
 * those that have ended stay behind. Give `*left` to roster_dispose() once the lock is dropped. */
bool roster_rebuild(roster *self, bool sweeps, member_array *left);

/** Takes over the reference, unless it returns false. The rest is as for roster_rebuild(). */
static inline bool roster_append(roster *self, async_future *member, bool sweeps,
                                 member_array *left)
{
    member_array *members = &self->members;
    if (!members->slots)
        *members = (member_array){self->first_slots, 0, 0, ROSTER_FIRST_SLOTS};
    if (unlikely(members->end == members->capacity) && !roster_rebuild(self, sweeps, left))
        return false;
    members->slots[members->end++] = member;
    return true;
}

/* ---- These need no lock to be held ---- */

/** Forgets the members that are in an array, and frees it. */
void roster_dispose(const member_array *left);

/** Stops the members from `oldest` on, or all for NULL. */
void roster_cancel(roster *self, const async_future *oldest);

/** Returns a reference to the oldest or the latest member that has not ended, or NULL. It forgets
 * those that it passes. */
async_future *roster_find_pending(roster *self, bool wants_latest);

#endif
