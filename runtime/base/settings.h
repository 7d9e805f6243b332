/* Executor settings as text: the one parser behind annotations and the environment.
 * asyncgen links it too, so a setting that builds is a setting that runs. */
#ifndef ASYNCRT_BASE_SETTINGS_H
#define ASYNCRT_BASE_SETTINGS_H

#include "base/problem.h"

enum { SETTINGS_LONGEST_VALUE = 1024 };

/** Refuses a value that is longer than that. */
bool settings_check_length(const char *key, const char *value, problem *why);

/** Returns the canonical spelling of key number `index`, or NULL past the last. */
const char *settings_key(size_t index);

/** Returns whether two words are equal but for letter case and underscores. */
bool settings_same_word(const char *a, const char *b);

/** Reads a duration such as 250ms, 5s, 2m, 1h or 1d. A number needs its unit. */
bool settings_parse_duration(const char *text, long *ms);

/** Reads "true" or "false". Anything else leaves `*flag` as it is. */
bool settings_parse_flag(const char *text, bool *flag);

/** Sets one key from its text. `config` may keep pointing to `value`. */
bool settings_apply(async_executor_config *config, const char *key, const char *value,
                    problem *why);

/** Replaces each ASYNC_AUTO, given the usable CPUs, and checks the settings against each other. */
bool settings_resolve(async_executor_config *config, int cpus, problem *why);

/** Returns whether a pool's `max`, not yet resolved, lies behind a queue too long ever to fill. */
bool settings_max_is_out_of_reach(const async_executor_config *config);

#endif
