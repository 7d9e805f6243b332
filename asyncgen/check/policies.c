/* The keys of call policies, and the defaults of stored calls. */
#include "check/rules.h"

#include "base/words.h"

#include <string.h>

/* Follows a path such as "order->id" or "items.size" from its parameter, through pointers and
 * arrays. Returns its type, and appends an expression for it to `access`; or reports the member
 * that is missing. */
static const c_type *follow_path(source_unit *unit, const c_function *code, const char *path,
                                 span where, GString *access)
{
    const char *name = arena_text(unit->memory, path, identifier_length(path));
    guint position;
    if (!find_parameter(code, name, &position))
        return NULL;
    const c_type *type = ((const c_parameter *)code->parameters->pdata[position])->type;
    g_string_append(access, name);
    for (const char *at = path + strlen(name); *at; at += strlen(name)) {
        const char *owner = name;
        at += strspn(at, ".->");
        name = arena_text(unit->memory, at, identifier_length(at));
        for (; type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY; type = type->target)
            g_string_append(access, "[0]");
        const c_record *record = type->record;
        spelling search = {.written = name};
        type = NULL;
        for (guint i = 0; record && i < record->members->len; i++) {
            const c_member *member = record->members->pdata[i];
            spelling_consider(&search, member->name);
            type = g_str_equal(member->name, name) ? member->type : type;
        }
        /* Those of an unnamed member, and of a struct that is only shared, are left to the
         * compiler. */
        if (!type && (!record || (!record->is_opaque && record->members->len > 0)))
            report_error(unit->log, where, "'%s' has no member '%s'%s", owner, name,
                         spelling_hint(unit->memory, &search));
        if (!type)
            return NULL;
        g_string_append_printf(access, ".%s", name);
    }
    return type;
}

static bool is_text(const c_type *type)
{
    return (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) &&
           type->target->kind == TYPE_CHAR;
}

/* ---- Keys ---- */

static const char *suggest_member(arena *memory, const function_policy *policy, const c_type *type)
{
    const c_record *record = type->kind == TYPE_POINTER ? type->target->record : type->record;
    for (guint i = 0; record && i < record->members->len; i++) {
        const c_member *member = record->members->pdata[i];
        if (*member->name && (type_is_integer(member->type) || is_text(member->type)))
            return arena_printf(memory, "; write such as %s(%s%s%s)", policy->name, policy->key,
                                type->kind == TYPE_POINTER ? "->" : ".", member->name);
    }
    return "; write an expression that gives one";
}

static void check_key(source_unit *unit, const annotated_function *function,
                      function_policy *policy)
{
    const char *path = policy->key + (*policy->key == '&');
    if (identifier_length(path) == 0 || *skip_members(path + identifier_length(path)) != '\0')
        return; /* the generated code checks the type of any other expression */
    g_autoptr(GString) access = g_string_new(NULL);
    const c_type *type = follow_path(unit, function->code, path, policy->key_where, access);
    if (!type)
        return;
    const crossing *way = find_crossing(function, path);
    const crossing *root =
        find_crossing(function, arena_text(unit->memory, path, identifier_length(path)));
    bool is_in_copy = !strstr(path, "->") || (root && crossing_is_copy(root));
    policy->is_array = type->kind == TYPE_ARRAY && path == policy->key;
    if (path != policy->key
            ? is_in_copy
            : !is_text(type) && way && (crossing_is_copy(way) || way->kind == CROSS_END))
        report_error(unit->log, policy->key_where,
                     "a key must be an integer, a string or a pointer that is not copied, and '%s' "
                     "would differ for each copy%s",
                     policy->key,
                     path == policy->key ? suggest_member(unit->memory, policy, type) : "");
    else if (path == policy->key && !is_text(type) && !type_is_integer(type) &&
             type->kind != TYPE_BOOL && type->kind != TYPE_POINTER)
        report_error(unit->log, policy->key_where,
                     "a key must be an integer, a string or a pointer, and '%s' is none%s",
                     policy->key, suggest_member(unit->memory, policy, type));
}

/* ---- Defaults ---- */

static void check_default(source_unit *unit, const annotated_function *function,
                          default_value *given)
{
    unsigned errors_before = diagnostics_error_count(unit->log);
    g_autoptr(GString) access = g_string_new(NULL);
    const c_type *type = follow_path(unit, function->code, given->path, given->where, access);
    given->access = arena_text(unit->memory, access->str, access->len);
    g_string_replace(access, "[0].", "->", 0);
    const crossing *way = find_crossing(function, access->str);
    bool is_string =
        type && is_text(type) && (type->kind == TYPE_ARRAY || !way || way->kind == CROSS_STRING);
    bool is_zero = !given->is_string && g_str_equal(given->value, "0");
    if (!type && diagnostics_error_count(unit->log) == errors_before)
        report_error(unit->log, given->where,
                     "'%s' is stored as part of plain bytes, so it cannot have a default",
                     given->path);
    else if (type && !is_string && !is_zero &&
             (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY || type->kind == TYPE_RECORD))
        report_error(unit->log, given->where, "the default of '%s' can only be %s", given->path,
                     type->kind == TYPE_POINTER ? "NULL"
                     : type->kind == TYPE_ARRAY ? "0"
                                                : "0; or give each of its members one");
    else if (type && !is_string && given->is_string)
        report_error(unit->log, given->where,
                     "'%s' is no string, so its default goes without quotes", given->path);
    else if (is_string && !given->is_string && !is_zero && g_ascii_isdigit(*given->value))
        report_error(unit->log, given->where, "'%s' is a string, so write \"%s\"", given->path,
                     given->value);
    else if (is_string && type->kind == TYPE_ARRAY && given->is_string &&
             (long long)strlen(given->value) >= type->size)
        report_error(unit->log, given->where, "the default of '%s' is too long for it",
                     given->path);
}

void check_policies(source_unit *unit, const annotated_function *function)
{
    FOR_EACH (function_policy, policy, function->policies) {
        if (policy->key)
            check_key(unit, function, policy);
    }
    if (find_policy(function, "@retry"))
        refuse_moves(unit, function, "with @retry, the body may run more than once");
    const function_policy *limit = find_policy(function, "@limit");
    if (limit && limit->choice && !function->is_durable)
        report_error(unit->log, limit->where,
                     "scope = store is only for stored calls: add @durable, or remove the scope");
    if (function->drop && find_policy(function, "@unique"))
        report_error(unit->log, function->drop_where,
                     "with @unique, merged calls share one result, and a @drop result has one "
                     "owner; remove either");
    FOR_EACH (default_value, given, function->defaults) {
        if (function_may_be_stored(unit, function))
            check_default(unit, function, given);
        else
            report_error(unit->log, given->where,
                         "@default would do nothing: calls of '%s' are never stored; add @durable",
                         function->code->name);
    }
}
