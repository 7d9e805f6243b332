#include "base/settings.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* ---- Words and numbers, in ASCII whatever the locale ---- */

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool settings_same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (lower(*a) != lower(*b))
            return false;
        if (*a == '\0')
            return true;
    }
}

/* Reads digits up to `limit` and returns what follows them, or NULL. */
static const char *read_number(const char *text, long limit, long *number)
{
    const char *end = text;
    for (*number = 0; *end >= '0' && *end <= '9'; end++) {
        if (*number > (limit - (*end - '0')) / 10)
            return NULL;
        *number = *number * 10 + (*end - '0');
    }
    return end == text ? NULL : end;
}

/* ---- One parser for each type of value ---- */

static bool parse_count(const char *text, void *field)
{
    long number;
    const char *rest = read_number(text, INT_MAX, &number);
    if (!rest || *rest != '\0')
        return false;
    *(int *)field = (int)number;
    return true;
}

static bool parse_limit(const char *text, void *field)
{
    if (!settings_same_word(text, "unbounded"))
        return parse_count(text, field);
    *(int *)field = ASYNC_UNBOUNDED;
    return true;
}

static bool parse_flag(const char *text, void *field)
{
    bool on = settings_same_word(text, "true");
    if (!on && !settings_same_word(text, "false"))
        return false;
    *(bool *)field = on;
    return true;
}

static bool parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return true;
}

#define KEY(member) #member, offsetof(async_executor_config, member)

static const struct {
    const char *name;
    size_t offset;
    bool (*parse)(const char *text, void *field);
    const char *expected;
} keys[] = {
    {KEY(core), parse_count, "a whole number, 0 or more"},
    {KEY(queue), parse_limit, "a whole number, 0 or more, or 'unbounded'"},
    {KEY(prefix), parse_text, "text"},
    {KEY(primary), parse_flag, "'true' or 'false'"},
};

const char *settings_key(size_t index)
{
    return index < sizeof keys / sizeof *keys ? keys[index].name : NULL;
}

ASYNC_PRINTF(2, 3) static bool refuse(settings_problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

bool settings_apply(async_executor_config *config, const char *key, const char *value,
                    settings_problem *problem)
{
    for (size_t i = 0; settings_key(i); i++) {
        if (settings_same_word(key, keys[i].name))
            return keys[i].parse(value, (char *)config + keys[i].offset) ||
                   refuse(problem, "'%s' must be %s, not '%.64s'", keys[i].name, keys[i].expected,
                          value);
    }
    return refuse(problem, "an executor has no setting '%.64s'", key);
}

bool settings_resolve(async_executor_config *config, int cpus, settings_problem *problem)
{
    if (config->core == ASYNC_AUTO)
        config->core = config->max != ASYNC_AUTO && config->max < cpus ? config->max : cpus;
    if (config->max == ASYNC_AUTO)
        config->max = config->core > 0 ? config->core : 1;
    if (config->max < config->core)
        return refuse(problem, "'max' (%d) is below 'core' (%d)", config->max, config->core);
    return true;
}
