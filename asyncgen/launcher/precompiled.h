/* Finds the header behind a precompiled one, which neither the survey nor the parser can read. */
#ifndef ASYNCGEN_LAUNCHER_PRECOMPILED_H
#define ASYNCGEN_LAUNCHER_PRECOMPILED_H

#include "launcher/command.h"
#include "launcher/workspace.h"

/** Puts that header among the command's forced includes and its `flags`. The compiler's own words
 * stay as they are. */
void find_precompiled_header(workspace *work, command *given);

#endif
