/* What a @parallel function, and its reducer, must be like. */
#include "check/rules.h"

#include "base/words.h"
#include "model/body.h"

static const char *find_obstacle(const source_unit *unit, const annotated_function *loop)
{
    const c_function *code = loop->code;
    if (g_hash_table_contains(unit->functions_by_name, code->name))
        return "it is @async too; let another function call it for that";
    if (code->traits & TRAIT_INVALID)
        return "its declaration has errors";
    if (code->traits & TRAIT_VARIADIC)
        return "it is variadic";
    if ((code->traits & TRAIT_INLINE) && !(code->traits & TRAIT_STATIC))
        return "it is inline but not static, so no one source owns it";
    if (type_is_future(code->result))
        return "it returns a future, which nothing would wait for";
    FOR_EACH (const c_parameter, parameter, code->parameters) {
        if (parameter->is_va_list)
            return "it takes a va_list, which only one function can read";
    }
    return code->needs.problem;
}

static const char *plain_spelling(arena *memory, declarator type)
{
    return arena_printf(memory, "%s%s", type.before, type.after);
}

static bool fits(const c_type *given, const c_type *result)
{
    return given->kind == result->kind && given->size == result->size &&
           given->record == result->record;
}

/* One that is only declared here is left to the compiler, which checks the generated call. */
static void check_reducer(source_unit *unit, const annotated_function *loop)
{
    const c_function *code = loop->code;
    const char *name = loop->loop->reducer;
    const c_function *reducer = g_hash_table_lookup(unit->definitions, name);
    bool is_right = reducer && reducer->parameters->len == 2 && fits(reducer->result, code->result);
    for (guint i = 0; is_right && i < 2; i++)
        is_right = fits(((const c_parameter *)reducer->parameters->pdata[i])->type, code->result);
    bool is_unread = !reducer && is_identifier(name) && unit_name_use(unit, name) != NAME_FREE &&
                     !g_hash_table_contains(unit->macros, name);
    if (is_right || is_unread)
        return;
    g_autofree char *type =
        g_strstrip(g_strdup(plain_spelling(unit->memory, code->result_spelling)));
    report_error(unit->log, loop->loop->reducer_where,
                 "'%s' is no function that combines two results of '%s'", name, code->name);
    report_note(unit->log, loop->loop->reducer_where, "write one as: static %s %s(%s a, %s b)",
                type, is_identifier(name) ? name : "combine", type, type);
}

/* Of the functions that are not in this file, only the C library's are known not to. */
static bool may_fail(const source_unit *unit, const c_body *body, GHashTable *seen)
{
    bool fails = body->is_partial;
    FOR_EACH (const c_callee, callee, body->callees) {
        const c_body *inner = g_hash_table_lookup(unit->bodies, callee->name);
        if (inner && g_hash_table_add(seen, (void *)inner))
            fails = fails || may_fail(unit, inner, seen);
        else if (!inner && callee->origin != CALLEE_STANDARD)
            fails |= !IS_ONE_OF(callee->name, "async_parallel_slot", "__async_atomic");
    }
    return fails;
}

void check_loop(source_unit *unit, annotated_function *loop)
{
    const c_function *code = loop->code;
    const char *obstacle = find_obstacle(unit, loop);
    const char *index = ((const c_parameter *)code->parameters->pdata[loop->loop->index])->name;
    bool has_result = code->result->kind != TYPE_VOID;
    if (obstacle) {
        report_error(unit->log, code->where, "'%s' cannot be @parallel: %s", code->name, obstacle);
    } else if (has_result && !loop->loop->reducer) {
        report_error(unit->log, loop->where, "the results of '%s' would be lost", code->name);
        report_note(unit->log, loop->where,
                    "write @parallel(%s, reduce = FUNCTION) to combine them, or return void",
                    index);
    } else if (!has_result && loop->loop->reducer) {
        report_error(unit->log, loop->loop->reducer_where, "'%s' returns nothing to reduce",
                     code->name);
        report_note(unit->log, loop->where, "return a value, or write @parallel(%s)", index);
    } else if (has_result) {
        check_reducer(unit, loop);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const c_body *body = g_hash_table_lookup(unit->bodies, code->name);
    loop->loop->may_fail = !body || may_fail(unit, body, seen);
}
