/* A POSIX TZ string such as CET-1CEST,M3.5.0,M10.5.0/3. It ends a zone file, and gives the offsets
 * for all the years after the file's table. */
#ifndef ASYNCRT_BASE_ZONE_RULE_H
#define ASYNCRT_BASE_ZONE_RULE_H

#include <stdbool.h>
#include <stdint.h>

/** A stretch of time with one offset from UTC. All are in seconds; offsets are east. */
typedef struct {
    int64_t start, end; /* INT64_MIN and INT64_MAX where it has none; `end` is outside it */
    int offset;
    int offset_before;
} zone_span;

typedef struct {
    char form; /* 'M' for month.week.day, 'J' for a day that ignores 29 February, or 0 */
    int month, week, day;
    int time; /* local, in seconds; may be negative or past the day */
} zone_change;

typedef struct {
    int standard_offset, summer_offset;
    bool has_summer;
    zone_change to_summer, to_standard;
} zone_rule;

bool zone_rule_parse(const char *text, zone_rule *rule);

zone_span zone_rule_span(const zone_rule *rule, int64_t time);

#endif
