/* From the flags of a real compile, often gcc's, to those that libclang needs. A flag that the
 * table does not know is passed on, so that libclang refuses it aloud if it must. */
#include "scan/scanner.h"

#include "base/paths.h"
#include "base/words.h"

#include <string.h>

enum { DEEPEST_RESPONSE_FILE = 8, MOST_WORDS = 1000000 };

typedef enum {
    DROP = 0,
    KEEP = 1 << 0,
    MACHINE = 1 << 1, /* kept, unless libclang cannot start with it */
    PREFIX = 1 << 2,  /* the name is only its start */
    VALUE = 1 << 3,   /* it has one, joined or as the next word */
    PATH = 1 << 4,    /* which is relative to the compiler's folder */
} flag_trait;

/* The first that fits counts. */
static const struct {
    const char *name;
    unsigned traits;
} known_flags[] = {
    {"-D", KEEP | VALUE},
    {"-U", KEEP | VALUE},
    {"-I", KEEP | VALUE | PATH},
    {"-idirafter", KEEP | VALUE | PATH},
    {"-imacros", KEEP | VALUE | PATH},
    {"-include-pch", DROP | VALUE},
    {"-include", KEEP | VALUE | PATH},
    {"-iquote", KEEP | VALUE | PATH},
    {"-isysroot", KEEP | VALUE | PATH},
    {"-isystem", KEEP | VALUE | PATH},
    {"--sysroot", KEEP | VALUE | PATH},
    {"--target", KEEP | VALUE},
    {"-target", KEEP | VALUE},

    /* Those that change a type, a macro or the language. */
    {"-fblocks", KEEP},
    {"-fdeclspec", KEEP},
    {"-ffast-math", KEEP},
    {"-ffreestanding", KEEP},
    {"-fgnu89-inline", KEEP},
    {"-fms-extensions", KEEP},
    {"-fno-builtin", KEEP | PREFIX},
    {"-fno-signed-char", KEEP},
    {"-fno-unsigned-char", KEEP},
    {"-fpic", KEEP},
    {"-fPIC", KEEP},
    {"-fshort-enums", KEEP},
    {"-fshort-wchar", KEEP},
    {"-fsigned-char", KEEP},
    {"-funsigned-char", KEEP},
    {"-f", DROP | PREFIX},
    {"-m32", KEEP},
    {"-m64", KEEP},
    {"-mx32", KEEP},
    {"-mllvm", DROP | VALUE},
    {"-m", MACHINE | PREFIX},

    /* Output, warnings, debugging, assembling and linking. */
    {"-MF", DROP | VALUE},
    {"-MJ", DROP | VALUE},
    {"-MQ", DROP | VALUE},
    {"-MT", DROP | VALUE},
    {"-M", DROP | PREFIX},
    {"-W", DROP | PREFIX},
    {"-g", DROP | PREFIX},
    {"-B", DROP | VALUE},
    {"-L", DROP | VALUE},
    {"-l", DROP | VALUE},
    {"-o", DROP | VALUE},
    {"-x", DROP | VALUE},
    {"-z", DROP | VALUE},
    {"-Xassembler", DROP | VALUE},
    {"-Xlinker", DROP | VALUE},
    {"--param", DROP | VALUE},
    {"--specs", DROP | VALUE},
    {"-specs", DROP | VALUE},
    {"-dumpbase", DROP | VALUE},
    {"-dumpdir", DROP | VALUE},
    {"-pedantic", DROP | PREFIX},
    {"-save-temps", DROP | PREFIX},
    {"--coverage", DROP},
    {"-c", DROP},
    {"-E", DROP},
    {"-S", DROP},
    {"-pg", DROP},
    {"-pipe", DROP},
    {"-w", DROP},
};

typedef struct {
    source_unit *unit;
    const char *folder; /* NULL for here */
    parser_flags *chosen;
} chooser;

/* ---- Words ---- */

static bool expand(const chooser *choice, const char *word, int depth, GPtrArray *words);

static bool expand_response_file(const chooser *choice, const char *name, int depth,
                                 GPtrArray *words)
{
    source_unit *unit = choice->unit;
    const char *path = path_from(unit->memory, choice->folder, name);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    GPtrArray *inner = arena_list(unit->memory);
    const char *fault = depth == DEEPEST_RESPONSE_FILE || words->len > MOST_WORDS
                            ? "response files may nest 8 deep, and hold a million flags"
                        : !g_file_get_contents(path, &text, NULL, &error) ? error->message
                        : !split_words(unit->memory, g_strdelimit(text, "\r", ' '), inner)
                            ? "a quote is never closed"
                            : NULL;
    if (fault) {
        report_error(unit->log, NOWHERE, "cannot read the flags in '%s': %s", path, fault);
        return false;
    }
    g_ptr_array_add(unit->inputs, (void *)path);
    FOR_EACH (const char, word, inner) {
        if (!expand(choice, word, depth + 1, words))
            return false;
    }
    return true;
}

/* Adds `word` to `words`, or the words that it stands for. */
static bool expand(const chooser *choice, const char *word, int depth, GPtrArray *words)
{
    if (*word == '@')
        return expand_response_file(choice, word + 1, depth, words);
    if (g_str_has_prefix(word, "-Wp,") && !g_str_has_prefix(word, "-Wp,-M")) {
        char **parts = arena_adopt(choice->unit->memory, g_strsplit(word, ",", -1),
                                   (GDestroyNotify)g_strfreev);
        while (*++parts)
            g_ptr_array_add(words, *parts);
    } else if (!IS_ONE_OF(word, "-Xclang", "-Xpreprocessor")) {
        g_ptr_array_add(words, (void *)word);
    }
    return true;
}

/* ---- Flags ---- */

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
    if (g_str_has_prefix(name, "--")) {
        keep(choice, arena_printf(memory, "%s=%s", name, path));
        return;
    }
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

/* Returns how many words the flag takes up. `next` may be NULL. */
static guint choose_flag(const chooser *choice, const char *flag, const char *next)
{
    if (*flag != '-') /* the source */
        return 1;
    for (size_t i = 0; i < G_N_ELEMENTS(known_flags); i++) {
        const char *name = known_flags[i].name;
        unsigned traits = known_flags[i].traits;
        if (!(traits & (PREFIX | VALUE) ? g_str_has_prefix(flag, name) : g_str_equal(flag, name)))
            continue;
        const char *joined = flag + strlen(name);
        bool takes_next = (traits & VALUE) && *joined == '\0' && next;
        joined += name[1] == '-' && *joined == '=';
        if (traits & MACHINE)
            g_ptr_array_add(choice->chosen->machine, (void *)flag);
        else if ((traits & KEEP) && (traits & VALUE))
            keep_with_value(choice, name, takes_next ? next : joined, traits & PATH);
        else if (traits & KEEP)
            keep(choice, flag);
        return takes_next ? 2 : 1;
    }
    keep(choice, translate_standard(flag));
    return 1;
}

static bool choose_from(const chooser *choice, char *const *given, guint count)
{
    GPtrArray *words = arena_list(choice->unit->memory);
    for (guint i = 0; i < count; i++) {
        if (!expand(choice, given[i], 0, words))
            return false;
    }
    for (guint i = 0; i < words->len;)
        i += choose_flag(choice, words->pdata[i], i + 1 < words->len ? words->pdata[i + 1] : NULL);
    return true;
}

/* A cross compiler's name holds its target, as in aarch64-linux-gnu-gcc-12. Whatever comes before
 * it, such as ccache, is no flag, and is dropped as the source is. */
static void choose_target(const chooser *choice, const GPtrArray *words)
{
    arena *memory = choice->unit->memory;
    g_autoptr(GRegex) cross =
        g_regex_new("^(\\w+(?:-\\w+){1,3}?)-(?:gcc|cc|clang)(?:-[\\d.]+)?$", 0, 0, NULL);
    FOR_EACH (const char, word, words) {
        if (*word == '-')
            break;
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(cross, path_name(memory, word), 0, &match))
            keep_with_value(choice, "--target",
                            arena_adopt(memory, g_match_info_fetch(match, 1), g_free), false);
    }
}

bool choose_flags(source_unit *unit, const compile_command *command, char *const *flags,
                  parser_flags *chosen)
{
    *chosen = (parser_flags){arena_list(unit->memory), arena_list(unit->memory)};
    if (command) {
        chooser from_database = {unit, command->folder, chosen};
        g_ptr_array_add(unit->inputs, (void *)command->database);
        choose_target(&from_database, command->words);
        if (!choose_from(&from_database, (char *const *)command->words->pdata, command->words->len))
            return false;
    }
    return choose_from(&(chooser){unit, NULL, chosen}, flags, g_strv_length((char **)flags));
}
