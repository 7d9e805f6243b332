/* @async, @async_file, @durable and @parallel. */
#include "annotation/meanings.h"

#include "base/words.h"

static annotated_function *new_function(source_unit *unit, const c_function *code, span where)
{
    annotated_function *function = ARENA_NEW(unit->memory, annotated_function);
    *function = (annotated_function){
        .code = code,
        .is_defined = g_hash_table_contains(unit->definitions, code->name),
        .where = where,
        .executor_where = where,
        .async_name = arena_printf(unit->memory, "%s_async", code->name),
        .policies = arena_list(unit->memory),
        .defaults = arena_list(unit->memory),
        .tags = arena_list(unit->memory),
        .crossings = arena_list(unit->memory),
        .records = arena_list(unit->memory),
    };
    return function;
}

static void add_function(source_unit *unit, annotated_function *function)
{
    g_ptr_array_add(unit->functions, function);
    g_hash_table_insert(unit->functions_by_name, (void *)function->code->name, function);
}

static const char *async_key(size_t index)
{
    return index == 0 ? "name" : NULL;
}

static void read_arguments(source_unit *unit, const annotation *async, annotated_function *function)
{
    const annotation_argument *first =
        async->arguments->len > 0 ? async->arguments->pdata[0] : NULL;
    if (first && !first->key) {
        function->executor = read_executor_name(unit, first);
        function->executor_where = first->value_where;
    }
    const GPtrArray *keys = read_keys(unit, async, function->executor != NULL, async_key);
    FOR_EACH (const key_value, name, keys) {
        if (is_identifier(name->value))
            function->async_name = name->value;
        else
            report_error(unit->log, name->value_where, "'name' must be a C identifier");
    }
}

static const char *describe(arena *memory, const annotated_function *function)
{
    return arena_printf(memory, "'%s' on %s%s%s", function->async_name,
                        function->executor ? "\"" : "the default executor",
                        function->executor ? function->executor : "",
                        function->executor ? "\"" : "");
}

void read_async(source_unit *unit, const annotation *async, const c_function *subject)
{
    const c_function *definition = find_definition(unit, async, subject);
    annotated_function *function =
        new_function(unit, definition ? definition : subject, async->where);
    function->declaration = subject;
    read_arguments(unit, async, function);

    const annotated_function *earlier = g_hash_table_lookup(unit->functions_by_name, subject->name);
    if (!earlier) {
        add_function(unit, function);
    } else if (g_strcmp0(earlier->executor, function->executor) != 0 ||
               !g_str_equal(earlier->async_name, function->async_name)) {
        report_error(unit->log, async->where,
                     "'%s' has two @async annotations that disagree: this gives %s", subject->name,
                     describe(unit->memory, function));
        report_note(unit->log, earlier->where, "and this gives %s",
                    describe(unit->memory, earlier));
    }
}

/* The runtime calls a @configure function itself, and the system calls main(). */
static bool is_public_entry(const source_unit *unit, const c_function *code)
{
    FOR_EACH (const configurer, function, unit->configurers) {
        if (function->code == code)
            return false;
    }
    return !(code->traits & TRAIT_STATIC) && !g_str_equal(code->name, "main") &&
           !unit_find_loop(unit, code->name);
}

void read_async_file(source_unit *unit, const annotation *found)
{
    const char *executor = read_only_executor(unit, found);
    unit->has_async_file = true;
    guint before = unit->functions->len;
    FOR_EACH (const c_function, code, unit->own_functions) {
        if (is_public_entry(unit, code) &&
            !g_hash_table_contains(unit->functions_by_name, code->name)) {
            annotated_function *function = new_function(unit, code, code->where);
            function->executor = executor;
            function->executor_where = found->where;
            add_function(unit, function);
        }
    }
    if (unit->functions->len == before)
        report_warning(unit->log, found->where,
                       "@async_file does nothing: no public function here lacks an @async");
}

static const char *durable_key(size_t index)
{
    return index == 0 ? "crashes" : index == 1 ? "was" : NULL;
}

void read_durable(source_unit *unit, const annotation *found, const c_function *subject)
{
    annotated_function *function = g_hash_table_lookup(unit->functions_by_name, subject->name);
    if (!function) {
        const c_function *definition = find_definition(unit, found, subject);
        function = new_function(unit, definition ? definition : subject, found->where);
        add_function(unit, function);
    }
    function->is_durable = true;
    const GPtrArray *keys = read_keys(unit, found, 0, durable_key);
    FOR_EACH (const key_value, given, keys) {
        int crashes = function->crashes;
        const char *name = function->former_name;
        if (g_str_equal(given->key, "crashes"))
            read_integer(unit, given, 1, 1000, &function->crashes);
        else if (*given->value == '\0' || g_str_equal(given->value, subject->name))
            report_error(unit->log, given->value_where, "'was' needs the name that '%s' had before",
                         subject->name);
        else
            function->former_name = given->value;
        if ((crashes != 0 && crashes != function->crashes) ||
            (name && !g_str_equal(name, function->former_name)))
            report_error(unit->log, given->value_where,
                         "'%s' has two @durable annotations that disagree", subject->name);
    }
}

/* ---- Loops ---- */

static const char *parallel_key(size_t index)
{
    return index == 0 ? "reduce" : index == 1 ? "executor" : NULL;
}

static bool may_be_index(const c_parameter *parameter)
{
    return type_is_integer(parameter->type) && parameter->type->kind != TYPE_BOOL &&
           parameter->type->size <= (long long)sizeof(long long) && !parameter->type->is_atomic;
}

static bool read_index(source_unit *unit, const annotation *found, const c_function *subject,
                       guint *position)
{
    const annotation_argument *first =
        found->arguments->len > 0 ? found->arguments->pdata[0] : NULL;
    if (!first || first->key)
        report_error(unit->log, found->where, "@parallel needs the name of the index first");
    else if (!find_parameter(subject, first->value, position))
        report_error(unit->log, first->value_where, "'%s' has no parameter '%s'", subject->name,
                     first->value);
    else if (!may_be_index(subject->parameters->pdata[*position]))
        report_error(unit->log, first->value_where, "the index '%s' must be an integer",
                     first->value);
    else
        return true;
    bool has_candidate = false;
    FOR_EACH (const c_parameter, parameter, subject->parameters) {
        if (may_be_index(parameter) && !parameter->is_unnamed) {
            report_note(unit->log, found->where, "if '%s' is the index, write @parallel(%s)",
                        parameter->name, parameter->name);
            has_candidate = true;
        }
    }
    if (!has_candidate)
        report_note(unit->log, found->where, "add a parameter 'long i', and write @parallel(i)");
    return false;
}

void read_parallel(source_unit *unit, const annotation *found, const c_function *subject)
{
    const c_function *definition = find_definition(unit, found, subject);
    annotated_function *function =
        new_function(unit, definition ? definition : subject, found->where);
    function->async_name = arena_printf(unit->memory, "%s_for", subject->name);
    loop_settings *loop = function->loop = ARENA_NEW(unit->memory, loop_settings);
    if (!read_index(unit, found, subject, &loop->index))
        return;
    unsigned errors_before = diagnostics_error_count(unit->log);
    const GPtrArray *keys = read_keys(unit, found, 1, parallel_key);
    if (diagnostics_error_count(unit->log) != errors_before)
        return;
    FOR_EACH (const key_value, given, keys) {
        if (g_str_equal(given->key, "reduce")) {
            loop->reducer = given->value;
            loop->reducer_where = given->value_where;
        } else if (!g_str_equal(given->value, "parallel")) {
            function->executor = given->value;
            function->executor_where = given->value_where;
        }
    }
    const annotated_function *earlier = unit_find_loop(unit, subject->name);
    if (!earlier) {
        g_ptr_array_add(unit->loops, function);
    } else if (earlier->loop->index != loop->index ||
               g_strcmp0(earlier->loop->reducer, loop->reducer) != 0 ||
               g_strcmp0(earlier->executor, function->executor) != 0) {
        report_error(unit->log, found->where, "'%s' has two @parallel annotations that disagree",
                     subject->name);
        report_note(unit->log, earlier->where, "the other is here");
    }
}
