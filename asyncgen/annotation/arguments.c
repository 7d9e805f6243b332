/* Arguments and rules that several annotations have in common. */
#include "annotation/meanings.h"

#include "base/words.h"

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

GPtrArray *read_keys(source_unit *unit, const annotation *found, guint first)
{
    GPtrArray *keys = arena_list(unit->memory);
    for (guint i = first; i < found->arguments->len; i++) {
        const annotation_argument *argument = found->arguments->pdata[i];
        span value = argument->value_where;
        if (!argument->key && (argument->is_string || !is_identifier(argument->value))) {
            report_error(unit->log, value, "expected key = value");
            continue;
        }
        key_value *setting = ARENA_NEW(unit->memory, key_value);
        *setting = argument->key
                       ? (key_value){argument->key, argument->value, argument->key_where, value}
                       : (key_value){argument->value, NULL, value, value};
        g_ptr_array_add(keys, setting);
    }
    return keys;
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
