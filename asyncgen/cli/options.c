#include "cli/options.h"

#include "base/paths.h"

const char options_help[] =
    "Usage: asyncgen cc [-Werror] COMPILER [COMPILER_ARGUMENTS...]\n"
    "       asyncgen-COMPILER [COMPILER_ARGUMENTS...]\n"
    "       asyncgen [OPTIONS] SOURCE... [-- COMPILER_FLAGS...]\n"
    "       asyncgen check [OPTIONS] [SOURCE...] [-- COMPILER_FLAGS...]\n"
    "       asyncgen list [OPTIONS] [SOURCE...] [-- COMPILER_FLAGS...]\n"
    "\n"
    "Makes the C functions that are annotated with /* @async */ run on an executor.\n"
    "'cc' compiles and links as COMPILER does, and adds what annotations need, so\n"
    "CC=\"asyncgen cc gcc\", or in one word CC=asyncgen-gcc, is all that a build needs.\n"
    "With no command, it writes NAME.async.c, to compile in place of NAME.c, and\n"
    "NAME.async.h, which declares the _async and _await functions.\n"
    "'check' looks at all the sources of a program together, and writes nothing.\n"
    "'list' shows each function, its executor, and how its arguments cross threads.\n"
    "\n"
    "Options:\n"
    "  -p DIR            take flags from DIR/compile_commands.json; for check and\n"
    "                    list with no SOURCE, take the sources from it too\n"
    "  -- FLAGS...       the flags that the sources compile with, such as -I and -D\n"
    "      --cc COMMAND  the compiler, which is asked for its macros and headers\n"
    "                    (default: the one in the compile commands, $CC, or cc)\n"
    "  -Werror           make warnings errors\n"
    "  -h, --help        show this help\n"
    "      --version     show the versions of asyncgen and of its parser\n"
    "When generating:\n"
    "  -o, --output DIR  write into DIR, creating it if need be (default: .)\n"
    "      --depfile     also write NAME.async.d, for make or ninja\n"
    "      --stamp       leave unchanged files alone, and write NAME.async.stamp\n"
    "      --anchor      also write NAME.async.anchor.c, which makes the linker take\n"
    "                    the generated code from a library\n"
    "For list:\n"
    "      --json        as JSON\n"
    "      --dot         as a graph for Graphviz\n"
    "\n"
    "Example, with this in mail.c:\n"
    "  /* @executor(\"mail\", core = 2, queue = 100) */\n"
    "  /* @async(\"mail\") */\n"
    "  void send_mail(const char *to, int id) { ... }\n"
    "\n"
    "  asyncgen cc gcc -Iinclude main.c mail.c -o app\n"
    "\n"
    "Exit status: 0 on success, also with warnings; 1 for errors in a source, and then\n"
    "nothing is written; 2 for a wrong command line.\n";

static bool check_options(const options *chosen, bool has_output, arena *memory, diagnostics *log)
{
    bool generates = chosen->action == DO_GENERATE || chosen->action == DO_DECLARE;
    if (!generates &&
        (has_output || chosen->wants_depfile || chosen->wants_stamp || chosen->wants_anchor))
        report_error(log, NOWHERE,
                     "'check' and 'list' write no files, so they take no option for that");
    if (chosen->wants_json + chosen->wants_dot > (chosen->action == DO_LIST))
        report_error(log, NOWHERE, "--json and --dot are for 'list', one at a time");
    if (*chosen->output_folder == '\0')
        report_error(log, NOWHERE, "-o needs the name of a folder");
    if (!*chosen->sources && (generates || !chosen->database))
        report_error(log, NOWHERE, "no source files");
    for (char **source = chosen->sources; *source; source++) {
        if (g_str_has_suffix(path_stem(memory, *source), ".async"))
            report_error(log, NOWHERE, "'%s' is asyncgen's own output", *source);
    }
    return !diagnostics_failed(log);
}

bool options_parse(options *chosen, char **argv, arena *memory, diagnostics *log)
{
    *chosen = (options){.output_folder = "."};
    GPtrArray *own = arena_list(memory);
    for (int i = 0; *argv && !g_str_equal(*argv, "--"); argv++, i++) {
        if (i == 1 && g_str_equal(*argv, "check"))
            chosen->action = DO_CHECK;
        else if (i == 1 && g_str_equal(*argv, "list"))
            chosen->action = DO_LIST;
        else if (g_str_equal(*argv, "-Werror")) /* GOption would read it as six letters */
            diagnostics_make_warnings_errors(log);
        else
            g_ptr_array_add(own, *argv);
    }
    int count = (int)own->len;
    g_ptr_array_add(own, NULL);
    char **words = (char **)own->pdata;

    gboolean help = FALSE, version = FALSE, declares = FALSE;
    g_autofree char *output = NULL, *database = NULL, *compiler = NULL, *label = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', .arg = G_OPTION_ARG_FILENAME, .arg_data = &output},
        {"build-dir", 'p', .arg = G_OPTION_ARG_FILENAME, .arg_data = &database},
        {"cc", .arg = G_OPTION_ARG_FILENAME, .arg_data = &compiler},
        {"depfile", .arg_data = &chosen->wants_depfile},
        {"stamp", .arg_data = &chosen->wants_stamp},
        {"anchor", .arg_data = &chosen->wants_anchor},
        {"json", .arg_data = &chosen->wants_json},
        {"dot", .arg_data = &chosen->wants_dot},
        {"help", 'h', .arg_data = &help},
        {"version", .arg_data = &version},
        /* For the launcher alone. */
        {"launcher-source", .arg = G_OPTION_ARG_FILENAME, .arg_data = &label},
        {"launcher-header", .arg_data = &declares},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &count, &words, &error)) {
        report_error(log, NOWHERE, "%s", error->message);
        if (error->code == G_OPTION_ERROR_UNKNOWN_OPTION)
            report_note(log, NOWHERE,
                        "flags for the compiler go after '--'; if a build has taken only the first "
                        "word of CC, "
                        "set that to a launcher such as asyncgen-gcc");
        return false;
    }
    words[count] = NULL;

    chosen->sources = words + 1;
    chosen->compiler_flags = *argv ? argv + 1 : argv;
    chosen->database = database ? arena_printf(memory, "%s", database) : NULL;
    chosen->compiler = compiler ? arena_printf(memory, "%s", compiler) : NULL;
    chosen->label = label ? arena_printf(memory, "%s", label) : NULL;
    if (declares)
        chosen->action = DO_DECLARE;
    if (output)
        chosen->output_folder = arena_printf(memory, "%s", output);
    if (help || version)
        chosen->action = help ? DO_HELP : DO_VERSION;
    return help || version || check_options(chosen, output != NULL, memory, log);
}
