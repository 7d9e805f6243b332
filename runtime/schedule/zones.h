/* The zones that jobs use. Each is loaded once, and kept. */
#ifndef ASYNCRT_SCHEDULE_ZONES_H
#define ASYNCRT_SCHEDULE_ZONES_H

#include "base/zone.h"

/** As zone_load(), but the result is borrowed. */
const time_zone *zones_find(const char *name, problem *why);

#endif
