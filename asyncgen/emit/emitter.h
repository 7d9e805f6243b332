/* What the files that set the templates' values share. */
#ifndef ASYNCGEN_EMIT_EMITTER_H
#define ASYNCGEN_EMIT_EMITTER_H

#include "emit/template.h"
#include "model/unit.h"

typedef struct {
    const source_unit *unit;
    arena *memory;
    const struct emit_target *target;
    scope *file;
    unique_list macros;       /* those that are put aside */
    GHashTable *enums;        /* those that have a table, with its number */
    GHashTable *source_words; /* the names in the source's own text; NULL for a header */
} emitter;

/* ---- registration.c ---- */

/** Sets the executors, and all else that the runtime must be told of. */
void describe_registration(const emitter *emit);

/* ---- functions.c ---- */

void describe_executor_symbol(const emitter *emit, scope *values, const char *name);

/** Sets `parameters`, and returns that list. */
GPtrArray *describe_parameters(arena *memory, scope *values, const c_function *code);

/** Sets what the header needs. */
void describe_signature(const emitter *emit, scope *values, const annotated_function *function);
void describe_function(const emitter *emit, scope *values, const annotated_function *function);

/* ---- macros.c ---- */

/** Returns the set of the names in C code. */
GHashTable *find_words(arena *memory, const char *code);

/** Notes those of the source's macros that would change the code. Returns whether there are any. */
bool find_harmful_macros(const emitter *emit, const char *code);

/** Sets the macros that are put aside, but which the function's tags may need. */
void describe_tag_macros(const emitter *emit, scope *values, const annotated_function *function);

/* ---- fields.c ---- */

void describe_fields(const emitter *emit, scope *values, const annotated_function *function,
                     bool is_deep);

/* ---- crossings.c ---- */

/** Sets how the function's arguments are packed and let go of. */
void describe_crossings(arena *memory, scope *values, const annotated_function *function);

#endif
