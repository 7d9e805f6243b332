/* What each attempt of a call goes through, stored or not: @serial, @limit and @timeout.
 *
 *     accepted -> HELD FOR ITS KEY -> HELD FOR THE LIMIT -> QUEUED -> RUNNING -> ended
 *
 * A call that is held here has a place in its executor, so the rejection policy and shutdown see
 * it. The first call in a key's line has that key, and keeps it between its attempts. A call has a
 * slot of its function's limit from when it passes here until the attempt ends. Whoever takes a
 * call out of a wait, under the one lock, has the runner's reference.
 *
 * A new call on a pool is queued first, and comes here when it is screened (executor/queue.h). If
 * nothing is in its way it stays queued. Any other call has the queue screened before it joins. */
#ifndef ASYNCRT_CALL_GATE_H
#define ASYNCRT_CALL_GATE_H

#include "call/key.h"
#include "call/policy.h"

typedef struct {
    call_policy policy;
    long timeout_ms; /* or 0 */

    /* Under the lock. */
    call_key *line; /* or NULL */
    list_node in_line;
    struct limiter *limiter; /* while it has a slot, or waits for one */
    uint8_t waits_for;       /* a hold_reason, or 0 */
    bool is_in_rate;         /* its start has been counted */
    bool is_shut_out;        /* see gate_close_line() */
    atomic_bool is_running;  /* set without the lock */
    struct timed_action *timeout;
    list_node at_limiter;

    watcher passage; /* queues it */
} gated_call;

/** As policy_attach(). `timeout_ms` takes the place of the function's, unless it is 0. */
void *gate_attach(async_future *call, const policy_steps *steps, size_t size, long timeout_ms,
                  bool has_started);

/** As policy_admit(), but the call is held for as long as its key or its limit requires. */
async_status gate_admit(gated_call *self);

/** The `screen` step. A policy that has none is screened as it is admitted. */
bool gate_screen(call_policy *policy, bool may_allocate);

/** For the `starting` step. */
failure *gate_start(gated_call *self);

/** For the `ended` step, with its arguments. Returns the attempt's outcome. */
failure *gate_end_attempt(gated_call *self, failure *outcome, agenda *later);

/** Follows the last attempt, and lets the next call with its key go. */
void gate_leave(gated_call *self, agenda *later);

/** For a call that shutdown stores: those behind it are stored too, and so keep their order. */
void gate_close_line(gated_call *self);

/** Returns how many more calls of the function its limit would let start now, or INT_MAX. For 0, it
 * lowers `*when` to the time at which the rate will allow one. */
int gate_room(const async_abi_function *function, instant *when);

/* ---- For those who wait ---- */

/** If `call` is held here, returns a reference to a call that it waits for, or to itself if it
 * waits only for the rate; else NULL. */
async_future *gate_blocker_of(async_future *call);

enum { GATE_MOST_BLOCKERS = 32 };

/** Stores references to calls of which one must end before `call` can be queued, and whether they
 * have the slots of its limit. Returns how many. */
size_t gate_blockers_of(async_future *call, async_future **blockers, bool *are_holders);

/** For a call whose body has returned a future. Returns false if no key or slot can depend on that.
 */
bool gate_note_result(async_future *call, async_future *returned);

/* ---- For executor_hooks ---- */

bool gate_end_hold(async_future *call);
void gates_end_holds(async_executor *closed, bool is_overdue);
void gate_stall(async_future *call);

void gates_visit_held(const async_executor *executor, hold_visitor *visit, void *context);

void gates_fork(fork_stage stage);

#endif
