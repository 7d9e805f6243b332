#include "call/deadlock.h"

#include "call/gate.h"
#include "executor/capacity.h"
#include "executor/run.h"
#include "future/report.h"

enum { MOST_SEEN = 128 };

typedef struct {
    const async_future *returning; /* a call whose body has just returned; or NULL */
    const async_future *seen[MOST_SEEN];
    size_t seen_count;
} deadlock_search;

/* Each link is read after the one that leads to it, which cannot give way before this one has. So
 * no lock has to cover the whole search. But one that `had_slot` may have ended its attempt. */
static bool is_stuck(async_future *future, bool had_slot, deadlock_search *search)
{
    if (search->returning ? future == search->returning : scope_is_within(current_scope, future))
        return true;
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen[i] == future)
            return true;
    }
    if (search->seen_count == MOST_SEEN || async_is_done(future) ||
        (future_state(future) & FUTURE_HAS_DEADLINE) ||
        (future->role == ROLE_DEPENDENT && future->is_race))
        return false;
    search->seen[search->seen_count++] = future;

    async_future *next[GATE_MOST_BLOCKERS];
    bool are_holders;
    size_t count = gate_blockers_of(future, next, &are_holders);
    if (count == 0 &&
        ((next[0] = dependency_awaited_by(future)) || (next[0] = future_get_inner(future))))
        count = 1;
    bool are_all_stuck = count > 0 && !(had_slot && are_holders);
    for (size_t i = 0; i < count; i++) {
        are_all_stuck = are_all_stuck && is_stuck(next[i], are_holders, search);
        async_release(next[i]);
    }
    return are_all_stuck;
}

bool deadlock_if_awaited(async_future *awaited)
{
    return is_stuck(awaited, false, &(deadlock_search){0});
}

failure *deadlock_check_result(async_future *call, async_future *returned)
{
    if (!gate_note_result(call, returned) ||
        !is_stuck(returned, false, &(deadlock_search){.returning = call}))
        return NULL;
    return call_failure(call, ASYNC_INVALID,
                        "it returned the future of a call that is held until it has ended", false);
}
