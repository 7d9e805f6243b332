/* The whole pipeline. Nothing is written until every source has passed. */
#include "annotation/annotation.h"
#include "check/check.h"
#include "cli/output.h"
#include "emit/emit.h"

#include <asyncrt.h>
#include <errno.h>
#include <stdio.h>

enum { EXIT_DONE, EXIT_ERRORS, EXIT_USAGE };

static void process(const options *chosen, arena *memory, diagnostics *log)
{
    const GPtrArray *sources = plan_sources(chosen, memory, log);
    if (diagnostics_failed(log))
        return;

    program *whole = program_new(memory, log);
    scan_settings settings = {chosen->compiler, chosen->compiler_flags, arena_table(memory), false};
    FOR_EACH (planned_source, source, sources) {
        source->unit = unit_new(memory, log, source->path);
        if (scan_unit(source->unit, source->command, &settings)) {
            read_annotations(source->unit);
            if (chosen->label)
                unit_adopt_events(source->unit);
            check_unit(source->unit);
            if (chosen->action == DO_GENERATE && !diagnostics_failed(log))
                scan_conditions(source->unit, source->command, &settings);
            if (chosen->action == DO_CHECK)
                check_objects(source->unit, source->objects);
            program_add(whole, source->unit);
        }
        unit_end_scratch(source->unit);
    }
    bool is_complete = chosen->action == DO_CHECK && whole->units->len == sources->len;
    if (chosen->action != DO_LIST) {
        check_direct_calls(whole);
        link_calls(whole);
        check_loans(whole);
        check_threads(whole);
        check_lines(whole, is_complete);
    }
    if (is_complete)
        check_program(whole);
    if (diagnostics_failed(log))
        return;

    if (chosen->action == DO_GENERATE)
        write_output(chosen, sources, log);
    else if (chosen->action == DO_LIST)
        fputs((chosen->wants_json  ? emit_json
               : chosen->wants_dot ? emit_dot
                                   : emit_table)(whole),
              stdout);
}

/* The flags are an includer's, and need not suit the bodies. The source's own compile checks them.
 */
static void write_header(const options *chosen, arena *memory, diagnostics *log)
{
    scan_settings settings = {chosen->compiler, chosen->compiler_flags, arena_table(memory), true};
    source_unit *unit = unit_new(memory, log, chosen->sources[0]);
    if (scan_unit(unit, NULL, &settings)) {
        read_annotations(unit);
        check_declarations(unit);
    }
    unit_end_scratch(unit);
    if (!diagnostics_failed(log))
        write_file(emit_header(unit, &(emit_target){chosen->output_folder, "", false}), log);
}

static int run(char **argv, arena *memory, diagnostics *log)
{
    options chosen;
    if (!options_parse(&chosen, argv, memory, log)) {
        report_note(log, NOWHERE, "'asyncgen --help' shows the usage");
        return EXIT_USAGE;
    }
    if (chosen.action == DO_HELP)
        fputs(options_help, stdout);
    else if (chosen.action == DO_VERSION)
        printf("asyncgen %s\nparser: %s\n", ASYNC_VERSION, scan_parser_version(memory));
    else if (chosen.action == DO_DECLARE)
        write_header(&chosen, memory, log);
    else
        process(&chosen, memory, log);
    if (fflush(stdout) != 0)
        report_error(log, NOWHERE, "cannot write to standard output: %s", g_strerror(errno));
    return diagnostics_failed(log) ? EXIT_ERRORS : EXIT_DONE;
}

int main(int argc, char **argv)
{
    (void)argc;
    static arena *volatile memory; /* to free it piece by piece would only delay the exit */
    memory = arena_new();
    diagnostics *log = diagnostics_new(memory);
    int status = run(argv, memory, log);
    diagnostics_flush(log);
    return status;
}
