/* Arguments and rules that several annotations have in common. */
#include "annotation/meanings.h"

#include "base/words.h"
#include "runtime/config/settings.h"

const char *read_executor_name(source_unit *unit, const annotation_argument *argument)
{
    if (!argument->is_string)
        report_error(unit->log, argument->value_where, "an executor's name goes in quotes: \"%s\"",
                     argument->value);
    else if (*argument->value == '\0')
        report_error(unit->log, argument->value_where, "an executor's name cannot be empty");
    return argument->value;
}

const char *read_only_executor(source_unit *unit, const annotation *found)
{
    if (found->arguments->len == 0)
        return NULL;
    const annotation_argument *first = found->arguments->pdata[0];
    if (first->key || found->arguments->len > 1)
        report_error(unit->log, found->where, "%s takes only an executor's name", found->name);
    return first->key ? first->value : read_executor_name(unit, first);
}

static bool find_key(source_unit *unit, const annotation *found, key_value *given,
                     const char *(*known)(size_t index))
{
    spelling search = {.written = given->key};
    for (size_t i = 0; known(i); i++) {
        if (settings_same_word(given->key, known(i))) {
            given->key = known(i);
            return true;
        }
        spelling_consider(&search, known(i));
    }
    report_error(unit->log, given->key_where, "%s has no key '%s'%s", found->name, given->key,
                 spelling_hint(unit->memory, &search));
    return false;
}

/* A bare key means "true", but only where the other choice is "false": not for `prefix`. */
static bool is_flag(const char *key)
{
    async_executor_config scratch = async_executor_defaults();
    problem why;
    return settings_apply(&scratch, key, "true", &why) &&
           !settings_apply(&scratch, key, "neither", &why);
}

GPtrArray *read_keys(source_unit *unit, const annotation *found, guint first,
                     const char *(*known)(size_t index))
{
    GPtrArray *keys = arena_list(unit->memory);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = first; i < found->arguments->len; i++) {
        const annotation_argument *argument = found->arguments->pdata[i];
        span value = argument->value_where;
        if (!argument->key && (argument->is_string || !is_identifier(argument->value))) {
            report_error(unit->log, value, "expected key = value");
            continue;
        }
        key_value *given = ARENA_NEW(unit->memory, key_value);
        *given = argument->key
                     ? (key_value){argument->key, argument->value, argument->key_where, value}
                     : (key_value){argument->value, "true", value, value};
        if (!find_key(unit, found, given, known))
            continue;
        if (!g_hash_table_add(seen, (void *)given->key))
            report_error(unit->log, given->key_where, "'%s' is given twice", given->key);
        else if (!argument->key && !is_flag(given->key))
            report_error(unit->log, given->key_where, "'%s' needs a value", given->key);
        else
            g_ptr_array_add(keys, given);
    }
    return keys;
}

bool read_integer(source_unit *unit, const key_value *given, int least, int most, int *number)
{
    gint64 value = 0;
    bool is_valid = g_ascii_string_to_signed(given->value, 10, least, most, &value, NULL);
    if (!is_valid)
        report_error(unit->log, given->value_where, "'%s' must be a whole number from %d to %d",
                     given->key, least, most);
    *number = (int)value;
    return is_valid;
}

const c_function *find_definition(source_unit *unit, const annotation *found,
                                  const c_function *subject)
{
    const c_function *definition = g_hash_table_lookup(unit->definitions, subject->name);
    if (!definition && found->where.file == unit->source && !unit_is_header(unit)) {
        report_error(unit->log, found->where, "%s would do nothing: this file does not define '%s'",
                     found->name, subject->name);
        report_note(unit->log, found->where,
                    "put it on the definition, or in a header that the defining file includes");
    }
    return definition;
}

void report_misplaced(source_unit *unit, const annotation *found, const source_file *file,
                      const char *why)
{
    report_error(unit->log, found->where, "%s %s", found->name,
                 g_str_has_suffix(file->path, ".c")
                     ? "needs its source to be compiled by itself, not included by another as in a "
                       "unity build"
                     : why);
}

const c_function *find_own_definition(source_unit *unit, const annotation *found,
                                      const c_function *subject)
{
    const c_function *definition = find_definition(unit, found, subject);
    if (definition && definition->where.file != unit->source) {
        report_misplaced(unit, found, definition->where.file,
                         arena_printf(unit->memory,
                                      "needs '%s' to be defined in a source: here every includer "
                                      "would have one",
                                      subject->name));
        return NULL;
    }
    return definition;
}
