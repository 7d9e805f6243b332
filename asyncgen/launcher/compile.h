/* Puts generated code in place of the sources that need it, and runs the compiler. Nothing that the
 * compiler writes names a temporary file. */
#ifndef ASYNCGEN_LAUNCHER_COMPILE_H
#define ASYNCGEN_LAUNCHER_COMPILE_H

#include "launcher/command.h"
#include "launcher/workspace.h"

typedef struct {
    workspace *work;
    command *given;
    bool warnings_are_errors;

    /* Set by compile_prepare(). */
    GPtrArray *generated;   /* char: the files that are compiled in place of sources */
    bool uses_runtime;      /* some source includes its header */
    GHashTable *headers;    /* name -> the source that it has been made from */
    GPtrArray *temporaries; /* temporary_file */
} compile_plan;

/** Generates what the sources need, and changes the command. Returns false after an error. */
bool compile_prepare(compile_plan *plan);

/** Returns the compiler's status, unless this process becomes the compiler. */
int compile_run(compile_plan *plan);

#endif
