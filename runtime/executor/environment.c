#include "executor/environment.h"

#include "base/lock.h"
#include "base/settings.h"
#include "future/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char start[] = "ASYNC_";

/* The entries that have been applied, since their executors may be gone when they are checked. */
typedef struct used_entry {
    struct used_entry *next;
    const char *variable;
} used_entry;

static struct {
    lock lock;
    used_entry *first;
} used;

static bool was_used(const char *variable, bool remember)
{
    lock_acquire(&used.lock);
    used_entry *entry = used.first;
    while (entry && entry->variable != variable)
        entry = entry->next;
    bool found = entry != NULL;
    if (!found && remember && (entry = malloc(sizeof *entry))) {
        *entry = (used_entry){used.first, variable};
        used.first = entry;
    }
    lock_release(&used.lock);
    return found;
}

static int in_variable(char c)
{
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 'A';
    return (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ? c : '_';
}

/* Returns what follows ASYNC_<NAME>_, or NULL. */
static const char *after_name(const char *variable, const char *name)
{
    if (strncmp(variable, start, strlen(start)) != 0)
        return NULL;
    for (variable += strlen(start); *name; name++, variable++) {
        if (*variable != in_variable(*name))
            return NULL;
    }
    return *variable == '_' ? variable + 1 : NULL;
}

/* Returns the key that `text` spells up to its '=', or NULL. */
static const char *whole_key(const char *text)
{
    char word[32];
    size_t length = strcspn(text, "=");
    if (length >= sizeof word || text[length] != '=')
        return NULL;
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    for (size_t i = 0; settings_key(i); i++) {
        if (settings_same_word(word, settings_key(i)))
            return settings_key(i);
    }
    return NULL;
}

/* Returns whether `text` has the form <NAME>_<KEY>=. */
static bool ends_in_key(const char *text)
{
    for (; *text && *text != '='; text++) {
        if (*text == '_' && whole_key(text + 1))
            return true;
    }
    return false;
}

static int name_length(const char *variable)
{
    return (int)strcspn(variable, "=");
}

failure *environment_apply(const char *name, async_executor_config *config)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *rest = after_name(*entry, name);
        const char *key = rest ? whole_key(rest) : NULL;
        /* ASYNC_MAIL_BULK_CORE is not for "mail", but for "mail_bulk". */
        if (!rest || (!key && ends_in_key(rest)))
            continue;
        was_used(*entry, true);
        if (!key)
            return failure_new(ASYNC_INVALID, "%.*s: an executor has no setting '%.*s'",
                               name_length(*entry), *entry, name_length(rest), rest);
        settings_problem problem;
        if (!settings_apply(config, key, strchr(rest, '=') + 1, &problem))
            return failure_new(ASYNC_INVALID, "%.*s: %s", name_length(*entry), *entry,
                               problem.text);
    }
    return NULL;
}

bool environment_names(const char *variable, const char *name)
{
    const char *rest = after_name(variable, name);
    return rest && whole_key(rest);
}

void environment_report_unused(bool (*is_known)(const char *variable))
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, start, strlen(start)) == 0 && ends_in_key(*entry + strlen(start)) &&
            !is_known(*entry) && !was_used(*entry, true))
            report_problem(ASYNC_INVALID, NULL, "%.*s names no executor of this program",
                           name_length(*entry), *entry);
    }
}

void environment_fork(fork_stage stage)
{
    lock_fork(&used.lock, stage);
}
