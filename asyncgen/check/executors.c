/* Tries each executor's settings on the runtime's own parser. */
#include "check/rules.h"

#include "runtime/config/settings.h"

static void check_settings(source_unit *unit, declared_executor *executor)
{
    async_executor_config config = async_executor_defaults();
    problem why;
    bool is_valid = true;
    FOR_EACH (const key_value, setting, executor->settings) {
        if (!settings_apply(&config, setting->key, setting->value, &why)) {
            report_error(unit->log, setting->value_where, "%s", why.text);
            is_valid = false;
        }
    }
    executor->is_primary = config.primary;
    executor->is_inline = config.kind == ASYNC_INLINE;
    executor->is_loop = config.kind == ASYNC_LOOP;
    executor->persists = config.reject == ASYNC_PERSIST;
    if (!is_valid)
        return;

    /* The build machine's CPUs say nothing of the program's. */
    bool is_out_of_reach = settings_max_is_out_of_reach(&config);
    bool has_one_thread = executor->is_loop || config.max == 1 ||
                          (config.kind == ASYNC_POOL && config.max == ASYNC_AUTO &&
                           config.core != ASYNC_AUTO && config.core <= 1);
    executor->has_one_thread = has_one_thread && config.reject != ASYNC_CALLER_RUNS;
    if (!settings_resolve(&config, 1, &why)) {
        report_error(unit->log, executor->where, "%s", why.text);
    } else if (is_out_of_reach) {
        report_warning(unit->log, executor->where,
                       "\"%s\" grows towards 'max' only when its long queue is full",
                       executor->name);
        report_note(unit->log, executor->where, "raise 'core', or set a short 'queue'");
    }
}

void check_rivals(diagnostics *log, const GPtrArray *executors)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    const declared_executor *primary = NULL;
    FOR_EACH (declared_executor, executor, executors) {
        const declared_executor *earlier = g_hash_table_lookup(by_name, executor->name);
        if (earlier) {
            report_error(log, executor->where, "executor \"%s\" is declared twice", executor->name);
            report_note(log, earlier->where, "the first is here");
        } else {
            g_hash_table_insert(by_name, (void *)executor->name, executor);
        }
        if (executor->is_primary && primary) {
            report_error(log, executor->where, "only one executor can be primary");
            report_note(log, primary->where, "\"%s\" is primary already", primary->name);
        } else if (executor->is_primary) {
            primary = executor;
        }
    }
}

static void check_configurer(source_unit *unit, const configurer *function)
{
    const c_function *code = function->code;
    const c_parameter *only = code->parameters->len == 1 ? code->parameters->pdata[0] : NULL;
    if (code->result->kind != TYPE_VOID || !only ||
        !type_points_to_record(only->type, "async_executor_config"))
        report_error(unit->log, code->where, "@configure needs void %s(async_executor_config *)",
                     code->name);
    if (g_hash_table_contains(unit->functions_by_name, code->name))
        report_error(unit->log, function->where, "'%s' cannot be both @configure and @async",
                     code->name);
}

void check_executors(source_unit *unit)
{
    FOR_EACH (declared_executor, executor, unit->executors)
        check_settings(unit, executor);
    check_rivals(unit->log, unit->executors);
    FOR_EACH (const configurer, function, unit->configurers)
        check_configurer(unit, function);
}
