#include "launcher/command.h"

#include "base/flags.h"
#include "base/words.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    arena *memory;
    command *out;
    const char *language; /* of the last -x */
} reader;

static input_kind kind_of(const char *language, const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *type = !g_str_equal(language, "none") ? language : dot ? dot + 1 : "";
    return g_str_equal(type, "c")                                               ? INPUT_C
           : IS_ONE_OF(type, "c++", "cc", "cpp", "cxx", "cp", "C", "CPP")       ? INPUT_CXX
           : IS_ONE_OF(type, "c-header", "c++-header", "h", "hh", "hpp", "hxx") ? INPUT_HEADER
                                                                                : INPUT_FILE;
}

static void add_input(const reader *in, input_kind kind, const compiler_flag *flag)
{
    input *added = ARENA_NEW(in->memory, input);
    *added = (input){kind, flag->value, flag->position, flag->word_count};
    g_ptr_array_add(in->out->inputs, added);
}

static void read_valued(reader *in, const compiler_flag *flag)
{
    const char *name = flag->name, *value = flag->value;
    command *out = in->out;
    const struct {
        const char *name;
        GPtrArray *list;
    } lists[] = {
        {"-I", out->folders},
        {"-iquote", out->quote_folders},
        {"-isystem", out->system_folders},
        {"-idirafter", out->system_folders},
        {"-include", out->forced_includes},
        {"-imacros", out->forced_includes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (g_str_equal(name, lists[i].name))
            ADD_WORDS(lists[i].list, value);
    }
    out->has_other_folders |= ((flag->traits & FLAG_PATH) && strchr("-=$", *value)) ||
                              g_str_has_prefix(name, "-iwithprefix") ||
                              g_str_equal(name, "-ivfsoverlay");
    out->has_linker_flags |= IS_ONE_OF(name, "-Xlinker", "-T", "-specs");
    out->is_partial |= g_str_equal(name, "-Xlinker") && g_str_equal(value, "-r");
    if (g_str_equal(name, "-o"))
        out->output = value;
    else if (g_str_equal(name, "-MF"))
        out->depfile = value;
    else if (g_str_equal(name, "-MJ"))
        out->record = value;
    else if (g_str_equal(name, "-x"))
        in->language = value;
    else if (g_str_equal(name, "-include-pch"))
        out->precompiled = value;
    else if (g_str_equal(name, "-l"))
        add_input(in, INPUT_LIBRARY, flag);
}

static void read_switch(const reader *in, const char *flag)
{
    command *out = in->out;
    if (IS_ONE_OF(flag, "-M", "-MM"))
        out->stage = STAGE_DEPENDENCIES;
    else if (IS_ONE_OF(flag, "-c", "-S", "-E", "-fsyntax-only", "--analyze"))
        out->stage = MIN(out->stage, STAGE_COMPILE);
    out->writes_depfile |= IS_ONE_OF(flag, "-M", "-MM", "-MD", "-MMD");
    out->is_static |= IS_ONE_OF(flag, "-static", "-static-pie");
    out->is_shared |= g_str_equal(flag, "-shared");
    out->is_partial |= g_str_equal(flag, "-r");
    if (g_str_has_prefix(flag, "-f") && strstr(flag, "-prefix-map="))
        ADD_WORDS(out->prefix_maps, flag);
    if (g_str_has_prefix(flag, "-Wl,")) {
        out->has_linker_flags = true;
        out->is_partial |= g_strv_contains((const char **)split_text(in->memory, flag, ","), "-r");
    }
}

static void read_flag(reader *in, const compiler_flag *flag)
{
    if (!flag->name)
        add_input(in, kind_of(in->language, flag->value), flag);
    else if (flag->value && (flag->traits & FLAG_VALUE))
        read_valued(in, flag);
    else
        read_switch(in, flag->name);
    if (flag->traits & (FLAG_KEEP | FLAG_ASK))
        add_flag(in->out->flags, flag);
}

/* Returns whether a word after the first belongs to the compiler, as gcc does in `ccache gcc`. */
static bool is_program(const char *word)
{
    if (strchr("-@", *word) || kind_of("none", word) != INPUT_FILE || strstr(word, ".so") ||
        g_str_has_suffix(word, ".o") || g_str_has_suffix(word, ".a"))
        return false;
    g_autofree char *path = g_find_program_in_path(word);
    return path || word[identifier_length(word)] == '='; /* as in `env NAME=value gcc` */
}

/* clang reads and writes as if it had been started there, so the launcher goes there too. */
static void enter_working_folder(arena *memory, GPtrArray *words)
{
    static const char flag[] = "-working-directory";
    for (guint i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];
        if (!g_str_has_prefix(word, flag))
            continue;
        const char *folder = word + strlen(flag);
        bool is_joined = *folder || i + 1 == words->len;
        if (chdir(is_joined ? folder + (*folder == '=') : words->pdata[++i]) == 0)
            words->pdata[i] =
                arena_printf(memory, "%s%s", is_joined ? "-working-directory=" : "",
                             (char *)arena_adopt(memory, g_get_current_dir(), g_free));
    }
}

command *command_read(char **argv, arena *memory, diagnostics *log)
{
    command *out = ARENA_NEW(memory, command);
    GPtrArray **const lists[] = {&out->compiler,
                                 &out->words,
                                 &out->inputs,
                                 &out->flags,
                                 &out->quote_folders,
                                 &out->folders,
                                 &out->system_folders,
                                 &out->forced_includes,
                                 &out->prefix_maps,
                                 &out->first,
                                 &out->last};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = arena_list(memory);
    out->stage = STAGE_LINK;
    do
        g_ptr_array_add(out->compiler, *argv++);
    while (*argv && is_program(*argv));

    GPtrArray *response_files = arena_list(memory);
    if (!expand_response_files(memory, log, NULL, list_of_words(memory, argv), out->words,
                               response_files))
        return NULL;
    guint end_of_flags; /* clang would take the flags that we add for inputs */
    if (g_ptr_array_find_with_equal_func(out->words, "--", g_str_equal, &end_of_flags))
        g_ptr_array_remove_index(out->words, end_of_flags);
    out->has_response_file = response_files->len > 0;
    enter_working_folder(memory, out->words);
    reader in = {memory, out, "none"};
    const GPtrArray *flags = read_flags(memory, out->words, NULL);
    FOR_EACH (const compiler_flag, flag, flags)
        read_flag(&in, flag);
    const char *wanted = g_getenv("DEPENDENCIES_OUTPUT");
    wanted = wanted ? wanted : g_getenv("SUNPRO_DEPENDENCIES");
    if (!out->writes_depfile && wanted) {
        out->writes_depfile = true;
        out->depfile = split_text(memory, wanted, " ")[0];
    }
    add_words(out->folders, (const char *const *)split_text(memory, g_getenv("CPATH"), ":"));
    add_words(out->system_folders,
              (const char *const *)split_text(memory, g_getenv("C_INCLUDE_PATH"), ":"));
    return out;
}

GPtrArray *command_for_questions(const command *given, arena *memory)
{
    GPtrArray *words = arena_list(memory);
    g_ptr_array_extend(words, given->compiler, NULL, NULL);
    g_ptr_array_extend(words, given->flags, NULL, NULL);
    return words;
}
