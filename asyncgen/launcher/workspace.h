/* The launcher's temporary files and child processes. Neither outlives it, even after a signal. */
#ifndef ASYNCGEN_LAUNCHER_WORKSPACE_H
#define ASYNCGEN_LAUNCHER_WORKSPACE_H

#include "base/diagnostics.h"

typedef struct {
    arena *memory;
    diagnostics *log;
    const char *purpose; /* names the folder; set it before the first path is asked for */
    const char *folder;  /* NULL until it is needed */
} workspace;

/** Removes the files, and then dies of any signal that came meanwhile. */
void workspace_end(workspace *work);

/** Returns the absolute path of `name` in a private folder, and creates the folders on the way. One
 * purpose gets the same path each time, so that caches and profiles fit. Reports why it cannot. */
const char *workspace_path(workspace *work, const char *name);

/** Returns false, having reported why, if it cannot. */
bool workspace_write(workspace *work, const char *path, const char *text, size_t length);

/** Runs a list of words, with its standard output and error going to those files unless they are
 * NULL. Returns its status as a shell would. */
int workspace_run(workspace *work, const GPtrArray *words, const char *output, const char *errors);

/** Adds `arguments` to `words`, through a response file if `is_long`. Reports why it cannot. */
bool workspace_add_arguments(workspace *work, GPtrArray *words, GPtrArray *arguments, bool is_long);

/** Replaces this process by `program`. Returns a status only if that fails. */
int workspace_become(workspace *work, const char *program, const GPtrArray *words);

/** Returns the path of one of the files that are installed for the launcher alone. */
const char *installed_path(arena *memory, const char *name);

#endif
