#include "scan/scanner.h"

#include "base/words.h"

#include <string.h>

char *take_string(arena *memory, CXString string)
{
    const char *text = clang_getCString(string);
    char *copy = text ? arena_text(memory, text, strlen(text)) : arena_text(memory, "", 0);
    clang_disposeString(string);
    return copy;
}

c_file *file_of(scanner *scan, CXFile file)
{
    c_file *known = g_hash_table_lookup(scan->files, file);
    if (known)
        return known;

    size_t length = 0;
    const char *text = clang_getFileContents(scan->translation, file, &length);
    const char *path = take_string(scan->memory, clang_getFileName(file));
    if (file != scan->main_file && g_str_has_prefix(path, "./"))
        path += strlen("./");
    known = ARENA_NEW(scan->memory, c_file);
    *known = (c_file){
        .source = source_file_new(scan->memory, path, text ? text : "", text ? length : 0),
        .comments = arena_list(scan->memory),
        .conditions = arena_list(scan->memory),
        .heads = arena_list(scan->memory),
        .declarations = arena_list(scan->memory),
        .references = arena_list(scan->memory),
    };
    g_hash_table_insert(scan->files, file, known);
    return known;
}

bool is_builtin_file(scanner *scan, CXFile file)
{
    return g_str_has_prefix(take_string(scan->memory, clang_getFileName(file)), BUILTIN_FOLDER);
}

bool mentions_annotation(const char *text)
{
    static GRegex *mention;
    if (!mention)
        mention =
            g_regex_new("@(async|durable|event|listener|parallel|scheduled|share_?type)(?![\\w:])",
                        G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return g_regex_match(mention, text, 0, NULL);
}

/* Builds mark a project's own headers as the system's, to precompile them or to hide warnings. */
static bool is_users_after_all(scanner *scan, CXFile file)
{
    const char *path = take_string(scan->memory, clang_getFileName(file));
    if (!scan->view)
        return false;
    FOR_EACH (const char, folder, scan->view->folders) {
        if (g_str_has_prefix(path, folder) && path[strlen(folder)] == '/')
            return false;
    }
    const char *text = clang_getFileContents(scan->translation, file, NULL);
    return text && mentions_annotation(text);
}

bool is_in_system(scanner *scan, CXSourceLocation location)
{
    if (!clang_Location_isInSystemHeader(location))
        return false;
    CXFile file;
    void *known;
    clang_getExpansionLocation(location, &file, NULL, NULL, NULL);
    if (!g_hash_table_lookup_extended(scan->system_files, file, NULL, &known)) {
        known = GINT_TO_POINTER(!file || !is_users_after_all(scan, file));
        g_hash_table_insert(scan->system_files, file, known);
    }
    return known;
}

CXFile file_of_cursor(CXCursor cursor)
{
    CXFile file;
    clang_getExpansionLocation(clang_getCursorLocation(cursor), &file, NULL, NULL, NULL);
    return file;
}

span span_at(scanner *scan, CXSourceLocation location)
{
    CXFile file;
    unsigned offset;
    clang_getFileLocation(location, &file, NULL, NULL, &offset);
    if (!file)
        return NOWHERE;
    const source_file *source = file_of(scan, file)->source;
    size_t start = MIN(offset, source->length);
    size_t length = identifier_length(source->text + start);
    return (span){source, start, MAX(length, 1)};
}

span extent_of(scanner *scan, CXCursor declaration)
{
    CXFile file = file_of_cursor(declaration), start_file, end_file;
    if (!file || is_in_system(scan, clang_getCursorLocation(declaration)))
        return NOWHERE;
    CXSourceRange range = clang_getCursorExtent(declaration);
    unsigned start, end;
    clang_getExpansionLocation(clang_getRangeStart(range), &start_file, NULL, NULL, &start);
    clang_getExpansionLocation(clang_getRangeEnd(range), &end_file, NULL, NULL, &end);
    if (start_file != file)
        clang_getExpansionLocation(clang_getCursorLocation(declaration), NULL, NULL, NULL, &start);
    return (span){file_of(scan, file)->source, start,
                  end_file == file && end > start ? end - start : 1};
}

typedef struct {
    CXCursor names[2];
    int count;
} first_names;

static enum CXChildVisitResult find_first_names(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    first_names *found = data;
    if (cursor.kind == CXCursor_UnexposedExpr)
        return CXChildVisit_Recurse;
    if (cursor.kind != CXCursor_DeclRefExpr)
        return CXChildVisit_Break;
    found->names[found->count++] = cursor;
    return found->count == 2 ? CXChildVisit_Break : CXChildVisit_Continue;
}

bool unwrap_proxy(scanner *scan, CXCursor *expression)
{
    first_names found = {0};
    if (expression->kind == CXCursor_ConditionalOperator)
        clang_visitChildren(*expression, find_first_names, &found);
    if (found.count < 2 ||
        clang_getCursorReferenced(found.names[1]).kind != CXCursor_FunctionDecl ||
        !g_str_equal(take_string(scan->memory, clang_getCursorSpelling(found.names[0])),
                     "async_proxy_mark"))
        return false;
    *expression = found.names[1];
    return true;
}
