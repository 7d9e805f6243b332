/* The whole pipeline. Nothing is written until every source has passed. */
#include "annotation/annotation.h"
#include "check/check.h"
#include "cli/options.h"
#include "emit/emit.h"
#include "scan/scan.h"

#include <asyncrt.h>
#include <errno.h>
#include <stdio.h>

enum { EXIT_DONE, EXIT_ERRORS, EXIT_USAGE };

static GPtrArray *read_units(const options *chosen, arena *memory, diagnostics *log)
{
    GPtrArray *units = arena_list(memory);
    for (char **path = chosen->sources; *path; path++) {
        source_unit *unit = unit_new(memory, log, *path);
        if (scan_unit(unit, chosen->compiler_flags)) {
            read_annotations(unit);
            check_unit(unit);
        }
        diagnostics_flush(log);
        g_ptr_array_add(units, unit);
    }
    return units;
}

static void write_units(const GPtrArray *units, const char *folder, diagnostics *log)
{
    if (g_mkdir_with_parents(folder, 0777) != 0) {
        report_error(log, NOWHERE, "cannot create the folder '%s': %s", folder, g_strerror(errno));
        return;
    }
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    FOR_EACH (const source_unit, unit, units)
        emit_unit(unit, folder, outputs);

    /* Each is renamed into place, so a parallel build never reads half a file. */
    FOR_EACH (const output_file, output, outputs) {
        g_autoptr(GError) error = NULL;
        if (!diagnostics_failed(log) &&
            !g_file_set_contents(output->path, output->text, -1, &error))
            report_error(log, NOWHERE, "%s", error->message);
    }
}

static int run(char **argv, arena *memory, diagnostics *log)
{
    options chosen;
    if (!options_parse(&chosen, argv, memory, log)) {
        report_note(log, NOWHERE, "'asyncgen --help' shows the usage");
        return EXIT_USAGE;
    }
    if (chosen.wants_help) {
        fputs(options_help, stdout);
    } else if (chosen.wants_version) {
        printf("asyncgen %s\nparser: %s\n", ASYNC_VERSION, scan_parser_version(memory));
    } else {
        const GPtrArray *units = read_units(&chosen, memory, log);
        if (!diagnostics_failed(log))
            write_units(units, chosen.output_folder, log);
    }
    if (fflush(stdout) != 0)
        report_error(log, NOWHERE, "cannot write to standard output: %s", g_strerror(errno));
    return diagnostics_failed(log) ? EXIT_ERRORS : EXIT_DONE;
}

int main(int argc, char **argv)
{
    (void)argc;
    g_autoptr(arena) memory = arena_new();
    diagnostics *log = diagnostics_new(memory);
    int status = run(argv, memory, log);
    diagnostics_flush(log);
    return status;
}
