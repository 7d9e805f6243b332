/* From the flags of a real compile, often gcc's, to those that libclang needs. */
#include "scan/scanner.h"

#include "base/flags.h"
#include "base/paths.h"
#include "base/words.h"

#include <string.h>

typedef struct {
    source_unit *unit;
    const char *folder; /* NULL for here */
    parser_flags *chosen;
    GPtrArray *asked; /* the compiler, and its flags that may change its view */
} chooser;

static void keep(const chooser *choice, const char *flag)
{
    g_ptr_array_add(choice->chosen->needed, (void *)flag);
}

static void keep_with_value(const chooser *choice, const char *name, const char *value,
                            bool is_path)
{
    arena *memory = choice->unit->memory;
    bool is_include = g_str_equal(name, "-include");
    const char *path = is_path && *value != '=' ? path_from(memory, choice->folder, value) : value;
    if (is_include && !g_file_test(path, G_FILE_TEST_EXISTS))
        path = value; /* it is on the search path */
    if (IS_ONE_OF(name, "-I", "-iquote", "-isystem"))
        g_ptr_array_add(choice->chosen->include_folders, (void *)path);
    /* Past the driver, which would put gcc's precompiled header in the file's place. */
    const char *const words[] = {name, path};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (is_include)
            keep(choice, "-Xclang");
        keep(choice, words[i]);
    }
}

/* C23 was c2x until it was out, and libclang 14 knows only that name. */
static const char *translate_standard(const char *flag)
{
    return g_str_equal(flag, "-std=c23")     ? "-std=c2x"
           : g_str_equal(flag, "-std=gnu23") ? "-std=gnu2x"
                                             : flag;
}

static void choose_flag(const chooser *choice, const compiler_flag *flag)
{
    if (flag->traits & FLAG_ASK)
        add_flag(choice->asked,
                 &(compiler_flag){translate_standard(flag->name), .value = flag->value});
    if ((flag->traits & FLAG_MACHINE) && !flag->value)
        g_ptr_array_add(choice->chosen->machine, (void *)flag->name);
    else if ((flag->traits & FLAG_KEEP) && flag->value)
        keep_with_value(choice, flag->name, flag->value, flag->traits & FLAG_PATH);
    else if (flag->traits & FLAG_KEEP)
        keep(choice, translate_standard(flag->name));
}

static bool choose_from(const chooser *choice, const GPtrArray *given)
{
    source_unit *unit = choice->unit;
    GPtrArray *words = arena_list(unit->memory);
    if (!expand_response_files(unit->memory, unit->log, choice->folder, given, words, unit->inputs))
        return false;
    const GPtrArray *flags = read_flags(unit->memory, words, choice->folder);
    FOR_EACH (const compiler_flag, flag, flags)
        choose_flag(choice, flag);
    return true;
}

/* A cross compiler's name holds its target, as in aarch64-linux-gnu-gcc-12. Whatever comes before
 * it, such as ccache, is no flag, and is dropped as the source is. */
static void choose_target(const chooser *choice, const GPtrArray *words)
{
    arena *memory = choice->unit->memory;
    g_autoptr(GRegex) cross = g_regex_new(
        "^(?:asyncgen-)?+(\\w+(?:-\\w+){1,3}?)-(?:gcc|cc|clang)(?:-[\\d.]+)?$", 0, 0, NULL);
    FOR_EACH (const char, word, words) {
        if (*word == '-')
            break;
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(cross, path_name(memory, word), 0, &match))
            keep_with_value(choice, "-target",
                            arena_adopt(memory, g_match_info_fetch(match, 1), g_free), false);
    }
}

/* Returns the words that run the compiler, with any launcher. */
static GPtrArray *choose_compiler(arena *memory, const compile_command *command, const char *given)
{
    GPtrArray *words = arena_list(memory);
    if (command && !given) {
        FOR_EACH (char, word, command->words) {
            if (*word == '-' || *word == '@' || g_str_has_suffix(word, ".c"))
                break;
            g_ptr_array_add(words, word);
        }
    } else if (given || (given = g_getenv("CC"))) {
        split_words(memory, given, words);
    }
    if (words->len == 0)
        g_ptr_array_add(words, (void *)"cc");
    return words;
}

bool choose_flags(source_unit *unit, const compile_command *command, const scan_settings *settings,
                  parser_flags *chosen)
{
    arena *memory = unit->memory;
    *chosen = (parser_flags){arena_list(memory), arena_list(memory), NULL, arena_list(memory),
                             settings->reads_only_declarations};
    const char *folder = command ? command->folder : NULL;
    chooser from_database = {unit, folder, chosen,
                             choose_compiler(memory, command, settings->compiler)};
    chooser from_here = {unit, NULL, chosen, from_database.asked};
    choose_target(&from_database, from_database.asked);
    bool has_target = chosen->needed->len > 0;
    if (command) {
        g_ptr_array_add(unit->inputs, (void *)command->database);
        if (!choose_from(&from_database, command->words))
            return false;
    }
    if (!choose_from(&from_here, list_of_words(memory, settings->flags)))
        return false;

    chosen->view = ask_compiler(memory, settings->answers, folder, from_here.asked);
    if (!chosen->view && settings->compiler) {
        show_compiler_failure(folder, from_here.asked);
        report_error(unit->log, NOWHERE, "the compiler '%s' does not run with the flags of '%s'",
                     settings->compiler, unit->path);
        return false;
    }
    if (chosen->view && chosen->view->target && !has_target)
        g_ptr_array_add(chosen->machine, (void *)chosen->view->target);
    return true;
}
