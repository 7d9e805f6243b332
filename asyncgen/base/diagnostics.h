/* Errors and warnings in a compiler's format. Any stage reports in any order; they are printed
 * by their place in the source. */
#ifndef ASYNCGEN_BASE_DIAGNOSTICS_H
#define ASYNCGEN_BASE_DIAGNOSTICS_H

#include "base/source.h"

#include <stdbool.h>

typedef struct diagnostics diagnostics;

/** Colours them if stderr is a terminal, unless NO_COLOR is set. */
diagnostics *diagnostics_new(arena *memory);

void diagnostics_make_warnings_errors(diagnostics *log);

void report_error(diagnostics *log, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);
void report_warning(diagnostics *log, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);

/** Adds to the last error or warning. */
void report_note(diagnostics *log, span where, const char *format, ...) G_GNUC_PRINTF(3, 4);

/** Writes to stderr what has been reported since the last time. */
void diagnostics_flush(diagnostics *log);

bool diagnostics_failed(const diagnostics *log);
unsigned diagnostics_error_count(const diagnostics *log);

#endif
