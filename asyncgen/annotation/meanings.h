/* What each annotation means. These read its arguments into the unit, or report them.
 * `subject` is the declaration that it stands before. */
#ifndef ASYNCGEN_ANNOTATION_MEANINGS_H
#define ASYNCGEN_ANNOTATION_MEANINGS_H

#include "annotation/syntax.h"

/* ---- arguments.c ---- */

const char *read_executor_name(source_unit *unit, const annotation_argument *argument);

/** Returns the executor that is the annotation's only argument, or NULL if it has none. */
const char *read_only_executor(source_unit *unit, const annotation *found);

/** Returns the arguments from number `first` on as a list of key_value, each key in the spelling
 * that it has among `known`. Leaves out, and reports, what is unknown or repeated. */
GPtrArray *read_keys(source_unit *unit, const annotation *found, guint first,
                     const char *(*known)(size_t index));

/** Reads a whole number within limits, or reports why not. */
bool read_integer(source_unit *unit, const key_value *given, int least, int most, int *number);

/** Returns the definition of `subject`, or NULL. That is an error unless a header has both. */
const c_function *find_definition(source_unit *unit, const annotation *found,
                                  const c_function *subject);

/** The same for what is registered once, and so must not be defined in a header. */
const c_function *find_own_definition(source_unit *unit, const annotation *found,
                                      const c_function *subject);

/* ---- async.c ---- */

void read_async(source_unit *unit, const annotation *async, const c_function *subject);
void read_parallel(source_unit *unit, const annotation *found, const c_function *subject);

/* Call these after every @async has been read. */
void read_durable(source_unit *unit, const annotation *found, const c_function *subject);
void read_async_file(source_unit *unit, const annotation *found);

/* ---- executors.c ---- */

void read_executor(source_unit *unit, const annotation *found);
void read_configure(source_unit *unit, const annotation *found, const c_function *subject);

/* ---- events.c ---- */

void read_event(source_unit *unit, const annotation *found, const c_function *subject);
void read_listener(source_unit *unit, const annotation *found, const c_function *subject);

/* ---- timing.c ---- */

void read_scheduled(source_unit *unit, const annotation *found, const c_function *subject);

/* ---- policies.c ---- */

void read_policy(source_unit *unit, const annotation *found, const c_function *subject,
                 annotated_function *function);
void read_default(source_unit *unit, const annotation *found, const c_function *subject,
                  annotated_function *function);

/* ---- tags.c ---- */

void read_share_type(source_unit *unit, const annotation *found);
void read_trust(source_unit *unit, const annotation *found, const c_function *subject);
void read_tag(source_unit *unit, const annotation *tag, const c_function *subject,
              annotated_function *function);

/** Reports an annotation that is about an included `file`. `why` is for a header. */
void report_misplaced(source_unit *unit, const annotation *found, const source_file *file,
                      const char *why);

#endif
