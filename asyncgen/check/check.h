/* The rules that annotated code must follow. */
#ifndef ASYNCGEN_CHECK_CHECK_H
#define ASYNCGEN_CHECK_CHECK_H

#include "model/unit.h"

/** Reports what cannot work or would surprise, and fills in each function's crossings. */
void check_unit(source_unit *unit);

#endif
