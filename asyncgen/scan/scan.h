/* Reads C. This layer is the only user of libclang. */
#ifndef ASYNCGEN_SCAN_SCAN_H
#define ASYNCGEN_SCAN_SCAN_H

#include "model/unit.h"

/** Parses the unit's source with the compiler's `flags`, which end with NULL, and fills in its
 * code. Reports errors, and returns false if they leave nothing worth looking at. */
bool scan_unit(source_unit *unit, char *const *flags);

/** Returns such as "clang version 14.0.6". */
const char *scan_parser_version(arena *memory);

#endif
