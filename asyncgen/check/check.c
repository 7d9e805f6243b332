/* Which functions can be asynchronous, and whether the names that they need are free. */
#include "check/check.h"

#include "check/rules.h"

static const struct {
    function_trait trait;
    bool needs_proxy; /* it is an obstacle only to a proxy */
    const char *reason;
} obstacles[] = {
    {TRAIT_VARIADIC, false, "it is variadic, so its arguments cannot be copied"},
    {TRAIT_CONSTRUCTOR, false, "it is a constructor, which the loader calls directly"},
    {TRAIT_DESTRUCTOR, false, "it is a destructor, which the loader calls directly"},
    {TRAIT_BUILTIN, true,
     "compilers have a built-in function of that name, and may put it in place of a call"},
    {TRAIT_NORETURN, false, "it is noreturn, but a queued call returns at once"},
    {TRAIT_PURE, false, "it is pure, so the compiler may drop or merge its calls"},
    {TRAIT_CONST, false, "it has the const attribute, so the compiler may drop or merge its calls"},
    {TRAIT_ASM_LABEL, true, "it has an asm label, so the proxy cannot take over its symbol"},
    {TRAIT_ODD_CONVENTION, true, "the proxy cannot repeat its calling convention"},
};

/* Returns why the function cannot be asynchronous, or NULL. */
static const char *find_obstacle(const source_unit *unit, const annotated_function *function)
{
    const c_function *code = function->code;
    if (g_str_equal(code->name, "main"))
        return "the program would end before it ran";
    if (unit_is_unity(unit) && g_str_has_suffix(code->where.file->path, ".c"))
        return "in a unity build, other sources' calls would bypass its proxy; compile its source "
               "by itself";
    for (size_t i = 0; i < G_N_ELEMENTS(obstacles); i++) {
        if ((code->traits & obstacles[i].trait) &&
            (!obstacles[i].needs_proxy || function_is_proxied(function)))
            return obstacles[i].reason;
    }
    if ((code->traits & TRAIT_INLINE) && !(code->traits & TRAIT_STATIC))
        return "it is inline but not static, so callers may bypass the proxy";
    if (function_is_proxied(function) && !(code->traits & TRAIT_DECLARED_BEFORE)) {
        if (code->traits & TRAIT_OLD_STYLE)
            return "it is an old-style definition with no prototype, so callers promote its "
                   "arguments";
        /* The macro that stands in for its prototype would replace the member's call. */
        if ((code->traits & TRAIT_MEMBER_BEFORE) && code->needs.needs_context)
            return "a member of that name is used above, so it needs a prototype first";
    }
    FOR_EACH (const c_parameter, parameter, code->parameters) {
        if (parameter->is_va_list)
            return "it takes a va_list, which points into the caller's stack";
    }
    return code->needs.problem;
}

static bool claim_name(source_unit *unit, const annotated_function *function, const char *name,
                       GHashTable *generated)
{
    name_use use = unit_name_use(unit, name);
    bool is_free = use == NAME_FREE || (use == NAME_PROTOTYPE && function_is_exported(function));
    if (g_hash_table_add(generated, (void *)name) && is_free)
        return true;
    report_error(unit->log, function->where, "%s on '%s' defines '%s', but that name is taken",
                 function->loop ? "@parallel" : "@async", function->code->name, name);
    return false;
}

static void check_names(source_unit *unit, const annotated_function *function,
                        GHashTable *generated)
{
    const char *name = function->code->name;
    if (!claim_name(unit, function, function->async_name, generated) ||
        !claim_name(unit, function, function_with_name(unit->memory, function), generated))
        report_note(unit->log, function->where, "choose another with @async(name = %s_later)",
                    name);
    if (function_returns_value(function)) {
        claim_name(unit, function, arena_printf(unit->memory, "%s_await", name), generated);
        claim_name(unit, function, arena_printf(unit->memory, "%s_await_for", name), generated);
    }
}

void check_unit(source_unit *unit)
{
    g_autoptr(GHashTable) generated = g_hash_table_new(g_str_hash, g_str_equal);
    const flow *bodies = read_flow(unit);
    check_executors(unit);
    check_jobs(unit);
    check_events(unit);
    FOR_EACH (annotated_function, function, unit->functions) {
        describe_for_callers(unit, bodies, function);
        if (!function->is_defined)
            continue;
        check_names(unit, function, generated);
        if (function->code->traits & TRAIT_INVALID) {
            report_error(unit->log, function->where,
                         "'%s' cannot be @async: its declaration has errors", function->code->name);
            continue;
        }
        unsigned errors_before = diagnostics_error_count(unit->log);
        const char *obstacle = find_obstacle(unit, function);
        if (obstacle)
            report_error(unit->log, function->code->where, "'%s' cannot be @async: %s",
                         function->code->name, obstacle);
        else
            check_arguments(unit, bodies, function);
        check_copies(unit, bodies, function);
        if (diagnostics_error_count(unit->log) == errors_before) /* else it would only add noise */
            check_storage(unit, function);
        check_policies(unit, function);
        if (function->drop && function->code->result->kind == TYPE_VOID)
            report_error(unit->log, function->drop_where,
                         "@drop would do nothing: '%s' returns void", function->code->name);
    }
    FOR_EACH (annotated_function, loop, unit->loops) {
        if (loop->is_defined && claim_name(unit, loop, loop->async_name, generated))
            check_loop(unit, loop);
    }
    check_groups(unit);
    check_view(unit);
}

void check_declarations(source_unit *unit)
{
    FOR_EACH (const annotated_function, function, unit->functions) {
        if (!function->is_defined || !(function->code->traits & TRAIT_INVALID) ||
            (function->code->traits & TRAIT_STATIC))
            continue;
        report_error(
            unit->log, function->code->where,
            "cannot declare '%s': the includer's flags leave errors in the declaration of '%s'",
            function->async_name, function->code->name);
        const c_error *first = unit->errors->len > 0 ? unit->errors->pdata[0] : NULL;
        if (first)
            report_note(unit->log, first->where, "the first error is: %s", first->message);
    }
}
