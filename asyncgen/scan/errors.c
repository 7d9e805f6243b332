/* Passes on libclang's errors, but not those that generating the code will cure. */
#include "scan/scanner.h"

#include <string.h>

/* After this many, the file is probably not C, or its flags are wrong. */
enum { MOST_ERRORS = 50 };

/* Returns X from "use of undeclared identifier 'X'", or NULL. */
static const char *undeclared_name(arena *memory, const char *message)
{
    static const char prefix[] = "use of undeclared identifier '";
    if (!g_str_has_prefix(message, prefix))
        return NULL;
    const char *name = message + strlen(prefix);
    return arena_text(memory, name, strcspn(name, "'"));
}

/* Another source's generated header may declare any function; if not, the compiler will say so. */
static bool may_be_generated_elsewhere(const char *name, span where)
{
    const char *next = where.file->text + MIN(span_end(where), where.file->length);
    return next[strspn(next, " \t\r\n")] == '(' || g_str_has_suffix(name, "_async") ||
           g_str_has_suffix(name, "_await") || g_str_has_suffix(name, "_await_for");
}

/* Returns whether the message has been dealt with and needs no report here. */
static bool excuse(scanner *scan, const char *message, span where)
{
    if (!where.file) /* gcc has code generation flags that clang lacks */
        return g_str_has_prefix(message, "unknown argument") && strstr(message, "'-f");

    const char *name = undeclared_name(scan->memory, message);
    if (name && !may_be_generated_elsewhere(name, where)) {
        c_reference *reference = ARENA_NEW(scan->memory, c_reference);
        *reference = (c_reference){name, where};
        g_ptr_array_add(scan->unit->undeclared, reference);
    }
    return name != NULL;
}

bool report_parse_errors(scanner *scan)
{
    diagnostics *log = scan->unit->log;
    unsigned reported = 0;
    for (unsigned i = 0, count = clang_getNumDiagnostics(scan->translation); i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(scan->translation, i);
        enum CXDiagnosticSeverity severity = clang_getDiagnosticSeverity(diagnostic);
        const char *message = take_string(scan->memory, clang_getDiagnosticSpelling(diagnostic));
        CXSourceLocation location = clang_getDiagnosticLocation(diagnostic);
        clang_disposeDiagnostic(diagnostic);
        if (severity < CXDiagnostic_Error)
            continue;

        span where = span_at(scan, location);
        if (excuse(scan, message, where))
            continue;
        report_error(log, where, "%s", message);
        if (g_str_has_suffix(message, "file not found")) {
            report_note(log, where, "give asyncgen the compiler's -I and -D flags after '--'");
            return false;
        }
        if (++reported == MOST_ERRORS)
            report_note(log, where, "stopping after %d errors in the C code", MOST_ERRORS);
        if (reported == MOST_ERRORS || severity == CXDiagnostic_Fatal)
            return false;
    }
    return true;
}
