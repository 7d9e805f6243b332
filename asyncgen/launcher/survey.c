#include "launcher/survey.h"

#include "annotation/prose.h"
#include "base/paths.h"
#include "base/words.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

static const char generated_suffix[] = ".async.h";

typedef struct {
    arena *memory;
    const command *given;
    survey found;
    GHashTable *seen;       /* files by their identity, and names that have been searched for */
    GHashTable *tags;       /* word -> whether it resembles an annotation */
    GPtrArray *texts;       /* char: of the files */
    GPtrArray *macros;      /* char: those that stand for a header's name */
    bool needs_compiler;    /* to say which files are read */
    bool lacks_precompiled; /* a header is on the path only in gcc's precompiled form */
} surveyor;

/* ---- Annotations ---- */

/* Documentation has thousands of tags, but few different ones. */
static bool has_likely_tag(surveyor *in, const char *text, size_t length)
{
    for (const char *at = text; (at = memchr(at, '@', length - (size_t)(at - text)));) {
        at += 1 + MIN(strspn(at + 1, " \t"), length - (size_t)(at + 1 - text));
        char word[32];
        g_snprintf(word, sizeof word, "@%.*s", (int)identifier_length(at), at);
        void *verdict;
        if (!g_hash_table_lookup_extended(in->tags, word, NULL, &verdict)) {
            verdict = GINT_TO_POINTER(resembles_annotation(in->memory, word));
            g_hash_table_insert(in->tags, arena_text(in->memory, word, strlen(word)), verdict);
        }
        if (verdict || (*at & 0x80))
            return true;
    }
    return has_other_at_sign(text, length);
}

/* It tries whatever may open a comment, since to tell literals apart takes the version of C. */
static bool has_annotation(surveyor *in, const char *text, size_t length)
{
    if (memmem(text, length, "ASYNC_PROXY", strlen("ASYNC_PROXY")))
        return true;
    if (!has_likely_tag(in, text, length))
        return false;
    const source_file file = {"", text, length, NULL};
    const char *end = text + length, *line_end = text, *block_end = text; /* of one with no tag */
    for (const char *at = text; (at = memchr(at, '/', (size_t)(end - at))); at++) {
        bool is_line = at[1] == '/';
        const char **untagged_end = is_line ? &line_end : &block_end;
        if ((!is_line && at[1] != '*') || at + strlen("/**/") <= *untagged_end)
            continue;
        span comment = {&file, (size_t)(at - text), (size_t)(skip_token(at, end) - at)};
        if (!has_likely_tag(in, at, comment.length))
            *untagged_end = at + comment.length;
        else if (is_line || find_annotations(in->memory, comment, NULL)->len > 0)
            return true; /* what a line comment means depends on those around it */
    }
    return false;
}

/* ---- Finding files ---- */

static const char *file_in(arena *memory, const char *folder, const char *name)
{
    const char *path = g_str_equal(folder, ".") ? name : path_from(memory, folder, name);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? path : NULL;
}

/* A link to a file has other neighbours, so it counts as another. */
static const char *identity_of(arena *memory, const char *path)
{
    struct stat file, folder;
    return stat(path, &file) == 0 && stat(path_folder(memory, path), &folder) == 0
               ? arena_printf(memory, "%ju %ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                              (uintmax_t)folder.st_ino)
               : "";
}

static void add_file(surveyor *in, const char *path)
{
    if (g_hash_table_add(in->seen, (void *)identity_of(in->memory, path)))
        g_ptr_array_add(in->found.files, (void *)path);
}

static bool is_systems(const char *path)
{
    return g_str_has_prefix(path, "/usr/include");
}

/* Returns a list of the files of that name on the include path. */
static const GPtrArray *search(const surveyor *in, const char *name, bool is_quoted)
{
    const command *given = in->given;
    const GPtrArray *const lists[] = {given->quote_folders, given->folders, given->system_folders};
    GPtrArray *paths = arena_list(in->memory);
    for (size_t i = is_quoted ? 0 : 1; i < G_N_ELEMENTS(lists); i++) {
        FOR_EACH (const char, folder, lists[i]) {
            if (lists[i] != given->system_folders || !is_systems(folder))
                ADD_WORDS(paths, file_in(in->memory, folder, name));
        }
    }
    return paths;
}

/* One whose source is not found is left to the compiler: its #include may not be compiled. */
static void want_header(surveyor *in, const char *name, const char *folder)
{
    const char *source_name =
        arena_printf(in->memory, "%.*s.c", (int)(strlen(name) - strlen(generated_suffix)), name);
    const char *source = file_in(in->memory, folder, source_name);
    const GPtrArray *others = search(in, source_name, true);
    source = source || others->len == 0 ? source : others->pdata[0];
    in->found.includes_runtime = true;
    if (source) {
        wanted_header *wanted = ARENA_NEW(in->memory, wanted_header);
        *wanted = (wanted_header){name, source};
        g_ptr_array_add(in->found.headers, wanted);
    }
}

static void follow(surveyor *in, const char *name, const char *folder, bool is_quoted, bool is_next)
{
    if (g_str_has_suffix(name, generated_suffix)) {
        want_header(in, name, folder);
        return;
    }
    /* Generated code is included by a launcher that runs this one. */
    if (g_str_has_prefix(name, "asyncrt") || g_str_has_suffix(name, ".async.c")) {
        in->found.includes_runtime = true;
        return;
    }
    const char *path =
        (is_quoted && !is_next) || *name == '/' ? file_in(in->memory, folder, name) : NULL;
    if (path)
        add_file(in, path);
    if (path ||
        !g_hash_table_add(in->seen, arena_printf(in->memory, "%d%d%s", is_quoted, is_next, name)))
        return;
    const GPtrArray *paths = search(in, name, is_quoted);
    FOR_EACH (const char, each, paths) {
        if (each_index == 0 || is_next)
            add_file(in, each);
        else /* the compiler's order is not always that of the flags */
            in->needs_compiler |= !g_str_equal(identity_of(in->memory, each),
                                               identity_of(in->memory, paths->pdata[0]));
    }
    const char *precompiled = arena_printf(in->memory, "%s.gch", name);
    in->lacks_precompiled |=
        is_quoted && paths->len == 0 &&
        (file_in(in->memory, folder, precompiled) || search(in, precompiled, true)->len > 0);
}

/* ---- Directives ---- */

static const char *skip_space(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\f\v");
        const char *close = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (close)
            at = close + 2;
        else if (strncmp(at, "\\\n", 2) == 0 || strncmp(at, "\\\r\n", 3) == 0)
            at = strchr(at, '\n') + 1;
        else
            return at;
    }
}

/* Only a comment or a byte order mark may come before it. */
static bool starts_line(const char *text, const char *at)
{
    while (at > text && strchr(" \t\f\v", at[-1]))
        at--;
    return at == text || strchr("\n\r/\xBF", at[-1]);
}

static void read_directive(surveyor *in, const char *at, const char *folder)
{
    at = skip_space(at);
    if (strncmp(at, "include", strlen("include")) != 0 &&
        strncmp(at, "import", strlen("import")) != 0)
        return;
    bool is_next = strncmp(at, "include_next", strlen("include_next")) == 0;
    at = skip_space(at + identifier_length(at));
    size_t macro = identifier_length(at);
    if (*at == '"' || *at == '<')
        follow(in, arena_text(in->memory, at + 1, strcspn(at + 1, *at == '"' ? "\"\n" : ">\n")),
               folder, *at == '"', is_next);
    else if (macro > 0 && *skip_space(at + macro) == '(')
        in->needs_compiler = true;
    else if (macro > 0)
        g_ptr_array_add(in->macros, arena_text(in->memory, at, macro));
}

static void read_file(surveyor *in, const char *path, const char *folder)
{
    char *text;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return; /* the compiler will say why */
    g_ptr_array_add(in->texts, arena_adopt(in->memory, text, g_free));
    in->found.is_annotated = in->found.is_annotated || has_annotation(in, text, length);
    for (const char *at = text; (at = memchr(at, '#', length - (size_t)(at - text))); at++) {
        if (starts_line(text, at))
            read_directive(in, at + 1, folder);
    }
}

/* ---- What only the compiler knows ---- */

/* Most such lines are for a header that the user might supply, and has not. */
static bool is_defined(const surveyor *in, const char *macro)
{
    FOR_EACH (const char, flag, in->given->flags) {
        if (strstr(flag, macro))
            return true;
    }
    FOR_EACH (const char, text, in->texts) {
        for (const char *at = text; (at = strstr(at, "define"));) {
            at = skip_space(at + strlen("define"));
            if (strncmp(at, macro, strlen(macro)) == 0)
                return true;
        }
    }
    return false;
}

GPtrArray *ask_for_dependencies(workspace *work, GPtrArray *words, const char *source)
{
    GPtrArray *names = arena_list(work->memory);
    const char *answer = workspace_path(work, "dependencies");
    g_autofree char *rule = NULL;
    ADD_WORDS(words, "-MG", "-MF", answer, "-MT", "object", "-xc", source);
    if (!answer || workspace_run(work, words, "/dev/null", "/dev/null") != 0 ||
        !g_file_get_contents(answer, &rule, NULL, NULL) || strpbrk(rule, "$'\"") ||
        !split_words(work->memory, rule, names) || names->len == 0)
        return NULL;
    g_ptr_array_remove_index(names, 0);
    return names;
}

static void ask_compiler(surveyor *in, workspace *work, const char *path, const char *folder)
{
    GPtrArray *words = command_for_questions(in->given, in->memory);
    ADD_WORDS(words, "-M", "-iquote", folder);
    if (in->lacks_precompiled)
        ADD_WORDS(words, "-fpch-deps", "-fpch-preprocess");
    const GPtrArray *names = ask_for_dependencies(work, words, path);
    if (!names) {
        in->found.is_annotated = true; /* the generator finds out */
        return;
    }
    FOR_EACH (const char, name, names) {
        if (!is_systems(name))
            follow(in, name, g_file_test(name, G_FILE_TEST_EXISTS) ? "." : folder, true, false);
    }
}

survey survey_source(workspace *work, const command *given, const char *path, const char *folder)
{
    arena *memory = work->memory;
    surveyor in = {memory,
                   given,
                   {false, false, arena_list(memory), arena_list(memory)},
                   arena_table(memory),
                   arena_table(memory),
                   arena_list(memory),
                   arena_list(memory),
                   given->has_other_folders,
                   false};
    const GPtrArray *files = in.found.files;
    add_file(&in, path);
    FOR_EACH (const char, name, given->forced_includes)
        follow(&in, name, ".", true, false);
    guint next = 0;
    for (; next < files->len; next++)
        read_file(&in, files->pdata[next],
                  next == 0 ? folder : path_folder(memory, files->pdata[next]));

    FOR_EACH (const char, macro, in.macros)
        in.needs_compiler = in.needs_compiler || is_defined(&in, macro);
    if (in.needs_compiler || in.lacks_precompiled)
        ask_compiler(&in, work, path, folder);
    for (; next < files->len; next++)
        read_file(&in, files->pdata[next], path_folder(memory, files->pdata[next]));
    return in.found;
}
