#include "model/unit.h"

#include "base/words.h"

#include <string.h>

source_unit *unit_new(arena *memory, diagnostics *log, const char *path)
{
    source_unit *unit = ARENA_NEW(memory, source_unit);
    arena *scratch = arena_new();
    *unit = (source_unit){
        .scratch = scratch,
        .bodies = arena_table(scratch),
        .body_list = arena_list(scratch),
        .variables = arena_table(scratch),
        .graphs = arena_list(memory),
        .trusted = arena_table(memory),
        .memory = memory,
        .log = log,
        .path = path,
        .files = arena_list(memory),
        .definitions = arena_table(memory),
        .names = arena_table(memory),
        .macros = arena_table(memory),
        .type_names = arena_table(memory),
        .proxied_names = arena_table(memory),
        .inputs = arena_list(memory),
        .shared_types = arena_list(memory),
        .errors = arena_list(memory),
        .executors = arena_list(memory),
        .own_functions = arena_list(memory),
        .configurers = arena_list(memory),
        .jobs = arena_list(memory),
        .events = arena_list(memory),
        .listeners = arena_list(memory),
        .functions = arena_list(memory),
        .loops = arena_list(memory),
        .functions_by_name = arena_table(memory),
        .direct_marks = arena_list(memory),
        .must_parse = arena_list(memory),
        .must_agree = arena_list(memory),
        .conditions = arena_list(memory),
    };
    return unit;
}

void unit_end_scratch(source_unit *unit)
{
    g_clear_pointer(&unit->scratch, arena_free);
    unit->bodies = NULL;
    unit->body_list = NULL;
    unit->variables = NULL;
}

void add_essential(source_unit *unit, GPtrArray *list, span where, const char *what)
{
    essential *added = ARENA_NEW(unit->memory, essential);
    *added = (essential){where, what};
    if (where.file)
        g_ptr_array_add(list, added);
}

name_use unit_name_use(const source_unit *unit, const char *name)
{
    return (name_use)GPOINTER_TO_INT(g_hash_table_lookup(unit->names, name));
}

bool is_trusted(const GPtrArray *trusted, const char *path)
{
    size_t length = path ? identifier_length(path) : 0;
    for (guint i = 0; trusted && i < trusted->len; i++) {
        const char *name = trusted->pdata[i]; /* "" if the function names itself */
        if (*name == '\0' || (path && strlen(name) == length && memcmp(name, path, length) == 0))
            return true;
    }
    return false;
}

void offer_trust(diagnostics *log, span where, const char *path)
{
    report_note(log, where, "if you have checked that the code is right, say so with @trust(%.*s)",
                (int)identifier_length(path), path);
}

bool find_parameter(const c_function *function, const char *name, guint *position)
{
    FOR_EACH (const c_parameter, parameter, function->parameters) {
        if (g_str_equal(parameter->name, name)) {
            *position = parameter_index;
            return true;
        }
    }
    return false;
}

static void add_use(const source_unit *unit, GPtrArray *uses, executor_use use)
{
    executor_use *added = ARENA_NEW(unit->memory, executor_use);
    *added = use;
    g_ptr_array_add(uses, added);
}

GPtrArray *unit_executor_uses(const source_unit *unit)
{
    GPtrArray *uses = arena_list(unit->memory);
    FOR_EACH (const annotated_function, function, unit->functions) {
        if (function->is_defined)
            add_use(unit, uses, (executor_use){function->executor, function->executor_where, true});
    }
    FOR_EACH (const annotated_function, loop, unit->loops) {
        if (loop->is_defined && loop->executor)
            add_use(unit, uses, (executor_use){loop->executor, loop->executor_where, true});
    }
    FOR_EACH (const configurer, function, unit->configurers)
        add_use(unit, uses, (executor_use){function->executor, function->where, false});
    FOR_EACH (const scheduled_job, job, unit->jobs) {
        if (job->executor)
            add_use(unit, uses, (executor_use){job->executor, job->executor_where, true});
    }
    return uses;
}

const declared_executor *unit_find_executor(const source_unit *unit, const char *name)
{
    FOR_EACH (const declared_executor, executor, unit->executors) {
        if (name ? g_str_equal(executor->name, name) : executor->is_primary)
            return executor;
    }
    return NULL;
}

bool function_may_be_stored(const source_unit *unit, const annotated_function *function)
{
    const declared_executor *executor = unit_find_executor(unit, function->executor);
    return function->is_defined && !function->unstorable &&
           (function->is_durable || !executor || executor->persists);
}

static const crossing *find_among(const GPtrArray *crossings, const char *path)
{
    FOR_EACH (const crossing, way, crossings) {
        if (!g_str_has_prefix(path, way->path))
            continue;
        const crossing *inner = find_among(way->members, path);
        if (inner || g_str_equal(path, way->path))
            return inner ? inner : way;
    }
    return NULL;
}

const crossing *find_crossing(const annotated_function *function, const char *path)
{
    return find_among(function->crossings, path);
}

const function_policy *find_policy(const annotated_function *function, const char *name)
{
    FOR_EACH (const function_policy, policy, function->policies) {
        if (g_str_equal(policy->name, name))
            return policy;
    }
    return NULL;
}

const char *function_with_name(arena *memory, const annotated_function *function)
{
    return arena_printf(memory, "%s_with", function->async_name);
}

bool function_returns_value(const annotated_function *function)
{
    const c_type *result = function->code->result;
    return result->kind != TYPE_VOID && !type_is_future(result);
}

bool function_is_proxied(const annotated_function *function)
{
    return !(function->code->traits & TRAIT_STATIC) && !function_returns_value(function) &&
           !function->loop;
}

bool function_is_exported(const annotated_function *function)
{
    return !(function->code->traits & TRAIT_STATIC) && !function->code->needs.is_private;
}

bool unit_is_header(const source_unit *unit)
{
    return g_str_has_suffix(unit->path, ".h");
}

bool unit_is_unity(const source_unit *unit)
{
    int sources = 0;
    FOR_EACH (const c_file, file, unit->files)
        sources += file_index > 0 && g_str_has_suffix(file->source->path, ".c");
    return sources > 1 && unit->own_functions->len == 0;
}

GPtrArray *unit_entries(const source_unit *unit)
{
    GPtrArray *entries = arena_list(unit->memory);
    g_ptr_array_extend(entries, unit->functions, NULL, NULL);
    g_ptr_array_extend(entries, unit->loops, NULL, NULL);
    return entries;
}

annotated_function *unit_find_loop(const source_unit *unit, const char *name)
{
    FOR_EACH (annotated_function, loop, unit->loops) {
        if (g_str_equal(loop->code->name, name))
            return loop;
    }
    return NULL;
}

bool unit_uses_runtime(const source_unit *unit)
{
    const GPtrArray *entries = unit_entries(unit);
    FOR_EACH (const annotated_function, function, entries) {
        if (function->is_defined)
            return true;
    }
    FOR_EACH (const declared_event, event, unit->events) {
        if (unit_owns_event(unit, event))
            return true;
    }
    return unit_registers(unit);
}

bool unit_registers(const source_unit *unit)
{
    FOR_EACH (const annotated_function, function, unit->functions) {
        if (function_may_be_stored(unit, function) || function->policies->len > 0)
            return true;
    }
    return unit->executors->len + unit->configurers->len + unit->jobs->len + unit->listeners->len >
           0;
}

const declared_event *find_event(const GPtrArray *events, const char *name)
{
    FOR_EACH (const declared_event, event, events) {
        if (g_str_equal(event->code->name, name))
            return event;
    }
    return NULL;
}

void unit_adopt_events(source_unit *unit)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const event_listener, listener, unit->listeners)
        g_hash_table_add(used, (void *)listener->event);
    FOR_EACH (const c_file, file, unit->files) {
        FOR_EACH (const c_reference, reference, file->references)
            g_hash_table_add(used, (void *)reference->name);
    }
    FOR_EACH (declared_event, event, unit->events)
        event->is_adopted =
            !unit_owns_event(unit, event) && g_hash_table_contains(used, event->code->name);
}
