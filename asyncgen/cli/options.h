/* The command line. */
#ifndef ASYNCGEN_CLI_OPTIONS_H
#define ASYNCGEN_CLI_OPTIONS_H

#include "base/diagnostics.h"

typedef enum {
    DO_GENERATE,
    DO_DECLARE /* only the header, for the launcher */,
    DO_CHECK,
    DO_LIST,
    DO_HELP,
    DO_VERSION
} action;

typedef struct {
    action action;
    const char *output_folder;
    const char *database; /* or NULL */
    const char *compiler; /* or NULL */
    const char *label;    /* the launcher's for the source; or NULL */
    gboolean wants_depfile, wants_stamp, wants_anchor;
    gboolean wants_json, wants_dot;
    char **sources;        /* ends with NULL */
    char **compiler_flags; /* ends with NULL */
} options;

extern const char options_help[];

/** Returns false, having reported why, if the command line is wrong. */
bool options_parse(options *chosen, char **argv, arena *memory, diagnostics *log);

#endif
