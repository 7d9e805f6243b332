#include "launcher/precompiled.h"

#include "base/paths.h"
#include "base/words.h"
#include "launcher/survey.h"

/* Returns the file called `name` of those that the compiler lists, or else the first. */
static const char *ask_for_header(workspace *work, GPtrArray *words, const char *name)
{
    const char *first = NULL;
    ADD_WORDS(words, "-MM");
    const GPtrArray *files = ask_for_dependencies(work, words, "/dev/null");
    for (guint i = 0; files && i < files->len; i++) {
        const char *path = files->pdata[i];
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        if (g_str_equal(path_name(work->memory, path), path_name(work->memory, name)))
            return path;
        first = first ? first : path;
    }
    return first;
}

/* A compiler takes NAME.gch or NAME.pch for NAME, also where there is no NAME. */
static bool is_only_precompiled(arena *memory, const command *given, const char *name)
{
    GPtrArray *folders = arena_list(memory);
    ADD_WORDS(folders, ".");
    g_ptr_array_extend(folders, given->quote_folders, NULL, NULL);
    g_ptr_array_extend(folders, given->folders, NULL, NULL);
    bool has_header = false, has_precompiled = false;
    FOR_EACH (const char, folder, folders) {
        const char *path = path_from(memory, folder, name);
        has_header |= g_file_test(path, G_FILE_TEST_EXISTS);
        has_precompiled |= g_file_test(arena_printf(memory, "%s.gch", path), G_FILE_TEST_EXISTS) ||
                           g_file_test(arena_printf(memory, "%s.pch", path), G_FILE_TEST_EXISTS);
    }
    return has_precompiled && !has_header;
}

static void find_by_name(workspace *work, command *given, const char *name)
{
    GPtrArray *words = command_for_questions(given, work->memory);
    ADD_WORDS(words, "-fpch-deps", "-fpch-preprocess");
    const char *header = ask_for_header(work, words, name);
    if (!header) /* clang has no such flag, and needs none */
        header = ask_for_header(work, command_for_questions(given, work->memory), name);
    guint position;
    if (header && g_ptr_array_find(given->flags, name, &position)) {
        given->flags->pdata[position] = (void *)header;
        given->forced_includes->pdata[0] = (void *)header;
    }
}

static void find_by_flag(workspace *work, command *given, const char *name)
{
    GPtrArray *words = command_for_questions(given, work->memory);
    ADD_WORDS(words, "-include-pch", given->precompiled);
    const char *header = ask_for_header(work, words, name);
    if (header) {
        g_ptr_array_insert(given->forced_includes, 0, (void *)header);
        g_ptr_array_insert(given->flags, 0, (void *)header);
        g_ptr_array_insert(given->flags, 0, (void *)"-include");
    }
}

/* A compiler uses a precompiled header only in place of the first. */
void find_precompiled_header(workspace *work, command *given)
{
    arena *memory = work->memory;
    const char *first = given->forced_includes->len > 0 ? given->forced_includes->pdata[0] : NULL;
    const char *stem = given->precompiled ? path_stem(memory, given->precompiled) : NULL;
    if (stem && !(first && g_str_equal(path_name(memory, first), stem)))
        find_by_flag(work, given, stem);
    else if (first && is_only_precompiled(memory, given, first))
        find_by_name(work, given, first);
}
