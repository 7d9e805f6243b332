#include "config/zone.h"

#include "config/calendar.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Rules ---- */

/* A POSIX TZ string such as CET-1CEST,M3.5.0,M10.5.0/3. It ends a zone file, and gives the offsets
 * for all the years after the file's table. */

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

/* ---- Parsing. Each reader moves `*text` on, and returns whether it found its part. ---- */

static bool skip(const char **text, char expected)
{
    bool found = **text == expected;
    *text += found;
    return found;
}

static bool read_number(const char **text, int least, int most, int *number)
{
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= most; ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > start && *number >= least && *number <= most;
}

static bool read_name(const char **text)
{
    bool is_quoted = skip(text, '<');
    size_t length = is_quoted ? strcspn(*text, ">") : strcspn(*text, "0123456789+-,/:");
    *text += length;
    return length >= 3 && (!is_quoted || skip(text, '>'));
}

static bool read_time(const char **text, int most_hours, int *seconds)
{
    bool is_negative = !skip(text, '+') && skip(text, '-');
    int hours;
    int minutes = 0;
    *seconds = 0;
    if (!read_number(text, 0, most_hours, &hours) ||
        (skip(text, ':') && !read_number(text, 0, 59, &minutes)) ||
        (skip(text, ':') && !read_number(text, 0, 59, seconds)))
        return false;
    *seconds = (*seconds + minutes * 60 + hours * SECONDS_PER_HOUR) * (is_negative ? -1 : 1);
    return true;
}

static bool read_offset(const char **text, int *east)
{
    bool found = read_time(text, 24, east);
    *east = -*east; /* POSIX counts west */
    return found;
}

static bool read_change(const char **text, zone_change *change)
{
    *change = (zone_change){.time = 2 * SECONDS_PER_HOUR};
    bool found = skip(text, ',');
    if (skip(text, 'M')) {
        change->form = 'M';
        found = found && read_number(text, 1, 12, &change->month) && skip(text, '.') &&
                read_number(text, 1, 5, &change->week) && skip(text, '.') &&
                read_number(text, 0, 6, &change->day);
    } else {
        change->form = skip(text, 'J') ? 'J' : 0;
        found = found && read_number(text, change->form == 'J', 365, &change->day);
    }
    return found && (!skip(text, '/') || read_time(text, 167, &change->time));
}

static bool zone_rule_parse(const char *text, zone_rule *rule)
{
    *rule = (zone_rule){0};
    if (!read_name(&text) || !read_offset(&text, &rule->standard_offset))
        return false;
    if (*text == '\0')
        return true;
    rule->has_summer = true;
    rule->summer_offset = rule->standard_offset + SECONDS_PER_HOUR;
    if (!read_name(&text) ||
        (*text != ',' && *text != '\0' && !read_offset(&text, &rule->summer_offset)))
        return false;
    if (*text == '\0' || strcmp(text, ",") == 0) /* the C library then takes the dates of the USA */
        text = ",M3.2.0,M11.1.0";
    return read_change(&text, &rule->to_summer) && read_change(&text, &rule->to_standard) &&
           *text == '\0';
}

/* ---- Using it ---- */

static int64_t day_of_change(const zone_change *change, int64_t year)
{
    if (change->form != 'M') {
        enum { FIRST_OF_MARCH = 60 };
        int64_t day = calendar_days((calendar_date){year, 1, 1}) + change->day;
        return change->form == 'J'
                   ? day - 1 + (change->day >= FIRST_OF_MARCH && calendar_is_leap(year))
                   : day;
    }
    int64_t first = calendar_days((calendar_date){year, change->month, 1});
    int into_month = (change->day - calendar_weekday(first) + 7) % 7 + (change->week - 1) * 7;
    return first + into_month - (into_month >= calendar_month_length(year, change->month) ? 7 : 0);
}

/* Narrows the span around `time` by one change. Where two coincide, the later year's holds. */
static void narrow(zone_span *span, int64_t time, const zone_change *change, int64_t year, int from,
                   int to)
{
    int64_t at = day_of_change(change, year) * SECONDS_PER_DAY + change->time - from;
    if (at > time && at < span->end)
        span->end = at;
    if (at <= time && at >= span->start) {
        span->offset_before = at == span->start ? span->offset_before : from;
        span->offset = to;
        span->start = at;
    }
}

static zone_span zone_rule_span(const zone_rule *rule, int64_t time)
{
    int standard = rule->standard_offset;
    zone_span span = {INT64_MIN, INT64_MAX, standard, standard};
    int64_t now = calendar_date_of(floor_divide(time, SECONDS_PER_DAY)).year;
    for (int64_t year = now - 2; rule->has_summer && year <= now + 2; year++) {
        narrow(&span, time, &rule->to_summer, year, standard, rule->summer_offset);
        narrow(&span, time, &rule->to_standard, year, rule->summer_offset, standard);
    }
    return span;
}

/* ---- Zone files ---- */

enum { LARGEST_FILE = 64 << 10, LONGEST_RULE = 127, HEADER_SIZE = 44, TYPE_SIZE = 6 };

struct time_zone {
    int first_offset; /* before the table */
    bool has_rule;    /* for after it */
    zone_rule rule;
    size_t count;
    struct {
        int64_t time;
        int offset;
    } changes[];
};

/* ---- The file ---- */

/* Where the parts of one data block are. */
typedef struct {
    size_t time_size, time_count, type_count, leap_count;
    const unsigned char *times, *type_numbers, *types, *end;
} data_block;

static int64_t read_signed(const unsigned char *bytes, size_t size)
{
    int64_t number = bytes[0] < 0x80 ? bytes[0] : bytes[0] - 0x100;
    for (size_t i = 1; i < size; i++)
        number = number * 256 + bytes[i];
    return number;
}

static bool find_block(const unsigned char *header, const unsigned char *end, size_t time_size,
                       data_block *block)
{
    enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, CHARS, COUNTS };
    if (end - header < HEADER_SIZE || memcmp(header, "TZif", 4) != 0)
        return false;
    size_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++) {
        int64_t count = read_signed(header + HEADER_SIZE - 4 * (COUNTS - i), 4);
        if (count < 0 || count > LARGEST_FILE)
            return false;
        counts[i] = (size_t)count;
    }
    size_t size = counts[TIMES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE + counts[CHARS] +
                  counts[LEAPS] * (time_size + 4) + counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
    const unsigned char *data = header + HEADER_SIZE;
    if (size > (size_t)(end - data) || counts[TYPES] == 0)
        return false;
    *block = (data_block){time_size,
                          counts[TIMES],
                          counts[TYPES],
                          counts[LEAPS],
                          .times = data,
                          .type_numbers = data + counts[TIMES] * time_size,
                          .types = data + counts[TIMES] * (time_size + 1),
                          .end = data + size};
    return true;
}

static bool read_type_offset(const data_block *block, size_t type, int *offset)
{
    if (type >= block->type_count)
        return false;
    *offset = (int)read_signed(block->types + type * TYPE_SIZE, 4);
    return *offset > -26 * SECONDS_PER_HOUR && *offset < 26 * SECONDS_PER_HOUR;
}

static bool read_table(const data_block *block, time_zone *zone)
{
    const int64_t farthest = INT64_C(1) << 60; /* so that adding an offset cannot overflow */
    for (size_t i = 0; i < zone->count; i++) {
        int64_t time = read_signed(block->times + i * block->time_size, block->time_size);
        zone->changes[i].time = time;
        if (time < -farthest || time > farthest || (i > 0 && time <= zone->changes[i - 1].time) ||
            !read_type_offset(block, block->type_numbers[i], &zone->changes[i].offset))
            return false;
    }
    return read_type_offset(block, 0, &zone->first_offset);
}

/* The rule stands between two newlines, and may be empty. Later formats may add data after it. */
static bool read_rule(const unsigned char *footer, size_t size, time_zone *zone)
{
    if (size < 2 || footer[0] != '\n')
        return false;
    const unsigned char *start = footer + 1, *end = memchr(start, '\n', size - 1);
    if (!end || end - start > LONGEST_RULE)
        return false;
    char text[LONGEST_RULE + 1] = "";
    memcpy(text, start, (size_t)(end - start));
    zone->has_rule = end > start;
    return !zone->has_rule || zone_rule_parse(text, &zone->rule);
}

time_zone *zone_parse(const unsigned char *bytes, size_t size)
{
    /* From version 2 on, a block with 64-bit times and a rule follow the first block. */
    const unsigned char *end = bytes + size;
    data_block block;
    bool is_valid = find_block(bytes, end, 4, &block) &&
                    (bytes[4] == 0 || find_block(block.end, end, 8, &block)) &&
                    block.leap_count == 0;
    time_zone *zone = NULL;
    if (is_valid) {
        zone = calloc(1, sizeof *zone + block.time_count * sizeof *zone->changes);
        if (!zone)
            return NULL;
        zone->count = block.time_count;
        if (read_table(&block, zone) &&
            (bytes[4] == 0 || read_rule(block.end, (size_t)(end - block.end), zone)))
            return zone;
    }
    free(zone);
    errno = EILSEQ;
    return NULL;
}

/* ---- Finding it ---- */

static time_zone *from_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    unsigned char *bytes = malloc(LARGEST_FILE);
    time_zone *zone = bytes ? zone_parse(bytes, fread(bytes, 1, LARGEST_FILE, file)) : NULL;
    int error = errno;
    free(bytes);
    fclose(file);
    errno = error;
    return zone;
}

static time_zone *from_rule(const zone_rule *rule)
{
    time_zone *zone = malloc(sizeof *zone);
    if (zone)
        *zone = (time_zone){.has_rule = true, .rule = *rule};
    return zone;
}

static const char *database(void)
{
    const char *folder = secure_getenv("TZDIR");
    return folder && *folder ? folder : "/usr/share/zoneinfo";
}

static time_zone *from_name(const char *name)
{
    if (strcmp(name, "UTC") == 0) /* even where no database is installed */
        return from_rule(&(zone_rule){0});
    char path[PATH_MAX];
    errno = ENOENT;
    if (strstr(name, "..") || snprintf(path, sizeof path, "%s/%s", database(), name) >= PATH_MAX)
        return NULL;
    return from_file(path);
}

/* As the C library reads TZ: a file, a name or a rule; without it, the system's zone. */
static time_zone *from_variable(const char *variable)
{
    if (variable && *variable == '\0')
        return from_name("UTC");
    const char *name = variable ? variable + (*variable == ':') : "";
    time_zone *zone = *name == '\0'  ? from_file("/etc/localtime")
                      : *name == '/' ? from_file(name)
                                     : from_name(name);
    if (zone || errno != ENOENT)
        return zone;
    zone_rule rule = {0};
    return *name == '\0' || zone_rule_parse(name, &rule) ? from_rule(&rule) : NULL;
}

time_zone *zone_load(const char *name, problem *why)
{
    const char *variable = name ? NULL : getenv("TZ");
    time_zone *zone = name ? from_name(name) : from_variable(variable);
    if (zone)
        return zone;
    int error = errno;
    const char *shown = name ? name : variable ? variable : "/etc/localtime";
    if (error == ENOENT || error == ENOTDIR)
        problem_set(why, "no time zone '%.64s' is in %.64s; names look like Europe/Berlin", shown,
                    database());
    else
        problem_set(why, "cannot read the time zone '%.64s': %s", shown,
                    error == EILSEQ ? "it is no zone file, is over 64 KiB, or counts leap seconds"
                                    : strerror(error));
    errno = error;
    return NULL;
}

/* ---- Using it ---- */

static int offset_after(const time_zone *zone, size_t changes)
{
    return changes > 0 ? zone->changes[changes - 1].offset : zone->first_offset;
}

zone_span zone_span_at(const time_zone *zone, int64_t time)
{
    size_t past = 0;
    for (size_t limit = zone->count; past < limit;) {
        size_t middle = past + (limit - past) / 2;
        if (zone->changes[middle].time <= time)
            past = middle + 1;
        else
            limit = middle;
    }
    zone_span span = {.start = past > 0 ? zone->changes[past - 1].time : INT64_MIN,
                      .end = past < zone->count ? zone->changes[past].time : INT64_MAX,
                      .offset = offset_after(zone, past),
                      .offset_before = offset_after(zone, past > 0 ? past - 1 : 0)};
    if (past < zone->count || !zone->has_rule)
        return span;
    zone_span by_rule = zone_rule_span(&zone->rule, time);
    if (past == 0 || by_rule.start > span.start)
        return by_rule;
    span.end = by_rule.end;
    return span;
}
