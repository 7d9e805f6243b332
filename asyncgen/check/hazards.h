/* What a function does, itself or through its calls, that is wrong on another thread. */
#ifndef ASYNCGEN_CHECK_HAZARDS_H
#define ASYNCGEN_CHECK_HAZARDS_H

#include "flow/graph.h"

typedef enum {
    HAZARD_WRITE,           /* of a global or a static. This and the next three need a lock. */
    HAZARD_PARAMETER_WRITE, /* which is that, if a caller passes one */
    HAZARD_PICKED_WRITE,    /* which is that, if a caller passes an index that is not its own */
    HAZARD_HIDDEN_STATE,    /* a library function has it */
    HAZARD_PROCESS_STATE,   /* a library function changes it */
    HAZARD_OWN_THREAD,      /* a library function acts on the thread that calls it */
    HAZARD_CALLERS_LOCK,    /* it releases one before anything can have taken it */
    HAZARD_READ_ERRNO,      /* before anything can have set it */
    HAZARD_NEEDS_STATE,     /* of its thread's: a variable, a key, or a place to jump to */
    HAZARD_SETS_STATE,      /* which is no hazard, but answers that */
    HAZARD_UNREAD           /* the parser dropped some code */
} hazard_kind;

typedef struct hazard {
    hazard_kind kind;
    const char *name;     /* of the variable or the function */
    const char *advice;   /* for a library function */
    const c_graph *graph; /* in which it is at `where` */
    span where;
    const c_place *place;       /* of a variable */
    const struct hazard *inner; /* if that is a call: the same within the callee */
    bool is_read_locked;        /* here or within the callee */
} hazard;

/** Returns an empty table for find_hazards() to remember its answers in. */
GHashTable *hazards_new(arena *memory);

/** Returns a list with one hazard for each kind and name that no @trust on the way answers. */
const GPtrArray *find_hazards(GHashTable *known, arena *memory, const c_graph *graph);

/** Returns whether the step sets errno, or is a call whose caller may then read that. */
bool sets_errno(const c_step *step);

static inline bool is_errno(const c_step *step, step_kind kind)
{
    return step->kind == kind && step->place.kind == PLACE_THREAD &&
           g_str_equal(step->place.name, "errno");
}

#endif
