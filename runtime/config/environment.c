#include "config/environment.h"

#include "os/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char start[] = "ASYNC_";

/* The entries that have been applied, since their executors and jobs may be gone when they are
 * checked. */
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

typedef const char *key_list(size_t index);

/* Returns the one of `keys` that `text` spells up to its '=', or NULL. */
static const char *whole_key(const char *text, key_list *keys)
{
    char word[32];
    size_t length = strcspn(text, "=");
    if (length >= sizeof word || text[length] != '=')
        return NULL;
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    for (size_t i = 0; keys(i); i++) {
        if (settings_same_word(word, keys(i)))
            return keys(i);
    }
    return NULL;
}

/* Returns whether `text` has _<KEY>= in it, with a key of any kind. */
static bool ends_in_key(const char *text)
{
    for (; *text && *text != '='; text++) {
        if (*text == '_' && (whole_key(text + 1, settings_key) || whole_key(text + 1, timing_key) ||
                             whole_key(text + 1, numbers_key)))
            return true;
    }
    return false;
}

static int name_length(const char *variable)
{
    return (int)strcspn(variable, "=");
}

static bool is_the_runtimes(const char *variable)
{
    const char *key = after_name(variable, "store");
    return key && (strncmp(key, "CONSUME=", 8) == 0 || strncmp(key, "TIMEOUT=", 8) == 0 ||
                   strncmp(key, "LEASE=", 6) == 0);
}

typedef bool setter(void *target, const char *key, const char *value, problem *why);

static failure *apply(const char *name, key_list *keys, setter *set, void *target)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *rest = after_name(*entry, name);
        const char *key = rest ? whole_key(rest, keys) : NULL;
        /* Neither ASYNC_MAIL_BULK_CORE nor ASYNC_MAIL_CRON is for an executor "mail". */
        if (!rest || (!key && (ends_in_key(rest - 1) || is_the_runtimes(*entry))))
            continue;
        was_used(*entry, true);
        char unknown[64];
        snprintf(unknown, sizeof unknown, "%.*s", name_length(rest), rest);
        const char *value = rest + name_length(rest);
        problem why;
        if (!set(target, key ? key : unknown, value + (*value == '='), &why))
            return failure_new(ASYNC_INVALID, "%.*s: %s", name_length(*entry), *entry, why.text);
    }
    return NULL;
}

static bool set_executor(void *config, const char *key, const char *value, problem *why)
{
    return settings_apply(config, key, value, why);
}

static bool set_job(void *when, const char *key, const char *value, problem *why)
{
    return timing_apply(when, key, value, why);
}

failure *environment_apply_to_executor(const char *name, async_executor_config *config)
{
    /* The keys that were written for another kind go, but those of the environment must suit it. */
    async_executor_config trial = *config;
    failure_release(apply(name, settings_key, set_executor, &trial));
    if (trial.kind != config->kind)
        settings_change_kind(config, trial.kind);
    return apply(name, settings_key, set_executor, config);
}

failure *environment_apply_to_job(const char *name, timing *when)
{
    timing changes = timing_unset();
    changes.skips_missed = when->skips_missed;
    failure *fault = apply(name, timing_key, set_job, &changes);
    timing_override(when, &changes);
    return fault;
}

failure *environment_apply_to_function(const char *name, async_abi_numbers *numbers)
{
    async_abi_numbers changed = *numbers;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *rest = after_name(*entry, name);
        const char *key = rest && !is_the_runtimes(*entry) ? whole_key(rest, numbers_key) : NULL;
        if (!key)
            continue;
        was_used(*entry, true);
        problem why;
        bool has_policy =
            strstr(key, "backoff") ? numbers->attempts != 0 : *numbers_find(numbers, key) != 0;
        if (!has_policy)
            problem_set(&why, "it can change a policy of '%.64s', but not add one", name);
        if (!has_policy || !numbers_apply(&changed, key, strchr(rest, '=') + 1, &why))
            return failure_new(ASYNC_INVALID, "%.*s: %s", name_length(*entry), *entry, why.text);
    }
    problem why;
    if (!numbers_check(&changed, &why))
        return failure_new(ASYNC_INVALID, "the environment's numbers for '%s': %s", name, why.text);
    *numbers = changed;
    return NULL;
}

bool environment_names(const char *variable, const char *name)
{
    const char *rest = after_name(variable, name);
    return rest && whole_key(rest, settings_key);
}

void environment_visit_unused(void (*visit)(const char *variable))
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, start, strlen(start)) == 0 && ends_in_key(*entry + strlen(start)) &&
            !is_the_runtimes(*entry) && !was_used(*entry, true))
            visit(*entry);
    }
}

void environment_fork(fork_stage stage)
{
    lock_fork(&used.lock, stage);
}
