/* The functions on one executor share their @serial lines, but a line is either in the store or in
 * memory. */
#include "check/check.h"

typedef struct {
    const program *whole;
    const char *by_default; /* the executor of a bare @async, or NULL if no name is known */
    GPtrArray *stored;      /* annotated_function: the durable ones with @serial */
} line_check;

static const char *executor_of(const line_check *check, const annotated_function *function)
{
    return function->executor ? function->executor : check->by_default;
}

static void check_plain_function(const line_check *check, const annotated_function *plain)
{
    FOR_EACH (const annotated_function, stored, check->stored) {
        if (g_strcmp0(executor_of(check, plain), executor_of(check, stored)) != 0)
            continue;
        report_warning(check->whole->log, find_policy(plain, "@serial")->where,
                       "'%s' and '%s' are on one executor, but cannot share a @serial line: only "
                       "the calls of '%s' are stored",
                       plain->code->name, stored->code->name, stored->code->name);
        report_note(check->whole->log, find_policy(stored, "@serial")->where,
                    "to keep them in order, make '%s' @durable too; if their keys are unrelated, "
                    "give either another executor",
                    plain->code->name);
        return;
    }
}

void check_lines(const program *whole, bool is_complete)
{
    const declared_executor *by_default = program_default_executor(whole);
    bool is_certain = by_default && (is_complete || by_default->is_primary);
    line_check check = {whole, is_certain ? by_default->name : NULL, arena_list(whole->memory)};
    GPtrArray *in_memory = arena_list(whole->memory);
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (annotated_function, function, unit->functions) {
            if (function->is_defined && find_policy(function, "@serial"))
                g_ptr_array_add(function->is_durable ? check.stored : in_memory, function);
        }
    }
    FOR_EACH (const annotated_function, plain, in_memory)
        check_plain_function(&check, plain);
}
