/* Values for what a source declares to the runtime. */
#include "emit/emitter.h"

#include "emit/c_text.h"

static void describe_settings(const emitter *emit, scope *values, const GPtrArray *given)
{
    scope_set_number(values, "setting_count", given->len);
    GPtrArray *settings = scope_set_list(values, "settings");
    FOR_EACH (const key_value, setting, given) {
        scope *item = scope_append(emit->memory, settings);
        scope_set_text(item, "key", setting->key);
        scope_set_text(item, "value", setting->value);
    }
}

static void describe_executors(const emitter *emit)
{
    unique_list declared = scope_set_unique_list(emit->file, "executors");
    unique_list foreign = scope_set_unique_list(emit->file, "foreign_executors");
    FOR_EACH (const declared_executor, executor, emit->unit->executors) {
        scope *values = scope_append_once(declared, "executor", executor->name);
        describe_executor_symbol(emit, values, executor->name);
        scope_set_number(values, "number", executor_index + 1);
        scope_set_flag(values, "persists", executor->persists);
        describe_settings(emit, values, executor->settings);
    }
    const GPtrArray *uses = unit_executor_uses(emit->unit);
    FOR_EACH (const executor_use, use, uses) {
        if (!use->name || g_hash_table_contains(declared.keys, use->name))
            continue;
        scope *values = scope_append_once(foreign, "executor", use->name);
        if (values)
            describe_executor_symbol(emit, values, use->name);
    }
}

/* The runtime calls an @async job or listener through a function that queues it. */
static scope *append_callee(const emitter *emit, GPtrArray *list, const c_function *code)
{
    scope *values = scope_append(emit->memory, list);
    scope_set_text(values, "name", code->name);
    scope_set_number(values, "number", list->len);
    const annotated_function *function =
        g_hash_table_lookup(emit->unit->functions_by_name, code->name);
    scope_set_flag(values, "is_async", function != NULL);
    scope_set_flag(values, "is_durable", function && function->is_durable);
    return values;
}

static void describe_configurers(const emitter *emit)
{
    GPtrArray *configurers = scope_set_list(emit->file, "configurers");
    FOR_EACH (const configurer, function, emit->unit->configurers) {
        scope *values = append_callee(emit, configurers, function->code);
        describe_executor_symbol(emit, values, function->executor);
    }
}

static void describe_jobs(const emitter *emit)
{
    GPtrArray *jobs = scope_set_list(emit->file, "jobs");
    FOR_EACH (const scheduled_job, job, emit->unit->jobs) {
        scope *values = append_callee(emit, jobs, job->code);
        scope_set_text(values, "job_name", job->name);
        scope_set_text(values, "executor", job->executor);
        if (job->executor)
            describe_executor_symbol(emit, values, job->executor);
        describe_settings(emit, values, job->settings);
    }
}

/* The parameters are part of the symbol, so a listener with other ones does not link. */
static void describe_event_symbol(const emitter *emit, scope *values, const char *name,
                                  const c_function *code)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, code->signature, -1);
    scope_set_text(values, "event", name);
    scope_set_text(values, "event_digest", arena_printf(emit->memory, "%.8s", digest));
}

static void describe_events(const emitter *emit)
{
    GPtrArray *events = scope_set_list(emit->file, "events");
    FOR_EACH (const declared_event, event, emit->unit->events) {
        if (!unit_owns_event(emit->unit, event))
            continue;
        scope *values = scope_append(emit->memory, events);
        scope_set_text(values, "frame", unused_name(emit->memory, event->code, "async_arguments"));
        scope_set_flag(values, "is_adopted", event->is_adopted);
        describe_event_symbol(emit, values, event->code->name, event->code);
        describe_parameters(emit->memory, values, event->code);
    }
    GPtrArray *listeners = scope_set_list(emit->file, "listeners");
    FOR_EACH (const event_listener, listener, emit->unit->listeners) {
        scope *values = append_callee(emit, listeners, listener->code);
        describe_event_symbol(emit, values, listener->event, listener->code);
        scope_set_flag(values, "has_order", listener->has_order);
        scope_set_number(values, "order", listener->order);
    }
}

/* What the linker must find: a store, and that no foreign executor would store what cannot be. */
static void describe_storage(const emitter *emit)
{
    bool needs_store = false;
    FOR_EACH (const declared_executor, executor, emit->unit->executors)
        needs_store |= executor->persists;
    unique_list volatile_executors = scope_set_unique_list(emit->file, "must_not_persist");
    FOR_EACH (const annotated_function, function, emit->unit->functions) {
        needs_store |= function->is_defined && function->is_durable;
        scope *values = function->unstorable && function->executor &&
                                !unit_find_executor(emit->unit, function->executor)
                            ? scope_append_once(volatile_executors, "executor", function->executor)
                            : NULL;
        if (values)
            describe_executor_symbol(emit, values, function->executor);
    }
    scope_set_flag(emit->file, "needs_store", needs_store);
}

void describe_registration(const emitter *emit)
{
    describe_executors(emit);
    describe_configurers(emit);
    describe_jobs(emit);
    describe_events(emit);
    describe_storage(emit);
}
