/* A directed graph of things that need each other, and the two questions that find deadlocks in it:
 * what can never go on, and what lies on a cycle. Both take linear time, and no recursion. */
#ifndef ASYNCRT_BASE_GRAPH_H
#define ASYNCRT_BASE_GRAPH_H

#include <stdbool.h>
#include <stddef.h>

typedef struct edge {
    struct vertex *from, *to;
    struct edge *next_out, *next_in;
} edge;

typedef struct vertex {
    void *subject; /* these two tell it from all others */
    unsigned aspect;
    struct vertex *next; /* in the order of adding */
    edge *out, *in;

    /* The user's. */
    unsigned kind;  /* one bit */
    bool needs_any; /* one of its successors is enough; else it needs them all */
    bool is_free;   /* it can go on without them */
    bool is_marked;
    struct vertex *note;

    /* The answers. */
    bool is_stuck;
    bool is_on_cycle;
    struct vertex *component; /* the same for all that can reach each other; NULL if left out */

    /* Scratch. */
    struct vertex *same_hash, *below, *finished_before;
    edge *cursor;
    size_t missing;
} vertex;

/** All zeros is an empty one. */
typedef struct {
    vertex *first, *last;
    vertex **buckets;
    size_t count, bucket_count;
    bool is_incomplete; /* for lack of memory */
} graph;

/** Finds a vertex or adds it. Returns NULL for lack of memory. */
vertex *graph_vertex(graph *self, void *subject, unsigned aspect);

/** Notes that `from` needs `to`. Either may be NULL, from a lack of memory. */
void graph_link(graph *self, vertex *from, vertex *to);

void graph_destroy(graph *self);

/** Sets `is_stuck`. A vertex with no successors can go on. So can those of the `free` kinds, and
 * none of the `dead` kinds. Returns whether any is stuck. */
bool graph_find_stuck(graph *self, unsigned free, unsigned dead);

/** Sets `component` and `is_on_cycle`, for the graph of the stuck vertices or of all. */
void graph_find_cycles(graph *self, bool only_stuck);

#endif
