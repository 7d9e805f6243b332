/* The parts of check_unit(), one to a file. */
#ifndef ASYNCGEN_CHECK_RULES_H
#define ASYNCGEN_CHECK_RULES_H

#include "model/unit.h"

/** Also gives each key its usual spelling. */
void check_executors(source_unit *unit);

/** Decides how each argument crosses threads, and reports each pointer left undecided. */
void check_arguments(source_unit *unit, annotated_function *function);

/** Warns of each use of an annotated function that will not be queued. */
void check_direct_calls(source_unit *unit);

#endif
