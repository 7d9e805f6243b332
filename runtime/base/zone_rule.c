#include "base/zone_rule.h"

#include "base/calendar.h"

#include <string.h>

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

bool zone_rule_parse(const char *text, zone_rule *rule)
{
    *rule = (zone_rule){0};
    if (!read_name(&text) || !read_offset(&text, &rule->standard_offset))
        return false;
    if (*text == '\0')
        return true;
    rule->has_summer = true;
    rule->summer_offset = rule->standard_offset + SECONDS_PER_HOUR;
    return read_name(&text) && (*text == ',' || read_offset(&text, &rule->summer_offset)) &&
           read_change(&text, &rule->to_summer) && read_change(&text, &rule->to_standard) &&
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

zone_span zone_rule_span(const zone_rule *rule, int64_t time)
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
