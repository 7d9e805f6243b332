/* Asks the real compiler how it sees a source, so that libclang can be made to see the same: its
 * predefined macros, its headers, its standard and its target. */
#include "scan/scanner.h"

#include "base/paths.h"
#include "base/words.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    arena *memory;
    const char *folder;
    compiler_view *view;
    long standard;
    bool is_strict;
} answer_reader;

static void read_macro(answer_reader *in, const char *definition)
{
    size_t name = identifier_length(definition);
    size_t head = definition[name] == '(' ? strcspn(definition, ")") + 1 : name;
    const char *value = definition + head + (definition[head] == ' ');
    if (g_str_has_prefix(definition, "__has_")) /* the parser has these built in */
        return;
    if (g_str_has_prefix(definition, "__STDC_VERSION__ "))
        in->standard = strtol(value, NULL, 10);
    in->is_strict |= g_str_has_prefix(definition, "__STRICT_ANSI__ ");
    g_ptr_array_add(in->view->flags,
                    arena_printf(in->memory, "-D%.*s=%s", (int)head, definition, value));
}

/* Another clang's headers have the guards of libclang's, so an #include_next would end there. */
static void read_folder(answer_reader *in, const char *name)
{
    const char *folder = path_from(in->memory, in->folder, name);
    if (g_file_test(path_from(in->memory, folder, "__stddef_max_align_t.h"), G_FILE_TEST_EXISTS)) {
        in->view->clang_folder = folder;
        return;
    }
    g_ptr_array_add(in->view->folders, (void *)folder);
    g_ptr_array_add(in->view->flags, arena_printf(in->memory, "-idirafter%s", folder));
}

static void read_report(answer_reader *in, char **lines)
{
    bool is_in_search_path = false;
    for (; *lines; lines++) {
        const char *line = *lines;
        is_in_search_path &= *line == ' ';
        if (is_in_search_path)
            read_folder(in, arena_text(in->memory, line + 1, strlen(line + 1)));
        else if (g_str_has_prefix(line, "Target: "))
            in->view->target = arena_printf(in->memory, "--target=%s", line + strlen("Target: "));
        is_in_search_path |= g_str_has_prefix(line, "#include <...>");
    }
}

static const char *name_standard(const answer_reader *in)
{
    const char *year = in->standard > 201710   ? "2x"
                       : in->standard > 201112 ? "17"
                       : in->standard > 199901 ? "11"
                       : in->standard > 199409 ? "99"
                                               : "89";
    return arena_printf(in->memory, "-std=%s%s", in->is_strict ? "c" : "gnu", year);
}

/* The parser reads the user's folders from the environment itself. */
static char **environment_for_compiler(void)
{
    static const char *const unwanted[] = {"CPATH", "C_INCLUDE_PATH", "DEPENDENCIES_OUTPUT"};
    char **environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(unwanted); i++)
        environment = g_environ_unsetenv(environment, unwanted[i]);
    return environment;
}

static GPtrArray *question_for(const GPtrArray *command, const char *verbosity)
{
    GPtrArray *words = g_ptr_array_copy((GPtrArray *)command, NULL, NULL);
    ADD_WORDS(words, "-E", "-dM", verbosity, "-xc", "/dev/null");
    g_ptr_array_add(words, NULL);
    return words;
}

void show_compiler_failure(const char *folder, const GPtrArray *command)
{
    g_autoptr(GPtrArray) words = question_for(command, "-w");
    g_spawn_sync(folder, (char **)words->pdata, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, NULL, NULL,
                 NULL);
}

static compiler_view *run_compiler(arena *memory, const char *folder, char **words)
{
    g_auto(GStrv) environment = environment_for_compiler();
    g_autofree char *macros = NULL, *report = NULL;
    int status;
    if (!g_spawn_sync(folder, words, environment,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES,
                      NULL, NULL, &macros, &report, &status, NULL) ||
        status != 0 || !strstr(macros, "#define __STDC") || !strstr(report, "#include <...>"))
        return NULL;

    compiler_view *view = ARENA_NEW(memory, compiler_view);
    *view = (compiler_view){arena_list(memory), arena_list(memory), NULL, NULL, NULL};
    answer_reader in = {memory, folder, view, 0, false};
    g_ptr_array_add(view->flags, (void *)"-undef");
    /* libclang's own headers stay in front, since those for intrinsics fit only their compiler.
     * Its <limits.h> goes on to gcc's, which the macro sends on to the C library's. */
    g_ptr_array_add(view->flags, (void *)"-nostdlibinc");
    g_ptr_array_add(view->flags, (void *)"-D_GCC_NEXT_LIMITS_H");
    g_auto(GStrv) definitions = g_strsplit(macros, "\n", -1), lines = g_strsplit(report, "\n", -1);
    for (char **line = definitions; *line; line++) {
        if (g_str_has_prefix(*line, "#define "))
            read_macro(&in, *line + strlen("#define "));
    }
    read_report(&in, lines);
    view->standard = name_standard(&in);
    return view;
}

const compiler_view *ask_compiler(arena *memory, GHashTable *answers, const char *folder,
                                  const GPtrArray *command)
{
    g_autoptr(GPtrArray) words = question_for(command, "-v");
    g_autofree char *line = g_strjoinv("\n", (char **)words->pdata);
    char *key = arena_printf(memory, "%s\n%s", folder && strchr(line, '.') ? folder : "", line);
    if (!g_hash_table_contains(answers, key))
        g_hash_table_insert(answers, key, run_compiler(memory, folder, (char **)words->pdata));
    return g_hash_table_lookup(answers, key);
}
