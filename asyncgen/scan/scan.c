/* One walk over everything at file scope. System headers give only the names that they take. */
#include "scan/scan.h"
#include "scan/scanner.h"

#include "base/paths.h"
#include "base/words.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    scanner scan;
    GHashTable *own_files; /* CXFile -> c_file, or NULL for a built-in file */
    GArray *definitions;   /* CXCursor: those that are the source's, or may be annotated */
} walker;

/* Returns the file, having read its comments; or NULL if it is not the user's. */
static c_file *enter_file(walker *walk, CXFile file)
{
    void *known;
    if (!file || g_hash_table_lookup_extended(walk->own_files, file, NULL, &known))
        return file ? known : NULL;

    c_file *code = is_builtin_file(&walk->scan, file) ? NULL : file_of(&walk->scan, file);
    g_hash_table_insert(walk->own_files, file, code);
    if (code) {
        read_tokens(&walk->scan, file);
        g_ptr_array_add(walk->scan.unit->files, code);
    }
    return code;
}

static name_use use_of(scanner *scan, CXCursor cursor)
{
    if (cursor.kind != CXCursor_FunctionDecl || clang_isCursorDefinition(cursor))
        return NAME_TAKEN;
    CXType result = clang_getCursorResultType(cursor);
    const char *spelled = take_string(scan->memory, clang_getTypeSpelling(result));
    return IS_ONE_OF(spelled, "async_future *", "struct async_future *", "async_status")
               ? NAME_PROTOTYPE
               : NAME_TAKEN;
}

static enum CXChildVisitResult note_names(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    scanner *scan = data;
    if (cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_UnionDecl ||
        cursor.kind == CXCursor_TypedefDecl)
        g_hash_table_add(scan->unit->type_names,
                         take_string(scan->memory, clang_getCursorSpelling(cursor)));
    switch (cursor.kind) {
    case CXCursor_EnumDecl:
    case CXCursor_StructDecl:
    case CXCursor_UnionDecl:
        return CXChildVisit_Recurse;
    case CXCursor_FunctionDecl:
    case CXCursor_VarDecl:
    case CXCursor_TypedefDecl:
    case CXCursor_EnumConstantDecl:
    case CXCursor_MacroDefinition: {
        char *name = take_string(scan->memory, clang_getCursorSpelling(cursor));
        if (unit_name_use(scan->unit, name) != NAME_TAKEN)
            g_hash_table_insert(scan->unit->names, name, GINT_TO_POINTER(use_of(scan, cursor)));
        if (cursor.kind == CXCursor_FunctionDecl)
            g_hash_table_add(scan->prototypes, name);
        if (cursor.kind == CXCursor_MacroDefinition)
            g_hash_table_add(scan->unit->macros, name);
        if (IS_ONE_OF(name, "bool", "true"))
            note_own_bool(scan, cursor);
        return CXChildVisit_Continue;
    }
    default:
        return CXChildVisit_Continue;
    }
}

static enum CXChildVisitResult note_references(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    walker *walk = data;
    if (cursor.kind == CXCursor_UnaryExpr) /* sizeof and _Alignof run nothing */
        return CXChildVisit_Continue;
    if (cursor.kind == CXCursor_MemberRefExpr &&
        clang_getCanonicalType(clang_getCursorType(cursor)).kind == CXType_Pointer)
        g_hash_table_add(walk->scan.members,
                         take_string(walk->scan.memory, clang_getCursorSpelling(cursor)));
    bool is_proxy = unwrap_proxy(&walk->scan, &cursor);
    if (cursor.kind != CXCursor_DeclRefExpr ||
        clang_getCursorReferenced(cursor).kind != CXCursor_FunctionDecl)
        return CXChildVisit_Recurse;

    CXFile file;
    CXSourceLocation location = clang_getCursorLocation(cursor);
    clang_getFileLocation(location, &file, NULL, NULL, NULL);
    const c_file *code = enter_file(walk, file);
    if (code) {
        c_reference *reference = ARENA_NEW(walk->scan.memory, c_reference);
        reference->name = take_string(walk->scan.memory, clang_getCursorSpelling(cursor));
        reference->where = span_at(&walk->scan, location);
        reference->is_proxy = is_proxy;
        g_ptr_array_add(code->references, reference);
        if (is_proxy)
            g_hash_table_add(walk->scan.unit->proxied_names, (void *)reference->name);
    }
    return CXChildVisit_Continue;
}

static void read_declaration(walker *walk, c_file *code, CXCursor cursor)
{
    scanner *scan = &walk->scan;
    c_function *function = NULL;
    if (cursor.kind == CXCursor_FunctionDecl) {
        bool is_definition = clang_isCursorDefinition(cursor);
        if (is_definition || code->comments->len > 0)
            function = read_function(scan, cursor);
        if (is_definition)
            g_hash_table_insert(scan->unit->definitions, (void *)function->name, function);
        if (is_definition && (code->source == scan->unit->source || code->comments->len > 0))
            g_array_append_val(walk->definitions, cursor);
        if (is_definition && code->source == scan->unit->source)
            g_ptr_array_add(scan->unit->own_functions, function);
    }
    if (cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_VarDecl)
        clang_visitChildren(cursor, note_references, walk);
    if (code->comments->len == 0)
        return;

    c_declaration *declaration = ARENA_NEW(scan->memory, c_declaration);
    *declaration = (c_declaration){extent_of(scan, cursor),
                                   span_at(scan, clang_getCursorLocation(cursor)), function, false};
    g_ptr_array_add(code->declarations, declaration);
}

/* Of a generated function, whose name is still free: see translation.c. */
static bool is_stand_in(scanner *scan, CXCursor cursor)
{
    return cursor.kind == CXCursor_FunctionDecl && clang_Cursor_getNumArguments(cursor) == 0 &&
           clang_Cursor_isVariadic(cursor) && is_builtin_file(scan, file_of_cursor(cursor));
}

static enum CXChildVisitResult read_top_level(CXCursor cursor, CXCursor parent, void *data)
{
    walker *walk = data;
    scanner *scan = &walk->scan;
    if (is_stand_in(scan, cursor))
        return CXChildVisit_Continue;
    if (cursor.kind == CXCursor_InclusionDirective) {
        note_inclusion(scan, cursor);
        CXFile file = clang_getIncludedFile(cursor);
        if (file && !is_in_system(scan, clang_getLocationForOffset(scan->translation, file, 0)))
            enter_file(walk, file);
    } else if (clang_isDeclaration(cursor.kind) &&
               !is_in_system(scan, clang_getCursorLocation(cursor))) {
        c_file *code = enter_file(walk, file_of_cursor(cursor));
        if (code)
            read_declaration(walk, code, cursor);
    }
    if (note_names(cursor, parent, scan) == CXChildVisit_Recurse)
        clang_visitChildren(cursor, note_names, scan);
    return CXChildVisit_Continue;
}

/* In `struct point f(void)` the struct may be declared too; the function comes first. */
static int compare_declarations(const void *left, const void *right)
{
    const c_declaration *a = *(c_declaration *const *)left, *b = *(c_declaration *const *)right;
    int order = compare_offsets(a->extent.offset, b->extent.offset);
    return order != 0 ? order : (b->function != NULL) - (a->function != NULL);
}

static int compare_references(const void *left, const void *right)
{
    const c_reference *a = *(c_reference *const *)left, *b = *(c_reference *const *)right;
    int order = compare_offsets(a->where.offset, b->where.offset);
    return order != 0 ? order : g_strcmp0(a->name, b->name);
}

/* Generated headers are never read, so a change in one changes nothing here. */
static void note_input(CXFile file, CXSourceLocation *stack, unsigned depth, void *data)
{
    (void)stack, (void)depth;
    scanner *scan = data;
    char *path = take_string(scan->memory, clang_getFileName(file));
    const char *own =
        arena_printf(scan->memory, "/%s.async.h", path_stem(scan->memory, scan->unit->path));
    scan->unit->includes_own_header |= g_str_has_suffix(path, own);
    if (g_str_has_suffix(path, ".async.h"))
        scan->unit->includes_generated = true;
    else if (!g_str_has_prefix(path, BUILTIN_FOLDER))
        g_ptr_array_add(scan->unit->inputs, path);
}

/* The inode, or 0 for a file that exists only in memory. */
static guint hash_file(const void *file)
{
    CXFileUniqueID id = {{0}};
    clang_getFileUniqueID((CXFile)file, &id);
    return (guint)id.data[1];
}

/* A newer libclang has a CXFile for each path by which a file is reached. */
static gboolean is_same_file(const void *left, const void *right)
{
    return left == right ||
           (hash_file(left) != 0 && clang_File_isEqual((CXFile)left, (CXFile)right));
}

static bool read_translation(source_unit *unit, CXTranslationUnit translation,
                             const parser_flags *flags)
{
    g_autoptr(GHashTable) files = g_hash_table_new(hash_file, is_same_file);
    g_autoptr(GHashTable) own_files = g_hash_table_new(hash_file, is_same_file);
    g_autoptr(GHashTable) system_files = g_hash_table_new(hash_file, is_same_file);
    g_autoptr(GHashTable) inclusions = g_hash_table_new(hash_file, is_same_file);
    g_autoptr(GHashTable) records = cursor_table_new();
    g_autoptr(GHashTable) enums = cursor_table_new();
    g_autoptr(GHashTable) prototypes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) definitions = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    walker walk = {
        .scan = {unit, unit->memory, translation, clang_getFile(translation, unit->path), files,
                 inclusions, records, enums, G_QUEUE_INIT, prototypes, arena_table(unit->memory),
                 arena_table(unit->memory), system_files, flags->include_folders, flags->view},
        .own_files = own_files,
        .definitions = definitions,
    };
    if (!read_parse_errors(&walk.scan, flags->reads_only_declarations))
        return false;

    unit->source = file_of(&walk.scan, walk.scan.main_file)->source;
    enter_file(&walk, walk.scan.main_file);
    clang_visitChildren(clang_getTranslationUnitCursor(translation), read_top_level, &walk);
    if (!flags->reads_only_declarations)
        read_bodies(&walk.scan, definitions);
    finish_types(&walk.scan);
    clang_getInclusions(translation, note_input, &walk.scan);
    FOR_EACH (c_file, code, unit->files) {
        g_ptr_array_sort(code->declarations, compare_declarations);
        g_ptr_array_sort(code->references, compare_references);
    }
    return true;
}

static bool parse_and(source_unit *unit, const compile_command *command,
                      const scan_settings *settings, const char *epilogue,
                      bool (*read)(source_unit *unit, CXTranslationUnit translation,
                                   const parser_flags *flags))
{
    parser_flags chosen;
    if (!choose_flags(unit, command, settings, &chosen))
        return false;
    CXIndex index = clang_createIndex(0, 0);
    guard_stack(unit);
    CXTranslationUnit translation = parse_source(unit, index, &chosen, epilogue);
    bool is_usable = translation && read(unit, translation, &chosen);
    clang_disposeTranslationUnit(translation);
    clang_disposeIndex(index);
    return is_usable;
}

bool scan_unit(source_unit *unit, const compile_command *command, const scan_settings *settings)
{
    return parse_and(unit, command, settings, NULL, read_translation);
}

/* ---- Conditions. Generated code can test one only after the source, so that is where we ask. ----
 */

typedef struct {
    source_unit *unit;
    GPtrArray *answered;
} condition_reader;

static enum CXChildVisitResult read_answer(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    const condition_reader *in = data;
    static const char prefix[] = "ASYNCGEN_ANSWER_";
    const char *name = cursor.kind == CXCursor_MacroDefinition
                           ? take_string(in->unit->memory, clang_getCursorSpelling(cursor))
                           : "";
    char *rest = NULL;
    unsigned long number =
        g_str_has_prefix(name, prefix) ? strtoul(name + strlen(prefix), &rest, 10) : G_MAXUINT;
    if (rest && number < in->unit->conditions->len) {
        c_condition *condition = in->unit->conditions->pdata[number];
        condition->holds = g_str_equal(rest, "_YES");
        g_ptr_array_add(in->answered, condition);
    }
    return CXChildVisit_Continue;
}

static bool read_answers(source_unit *unit, CXTranslationUnit translation,
                         const parser_flags *flags)
{
    (void)flags;
    condition_reader in = {unit, arena_list(unit->memory)};
    clang_visitChildren(clang_getTranslationUnitCursor(translation), read_answer, &in);
    unit->conditions = in.answered;
    return true;
}

void scan_conditions(source_unit *unit, const compile_command *command,
                     const scan_settings *settings)
{
    g_autoptr(GString) questions = g_string_new(NULL);
    FOR_EACH (const c_condition, condition, unit->conditions)
        g_string_append_printf(questions,
                               "#if %s\n#define ASYNCGEN_ANSWER_%u_YES\n"
                               "#elif !(%s)\n#define ASYNCGEN_ANSWER_%u_NO\n#endif\n",
                               condition->test, condition_index, condition->test, condition_index);
    if (questions->len > 0)
        parse_and(unit, command, settings, questions->str, read_answers);
}
