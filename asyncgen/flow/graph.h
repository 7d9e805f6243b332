/* A body's control-flow graph, with only the steps that bear on other threads: calls, and accesses
 * to what another thread may reach. It outlasts the body, because which calls are queued, wait or
 * take a lock is known only once every source has been read. */
#ifndef ASYNCGEN_FLOW_GRAPH_H
#define ASYNCGEN_FLOW_GRAPH_H

#include "flow/memory.h"
#include "model/unit.h"

/** The steps of one block, by their indexes. Its locals end on any way out of them. */
typedef struct scope {
    guint first, end;
} scope;

typedef enum { PLACE_LOCAL, PLACE_ARGUMENT, PLACE_STATIC, PLACE_THREAD } place_kind;

typedef struct {
    place_kind kind;
    const char *name;   /* of a variable, or the path of a pointer; NULL for a literal */
    const char *member; /* within that: "", or such as ".head.size" */
    int parameter;      /* the one that points to it, or -1 */
    const scope *scope; /* in which it is sure to last */
    guint slot;         /* of an element: see memory.h */
    bool is_array;      /* all of one */
    bool is_indirect;   /* a static holds a pointer to it */
    bool is_jump;       /* it is a jmp_buf */
    bool is_counted;    /* it goes up or down by a constant */
    guint8 picked_by;   /* OWN_SOURCES, if other calls may have another one */
} c_place;

/** A pointer that a call is given. */
typedef struct loan {
    guint position;     /* of the argument */
    const char *member; /* that holds the pointer, as a tag would name it */
    span where;
    c_place place;
    const struct loan *next;
} loan;

typedef enum {
    STEP_JOIN, /* ways meet here; or with a `where`, one returns */
    STEP_CALL,
    STEP_WAIT, /* a loop that watches memory, or a variable's cleanup function */
    STEP_READ, /* of a local whose address is taken, or of a thread's own state */
    STEP_WRITE /* of those, of a static, or through a parameter. Atomic ones are left out. */
} step_kind;

typedef struct {
    const char *name; /* for a call through a pointer, that of the variable or the member */
    callee_origin origin;
    guint argument_count;
    bool may_wait; /* for another thread, unless its body says otherwise */
    bool may_set_errno, is_conditional;
    bool is_discarded, returns_future;
    bool is_second_null;    /* of its arguments */
    long long first_number; /* its first argument if that is a constant, or else 0 */
    guint8 sources;         /* the OWN_SOURCES of its arguments, and of what they may lead to */
    const loan *loans;
    struct c_graph *body;             /* set by check, if it runs here and some source has it */
    const annotated_function *queued; /* set by check, if it is queued */
} c_call;

typedef struct c_step {
    step_kind kind;
    guint index;
    span where;
    const struct edge *edges;
    union {
        c_call call;
        c_place place;
    };
} c_step;

typedef struct edge {
    const c_step *to;
    const struct edge *next;
} edge;

typedef struct c_graph {
    const source_unit *unit;
    const c_function *function;
    const GPtrArray *trusted; /* by its @trust, or NULL */
    GPtrArray *steps;         /* c_step, in the order of the text. The last is the way out. */
    const c_error *unread;    /* the first error that cost the parser some of the body, or NULL */
    bool is_partial;          /* it may have more steps */
    bool is_called;           /* set by check: by name, and not only through a pointer */
    enum { WAITING_UNKNOWN, NEVER_WAITS, MAY_WAIT } waiting; /* set by check */
} c_graph;

/** Building one. */
typedef struct {
    arena *arena;
    c_graph *graph;
    c_step *last; /* NULL in code that cannot be reached */
} graph_builder;

/** Makes a step that is not in the graph yet, so that edges can lead to it from before. */
c_step *new_step(const graph_builder *builder, step_kind kind, span where);
void add_edge(const graph_builder *builder, c_step *from, const c_step *to);

/** Adds a step after the last one. */
void append_step(graph_builder *builder, c_step *step);

/** Adds a STEP_READ or a STEP_WRITE, if another thread may care. */
void append_access(graph_builder *builder, const memory_state *state, step_kind kind, value place,
                   span where);

/** Adds to a call the pointers that an argument is, or holds. */
void add_loans(const graph_builder *builder, memory_state *state, c_call *call, guint position,
               value given, span where);

#endif
