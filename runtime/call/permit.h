/* What line.c, limit.c and timeout.c keep for each call. call/gate.h says how they work together.
 */
#ifndef ASYNCRT_CALL_PERMIT_H
#define ASYNCRT_CALL_PERMIT_H

#include "call/key.h"
#include "call/policy.h"

typedef enum {
    PERMIT_GRANTED,
    PERMIT_AWAITED, /* the call is held, and its list has the runner's reference */
    PERMIT_DENIED,  /* it has been called off, or its executor is stopping */
} permit_answer;

typedef struct {
    call_policy policy;
    watcher passage; /* moves it on, once a wait has ended */

    call_key *key;    /* of @serial, until it joins a line; or NULL */
    call_key *line;   /* while it is in one */
    key_shard *shard; /* whose lock guards that; constant */

    struct limiter *limiter; /* of @limit, or NULL; constant */
    list_node among_holders; /* of its permits; under its lock */
    bool has_limit_permit;
    bool is_in_rate; /* its start has been counted */

    bool is_shut_out; /* the call ahead of it in its line has been stored by shutdown */
    bool is_stranded; /* there is no alarm that could end its wait for a rate */

    long timeout_ms;              /* or 0 */
    struct timed_action *timeout; /* under watch_lock() */
} gated_call;

/** Runs under a lock, and borrows the blocker. */
typedef void blocker_visitor(async_future *blocker, void *context);

static inline gated_call *gated_at(list_node *node)
{
    return node ? CONTAINER_OF(node, gated_call, policy.node) : NULL;
}

/** Holds the call at the end of `waiting`, under the lock of that. */
static inline permit_answer permit_await(gated_call *self, call_phase phase, list *waiting)
{
    if (call_is_stopped(self->policy.call) || !call_enter(self->policy.call, phase))
        return PERMIT_DENIED;
    list_append(waiting, &self->policy.node);
    return PERMIT_AWAITED;
}

/** Takes a held call out of `waiting`, with the runner's reference, under the lock of that. */
static inline void permit_end_wait(gated_call *self, list *waiting)
{
    list_remove(waiting, &self->policy.node);
    call_set_phase(self->policy.call, PHASE_MOVING);
}

/** The same for the first, or returns NULL. Another CPU has made the calls behind it, so this
 * fetches those in good time. */
static inline gated_call *permit_take_first(list *waiting)
{
    gated_call *first = gated_at(waiting->first);
    if (first)
        permit_end_wait(first, waiting);
    const gated_call *second = gated_at(waiting->first);
    if (second) {
        prefetch_record(second->policy.call);
        prefetch_whole(gated_at(second->policy.node.next), RECORD_SMALL_CLASSES - 1);
    }
    return first;
}

/** Visits the executor's calls in `waiting`, under the lock of that. */
static inline void permit_visit(list *waiting, const async_executor *executor, hold_visitor *visit,
                                void *context)
{
    visit_step step = VISIT_ON;
    for (list_node *node = waiting->first, *next; node && step != VISIT_NEXT_LIST; node = next) {
        next = node->next;
        gated_call *each = gated_at(node);
        step = each->policy.call->executor == executor ? visit(&each->policy, NEVER, context)
                                                       : VISIT_ON;
        if (step == VISIT_TAKE)
            permit_end_wait(each, waiting);
    }
}

#endif
