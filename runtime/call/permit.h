/* @serial and @limit. A key has so many *permits*, and gives them out in the order of asking;
 * a limit does so within each priority.
 *
 * The calls of one executor with equal @serial keys form a *line*, which has one permit and exists
 * while it has calls. Its first call keeps that also between attempts and while it follows a
 * future.
 *
 * A function with @limit has one key for all executors, which lasts for ever and may have a rate.
 * An attempt has its permit from before it is queued until it ends. */
#ifndef ASYNCRT_CALL_PERMIT_H
#define ASYNCRT_CALL_PERMIT_H

#include "call/key.h"
#include "call/policy.h"

typedef enum { FOR_LINE, FOR_LIMIT } permit_kind;

typedef enum {
    PERMIT_NEEDLESS,
    PERMIT_HAS_OWN_KEY, /* an equal one may be in the table */
    PERMIT_EXPECTED,    /* the call will ask after a delay */
    PERMIT_LACKING,
    PERMIT_TAKEN,
    PERMIT_USED, /* the start of the body has been counted against the rate */
} permit_state;

typedef struct {
    list_node node; /* among the `holders`, or the `expected` */
    async_future *call;
    call_key *key;
    uint8_t shard; /* of that key, which others may free while the call waits; constant */
    uint8_t state;
} permit;

typedef struct {
    call_policy policy;
    watcher passage; /* moves it on, once a wait has ended */
    permit permits[2];
    bool is_stranded;             /* there is no alarm that could end its wait for a rate */
    bool has_given_way;           /* so it waits for its limit behind all others */
    long timeout_ms;              /* or 0 */
    struct timed_action *timeout; /* under watch_lock() */
} gated_call;

/** Returns the key of a function with @limit, or NULL for lack of memory. */
call_key *limit_of(const async_abi_function *function);

/** Has the call need a permit of that key; or of its line, whose key it takes over. */
void permit_require(gated_call *self, permit_kind kind, call_key *key);

typedef enum {
    PERMIT_GRANTED,
    PERMIT_AWAITED, /* the call is held, and its list has the runner's reference */
    PERMIT_DENIED,  /* it has been called off, or its executor is stopping */
} permit_answer;

/** Asks for a permit, unless the call has it or needs none. */
permit_answer permit_ask(gated_call *self, permit_kind kind, agenda *later);

/** Gives it up, and has `later` move the next call on. */
void permit_return(gated_call *self, permit_kind kind, agenda *later);

/** Counts the start of its body against the rate. */
void limit_note_start(gated_call *self);

/** Tells its line of a call that will join it after a delay. */
void line_expect(gated_call *self);

/** For a call that has yet to join its line, now or after a delay: returns whether it would come
 * right behind `other` there. It does for any, if it has no line. */
bool line_ends_with(const gated_call *self, const gated_call *other, bool is_delayed);

/** For a call that shutdown stores: those behind it are stored too, and so keep their order. */
void line_close(gated_call *self);
bool line_is_closed(const gated_call *self);

/** Gives up its permit, or whatever else it has of the line. */
void line_leave(gated_call *self, agenda *later);

/* ---- For any thread ---- */

/** If the call is held for a permit, takes it with the runner's reference, and returns true. */
bool permit_take_held(gated_call *self);

/** If the call is held until another has started or ended, visits those of which one must, under a
 * lock. Returns whether that is one call, which must end. */
bool permit_visit_blockers(gated_call *self, void (*visit)(async_future *blocker, void *context),
                           void *context);

/** Returns how many more calls of the function its limit would let start now, or INT_MAX. For 0, it
 * lowers `*when` to the time at which the rate will allow one. */
int limit_count_free(const async_abi_function *function, instant *when);

/** Visits the executor's calls that are held here. The first of a line comes before the rest. */
void gates_visit_held(const async_executor *executor, hold_visitor *visit, void *context);

void permits_fork(fork_stage stage);

#endif
