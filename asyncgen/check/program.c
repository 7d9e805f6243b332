/* What no single source shows, and a linker shows badly or not at all. */
#include "check/check.h"

#include "base/words.h"
#include "check/rules.h"

#include <string.h>

static void report_unknown(const program *whole, const executor_use *use)
{
    spelling search = {.written = use->name};
    FOR_EACH (const declared_executor, executor, whole->executors)
        spelling_consider(&search, executor->name);
    report_error(whole->log, use->where, "no source declares the executor \"%s\"%s", use->name,
                 spelling_hint(whole->memory, &search));
}

static bool calls(const source_unit *unit, const char *const *names)
{
    FOR_EACH (const c_file, file, unit->files) {
        FOR_EACH (const c_reference, reference, file->references) {
            if (g_strv_contains(names, reference->name))
                return true;
        }
    }
    return false;
}

/* Code can use an executor without an annotation: by its name, or as NULL for the default. */
static bool is_used_by_code(const program *whole, const declared_executor *executor)
{
    static const char *const by_name[] = {"async_executor_find", NULL};
    static const char *const by_null[] = {"async_execute",
                                          "async_submit",
                                          "async_supply",
                                          "async_on_done_in",
                                          "async_then_in",
                                          "async_executor_fd",
                                          NULL};
    if (g_str_equal(executor->name, "parallel"))
        return true;
    const char *quoted = arena_printf(whole->memory, "\"%s\"", executor->name);
    FOR_EACH (const source_unit, unit, whole->units) {
        const char *text = unit->source->text, *mention = strstr(text, quoted);
        if (mention && unit->source == executor->where.file &&
            mention == text + executor->where.offset)
            mention = strstr(mention + 1, quoted);
        if ((mention && calls(unit, by_name)) ||
            (executor == program_default_executor(whole) && calls(unit, by_null)))
            return true;
    }
    return false;
}

static void check_executor_uses(const program *whole)
{
    const declared_executor *by_default = program_default_executor(whole);
    GHashTable *declared = arena_table(whole->memory), *used = arena_table(whole->memory);
    FOR_EACH (const declared_executor, executor, whole->executors)
        g_hash_table_add(declared, (void *)executor->name);
    FOR_EACH (const source_unit, unit, whole->units) {
        const GPtrArray *uses = unit_executor_uses(unit);
        FOR_EACH (const executor_use, use, uses) {
            const char *name = use->name ? use->name : by_default ? by_default->name : NULL;
            if (name && !g_hash_table_contains(declared, name))
                report_unknown(whole, use);
            if (name && use->runs_calls)
                g_hash_table_add(used, (void *)name);
        }
    }
    FOR_EACH (const declared_executor, executor, whole->executors) {
        if (!g_hash_table_contains(used, executor->name) && !is_used_by_code(whole, executor))
            report_warning(whole->log, executor->where, "nothing runs on the executor \"%s\"",
                           executor->name);
    }
}

/* A header's @async does nothing unless the source that defines the function includes it. */
static void check_announcement(const program *whole, const annotated_function *announced)
{
    const char *name = announced->code->name;
    FOR_EACH (const source_unit, unit, whole->units) {
        const c_function *definition = g_hash_table_lookup(unit->definitions, name);
        if (!definition || (definition->traits & TRAIT_STATIC))
            continue;
        const annotated_function *actual = g_hash_table_lookup(unit->functions_by_name, name);
        if (actual && g_strcmp0(actual->executor, announced->executor) == 0)
            continue;
        report_error(whole->log, announced->where,
                     "this @async does nothing: the source that defines '%s' does not see it",
                     name);
        report_note(whole->log, definition->where, "include the header here");
    }
}

static void check_listeners(const program *whole, const source_unit *unit)
{
    FOR_EACH (const event_listener, listener, unit->listeners) {
        const declared_event *event = find_event(whole->events, listener->event);
        if (find_event(unit->events, listener->event)) /* the unit has checked it */
            continue;
        if (event) {
            check_listener_fits(whole->log, listener, event);
            continue;
        }
        spelling search = {.written = listener->event};
        FOR_EACH (const declared_event, other, whole->events)
            spelling_consider(&search, other->code->name);
        report_error(whole->log, listener->where, "no source declares the event '%s'%s",
                     listener->event, spelling_hint(whole->memory, &search));
    }
}

void check_program(const program *whole)
{
    check_rivals(whole->log, whole->executors);
    check_executor_uses(whole);

    GHashTable *seen = arena_table(whole->memory);
    FOR_EACH (const source_unit, unit, whole->units) {
        check_listeners(whole, unit);
        FOR_EACH (const annotated_function, function, unit->functions) {
            if (!function->is_defined && g_hash_table_add(seen, (void *)function->code->name))
                check_announcement(whole, function);
            if (function->is_defined && !function->is_durable &&
                !unit_find_executor(unit, function->executor))
                require_storage(whole->log, function,
                                program_find_executor(whole, function->executor));
        }
    }
}
