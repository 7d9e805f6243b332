/* Values for what a source declares to the runtime. */
#include "emit/emitter.h"

#include "emit/c_text.h"

/* The executor's name stays readable in a linker's message. A digest keeps "a-b" from "a.b". */
void describe_executor_symbol(const emitter *emit, scope *values, const char *name)
{
    const char *identifier = identifier_from(emit->memory, name);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    scope_set_text(values, "executor_identifier", identifier);
    scope_set_text(values, "executor_digest",
                   g_str_equal(identifier, name) ? NULL
                                                 : arena_printf(emit->memory, "%.8s", digest));
}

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

static void describe_configurers(const emitter *emit)
{
    GPtrArray *configurers = scope_set_list(emit->file, "configurers");
    FOR_EACH (const configurer, function, emit->unit->configurers) {
        scope *values = scope_append(emit->memory, configurers);
        scope_set_text(values, "name", function->code->name);
        scope_set_number(values, "number", configurers->len);
        describe_executor_symbol(emit, values, function->executor);
    }
}

void describe_registration(const emitter *emit)
{
    describe_executors(emit);
    describe_configurers(emit);
    scope_set_flag(emit->file, "registers", unit_registers(emit->unit));
}
