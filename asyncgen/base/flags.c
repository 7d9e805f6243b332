#include "base/flags.h"

#include "base/paths.h"
#include "base/words.h"

#include <string.h>

enum { DEEPEST_RESPONSE_FILE = 8, MOST_WORDS = 1000000 };

/* The first name that fits counts. One that ends in '*' is only the start of a flag. Any other flag
 * goes to the compiler alone, whose macros then show the parser what it has changed. */
static const struct {
    const char *names;
    unsigned traits;
} known_flags[] = {
    {"-D -U -iwithprefixbefore -iwithprefix", FLAG_KEEP | FLAG_VALUE},
    {"-include-pch", FLAG_VALUE},
    {"-I -idirafter -imacros -include -iprefix -iquote -isystem-after -isystem -ivfsoverlay",
     FLAG_KEEP | FLAG_VALUE | FLAG_PATH},
    {"-isysroot --sysroot", FLAG_ASK | FLAG_KEEP | FLAG_VALUE | FLAG_PATH},
    {"-target", FLAG_ASK | FLAG_KEEP | FLAG_VALUE},
    {"-B -specs --config", FLAG_ASK | FLAG_VALUE},

    /* Those that change a type or the language. */
    {"-std=* -ansi -O* -pthread -nostdinc -trigraphs -undef -m32 -m64 -mx32 -fblocks -fdeclspec "
     "-ffast-math -ffreestanding -fgnu89-inline -fms-extensions -fno-builtin* -fno-signed-char "
     "-fno-unsigned-char -fpic -fPIC -fshort-enums -fshort-wchar -fsigned-char -funsigned-char",
     FLAG_ASK | FLAG_KEEP},

    /* Output, warnings, debugging, assembling and linking. */
    {"-MF -MJ -MQ -MT -L -l -o -x -z -u -e -T -Xanalyzer -Xassembler -Xlinker -mllvm --param "
     "-aux-info -dumpbase-ext -dumpbase -dumpdir -serialize-diagnostics -wrapper",
     FLAG_VALUE},
    {"-c -E -S -M* -W* -w -C* -H -P -Q* -v -### -d* -pg -pipe -pedantic* -save-temps* -static* "
     "-shared* -no-pie -nostartfiles -rdynamic --analyze --coverage -fdump* -fplugin* "
     "-fsyntax-only -ftime*",
     0},
    {"-gcc-toolchain", FLAG_ASK | FLAG_VALUE},
    {"-g*", 0},
    {"-m*", FLAG_ASK | FLAG_MACHINE},
};

static const char *const long_spellings[][2] = {
    {"--assemble", "-S"},
    {"--compile", "-c"},
    {"--define-macro", "-D"},
    {"--dependencies", "-M"},
    {"--dumpbase", "-dumpbase"},
    {"--dumpdir", "-dumpdir"},
    {"--for-linker", "-Xlinker"},
    {"--imacros", "-imacros"},
    {"--include", "-include"},
    {"--include-directory", "-I"},
    {"--include-directory-after", "-idirafter"},
    {"--language", "-x"},
    {"--output", "-o"},
    {"--preprocess", "-E"},
    {"--serialize-diagnostics", "-serialize-diagnostics"},
    {"--shared", "-shared"},
    {"--specs", "-specs"},
    {"--static", "-static"},
    {"--target", "-target"},
    {"--undefine-macro", "-U"},
    {"--user-dependencies", "-MM"},
    {"--write-dependencies", "-MD"},
    {"--write-user-dependencies", "-MMD"},
};

typedef struct {
    arena *memory;
    const char *folder;
    GPtrArray *flags;
} flag_reader;

/* A flag with FLAG_VALUE has that only if it is joined. */
static compiler_flag look_up(arena *memory, const char *word)
{
    size_t head = strcspn(word, "=");
    for (size_t i = 0; word[1] == '-' && i < G_N_ELEMENTS(long_spellings); i++) {
        if (strlen(long_spellings[i][0]) == head && memcmp(word, long_spellings[i][0], head) == 0)
            return look_up(memory, arena_printf(memory, "%s%s", long_spellings[i][1],
                                                word + head + (word[head] == '=')));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(known_flags); i++) {
        unsigned traits = known_flags[i].traits;
        for (const char *name = known_flags[i].names; *name; name += strspn(name, "* ")) {
            size_t length = strcspn(name, "* ");
            const char *rest = strncmp(word, name, length) == 0 ? word + length : NULL;
            name += length;
            if (rest && word[1] == '-' && !strchr("=", *rest) && *name != '*')
                continue; /* a longer option that starts alike */
            if (rest && (traits & FLAG_VALUE)) {
                rest += *rest == '=' && !strchr("Ii", word[1]); /* there it means the sysroot */
                return (compiler_flag){arena_text(memory, word, length), *rest ? rest : NULL,
                                       .traits = traits};
            }
            if (rest && (*name == '*' || *rest == '\0'))
                return (compiler_flag){word, .traits = traits};
        }
    }
    return (compiler_flag){word, .traits = FLAG_ASK};
}

/* Compilers have more flags with a value than we know. An input exists, or is a source that is yet
 * to be generated; any other word must be such a value. */
static bool is_unknown_value(const flag_reader *in, const char *word)
{
    if (*word == '-' || g_str_has_suffix(word, ".c"))
        return false;
    const char *path = path_from(in->memory, in->folder, word);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_DIR);
}

static void read_words(const flag_reader *in, const GPtrArray *words);

/* Of the flags that go past the driver, only those about headers and macros matter to us. */
static void read_wrapped(const flag_reader *in, const GPtrArray *inner, compiler_flag wrapper)
{
    flag_reader own = {in->memory, in->folder, arena_list(in->memory)};
    read_words(&own, inner);
    FOR_EACH (compiler_flag, flag, own.flags) {
        bool is_for_preprocessor = flag->name && strchr("DUIiM", flag->name[1]);
        if (!is_for_preprocessor)
            continue;
        flag->position = wrapper.position;
        flag->word_count = wrapper.word_count;
        g_ptr_array_add(in->flags, flag);
    }
}

/* Returns the words that the flag at that position passes on, or NULL if it is no such flag. */
static GPtrArray *unwrap(arena *memory, const GPtrArray *words, compiler_flag *wrapper)
{
    const char *word = words->pdata[wrapper->position];
    if (g_str_has_prefix(word, "-Wp,")) {
        GPtrArray *inner = list_of_words(memory, split_text(memory, word, ",") + 1);
        if (inner->len > 1 && IS_ONE_OF(inner->pdata[0], "-MD", "-MMD"))
            g_ptr_array_insert(inner, 1, (void *)"-MF");
        return inner;
    }
    if (!IS_ONE_OF(word, "-Xclang", "-Xpreprocessor"))
        return NULL;
    GPtrArray *inner = arena_list(memory);
    for (guint i = wrapper->position; i + 1 < words->len && g_str_equal(words->pdata[i], word);
         i += 2)
        g_ptr_array_add(inner, words->pdata[i + 1]);
    wrapper->word_count = MAX(2 * inner->len, 1);
    return inner;
}

static void read_words(const flag_reader *in, const GPtrArray *words)
{
    for (guint position = 0; position < words->len;) {
        const char *word = words->pdata[position];
        const char *next = position + 1 < words->len ? words->pdata[position + 1] : NULL;
        bool is_input = word[0] != '-' || word[1] == '\0';
        compiler_flag *flag = ARENA_NEW(in->memory, compiler_flag);
        *flag = is_input ? (compiler_flag){.value = word} : look_up(in->memory, word);
        flag->position = position;
        flag->word_count = 1;
        const GPtrArray *inner = unwrap(in->memory, words, flag);
        bool may_have_value = !is_input && !inner && !flag->value && next;
        bool is_unknown = (flag->traits & FLAG_ASK) && !(flag->traits & FLAG_KEEP);
        if (may_have_value &&
            ((flag->traits & FLAG_VALUE) || (is_unknown && is_unknown_value(in, next)))) {
            flag->value = next;
            flag->word_count = 2;
        }
        if (inner)
            read_wrapped(in, inner, *flag);
        else
            g_ptr_array_add(in->flags, flag);
        position += flag->word_count;
    }
}

GPtrArray *read_flags(arena *memory, const GPtrArray *words, const char *folder)
{
    flag_reader in = {memory, folder, arena_list(memory)};
    read_words(&in, words);
    return in.flags;
}

void add_flag(GPtrArray *words, const compiler_flag *flag)
{
    ADD_WORDS(words, flag->name, flag->value);
}

/* ---- Response files ---- */

typedef struct {
    arena *memory;
    diagnostics *log;
    const char *folder;
    GPtrArray *words, *files;
} expansion;

static bool expand(const expansion *out, const GPtrArray *given, int depth)
{
    FOR_EACH (char, word, given) {
        if (*word != '@') {
            g_ptr_array_add(out->words, word);
            continue;
        }
        const char *path = path_from(out->memory, out->folder, word + 1);
        g_autofree char *text = NULL;
        g_autoptr(GError) error = NULL;
        GPtrArray *inner = arena_list(out->memory);
        const char *fault = depth == DEEPEST_RESPONSE_FILE || out->words->len > MOST_WORDS
                                ? "response files may nest 8 deep, and hold a million flags"
                            : !g_file_get_contents(path, &text, NULL, &error) ? error->message
                            : !split_words(out->memory, g_strdelimit(text, "\r", ' '), inner)
                                ? "a quote is never closed"
                                : NULL;
        if (fault) {
            report_error(out->log, NOWHERE, "cannot read the flags in '%s': %s", path, fault);
            return false;
        }
        g_ptr_array_add(out->files, (void *)path);
        if (!expand(out, inner, depth + 1))
            return false;
    }
    return true;
}

bool expand_response_files(arena *memory, diagnostics *log, const char *folder,
                           const GPtrArray *given, GPtrArray *words, GPtrArray *files)
{
    return expand(&(expansion){memory, log, folder, words, files}, given, 0);
}
