#include "cli/options.h"

#include "base/paths.h"

const char options_help[] =
    "Usage: asyncgen [-o DIR] SOURCE... [-- COMPILER_FLAGS...]\n"
    "\n"
    "Makes the C functions that are annotated with /* @async */ run on an executor.\n"
    "For each NAME.c it writes NAME.async.c, to compile in place of NAME.c, and\n"
    "NAME.async.h, which declares the _async and _await functions.\n"
    "\n"
    "Options:\n"
    "  -o, --output DIR  write into DIR, creating it if need be (default: .)\n"
    "  -h, --help        show this help\n"
    "      --version     show the versions of asyncgen and of its parser\n"
    "  -- FLAGS...       the flags that the sources compile with, such as -I and -D\n"
    "\n"
    "Example, with this in mail.c:\n"
    "  /* @executor(\"mail\", core = 2, queue = 100) */\n"
    "  /* @async(\"mail\") */\n"
    "  void send_mail(const char *to, int id) { ... }\n"
    "\n"
    "  asyncgen -o gen mail.c -- -Iinclude\n"
    "  cc -Iinclude -Igen main.c gen/mail.async.c $(pkg-config --cflags --libs asyncrt)\n"
    "\n"
    "Exit status: 0 on success, also with warnings; 1 for errors in a source, and then\n"
    "nothing is written; 2 for a wrong command line.\n";

static bool check_sources(char **sources, arena *memory, diagnostics *log)
{
    if (!*sources)
        report_error(log, NOWHERE, "no source files");
    GHashTable *by_stem = arena_table(memory);
    for (; *sources; sources++) {
        const char *stem = path_stem(memory, *sources);
        const char *earlier = g_hash_table_lookup(by_stem, stem);
        if (g_str_has_suffix(stem, ".async"))
            report_error(log, NOWHERE, "'%s' is asyncgen's own output", *sources);
        else if (earlier)
            report_error(log, NOWHERE,
                         "'%s' and '%s' would both write %s.async.c; give each its own run and -o",
                         earlier, *sources, stem);
        g_hash_table_insert(by_stem, (void *)stem, *sources);
    }
    return !diagnostics_failed(log);
}

bool options_parse(options *chosen, char **argv, arena *memory, diagnostics *log)
{
    GPtrArray *own = arena_list(memory);
    for (; *argv && !g_str_equal(*argv, "--"); argv++)
        g_ptr_array_add(own, *argv);
    int count = (int)own->len;
    g_ptr_array_add(own, NULL);
    char **words = (char **)own->pdata;

    gboolean help = FALSE, version = FALSE;
    char *output = NULL;
    const GOptionEntry entries[] = {
        {.long_name = "output",
         .short_name = 'o',
         .arg = G_OPTION_ARG_FILENAME,
         .arg_data = &output},
        {.long_name = "help", .short_name = 'h', .arg_data = &help},
        {.long_name = "version", .arg_data = &version},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &count, &words, &error)) {
        report_error(log, NOWHERE, "%s", error->message);
        if (error->code == G_OPTION_ERROR_UNKNOWN_OPTION)
            report_note(log, NOWHERE, "flags for the compiler go after '--'");
        return false;
    }
    words[count] = NULL;

    *chosen = (options){
        .wants_help = help,
        .wants_version = version,
        .output_folder = output ? arena_adopt(memory, output, g_free) : ".",
        .sources = words + 1,
        .compiler_flags = *argv ? argv + 1 : argv,
    };
    if (*chosen->output_folder == '\0')
        report_error(log, NOWHERE, "-o needs the name of a folder");
    return help || version || check_sources(chosen->sources, memory, log);
}
