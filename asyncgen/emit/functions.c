/* Values for a function's signature and its entry points. */
#include "emit/emitter.h"

#include "base/paths.h"
#include "base/words.h"
#include "emit/c_text.h"
#include "runtime/config/numbers.h"

#include <string.h>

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

static bool is_keyword_in_cxx_only(const char *name)
{
    return IS_ONE_OF(
        name, "alignas", "alignof", "and", "and_eq", "asm", "bitand", "bitor", "catch", "char16_t",
        "char32_t", "char8_t", "class", "co_await", "co_return", "co_yield", "compl", "concept",
        "const_cast", "consteval", "constexpr", "constinit", "decltype", "delete", "dynamic_cast",
        "explicit", "export", "friend", "mutable", "namespace", "new", "noexcept", "not", "not_eq",
        "nullptr", "operator", "or", "or_eq", "private", "protected", "public", "reinterpret_cast",
        "requires", "static_assert", "static_cast", "template", "this", "thread_local", "throw",
        "try", "typeid", "typename", "using", "virtual", "wchar_t", "xor", "xor_eq");
}

GPtrArray *describe_parameters(arena *memory, scope *values, const c_function *code)
{
    bool differs_in_cxx = false;
    GPtrArray *parameters = scope_set_list(values, "parameters");
    FOR_EACH (const c_parameter, parameter, code->parameters) {
        const char *name = parameter->name;
        scope *item = scope_append(memory, parameters);
        scope_set_text(item, "parameter", name);
        scope_set_text(item, "declaration", declare(memory, parameter->spelling, name));
        scope_set_text(item, "type", declare(memory, parameter->spelling, ""));
        scope_set_flag(item, "is_variable_length", parameter->type->is_variable_length);
        differs_in_cxx |= is_keyword_in_cxx_only(name) || parameter->type->is_variable_length;
    }
    scope_set_number(values, "parameter_count", parameters->len);
    scope_set_flag(values, "differs_in_cxx", differs_in_cxx);
    return parameters;
}

static void describe_result(arena *memory, scope *values, const annotated_function *function)
{
    const c_function *code = function->code;
    const char *result = unused_name(memory, code, "async_result");
    scope_set_text(values, "result", result);
    scope_set_text(values, "drop", function->drop);
    scope_set_flag(values, "returns_void", code->result->kind == TYPE_VOID);
    scope_set_flag(values, "returns_future", type_is_future(code->result));
    scope_set_flag(values, "returns_value", function_returns_value(function));
    scope_set_flag(values, "returns_pointer", code->result->kind == TYPE_POINTER);
    scope_set_flag(values, "returns_const",
                   code->result->kind == TYPE_POINTER && code->result->target->is_const);
    scope_set_flag(values, "result_by_memcpy", type_is_unassignable(code->result));
    if (function_returns_value(function)) {
        scope_set_text(values, "result_declaration",
                       declare(memory, code->result_spelling, result));
        scope_set_text(values, "result_type", declare(memory, code->result_spelling, ""));
        scope_set_text(values, "result_pointer",
                       declare_pointer(memory, code->result_spelling, "out"));
    }
}

static bool is_called_by_runtime(const source_unit *unit, const c_function *code)
{
    FOR_EACH (const scheduled_job, job, unit->jobs) {
        if (job->code == code)
            return true;
    }
    FOR_EACH (const event_listener, listener, unit->listeners) {
        if (listener->code == code)
            return true;
    }
    return false;
}

static void describe_policies(arena *memory, scope *values, const annotated_function *function)
{
    scope_set_flag(values, "has_policies", function->policies->len > 0);
    scope_set_flag(values, "retries", find_policy(function, "@retry"));
    const function_policy *limit = find_policy(function, "@limit");
    const function_policy *priority = find_policy(function, "@priority");
    g_autofree char *level = priority ? g_ascii_strup(priority->choice, -1) : NULL;
    scope_set_flag(values, "limits_store", limit && limit->choice);
    scope_set_text(values, "priority", level ? arena_printf(memory, "%s", level) : NULL);
    GPtrArray *numbers = scope_set_list(values, "numbers"), *keys = scope_set_list(values, "keys");
    async_abi_numbers given = function->numbers;
    for (size_t i = 0; numbers_key(i); i++) {
        long number = *numbers_find(&given, numbers_key(i));
        scope *item = number != 0 ? scope_append(memory, numbers) : NULL;
        if (item) {
            scope_set_text(item, "key", numbers_key(i));
            scope_set_number(item, "number", number);
        }
    }
    FOR_EACH (const function_policy, policy, function->policies) {
        if (!IS_ONE_OF(policy->name, "@serial", "@unique"))
            continue;
        scope *item = scope_append(memory, keys);
        scope_set_text(item, "policy", policy->name + 1);
        scope_set_text(item, "key", policy->key ? policy->key : "0");
        scope_set_flag(item, "is_array", policy->is_array);
    }
    scope_set_text(values, "key_parameter",
                   keys->len > 0 ? unused_name(memory, function->code, "async_key") : NULL);
}

/* A static function's name in the store has its file's, which 'was' may leave out. */
static void describe_history(const emitter *emit, scope *values, const annotated_function *function)
{
    arena *memory = emit->memory;
    const char *name = function->former_name;
    scope_set_text(values, "former_name", name);
    scope_set_text(values, "former_static_name",
                   name && !strchr(name, ':')
                       ? arena_printf(memory, "%s:%s", path_name(memory, emit->unit->path), name)
                       : NULL);
    GPtrArray *defaults = scope_set_list(values, "defaults");
    FOR_EACH (const default_value, given, function->defaults) {
        scope *item = scope_append(memory, defaults);
        scope_set_text(item, "path", given->path);
        scope_set_text(item, "access", given->access);
        scope_set_text(item, "value", given->value);
        scope_set_flag(item, "is_string", given->is_string);
    }
}

static void describe_entries(arena *memory, scope *values, const annotated_function *function)
{
    GPtrArray *entries = scope_set_list(values, "entries");
    for (int has_options = 0; has_options <= 1; has_options++) {
        scope *entry = scope_append(memory, entries);
        scope_set_text(entry, "entry",
                       has_options ? function_with_name(memory, function) : function->async_name);
        scope_set_text(entry, "options",
                       has_options ? unused_name(memory, function->code, "async_with") : NULL);
    }
}

static void describe_loop(arena *memory, scope *values, const GPtrArray *parameters,
                          const annotated_function *function)
{
    const c_function *code = function->code;
    const c_parameter *index = code->parameters->pdata[function->loop->index];
    const char *from = unused_name(memory, code, "from"), *to = unused_name(memory, code, "to");
    const char *total = unused_name(memory, code, "result");
    FOR_EACH (scope, item, parameters)
        scope_set_flag(item, "is_index", item_index == function->loop->index);
    scope_set_text(values, "index", index->name);
    scope_set_text(values, "from", from);
    scope_set_text(values, "to", to);
    scope_set_text(values, "total", total);
    scope_set_text(values, "from_declaration", declare(memory, index->spelling, from));
    scope_set_text(values, "to_declaration", declare(memory, index->spelling, to));
    scope_set_text(values, "total_declaration",
                   declare_pointer(memory, code->result_spelling, total));
    scope_set_text(values, "reducer", function->loop->reducer);
    scope_set_flag(values, "may_fail", function->loop->may_fail);
}

void describe_signature(const emitter *emit, scope *values, const annotated_function *function)
{
    arena *memory = emit->memory;
    const c_function *code = function->code;
    bool is_proxied = function_is_proxied(function);
    scope_set_text(values, "name", code->name);
    scope_set_text(values, "async_name", function->async_name);
    scope_set_text(values, "frame", unused_name(memory, code, "async_frame"));
    scope_set_text(values, "builder", unused_name(memory, code, "async_builder"));
    scope_set_text(values, "how", unused_name(memory, code, "async_with"));
    scope_set_text(values, "origin", unused_name(memory, code, "async_origin"));
    scope_set_text(values, "visibility", code->visibility);
    scope_set_text(values, "convention", code->convention);
    scope_set_flag(values, "is_weak", code->traits & TRAIT_WEAK);
    scope_set_flag(values, "is_static", code->traits & TRAIT_STATIC);
    scope_set_flag(values, "is_proxied", is_proxied);
    scope_set_flag(values, "has_own_proxy",
                   g_hash_table_contains(emit->unit->proxied_names, code->name));
    scope_set_flag(values, "is_exported", function_is_exported(function));
    scope_set_flag(values, "lacks_prototype",
                   is_proxied && !(code->traits & TRAIT_DECLARED_BEFORE));
    scope_set_flag(values, "needs_context", code->needs.needs_context);
    scope_set_flag(values, "has_frame",
                   code->parameters->len > 0 || code->result->kind != TYPE_VOID);
    scope_set_text(values, "executor", function->executor);
    if (function->executor)
        describe_executor_symbol(emit, values, function->executor);
    scope_set_flag(values, "is_called_by_runtime", is_called_by_runtime(emit->unit, code));
    /* The shortest symbol that demangles to the name. */
    scope_set_text(values, "body_symbol",
                   arena_printf(memory, "_Z%zu%s", strlen(code->name), code->name));
    describe_entries(memory, values, function);
    describe_result(memory, values, function);
    const GPtrArray *parameters = describe_parameters(memory, values, code);
    if (function->loop)
        describe_loop(memory, values, parameters, function);
}

static void describe_own_use(const emitter *emit, scope *values, const annotated_function *function)
{
    const source_unit *unit = emit->unit;
    const char *name = function->code->name;
    const char *const names[] = {function->async_name, function_with_name(emit->memory, function),
                                 arena_printf(emit->memory, "%s_await", name),
                                 arena_printf(emit->memory, "%s_await_for", name)};
    bool is_used = false, is_declared = unit->includes_own_header;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        is_used |= g_hash_table_contains(emit->source_words, names[i]);
        is_declared |= unit_name_use(unit, names[i]) != NAME_FREE;
    }
    bool declares_early = !function_is_exported(function) || (is_used && !is_declared);
    scope_set_flag(values, "declares_early", declares_early);
    scope_set_flag(values, "is_queued_here",
                   is_used || g_hash_table_contains(unit->proxied_names, name));
}

void describe_function(const emitter *emit, scope *values, const annotated_function *function)
{
    arena *memory = emit->memory;
    const c_function *code = function->code;
    describe_signature(emit, values, function);
    describe_own_use(emit, values, function);
    if (function->loop)
        return;
    describe_policies(memory, values, function);
    describe_history(emit, values, function);
    describe_tag_macros(emit, values, function);
    describe_crossings(memory, values, function);

    bool may_be_stored = function_may_be_stored(emit->unit, function);
    scope_set_flag(values, "may_be_stored", may_be_stored);
    scope_set_flag(values, "is_durable", function->is_durable);
    scope_set_text(values, "crashes",
                   function->crashes ? arena_printf(memory, "%d", function->crashes) : NULL);
    scope_set_text(
        values, "stored_name",
        code->traits & TRAIT_STATIC
            ? arena_printf(memory, "%s:%s", path_name(memory, emit->unit->path), code->name)
            : code->name);
    describe_fields(emit, values, function, may_be_stored);
}
