/* Reads what bodies do with pointers. It keeps to what the code shows: where it cannot follow a
 * pointer it says so, and concludes nothing. Each body is read once, after those that it calls. */
#ifndef ASYNCGEN_FLOW_FLOW_H
#define ASYNCGEN_FLOW_FLOW_H

#include "flow/library.h"
#include "flow/uses.h"
#include "model/unit.h"

/** What all of a unit's bodies do. It lasts as long as the unit's `scratch`. */
typedef struct flow flow;

/** Also fills in the unit's graphs. */
const flow *read_flow(source_unit *unit);

/** Returns a list of what a function does with the target of `path`, such as "job->name". */
const GPtrArray *flow_uses(const flow *all, const char *function, const char *path);

/** Returns whether the function may do things that flow_uses() does not show. */
bool flow_is_partial(const flow *all, const char *function);

/** Returns whether a function of the file, or of the library, frees its first argument. */
bool flow_frees(const flow *all, const char *function);

/** Returns the first of that kind, or NULL. */
const pointer_use *find_use(const GPtrArray *uses, use_kind kind);
bool has_use(const GPtrArray *uses, use_kind kind);

/** Returns whether a USE_REACH starts before where the pointer points. */
bool starts_before(const pointer_use *use);

/** Returns whether the uses are those of a string, and nothing else. */
bool is_only_string(const GPtrArray *uses);

/** Returns whether they read no more than some number of bytes, which need no terminator. */
bool is_only_prefix(const GPtrArray *uses);

/** Returns whether one of them, a USE_REACH, would go past a string's end. */
bool passes_terminator(const GPtrArray *uses, const pointer_use *use, bool is_said_to_be_string);

#endif
