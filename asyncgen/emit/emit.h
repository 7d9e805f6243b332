/* Turns the model into values for the templates, which hold every line of the C. */
#ifndef ASYNCGEN_EMIT_EMIT_H
#define ASYNCGEN_EMIT_EMIT_H

#include "model/unit.h"

typedef struct {
    const char *path;
    const char *text;
} output_file;

/** Adds the header and the source for a unit without errors to `outputs`, or reports why it
 * cannot. Writes nothing, but `folder` must exist. */
void emit_unit(const source_unit *unit, const char *folder, GPtrArray *outputs);

#endif
