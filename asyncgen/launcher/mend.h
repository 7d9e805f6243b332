/* Puts the user's paths in place of the launcher's, in the compiler's messages, depfiles and
 * commands. */
#ifndef ASYNCGEN_LAUNCHER_MEND_H
#define ASYNCGEN_LAUNCHER_MEND_H

#include "launcher/command.h"
#include "launcher/workspace.h"

/** A file in the workspace, and the user's files that it is made from. */
typedef struct {
    const char *path;
    const GPtrArray *origins; /* char: the source first */
} temporary_file;

/** Runs the compiler's `words`, and returns its status. `temporaries` lists temporary_file. */
int run_and_mend(workspace *work, const command *given, const GPtrArray *words,
                 const GPtrArray *temporaries);

#endif
