/* One declaration of a function: its signature and its attributes. */
#include "scan/scanner.h"

#include "base/words.h"

#include <string.h>

typedef struct {
    scanner *scan;
    c_function *function;
} attribute_reader;

/* libclang has no cursor kind for most attributes, so this reads the name where it is spelled,
 * which may be in a macro. It leaves out the scope of gnu::weak. */
static const char *attribute_name(scanner *scan, CXCursor attribute)
{
    CXSourceLocation start = clang_getCursorLocation(attribute);
    const CXSourceRange ranges[] = {clang_getRange(start, start), clang_getCursorExtent(attribute)};
    const char *name = "gnu";
    for (unsigned i = 0; i < 2 && IS_ONE_OF(name, "gnu", "__gnu__"); i++) {
        CXToken *tokens;
        unsigned count, wanted = 2 * i;
        clang_tokenize(scan->translation, ranges[i], &tokens, &count);
        name = wanted < count ? take_string(scan->memory, clang_getTokenSpelling(scan->translation,
                                                                                 tokens[wanted]))
                              : "";
        clang_disposeTokens(scan->translation, tokens, count);
    }
    return name;
}

static unsigned trait_of_attribute(const char *name)
{
    return IS_ONE_OF(name, "constructor", "__constructor__")          ? TRAIT_CONSTRUCTOR
           : IS_ONE_OF(name, "destructor", "__destructor__")          ? TRAIT_DESTRUCTOR
           : IS_ONE_OF(name, "_Noreturn", "noreturn", "__noreturn__") ? TRAIT_NORETURN
           : IS_ONE_OF(name, "weak", "__weak__")                      ? TRAIT_WEAK
                                                                      : 0;
}

/* Attributes of earlier declarations are visited too. */
static enum CXChildVisitResult read_attribute(CXCursor cursor, CXCursor parent, void *data)
{
    (void)parent;
    const attribute_reader *reader = data;
    c_function *function = reader->function;
    if (cursor.kind == CXCursor_PureAttr)
        function->traits |= TRAIT_PURE;
    else if (cursor.kind == CXCursor_ConstAttr)
        function->traits |= TRAIT_CONST;
    else if (cursor.kind == CXCursor_AsmLabelAttr)
        function->traits |= TRAIT_ASM_LABEL;
    else if (cursor.kind == CXCursor_VisibilityAttr)
        function->visibility = take_string(reader->scan->memory, clang_getCursorSpelling(cursor));
    else if (cursor.kind == CXCursor_UnexposedAttr)
        function->traits |= trait_of_attribute(attribute_name(reader->scan, cursor));
    return CXChildVisit_Continue;
}

static unsigned traits_of(scanner *scan, CXCursor cursor)
{
    CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    const char *spelled = take_string(scan->memory, clang_getTypeSpelling(type));
    unsigned traits = 0;
    if (clang_getCursorLinkage(cursor) == CXLinkage_Internal)
        traits |= TRAIT_STATIC;
    if (clang_Cursor_isFunctionInlined(cursor))
        traits |= TRAIT_INLINE;
    if (type.kind == CXType_FunctionProto && clang_isFunctionTypeVariadic(type))
        traits |= TRAIT_VARIADIC;
    if (g_str_has_suffix(spelled, "__attribute__((noreturn))")) /* this one is part of the type */
        traits |= TRAIT_NORETURN;
    if (clang_isInvalidDeclaration(cursor))
        traits |= TRAIT_INVALID;
    return traits;
}

unsigned read_traits(scanner *scan, CXCursor cursor)
{
    c_function function = {.traits = traits_of(scan, cursor)};
    clang_visitChildren(cursor, read_attribute, &(attribute_reader){scan, &function});
    return function.traits;
}

/* With another type than the library's, the parser has said so. With the same, it has declared the
 * function by itself, at the very place of the user's first declaration. */
static bool is_builtin(const scanner *scan, CXCursor cursor, const char *name)
{
    CXCursor first = clang_getCanonicalCursor(cursor);
    CXSourceRange extent = clang_getCursorExtent(first);
    return g_hash_table_contains(scan->builtins, name) ||
           (!clang_equalCursors(first, cursor) &&
            clang_equalLocations(clang_getRangeStart(extent), clang_getCursorLocation(first)));
}

static bool is_standard_header(const char *path)
{
    static GRegex *standard;
    if (!standard)
        standard = g_regex_new(
            "/(sys|bits|arpa|net|netinet)/[^/]*$|/(include|[^/]*-linux-[^/]*)/(aio|alloca|assert|"
            "complex|crypt|ctype|dirent|dlfcn|err|errno|error|execinfo|fcntl|fenv|fnmatch|fts|ftw|"
            "getopt|glob|grp|iconv|ifaddrs|inttypes|langinfo|libgen|libintl|locale|malloc|math|"
            "mntent|mqueue|netdb|poll|pthread|pwd|regex|sched|search|semaphore|setjmp|shadow|"
            "signal|"
            "spawn|stdatomic|stdio|stdlib|strings?|syslog|termios|threads|time|uchar|unistd|utime|"
            "utmpx?|wchar|wctype|wordexp)\\.h$",
            0, 0, NULL);
    return g_regex_match(standard, path, 0, NULL);
}

callee_origin origin_of(scanner *scan, CXCursor function)
{
    CXSourceLocation location = clang_getCursorLocation(clang_getCanonicalCursor(function));
    const char *name = take_string(scan->unit->scratch, clang_getCursorSpelling(function));
    if (g_hash_table_contains(scan->unit->definitions, name) ||
        g_hash_table_contains(scan->builtins, name))
        return CALLEE_USER;
    if (!is_in_system(scan, location))
        return g_str_has_prefix(name, "__") || is_builtin(scan, function, name) ? CALLEE_STANDARD
                                                                                : CALLEE_USER;
    CXFile file;
    clang_getFileLocation(location, &file, NULL, NULL, NULL);
    return is_standard_header(take_string(scan->unit->scratch, clang_getFileName(file)))
               ? CALLEE_STANDARD
               : CALLEE_SYSTEM;
}

/* Two files must give the same text for compatible functions, whatever their version of C. */
static const char *signature_of(arena *memory, CXCursor cursor)
{
    CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < clang_getNumArgTypes(type); i++) {
        g_string_append(text, i > 0 ? ", " : "");
        for (const char *at =
                 take_string(memory, clang_getTypeSpelling(clang_getArgType(type, (unsigned)i)));
             *at;) {
            size_t length = MAX(identifier_length(at), 1);
            if (length == strlen("_Bool") && g_str_has_prefix(at, "_Bool"))
                g_string_append(text, "bool");
            else
                g_string_append_len(text, at, (gssize)length);
            at += length;
        }
    }
    return arena_text(memory, text->str, text->len);
}

static void read_convention(CXCursor cursor, c_function *function)
{
    static const char *const attributes[] = {[CXCallingConv_X86StdCall] = "stdcall",
                                             [CXCallingConv_X86FastCall] = "fastcall",
                                             [CXCallingConv_X86ThisCall] = "thiscall",
                                             [CXCallingConv_Win64] = "ms_abi",
                                             [CXCallingConv_X86_64SysV] = "sysv_abi"};
    size_t convention = clang_getFunctionTypeCallingConv(clang_getCursorType(cursor));
    function->convention = convention < G_N_ELEMENTS(attributes) ? attributes[convention] : NULL;
    if (function->convention)
        function->needs.needs_context = true; /* a plain prototype would conflict */
    else if (convention != CXCallingConv_C)
        function->traits |= TRAIT_ODD_CONVENTION;
}

/* In `f(a, b) int a, b; {`, a semicolon comes between the last parameter and the body. */
static bool is_old_style(const c_function *function)
{
    if (function->parameters->len == 0)
        return false;
    const c_parameter *last = function->parameters->pdata[function->parameters->len - 1];
    if (!last->where.file || last->where.offset == function->where.offset) /* made by a macro */
        return false;
    const char *at = last->where.file->text + last->where.offset;
    for (; at += strcspn(at, ";{/"), *at == '/'; at++) {
        const char *end = at[1] == '*'   ? strstr(at + 2, "*/")
                          : at[1] == '/' ? strchr(at, '\n')
                                         : NULL;
        at = end ? end + (*end == '*') : at;
    }
    return *at == ';';
}

static void read_typedefs(c_parameter *parameter)
{
    parameter->is_typedef = parameter->type->aliases != NULL;
    if (!parameter->is_typedef)
        return;
    FOR_EACH (const char, alias, parameter->type->aliases) {
        g_autofree char *name = g_ascii_strdown(alias, -1);
        parameter->is_va_list |= g_str_equal(name, "__builtin_va_list");
        parameter->is_size |= strstr(name, "size") || g_str_has_suffix(name, "len_t") ||
                              g_str_equal(name, "ptrdiff_t");
    }
}

static c_parameter *read_parameter(scanner *scan, CXCursor cursor, c_function *function)
{
    CXType type = clang_getCursorType(cursor);
    c_parameter *parameter = ARENA_NEW(scan->memory, c_parameter);
    parameter->name = take_string(scan->memory, clang_getCursorSpelling(cursor));
    parameter->is_unnamed = *parameter->name == '\0';
    if (parameter->is_unnamed)
        parameter->name = arena_printf(scan->memory, "argument_%u", function->parameters->len + 1);
    parameter->where = span_at(scan, clang_getCursorLocation(cursor));
    parameter->type = read_type(scan, type, true);
    parameter->spelling = spell_type(scan, type, &function->needs);
    parameter->array_length = spell_array_length(scan->memory, clang_getCanonicalType(type));
    read_typedefs(parameter);
    return parameter;
}

static enum CXChildVisitResult find_body(CXCursor cursor, CXCursor parent, void *body)
{
    (void)parent;
    if (cursor.kind == CXCursor_CompoundStmt)
        *(CXCursor *)body = cursor;
    return CXChildVisit_Continue;
}

CXCursor body_of(CXCursor function)
{
    CXCursor body = clang_getNullCursor();
    clang_visitChildren(function, find_body, &body);
    return body;
}

static span head_of(scanner *scan, CXCursor cursor)
{
    span head = extent_of(scan, cursor), body = extent_of(scan, body_of(cursor));
    if (body.file && body.file == head.file && body.offset > head.offset)
        head.length = body.offset - head.offset;
    return head;
}

c_function *read_function(scanner *scan, CXCursor cursor)
{
    c_function *function = ARENA_NEW(scan->memory, c_function);
    function->name = take_string(scan->memory, clang_getCursorSpelling(cursor));
    function->where = span_at(scan, clang_getCursorLocation(cursor));
    function->head = head_of(scan, cursor);
    function->traits = traits_of(scan, cursor);
    if (g_hash_table_contains(scan->prototypes, function->name))
        function->traits |= TRAIT_DECLARED_BEFORE;
    if (g_hash_table_contains(scan->members, function->name))
        function->traits |= TRAIT_MEMBER_BEFORE;
    if (clang_Cursor_hasAttrs(cursor))
        clang_visitChildren(cursor, read_attribute, &(attribute_reader){scan, function});

    function->needs.tags = arena_list(scan->memory);
    function->needs.headers = arena_list(scan->memory);
    CXType result = clang_getCursorResultType(cursor);
    function->result = read_type(scan, result, false);
    if (!type_is_future(function->result)) /* the templates spell that one */
        function->result_spelling = spell_type(scan, result, &function->needs);

    function->parameters = arena_list(scan->memory);
    for (int i = 0; i < clang_Cursor_getNumArguments(cursor); i++) {
        CXCursor parameter = clang_Cursor_getArgument(cursor, (unsigned)i);
        if (clang_isInvalidDeclaration(parameter))
            function->traits |= TRAIT_INVALID;
        g_ptr_array_add(function->parameters, read_parameter(scan, parameter, function));
    }
    function->signature = signature_of(scan->memory, cursor);
    read_convention(cursor, function);
    if (clang_isCursorDefinition(cursor) && is_old_style(function))
        function->traits |= TRAIT_OLD_STYLE;
    if (is_builtin(scan, cursor, function->name))
        function->traits |= TRAIT_BUILTIN;
    return function;
}
