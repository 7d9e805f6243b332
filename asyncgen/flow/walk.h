/* Goes through a body in the order of its text. Every branch and jump takes the state of memory to
 * where it leads, and there the states are joined. A loop is read once, with its counters as
 * ranges; a body with a `goto` that leads backwards is read twice. */
#ifndef ASYNCGEN_FLOW_WALK_H
#define ASYNCGEN_FLOW_WALK_H

#include "flow/uses.h"
#include "model/unit.h"

/** What the walks through one unit share. */
typedef struct {
    source_unit *unit;
    GHashTable *summaries; /* by name, and by name with constants; NULL until one is complete */
    long long budget;      /* of nodes, for reading bodies again with constant arguments */
    int depth;             /* of such readings */
} unit_reading;

/** Adds the body's graph to the unit's. Read its callees first. */
summary *walk_body(unit_reading *all, const c_body *body);

#endif
