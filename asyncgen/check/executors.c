/* Tries each executor's settings on the runtime's own parser. */
#include "check/rules.h"

#include "base/words.h"
#include "runtime/base/settings.h"

static bool find_key(source_unit *unit, key_value *setting)
{
    spelling search = {.written = setting->key};
    for (size_t i = 0; settings_key(i); i++) {
        if (settings_same_word(setting->key, settings_key(i))) {
            setting->key = settings_key(i);
            return true;
        }
        spelling_consider(&search, settings_key(i));
    }
    report_error(unit->log, setting->key_where, "@executor has no key '%s'%s", setting->key,
                 spelling_hint(unit->memory, &search));
    return false;
}

/* A bare key means "true", but only where the other choice is "false": not for `prefix`. */
static bool is_flag(const char *key)
{
    async_executor_config scratch = async_executor_defaults();
    settings_problem problem;
    return settings_apply(&scratch, key, "true", &problem) &&
           !settings_apply(&scratch, key, "neither", &problem);
}

static bool apply_setting(source_unit *unit, key_value *setting, GHashTable *seen,
                          async_executor_config *config)
{
    settings_problem problem;
    if (!find_key(unit, setting))
        return false;
    if (!setting->value && is_flag(setting->key))
        setting->value = "true";

    if (!g_hash_table_add(seen, (void *)setting->key))
        report_error(unit->log, setting->key_where, "'%s' is given twice", setting->key);
    else if (!setting->value)
        report_error(unit->log, setting->key_where, "'%s' needs a value", setting->key);
    else if (!settings_apply(config, setting->key, setting->value, &problem))
        report_error(unit->log, setting->value_where, "%s", problem.text);
    else
        return true;
    return false;
}

/* Returns whether the executor is primary. */
static bool check_settings(source_unit *unit, const declared_executor *executor)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    async_executor_config config = async_executor_defaults();
    bool is_valid = true;
    FOR_EACH (key_value, setting, executor->settings)
        is_valid &= apply_setting(unit, setting, seen, &config);
    if (!is_valid)
        return config.primary;

    /* The build machine's CPUs say nothing of the program's, and any number gives one verdict. */
    settings_problem problem;
    bool is_out_of_reach = settings_max_is_out_of_reach(&config);
    if (!settings_resolve(&config, 1, &problem)) {
        report_error(unit->log, executor->where, "%s", problem.text);
    } else if (is_out_of_reach) {
        report_warning(unit->log, executor->where,
                       "\"%s\" grows towards 'max' only when its long queue is full",
                       executor->name);
        report_note(unit->log, executor->where, "raise 'core', or set a short 'queue'");
    }
    return config.primary;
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
        executor->is_primary = check_settings(unit, executor);
    check_rivals(unit->log, unit->executors);
    FOR_EACH (const configurer, function, unit->configurers)
        check_configurer(unit, function);
}
