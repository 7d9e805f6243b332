/* The parser sees neither generated headers nor what only gcc accepts, so some of its errors are
 * none to the compiler. Those that cannot make generated code wrong are left for the compiler. */
#include "check/rules.h"

/* After this many, the file is probably not C, or its flags are wrong. */
enum { MOST_ERRORS = 50 };

static bool is_harmless(const source_unit *unit, const c_error *error, GHashTable *generated)
{
    if (error->undeclared && g_hash_table_contains(generated, error->undeclared))
        return true;
    return unit->includes_generated &&
           (error->is_in_body ||
            (error->undeclared && (g_str_has_suffix(error->undeclared, "_async") ||
                                   g_strrstr(error->undeclared, "_await"))));
}

void check_parse_errors(source_unit *unit, GHashTable *generated)
{
    if (!unit_uses_runtime(unit) && (unit->includes_generated || unit->errors->len <= MOST_ERRORS))
        return;
    int reported = 0;
    FOR_EACH (const c_error, error, unit->errors) {
        if (is_harmless(unit, error, generated))
            continue;
        report_error(unit->log, error->where, "%s", error->message);
        if (++reported == 1 && unit->includes_generated)
            report_note(
                unit->log, error->where,
                "asyncgen does not read generated headers: include a type's own header too");
        if (reported == MOST_ERRORS) {
            report_note(unit->log, error->where, "stopping after %d errors in the C code",
                        MOST_ERRORS);
            return;
        }
    }
}
