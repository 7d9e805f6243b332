/* The command line. */
#ifndef ASYNCGEN_CLI_OPTIONS_H
#define ASYNCGEN_CLI_OPTIONS_H

#include "base/diagnostics.h"

typedef struct {
    bool wants_help;
    bool wants_version;
    const char *output_folder;
    char **sources;        /* ends with NULL */
    char **compiler_flags; /* ends with NULL */
} options;

extern const char options_help[];

/** Returns false, having reported why, if the command line is wrong. */
bool options_parse(options *chosen, char **argv, arena *memory, diagnostics *log);

#endif
