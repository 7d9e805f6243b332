#include "base/timing.h"

#include "base/compiler.h"
#include "base/settings.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char *const keys[] = {"fixed_rate", "fixed_delay", "initial_delay", "cron", "zone"};

const char *timing_key(size_t index)
{
    return index < LENGTH_OF(keys) ? keys[index] : NULL;
}

/* Adds the parts of "1H30M" that use `units`, which must come in that order. */
static const char *add_iso_parts(const char *text, const char *units, long *ms)
{
    for (; *units; units++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || (text[digits] | 0x20) != *units)
            continue;
        char part[24];
        long amount;
        snprintf(part, sizeof part, "%.*s", (int)(digits < 20 ? digits + 1 : 0), text);
        if (!settings_parse_duration(part, &amount) || amount > LONG_MAX - *ms)
            break;
        *ms += amount;
        text += digits + 1;
    }
    return text;
}

/* ISO 8601, in whole days, hours, minutes and seconds: PT5S, P1DT12H. */
static bool parse_iso_duration(const char *text, long *ms)
{
    if ((*text | 0x20) != 'p' || text[1] == '\0')
        return false;
    *ms = 0;
    text = add_iso_parts(text + 1, "d", ms);
    if ((*text | 0x20) == 't' && text[1] != '\0')
        text = add_iso_parts(text + 1, "hms", ms);
    return *text == '\0';
}

/* As in Spring, a bare number is milliseconds, and a negative one leaves the key unset. */
static bool parse_duration(const char *text, long *ms)
{
    bool is_negative = *text == '-';
    text += is_negative;
    char in_ms[32];
    if (*text && strlen(text) < 20 && text[strspn(text, "0123456789")] == '\0') {
        snprintf(in_ms, sizeof in_ms, "%sms", text);
        text = in_ms;
    }
    if (!settings_parse_duration(text, ms) && !parse_iso_duration(text, ms))
        return false;
    if (is_negative)
        *ms = TIMING_UNSET;
    return true;
}

bool timing_apply(timing *when, const char *key, const char *value, problem *why)
{
    if (!settings_check_length(key, value, why))
        return false;
    long *const durations[] = {&when->fixed_rate, &when->fixed_delay, &when->initial_delay};
    for (size_t i = 0; i < LENGTH_OF(durations); i++) {
        if (settings_same_word(key, keys[i]))
            return parse_duration(value, durations[i]) ||
                   problem_set(why,
                               "'%s' must be a duration such as 250ms, 5s or PT5S, not '%.64s'",
                               keys[i], value);
    }
    if (settings_same_word(key, "cron"))
        when->cron = value;
    else if (settings_same_word(key, "zone"))
        when->zone = value;
    else
        return problem_set(why, "a schedule has no setting '%.64s'", key);
    return true;
}

static int count_repeats(const timing *when)
{
    return (when->fixed_rate >= 0) + (when->fixed_delay >= 0) + (when->cron != NULL);
}

bool timing_check(const timing *when, problem *why)
{
    if (count_repeats(when) == 0 && when->initial_delay < 0)
        return problem_set(why, "a schedule needs 'fixed_rate', 'fixed_delay', 'cron' or "
                                "'initial_delay'");
    if (count_repeats(when) > 1)
        return problem_set(why,
                           "a schedule takes only one of 'fixed_rate', 'fixed_delay' and 'cron'");
    if (when->fixed_rate == 0 || when->fixed_delay == 0)
        return problem_set(why, "'%s' must be above 0", keys[when->fixed_rate != 0]);
    if (when->cron && when->initial_delay >= 0)
        return problem_set(why, "'initial_delay' has no meaning with 'cron'");
    if (when->zone && !when->cron)
        return problem_set(why, "'zone' has no meaning without 'cron'");
    return true;
}

bool timing_is_disabled(const timing *when)
{
    return when->cron && strcmp(when->cron, "-") == 0;
}

void timing_override(timing *when, const timing *changes)
{
    if (count_repeats(changes) > 0) {
        when->fixed_rate = changes->fixed_rate;
        when->fixed_delay = changes->fixed_delay;
        when->cron = changes->cron;
        if (when->cron)
            when->initial_delay = TIMING_UNSET;
        else
            when->zone = NULL;
    }
    if (changes->initial_delay >= 0)
        when->initial_delay = changes->initial_delay;
    if (changes->zone)
        when->zone = changes->zone;
}
