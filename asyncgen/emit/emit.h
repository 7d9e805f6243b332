/* Turns the model into text. The templates hold every line of the C. */
#ifndef ASYNCGEN_EMIT_EMIT_H
#define ASYNCGEN_EMIT_EMIT_H

#include "model/program.h"

typedef struct {
    const char *path;
    const char *text;
} output_file;

/** Returns the path of one of a source's outputs: with ".c", such as gen/mail.async.c. */
const char *output_path(arena *memory, const char *folder, const char *source,
                        const char *extension);

typedef struct emit_target {
    const char *folder;
    const char
        *label; /* the launcher's for the source, and then the files are temporary; or NULL */
    bool wants_anchor; /* as a file of its own */
} emit_target;

/** Adds the header, the source and, if asked, the anchor for a unit without errors to `outputs`,
 * or reports why it cannot. Writes nothing. */
void emit_unit(const source_unit *unit, const emit_target *target, GPtrArray *outputs);

/** Returns the header alone, for which the unit need not have been checked. */
output_file *emit_header(const source_unit *unit, const emit_target *target);

/** Returns a rule that makes `target` depend on all that was read for the unit. */
const char *emit_depfile(const source_unit *unit, const char *target);

/** Each returns a listing of a program without errors. */
const char *emit_table(const program *whole);
const char *emit_json(const program *whole);
const char *emit_dot(const program *whole);

#endif
