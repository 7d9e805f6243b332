/* Reads C. This layer is the only user of libclang. */
#ifndef ASYNCGEN_SCAN_SCAN_H
#define ASYNCGEN_SCAN_SCAN_H

#include "model/unit.h"

/** An entry of compile_commands.json. */
typedef struct {
    const char *file;     /* as seen from here */
    const char *folder;   /* in which it runs */
    GPtrArray *words;     /* char: the compiler, then its arguments */
    const char *database; /* the file that it is from */
} compile_command;

/** Returns a list of the entries in `folder`'s database, or reports why not and returns NULL. */
GPtrArray *scan_compile_commands(const char *folder, arena *memory, diagnostics *log);

/** Parses the unit's source, and fills in its code. It takes the flags of `command`, which may be
 * NULL, and then `flags`, which end with NULL. Reports errors, and returns false if they leave
 * nothing worth looking at. */
bool scan_unit(source_unit *unit, const compile_command *command, char *const *flags);

/** Returns such as "clang version 14.0.6". */
const char *scan_parser_version(arena *memory);

#endif
