/* Asks the linker which files a link will read. It alone knows its folders, its scripts, and what
 * flags such as -Bstatic do. */
#ifndef ASYNCGEN_LAUNCHER_LINKER_H
#define ASYNCGEN_LAUNCHER_LINKER_H

#include "launcher/command.h"
#include "launcher/workspace.h"

/** Returns a list of the paths of the libraries, with any libasyncrt that it would find. */
GPtrArray *ask_linker(workspace *work, const command *given);

#endif
