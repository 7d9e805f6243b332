/* What line.c, limit.c and timeout.c keep for each call. call/gate.h says how they work together.
 */
#ifndef ASYNCRT_CALL_PERMIT_H
#define ASYNCRT_CALL_PERMIT_H

#include "call/key.h"
#include "call/policy.h"
#include "executor/backoff.h"

typedef enum {
    PERMIT_GRANTED,
    PERMIT_AWAITED, /* the call is held, and its list has the runner's reference */
    PERMIT_DENIED,  /* it has been called off, or its executor is stopping */
} permit_answer;

typedef struct {
    call_policy policy;
    watcher passage; /* moves it on, once a wait has ended */

    call_key *key;           /* of @serial: its own, and then its line's; or NULL */
    struct limiter *limiter; /* of @limit, or NULL; constant */
    list_node
        among_holders; /* of its permits, under its lock; before that, its line's `expected` */

    uint8_t shard;    /* of the keys, whose lock guards its line; constant */
    bool owns_key;    /* it has yet to join a line */
    bool is_expected; /* by a line, which it joins when its delay is over */
    bool is_in_line;
    bool has_limit_permit;
    bool is_in_rate;  /* its start has been counted */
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

/** Holds the call at the end of `waiting`. Needs the lock of its back. */
static inline permit_answer permit_await(gated_call *self, call_phase phase, wait_line *waiting)
{
    if (call_is_stopped(self->policy.call) || !call_enter(self->policy.call, phase))
        return PERMIT_DENIED;
    list_append(&waiting->back, &self->policy.node);
    return PERMIT_AWAITED;
}

/** With the lock of its back, takes that of its front, and moves all its calls there. */
static inline void permit_lock_front(wait_line *waiting)
{
    lock_acquire(&waiting->front_lock);
    list_append_all(&waiting->front, &waiting->back);
}

/** Takes the lock of its front and returns true, if that is enough to take out one call. If not, a
 * thread that is working through many is too close behind their caller: see executor/backoff.h. */
static inline bool permit_lock_front_alone(wait_line *waiting)
{
    enum { BUSY_TURNS = 4 };
    lock_acquire(&waiting->front_lock);
    bool is_enough = waiting->front.first && waiting->front.first->next;
    if (is_enough)
        return true;
    bool is_busy = waiting->turns >= BUSY_TURNS;
    lock_release(&waiting->front_lock);
    if (is_busy)
        backoff_give_head_start();
    return false;
}

/* ---- These need the lock of the front ---- */

/** Takes a held call out, with the runner's reference. */
static inline void permit_end_wait(gated_call *self, wait_line *waiting)
{
    list_remove(&waiting->front, &self->policy.node);
    call_set_phase(self->policy.call, PHASE_MOVING);
}

/** The same for the first, or returns NULL. Another CPU has made the calls behind it, so this
 * fetches those in good time. */
static inline gated_call *permit_take_first(wait_line *waiting)
{
    gated_call *first = gated_at(waiting->front.first);
    waiting->turns++;
    if (first)
        permit_end_wait(first, waiting);
    const gated_call *second = gated_at(waiting->front.first);
    if (second) {
        prefetch_record(second->policy.call);
        prefetch_whole(gated_at(second->policy.node.next), 1);
    }
    return first;
}

/** Visits the executor's calls. */
static inline void permit_visit(wait_line *waiting, const async_executor *executor,
                                hold_visitor *visit, void *context)
{
    visit_step step = VISIT_ON;
    for (list_node *node = waiting->front.first, *next; node && step != VISIT_NEXT_LIST;
         node = next) {
        next = node->next;
        gated_call *each = gated_at(node);
        step = each->policy.call->executor == executor ? visit(&each->policy, NEVER, context)
                                                       : VISIT_ON;
        if (step == VISIT_TAKE)
            permit_end_wait(each, waiting);
    }
}

#endif
