/* The rules that annotated code must follow. */
#ifndef ASYNCGEN_CHECK_CHECK_H
#define ASYNCGEN_CHECK_CHECK_H

#include "model/program.h"

/** Reports what cannot work or would surprise, and fills in each function's crossings. */
void check_unit(source_unit *unit);

/** Reports only what keeps the unit's header from being written. */
void check_declarations(source_unit *unit);

/** Warns of each use of an annotated function that will not be queued. */
void check_direct_calls(const program *whole);

/** Sets where each call in the graphs leads. The next two need that. */
void link_calls(const program *whole);

/** Reports each local that a queued call outlives, frees, or shares with a caller that goes on
 * using it; and warns of each lost future. */
void check_loans(const program *whole);

/** Warns of what a body does that is not safe on a pool. */
void check_threads(const program *whole);

/** Warns of each @serial function in memory that has the executor of a stored one. Unless the
 * program `is_complete`, another source may change which executor is the default. */
void check_lines(const program *whole, bool is_complete);

/** Reports what only shows when every source of a program is seen. */
void check_program(const program *whole);

/** Reports those of the unit's object files, a list of paths, that hold no generated code. */
void check_objects(const source_unit *unit, const GPtrArray *objects);

#endif
