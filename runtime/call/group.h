/* A group keeps a reference to each member, and its owner waits for them one by one. So a member's
 * success costs nothing, and the rules of any other wait hold. Only a failure comes to the group,
 * on the thread that meets it, and cancels the other members from there.
 *
 * A group with `each` or a window has one roster. In any other, each thread's additions have their
 * own, so that members which add members share no lock. */
#ifndef ASYNCRT_CALL_GROUP_H
#define ASYNCRT_CALL_GROUP_H

#include "future/future.h"
#include "os/fork.h"

/** Begins a group for the helpers of a parallel loop. Its owner runs those that have not started.
 */
async_group *group_begin_for_loop(const char *loop, const void *origin);

/** Names the group to which this scope's interrupt is passed on, or NULL: see future/body.h. */
void group_set_awaited(async_group *group);

/** Returns whether this thread has begun one that it has not ended. */
bool groups_are_open_here(void);

typedef struct {
    const char *loop;   /* its name, or NULL */
    const void *origin; /* the address from which it was begun */
    size_t members;     /* that its owner has added, and not collected */
    async_status stopped;
} group_summary;

/** Visits the open groups, other than those that members have begun. It holds a lock meanwhile. */
void groups_visit(void (*visit)(const group_summary *group, void *context), void *context);

void groups_fork(fork_stage stage);

#endif
