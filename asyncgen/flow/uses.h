/* What a function does with the pointers that it is given. */
#ifndef ASYNCGEN_FLOW_USES_H
#define ASYNCGEN_FLOW_USES_H

#include "flow/graph.h"

typedef enum {
    USE_REACH,   /* reads or writes up to `end` */
    USE_WRITE,   /* beside its USE_REACH */
    USE_GROW,    /* writes a string there, which may be longer than the one before */
    USE_STRING,  /* reads up to a terminator */
    USE_MEASURE, /* and learns the length */
    USE_PREFIX,  /* reads up to a terminator, or a fixed number of bytes */
    USE_FREE,
    USE_KEEP,
    USE_LOCK,    /* waits or synchronises on it, which a copy cannot stand in for */
    USE_UNKNOWN, /* it goes where the code is not seen */
    USE_CHANGE,  /* and may be written there */
} use_kind;

typedef struct {
    use_kind kind;
    span where;
    const char *by; /* the function that is called there, or NULL */
    bool is_conditional;
    bool is_inherited; /* from a function of this file, whose own graph has the step */

    range start, end;   /* bytes from where the pointer points */
    long long stride;   /* of the step that led to `start` */
    const c_type *type; /* as which it is read, unless a function does that */
    bool is_bulk;       /* by a size or a loop, not one element */
    bool is_filled;     /* a function writes all that */
    bool is_trailing;   /* through the array that ends a struct */

    const char *holder; /* for a keep through another argument, that one's path; else NULL */
    const char *member; /* for a keep of a record's copy, which record within the target */
} pointer_use;

/** A pointer from the caller, or a copy of a record, that is left in memory or in the result. */
typedef struct {
    const cell *place; /* NULL for the result */
    value content;     /* unknown if the place is only overwritten */
    span where;
} effect;

/** All that a caller needs to know of a body. Its size has a limit, so that using it does too. */
typedef struct {
    GPtrArray *arguments; /* object */
    GPtrArray *effects;   /* effect */
    value result;
    bool may_wait, may_return;
    bool does_work;  /* beside freeing and closing */
    bool is_partial; /* the body may do more */
} summary;

/** The reading of one body, at some point of its code. */
typedef struct {
    memory_state memory;
    graph_builder graph;
    summary *summary;
    int conditions;       /* around this point, other than tests for NULL */
    bool is_guarded;      /* some arguments have led out of the function before this point */
    bool is_index_tested; /* in this loop, so that its range may not be reached */
    guint visits;
    GPtrArray *holders;          /* cell: those outside the function that were given a pointer */
    const snapshot *latest_exit; /* the memory there */
} reading;

static inline bool is_reached(const reading *in)
{
    return in->graph.last != NULL;
}

/** Notes a use of an argument, and a step for the graph. `use` needs a kind and a place. */
void note_use(reading *in, value pointer, pointer_use use);

/** Notes that `size` bytes are read or written there. */
void note_reach(reading *in, value pointer, range size, pointer_use use);

/** Notes that a value, with all that it holds, goes where it cannot be followed. */
void note_escape(reading *in, value content, pointer_use use, bool may_change);

void note_free(reading *in, value pointer, pointer_use use);

/** Stores, and notes that what is put into an aggregate can no longer be followed. */
void note_store(reading *in, value place, const c_type *type, value content, span where);

void note_result(reading *in, value result, span where);

/** Notes what the function leaves in memory that outlasts it, if it returns here. */
void note_exit(reading *in);

#endif
