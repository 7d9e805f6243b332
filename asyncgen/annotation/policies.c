/* Call policies, and @default. */
#include "annotation/meanings.h"

#include "annotation/count.h"
#include "base/words.h"
#include "runtime/config/numbers.h"

#include <string.h>

static const char *retry_key(size_t index)
{
    static const char *const keys[] = {"attempts", "backoff", "max_backoff", NULL};
    return keys[index];
}

static const char *limit_key(size_t index)
{
    static const char *const keys[] = {"running", "rate", "per", "scope", NULL};
    return keys[index];
}

static const annotation_argument *only_argument(const annotation *found)
{
    const annotation_argument *first =
        found->arguments->len == 1 ? found->arguments->pdata[0] : NULL;
    return first && !first->key ? first : NULL;
}

static GPtrArray *read_settings(source_unit *unit, const annotation *found)
{
    const annotation_argument *only = only_argument(found);
    if (found->kind == ANNOTATION_RETRY)
        return read_keys(unit, found, 0, retry_key);
    if (found->kind == ANNOTATION_LIMIT && found->arguments->len > 0 && !only)
        return read_keys(unit, found, 0, limit_key);

    GPtrArray *settings = arena_list(unit->memory);
    if (found->kind == ANNOTATION_LIMIT) {
        report_error(unit->log, found->where,
                     "@limit is written as in @limit(running = %s) or @limit(rate = 10, per = 1s)",
                     only && g_ascii_isdigit(*only->value) ? only->value : "2");
    } else if (!only) {
        report_error(unit->log, found->where, "@timeout is written as in @timeout(5s)");
    } else {
        key_value *given = ARENA_NEW(unit->memory, key_value);
        *given = (key_value){"timeout", only->value, found->where, only->value_where};
        g_ptr_array_add(settings, given);
    }
    return settings;
}

static void read_scope(source_unit *unit, const key_value *given, function_policy *policy)
{
    if (g_str_equal(given->value, "store"))
        policy->choice = given->value;
    else if (!g_str_equal(given->value, "process"))
        report_error(unit->log, given->value_where, "'scope' must be 'process' or 'store'");
}

static void read_numbers(source_unit *unit, const annotation *found, function_policy *policy,
                         async_abi_numbers *numbers)
{
    unsigned errors_before = diagnostics_error_count(unit->log);
    policy->settings = read_settings(unit, found);
    async_abi_numbers own = {0};
    if (found->kind == ANNOTATION_RETRY) {
        own.attempts = own.backoff = own.max_backoff = NUMBER_NOT_GIVEN;
        numbers->attempts = numbers->backoff = numbers->max_backoff = NUMBER_NOT_GIVEN;
    }
    problem why;
    FOR_EACH (const key_value, given, policy->settings) {
        if (g_str_equal(given->key, "scope"))
            read_scope(unit, given, policy);
        else if (numbers_apply(&own, given->key, given->value, &why))
            *numbers_find(numbers, given->key) = *numbers_find(&own, given->key);
        else
            report_error(unit->log, given->value_where, "%s", why.text);
    }
    if (diagnostics_error_count(unit->log) != errors_before)
        return;
    if (!numbers_check(&own, &why))
        report_error(unit->log, found->where, "%s", why.text);
    else if (found->kind == ANNOTATION_LIMIT && !own.running && !own.rate)
        report_error(unit->log, found->where, "@limit needs 'running', or 'rate' and 'per'");
}

static void read_priority(source_unit *unit, const annotation *found, function_policy *policy)
{
    const annotation_argument *only = only_argument(found);
    if (!only || !IS_ONE_OF(only->value, "high", "normal", "low")) {
        report_error(unit->log, found->where, "write @priority(high) or @priority(low)");
        return;
    }
    key_value *given = ARENA_NEW(unit->memory, key_value);
    *given = (key_value){"priority", only->value, found->where, only->value_where};
    g_ptr_array_add(policy->settings, given);
    policy->choice = only->value;
}

static void report_keyless(source_unit *unit, const annotation *found, const c_function *subject)
{
    const c_parameter *first = subject->parameters->len > 0 ? subject->parameters->pdata[0] : NULL;
    if (first)
        report_error(unit->log, found->where,
                     "%s needs a key made from the parameters, as in %s(%s)", found->name,
                     found->name, first->name);
    else
        report_error(unit->log, found->where, "'%s' has no parameter to be a key%s", subject->name,
                     found->kind == ANNOTATION_UNIQUE ? "; write @unique alone" : "");
    if (found->kind == ANNOTATION_SERIAL)
        report_note(unit->log, found->where,
                    "to run one call at a time, write @limit(running = 1)");
}

static void read_key(source_unit *unit, const annotation *found, const c_function *subject,
                     const annotated_function *function, function_policy *policy)
{
    const annotation_argument *only = only_argument(found);
    if (found->kind == ANNOTATION_UNIQUE && found->arguments->len == 0 &&
        subject->parameters->len == 0)
        return; /* all its calls are equal */
    bool has_parameter = false;
    if (only && !only->is_string) {
        operand_reader reader = {unit, subject, function->code, only->value_where};
        policy->key_where = only->value_where;
        if (!(policy->key = read_expression(&reader, only->value, "a key", &has_parameter)))
            return;
    }
    if (!has_parameter)
        report_keyless(unit, found, subject);
}

/* A caller's file needs neither, and may lack the names that they use. */
static bool is_needed(const c_function *subject, const annotated_function *function)
{
    return function->is_defined && subject->parameters->len <= function->code->parameters->len;
}

void read_policy(source_unit *unit, const annotation *found, const c_function *subject,
                 annotated_function *function)
{
    if (!is_needed(subject, function))
        return;
    function_policy *policy = ARENA_NEW(unit->memory, function_policy);
    *policy = (function_policy){found->name, found->where, arena_list(unit->memory),
                                .key_where = found->where};
    async_abi_numbers numbers = function->numbers;
    if (found->kind == ANNOTATION_LIMIT)
        numbers.running = numbers.rate = numbers.per = 0;
    if (found->kind == ANNOTATION_SERIAL || found->kind == ANNOTATION_UNIQUE)
        read_key(unit, found, subject, function, policy);
    else if (found->kind == ANNOTATION_PRIORITY)
        read_priority(unit, found, policy);
    else
        read_numbers(unit, found, policy, &numbers);

    const function_policy *earlier = find_policy(function, found->name);
    if (!earlier) {
        g_ptr_array_add(function->policies, policy);
        function->numbers = numbers;
    } else if (g_strcmp0(earlier->key, policy->key) != 0 ||
               g_strcmp0(earlier->choice, policy->choice) != 0 ||
               memcmp(&numbers, &function->numbers, sizeof numbers) != 0) {
        report_error(
            unit->log, found->where, "'%s' has two %s annotations that disagree%s",
            function->code->name, found->name,
            policy->key || found->kind == ANNOTATION_PRIORITY ? "" : "; give all the keys in one");
        report_note(unit->log, earlier->where, "the other is here");
    }
}

/* ---- @default ---- */

static void add_default(source_unit *unit, annotated_function *function, default_value read)
{
    FOR_EACH (const default_value, earlier, function->defaults) {
        if (!g_str_equal(earlier->path, read.path))
            continue;
        if (!g_str_equal(earlier->value, read.value) || earlier->is_string != read.is_string)
            report_error(unit->log, read.where, "'%s' has two defaults that disagree", read.path);
        return;
    }
    default_value *added = ARENA_NEW(unit->memory, default_value);
    *added = read;
    g_ptr_array_add(function->defaults, added);
}

void read_default(source_unit *unit, const annotation *found, const c_function *subject,
                  annotated_function *function)
{
    if (!is_needed(subject, function))
        return;
    bool is_well_formed = found->arguments->len > 0;
    FOR_EACH (const annotation_argument, argument, found->arguments) {
        is_well_formed &= argument->key != NULL;
        if (!argument->key)
            continue;
        operand_reader reader = {unit, subject, function->code, argument->key_where};
        const char *name =
            arena_text(unit->memory, argument->key, identifier_length(argument->key));
        guint position;
        if (!find_parameter(subject, name, &position)) {
            report_unknown_parameter(&reader, name);
            continue;
        }
        g_autoptr(GString) path =
            g_string_new(((const c_parameter *)function->code->parameters->pdata[position])->name);
        g_string_replace(g_string_append(path, argument->key + strlen(name)), "->", ".", 0);

        bool has_parameter = false;
        reader.where = argument->value_where;
        const char *value =
            argument->is_string ? argument->value
            : g_str_equal(argument->value, "NULL")
                ? "0"
                : read_expression(&reader, argument->value, "a default", &has_parameter);
        if (has_parameter)
            report_error(unit->log, reader.where,
                         "a default must be a constant, so it cannot use a parameter");
        else if (value)
            add_default(unit, function,
                        (default_value){arena_text(unit->memory, path->str, path->len),
                                        argument->key_where, value, argument->is_string, NULL});
    }
    if (!is_well_formed)
        report_error(unit->log, found->where,
                     "@default is written as in @default(currency = \"EUR\")");
}
