/* Which call a worker takes next, in a pool whose workers make calls on it.
 *
 * A call of high priority comes before all others, and one of low priority after all others. The
 * rest is about those in between.
 *
 * While its calls multiply, a worker goes depth first: it takes the first of those that the latest
 * body has made, so a tree of calls needs memory only for one path. Whenever its deque is back to
 * the length that it had, three sources take turns: its own oldest call, the shared queue, and the
 * deque of a worker that is stuck in one body. So calls that do not multiply start in order.
 *
 * So that none starves, each source also gets a call in between, every so many steps down a tree.
 * If that call opens a tree of its own, which is still open at the next time, the source's period
 * doubles. So however long it goes on, only a logarithmic number of paths are open at once. */
#ifndef ASYNCRT_EXECUTOR_PICK_H
#define ASYNCRT_EXECUTOR_PICK_H

#include "executor/context.h"

/** One source's share. */
typedef struct {
    uint64_t steps; /* since its last call */
    unsigned doublings;
    bool is_open;  /* the deque has stayed longer than it was before that call */
    size_t length; /* which was this */
} share;

typedef enum { SOURCE_OWN_OLDEST, SOURCE_SHARED, SOURCE_STUCK_WORKER, SOURCES } call_source;

/** All zeros is a fresh start. */
typedef struct {
    size_t base;   /* the deque's length before the last turn; or 0, if it has been empty since */
    size_t length; /* at the last pick */
    call_source turn;
    share shares[SOURCES];
    stamp tick;
    call_deque *victim; /* the last that it chose to steal from */
    bool victim_is_stuck;
} picker;

/** Returns a call from a deque; or NULL if it is the shared queue's turn, or there is none. */
async_future *pick_from_deques(picker *self, const worker_context *own);

/** For a worker that has found the shared queue empty. Returns a call from any deque, or NULL. Sets
 * `*is_futile` if there were calls, but their own workers took them too fast. */
async_future *pick_when_idle(picker *self, const worker_context *own, bool *is_futile);

/** For a worker that waits. Steals a member of one of the body `maker`'s groups, or returns NULL.
 */
async_future *pick_member(const worker_context *own, body_id maker);

#endif
