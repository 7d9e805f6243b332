/* Runs libclang on a source.
 *
 * A source may include generated headers, its own too, which on a clean build do not exist and
 * later may be stale. Each is replaced by a stub in memory, so the result never depends on them.
 * The functions that they would declare are then implicit, or in C23 get a stand-in. */
#include "scan/scanner.h"

#include "base/embedded.h"
#include "base/paths.h"

#include <stdlib.h>
#include <string.h>

#define PARSER_HEADER (BUILTIN_FOLDER "/parser.h")

static const char generated_suffix[] = ".async.h";

typedef struct {
    arena *memory;
    GArray *files;            /* struct CXUnsavedFile */
    GHashTable *paths;        /* of those files */
    GHashTable *answered;     /* the parser's messages about undeclared functions */
    const char *clang_folder; /* of the real compiler; or NULL */
} overlay;

static void add_file(overlay *files, const char *path, const char *text, size_t length)
{
    struct CXUnsavedFile file = {path, text, length};
    if (g_hash_table_add(files->paths, (void *)path))
        g_array_append_val(files->files, file);
}

static void add_stub(overlay *files, const char *path)
{
    const char *stub = embedded_text("stub.h.in");
    add_file(files, path, stub, strlen(stub));
}

static void add_stub_named(overlay *files, const char *name)
{
    add_stub(files, g_path_is_absolute(name)
                        ? name
                        : arena_printf(files->memory, BUILTIN_FOLDER "/%s", name));
}

/* A guess that saves a second parse for most sources. A wrong one does no harm. */
static void stub_likely_headers(overlay *files, const char *text)
{
    for (const char *at = strstr(text, generated_suffix); at; at = strstr(at, generated_suffix)) {
        const char *start = at;
        while (start > text && !strchr("\"<\n ", start[-1]))
            start--;
        at += strlen(generated_suffix);
        if (*at == '"' || *at == '>')
            add_stub_named(files, arena_text(files->memory, start, (size_t)(at - start)));
    }
}

/* A newer clang has headers that libclang lacks. */
static void borrow_header(overlay *files, const char *name)
{
    char *text;
    size_t length;
    if (files->clang_folder &&
        g_file_get_contents(path_from(files->memory, files->clang_folder, name), &text, &length,
                            NULL))
        add_file(files, arena_printf(files->memory, BUILTIN_FOLDER "/%s", name),
                 arena_adopt(files->memory, text, g_free), length);
}

static enum CXChildVisitResult supply_included_header(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    overlay *files = data;
    if (cursor.kind != CXCursor_InclusionDirective)
        return CXChildVisit_Continue;
    const char *name = take_string(files->memory, clang_getCursorSpelling(cursor));
    CXFile found = clang_getIncludedFile(cursor);
    bool is_generated = g_str_has_suffix(name, generated_suffix);
    if (is_generated && found)
        add_stub(files, take_string(files->memory, clang_getFileName(found)));
    else if (is_generated)
        add_stub_named(files, name);
    else if (!found)
        borrow_header(files, name);
    return CXChildVisit_Continue;
}

/* C23 has no implicit functions, so the parser would drop each statement that calls f_async().
 * Returns whether it has added a declaration. Only an overloadable one may be all dots. */
static bool declare_generated_functions(overlay *files, CXTranslationUnit translation,
                                        GString *declarations)
{
    static GRegex *undeclared;
    if (!undeclared)
        undeclared = g_regex_new(
            "^use of undeclared identifier '(.+_(async|async_with|await|for))'$", 0, 0, NULL);
    size_t known_length = declarations->len;
    for (unsigned i = 0, count = clang_getNumDiagnostics(translation); i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(translation, i);
        const char *message = take_string(files->memory, clang_getDiagnosticSpelling(diagnostic));
        clang_disposeDiagnostic(diagnostic);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(undeclared, message, 0, &match) ||
            !g_hash_table_add(files->answered, (void *)message))
            continue;
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_string_append_printf(declarations, "int %s(...) __attribute__((overloadable));\n", name);
    }
    return declarations->len > known_length;
}

const char *scan_parser_version(arena *memory)
{
    return take_string(memory, clang_getClangVersion());
}

/* Returns the folder above clang's own headers, or NULL. libclang looks for it beside the running
 * program, which is right only for clang itself. Its name is the full or the major version. */
static const char *find_resource_folder(arena *memory)
{
    const char *version = strstr(scan_parser_version(memory), "version ");
    if (!version)
        return NULL;
    version += strlen("version ");
    const int lengths[] = {(int)strspn(version, "0123456789."), (int)strspn(version, "0123456789")};
    const char *const parents[] = {LIBCLANG_DIR, LIBCLANG_DIR "/../lib"};
    for (size_t p = 0; p < G_N_ELEMENTS(parents); p++) {
        for (size_t l = 0; l < G_N_ELEMENTS(lengths); l++) {
            const char *folder =
                arena_printf(memory, "%s/clang/%.*s", parents[p], lengths[l], version);
            if (g_file_test(arena_printf(memory, "%s/include/stddef.h", folder),
                            G_FILE_TEST_EXISTS))
                return folder;
        }
    }
    return NULL;
}

/* The flags for the machine come last, so that they can be cut off. */
static GPtrArray *parser_arguments(arena *memory, const parser_flags *flags)
{
    /* Warnings are the compiler's business, and a call of f_async would draw some. */
    static const char *const own[] = {"-Wno-everything", "-Wincompatible-library-redeclaration",
                                      "-ferror-limit=0", "-fno-spell-checking", "-xc"};
    static const char *const first[] = {("-I" BUILTIN_FOLDER), "-Xclang", "-include", "-Xclang",
                                        PARSER_HEADER};
    GPtrArray *arguments = arena_list(memory);
    const char *resources = find_resource_folder(memory);
    if (resources)
        g_ptr_array_add(arguments, arena_printf(memory, "-resource-dir=%s", resources));
    for (size_t i = 0; i < G_N_ELEMENTS(first); i++)
        g_ptr_array_add(arguments, (void *)first[i]);
    if (flags->view)
        g_ptr_array_extend(arguments, flags->view->flags, NULL, NULL);
    g_ptr_array_extend(arguments, flags->needed, NULL, NULL);
    if (flags->view)
        g_ptr_array_add(arguments, (void *)flags->view->standard);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        g_ptr_array_add(arguments, (void *)own[i]);
#if CINDEX_VERSION_MINOR < 64 /* gcc takes [[these]] in any standard, as clang does from 17 on */
    g_ptr_array_add(arguments, (void *)"-fdouble-square-bracket-attributes");
#endif
    g_ptr_array_extend(arguments, flags->machine, NULL, NULL);
    return arguments;
}

static const char *read_source(source_unit *unit, size_t *length)
{
    g_autoptr(GError) error = NULL;
    char *text;
    if (g_file_test(unit->path, G_FILE_TEST_EXISTS) &&
        !g_file_test(unit->path, G_FILE_TEST_IS_REGULAR)) {
        report_error(unit->log, NOWHERE, "'%s' is not a regular file", unit->path);
        return NULL;
    }
    if (!g_file_get_contents(unit->path, &text, length, &error)) {
        report_error(unit->log, NOWHERE, "%s", error->message);
        return NULL;
    }
    return arena_adopt(unit->memory, text, g_free);
}

CXTranslationUnit parse_source(source_unit *unit, CXIndex index, const parser_flags *flags,
                               const char *epilogue)
{
    const unsigned options = CXTranslationUnit_DetailedPreprocessingRecord |
                             CXTranslationUnit_KeepGoing |
                             CXTranslationUnit_VisitImplicitAttributes |
                             (epilogue ? CXTranslationUnit_SkipFunctionBodies : 0);
    size_t length;
    const char *text = read_source(unit, &length);
    if (!text)
        return NULL;

    g_autoptr(GArray) unsaved = g_array_new(FALSE, FALSE, sizeof(struct CXUnsavedFile));
    overlay files = {unit->memory, unsaved, arena_table(unit->memory), arena_table(unit->memory),
                     flags->view ? flags->view->clang_folder : NULL};
    g_autoptr(GString) parser_header = g_string_new(embedded_text("parser.h.in"));
    add_file(&files, PARSER_HEADER, NULL, 0); /* its text grows, and is set before each parse */
    for (const embedded_file *file = embedded_files; file->name; file++) {
        if (g_str_has_suffix(file->name, ".h"))
            add_file(&files, arena_printf(unit->memory, BUILTIN_FOLDER "/%s", file->name),
                     file->text, strlen(file->text));
    }
    g_autoptr(GString) longer = epilogue ? g_string_new_len(text, (gssize)length) : NULL;
    if (longer) {
        g_string_append_printf(longer, "\n\n%s", epilogue);
        add_file(&files, unit->path, longer->str, longer->len);
    }
    stub_likely_headers(&files, text);

    const GPtrArray *arguments = parser_arguments(unit->memory, flags);
    guint count = arguments->len;
    for (;;) {
        CXTranslationUnit translation;
        guint file_count = unsaved->len;
        g_array_index(unsaved, struct CXUnsavedFile, 0) =
            (struct CXUnsavedFile){PARSER_HEADER, parser_header->str, parser_header->len};
        if (clang_parseTranslationUnit2(index, unit->path, (const char *const *)arguments->pdata,
                                        (int)count, (void *)unsaved->data, file_count, options,
                                        &translation) != CXError_Success) {
            if (count == arguments->len && flags->machine->len > 0) {
                count -= flags->machine->len;
                continue;
            }
            report_error(unit->log, NOWHERE, "libclang cannot parse '%s' with its flags",
                         unit->path);
            FOR_EACH (const char, flag, flags->needed) {
                const char *before = flag_index > 0 ? flags->needed->pdata[flag_index - 1] : "";
                if (g_str_has_prefix(flag, "-std") || g_str_equal(before, "-target"))
                    report_note(unit->log, NOWHERE, "it may not know '%s'", flag);
            }
            return NULL;
        }
        clang_visitChildren(clang_getTranslationUnitCursor(translation), supply_included_header,
                            &files);
        if (unsaved->len == file_count &&
            !declare_generated_functions(&files, translation, parser_header))
            return translation;
        clang_disposeTranslationUnit(translation);
    }
}
