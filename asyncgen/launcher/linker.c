#include "launcher/linker.h"

#include "base/words.h"

/* A line is a path, perhaps with a member in brackets, after the linker's name. gold has words
 * around it. */
static void read_report(arena *memory, const char *report, GPtrArray *paths)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(report, &text, NULL, NULL))
        return;
    g_autoptr(GRegex) line =
        g_regex_new("^(?:\\S+: )?(?:[Aa]ttempt to open )?(\\S.*?)(?: succeeded|\\([^()]*\\))?$",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(line, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        char *path = arena_adopt(memory, g_match_info_fetch(match, 1), g_free);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, path);
    }
}

/* The link without its sources and objects. A library that does not exist ends it as soon as the
 * others have been opened. */
static GPtrArray *trial_arguments(arena *memory, const command *given, const char *output)
{
    GPtrArray *arguments = arena_list(memory);
    guint next = 0;
    FOR_EACH (const input, each, given->inputs) {
        while (input_is_plain(each) && next < each->position)
            g_ptr_array_add(arguments, given->words->pdata[next++]);
        next += input_is_plain(each);
    }
    while (next < given->words->len)
        g_ptr_array_add(arguments, given->words->pdata[next++]);
    ADD_WORDS(arguments, "-Wno-error", "-Wno-unused-command-line-argument", "-Wl,--trace,--verbose",
              "-lasyncrt", "-lasyncgen-stops-here", "-o", output);
    return arguments;
}

GPtrArray *ask_linker(workspace *work, const command *given)
{
    arena *memory = work->memory;
    GPtrArray *words = arena_list(memory), *paths = arena_list(memory);
    const char *output = workspace_path(work, "trial");
    if (!output)
        return paths;
    const char *reports[] = {workspace_path(work, "trace"), workspace_path(work, "errors")};
    ADD_WORDS(words, "env", "LC_ALL=C"); /* gold's words are translated */
    g_ptr_array_extend(words, given->compiler, NULL, NULL);
    if (workspace_add_arguments(work, words, trial_arguments(memory, given, output),
                                given->has_response_file))
        workspace_run(work, words, reports[0], reports[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        read_report(memory, reports[i], paths);
    return paths;
}
