/* Chooses the header that the generated one includes for a type. The file that holds the
 * declaration is often internal, like <bits/types.h>, so this follows the chain of #includes
 * back towards the source. */
#include "scan/scanner.h"

#include "base/paths.h"

void note_inclusion(scanner *scan, CXCursor directive)
{
    CXFile included = clang_getIncludedFile(directive), includer = file_of_cursor(directive);
    if (!included || included == scan->main_file ||
        g_hash_table_contains(scan->inclusions, included))
        return;

    inclusion *entry = ARENA_NEW(scan->memory, inclusion);
    entry->includer = includer;
    entry->is_in_system_header = is_in_system(scan, clang_getCursorLocation(directive));
    entry->header.spelling = take_string(scan->memory, clang_getCursorSpelling(directive));
    g_hash_table_insert(scan->inclusions, included, entry);
    if (entry->is_in_system_header)
        return;

    const char *path = take_string(scan->memory, clang_getFileName(included));
    if (!includer) { /* -include */
        entry->header.path = path;
        return;
    }
    const source_file *source = file_of(scan, includer)->source;
    span end = span_at(scan, clang_getRangeEnd(clang_getCursorExtent(directive)));
    entry->header.is_angled = end.offset > 0 && source->text[end.offset - 1] == '>';

    g_autofree char *beside =
        g_build_filename(path_folder(scan->memory, source->path), entry->header.spelling, NULL);
    if (!entry->header.is_angled && g_file_test(beside, G_FILE_TEST_EXISTS))
        entry->header.path = path;
}

void note_own_bool(scanner *scan, CXCursor declaration)
{
    if (is_in_system(scan, clang_getCursorLocation(declaration)))
        return;
    CXFile file = file_of_cursor(declaration);
    for (inclusion *entry; (entry = g_hash_table_lookup(scan->inclusions, file));
         file = entry->includer)
        entry->header.has_own_bool = true;
}

/* Returns the outermost system header on the way to `file`, else the outermost one that can be
 * included twice, else NULL: then whoever includes the generated header must supply the type. */
static inclusion *choose_header(scanner *scan, CXFile file, bool is_system)
{
    inclusion *chosen = NULL;
    for (inclusion *entry; (entry = g_hash_table_lookup(scan->inclusions, file));
         file = entry->includer) {
        if (entry->is_in_system_header)
            continue;
        if (is_system)
            return entry;
        if (clang_isFileMultipleIncludeGuarded(scan->translation, file))
            chosen = entry;
    }
    return chosen;
}

bool need_header_of(scanner *scan, CXCursor declaration, type_needs *needs)
{
    CXFile file = file_of_cursor(declaration);
    if (file == scan->main_file)
        return false;
    if (!file || is_builtin_file(scan, file))
        return true;
    bool is_system = is_in_system(scan, clang_getCursorLocation(declaration));
    inclusion *chosen = choose_header(scan, file, is_system);
    if (chosen)
        g_ptr_array_add(needs->headers, &chosen->header);
    return true;
}
