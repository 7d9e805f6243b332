/* Who waits for what, at one moment. An edge leads from each thing to what it needs:
 *
 *     a WAIT      -> its FUTURE, or the ROOM or the IDLENESS of an executor
 *     a FUTURE    -> its blockers (call/blockers.h); while its body runs, that thread's WAIT
 *     a FUTURE    -> while it is queued, its executor's THREADS, which are any one of their WAITs
 *     a callback  -> its TURN on a thread, which comes after that thread's WAIT
 *     ROOM        -> any one of the executor's calls;  IDLENESS -> all of them
 *
 * It starts from the listed waiters, and has only what they need. What tasks need `is_marked`. */
#ifndef ASYNCRT_CALL_WAIT_GRAPH_H
#define ASYNCRT_CALL_WAIT_GRAPH_H

#include "base/graph.h"
#include "call/blockers.h"
#include "executor/waiter.h"

typedef enum {
    /* The subject is a future. Once it is known what that needs, its `need` is its kind. */
    VERTEX_FUTURE = NEEDS_ALL,
    VERTEX_HELD = NEEDS_PERMIT | NEEDS_SHARE,
    /* It is a waiter. */
    VERTEX_WAIT = 1 << 8,
    VERTEX_SHUTDOWN = 1 << 9, /* a wait that lasts until shutdown has ended */
    VERTEX_TURN = 1 << 10,
    /* It is an executor. */
    VERTEX_THREADS = 1 << 11,
    VERTEX_ROOM = 1 << 12,
    VERTEX_IDLENESS = 1 << 13,
} vertex_kind;

typedef struct {
    graph graph;
    future_stack futures; /* keeps them alive */
    size_t most_inputs;
    bool has_task;
} wait_graph;

/** Needs the waiters to be frozen. Of each async_all it takes the first `most_inputs` that have not
 * ended. Returns false for lack of memory. */
bool wait_graph_build(wait_graph *self, size_t most_inputs);

/** Needs them not to be, since it may run the program's code. */
void wait_graph_destroy(wait_graph *self);

#endif
