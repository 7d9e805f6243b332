/* When a cron expression fires next: first on a plain calendar, then in a zone. */
#include "base/cron.h"

#include "base/calendar.h"

enum { MONTHS_PER_CYCLE = 400 * 12 }; /* then the calendar repeats, weekdays and all */

static bool has(uint64_t set, int number)
{
    return (set >> number) & 1;
}

/* ---- Days ---- */

typedef struct {
    int64_t first; /* in days since 1970 */
    int length;
} month_shape;

/* Returns the Monday to Friday nearest to `day`, within the month. */
static int nearest_weekday(month_shape month, int day)
{
    int weekday = calendar_weekday(month.first + day - 1);
    if (weekday == SATURDAY)
        return day == 1 ? day + 2 : day - 1;
    if (weekday == SUNDAY)
        return day == month.length ? day - 2 : day + 1;
    return day;
}

static bool matches_day_of_month(const cron *schedule, month_shape month, int day)
{
    if (has(schedule->days, day) || has(schedule->days_before_last, month.length - day) ||
        (schedule->last_weekday && nearest_weekday(month, month.length) == day))
        return true;
    for (int near = day > 2 ? day - 2 : 1; near <= day + 2 && near <= month.length; near++) {
        if (has(schedule->nearest_weekdays, near) && nearest_weekday(month, near) == day)
            return true;
    }
    return false;
}

static bool matches_day_of_week(const cron *schedule, month_shape month, int day)
{
    int weekday = calendar_weekday(month.first + day - 1);
    return has(schedule->weekdays | schedule->nth_weekdays[(day - 1) / 7], weekday) ||
           (has(schedule->last_weekdays, weekday) && day + 7 > month.length);
}

/* ---- Readings of a clock, as seconds since 1970 on that clock ---- */

/* Returns the first matching second of a day from `start`, or -1. */
static int first_time_of_day(const cron *schedule, int start)
{
    for (int time = start; time < SECONDS_PER_DAY;) {
        if (!has(schedule->hours, time / SECONDS_PER_HOUR))
            time += SECONDS_PER_HOUR - time % SECONDS_PER_HOUR;
        else if (!has(schedule->minutes, time / 60 % 60))
            time += 60 - time % 60;
        else if (!has(schedule->seconds, time % 60))
            time++;
        else
            return time;
    }
    return -1;
}

static bool first_reading(const cron *schedule, int64_t start, int64_t *reading)
{
    int64_t start_day = floor_divide(start, SECONDS_PER_DAY);
    calendar_date date = calendar_date_of(start_day);
    month_shape month = {.first = start_day - date.day + 1};
    for (int months = 0; months <= MONTHS_PER_CYCLE; months++) {
        month.length = calendar_month_length(date.year, date.month);
        for (; has(schedule->months, date.month) && date.day <= month.length; date.day++) {
            if (!matches_day_of_week(schedule, month, date.day) ||
                !matches_day_of_month(schedule, month, date.day))
                continue;
            int64_t midnight = (month.first + date.day - 1) * SECONDS_PER_DAY;
            int time = first_time_of_day(schedule, start > midnight ? (int)(start - midnight) : 0);
            *reading = midnight + time;
            if (time >= 0)
                return true;
        }
        month.first += month.length;
        date = (calendar_date){date.year + date.month / 12, date.month % 12 + 1, 1};
    }
    return false;
}

/* ---- Instants ---- */

bool cron_next(const cron *schedule, const time_zone *zone, int64_t from, int64_t *next)
{
    const int64_t limit = from + (int64_t)MONTHS_PER_CYCLE * 31 * SECONDS_PER_DAY;
    for (int64_t time = from + 1; time < limit;) {
        zone_span span = zone_span_at(zone, time);
        int64_t start = time + span.offset;
        /* Going on from where the clock stood before the change takes in the readings that it
         * skipped, and leaves out those that it repeats. */
        if (!cron_runs_every_hour(schedule) && span.start != INT64_MIN) {
            int64_t before_change = span.start + span.offset_before;
            start = time == span.start || before_change > start ? before_change : start;
        }
        int64_t reading;
        if (!first_reading(schedule, start, &reading))
            return false;
        *next = reading - span.offset > time ? reading - span.offset : time;
        if (*next < span.end)
            return true;
        time = span.end;
    }
    return false;
}
