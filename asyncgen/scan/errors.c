/* libclang's errors. Whether one matters depends on the annotations, so most are only noted. */
#include "scan/scanner.h"

#include <string.h>

/* Returns X from a message that goes `prefix`X', or NULL. */
static char *quoted_after(arena *memory, const char *message, const char *prefix)
{
    if (!g_str_has_prefix(message, prefix))
        return NULL;
    const char *name = message + strlen(prefix);
    return arena_text(memory, name, strcspn(name, "'"));
}

bool read_parse_errors(scanner *scan, bool may_lack_headers)
{
    arena *memory = scan->memory;
    for (unsigned i = 0, count = clang_getNumDiagnostics(scan->translation); i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(scan->translation, i);
        enum CXDiagnosticSeverity severity = clang_getDiagnosticSeverity(diagnostic);
        const char *message = take_string(memory, clang_getDiagnosticSpelling(diagnostic));
        CXSourceLocation location = clang_getDiagnosticLocation(diagnostic);
        clang_disposeDiagnostic(diagnostic);
        char *builtin =
            quoted_after(memory, message, "incompatible redeclaration of library function '");
        if (builtin)
            g_hash_table_add(scan->builtins, builtin);
        bool is_missing = g_str_has_suffix(message, "file not found");
        /* What clang makes of gcc's headers shows in the types that we need, if at all. */
        if (severity < CXDiagnostic_Error ||
            (severity == CXDiagnostic_Error && !is_missing &&
             (is_in_system(scan, location) || strstr(message, " attribute "))))
            continue;
        span where = span_at(scan, location);
        if (!where.file && strstr(message, "'-m")) /* gcc has flags for machines that clang lacks */
            continue;

        if (is_missing ? !may_lack_headers : !where.file || severity == CXDiagnostic_Fatal) {
            report_error(scan->unit->log, where, "%s", message);
            if (is_missing)
                report_note(scan->unit->log, where,
                            "without the launcher, give asyncgen the compiler's -I and -D flags "
                            "after '--', or use -p");
            return false;
        }
        c_error *error = ARENA_NEW(memory, c_error);
        *error = (c_error){message, where};
        g_ptr_array_add(scan->unit->errors, error);
    }
    return true;
}
