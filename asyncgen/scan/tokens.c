/* What only the tokens show: comments and directives. libclang's own attachment of comments to
 * declarations loses those behind a directive or before a second comment. */
#include "scan/scanner.h"

#include "base/paths.h"
#include "base/words.h"

#include <string.h>

/** An #if with its branches, while it is open. */
typedef struct {
    guint first_condition;
    bool is_decided; /* a branch has been taken, or none can be */
} branching;

typedef struct {
    scanner *scan;
    c_file *file;
    CXToken *tokens;
    unsigned count;
    CXSourceRangeList *skipped;
    unsigned next_skipped; /* the first that has not been passed */
    c_comment comment;     /* the last, which may yet go on */
    size_t macro_end;      /* of the last #define */
    c_head head;           /* the last name before a bracket, outside any other */
    int brackets;
    GArray *branchings;
    GPtrArray *open_conditions;
} token_reader;

static span span_of_range(const source_file *source, CXSourceRange range)
{
    unsigned start, end;
    clang_getFileLocation(clang_getRangeStart(range), NULL, NULL, NULL, &start);
    clang_getFileLocation(clang_getRangeEnd(range), NULL, NULL, NULL, &end);
    return (span){source, start, end - start};
}

static span span_of_token(const token_reader *in, unsigned index)
{
    return span_of_range(in->file->source,
                         clang_getTokenExtent(in->scan->translation, in->tokens[index]));
}

/* Returns the skipped range that holds `offset`, or NOWHERE. Offsets must not decrease from call
 * to call. A range starts with the directive of its first branch, and ends with the one after. */
static span skipped_at(token_reader *in, size_t offset)
{
    for (; in->next_skipped < in->skipped->count; in->next_skipped++) {
        span range = span_of_range(in->file->source, in->skipped->ranges[in->next_skipped]);
        if (offset < span_end(range))
            return offset >= range.offset ? range : NOWHERE;
    }
    return NOWHERE;
}

/* ---- Skipped code ---- */

/* Returns whether a skipped range is a whole #if ... #endif with a declaration inside. One that
 * ends in #else has its live twin right behind it. */
static bool is_dead_declaration(span range)
{
    bool has_declaration = false, ends_in_endif = false;
    for (size_t at = range.offset; at < span_end(range);) {
        const char *line = range.file->text + at + strspn(range.file->text + at, " \t");
        size_t length = strcspn(line, "\n");
        if (*line == '#')
            ends_in_endif = g_str_has_prefix(line + 1 + strspn(line + 1, " \t"), "endif");
        else
            has_declaration |= strcspn(line, ";}") < length;
        at = (size_t)(line - range.file->text) + length + 1;
    }
    return has_declaration && ends_in_endif;
}

static void find_dead_declarations(scanner *scan, c_file *file, const CXSourceRangeList *skipped)
{
    for (unsigned i = 0; i < skipped->count; i++) {
        span range = span_of_range(file->source, skipped->ranges[i]);
        if (is_dead_declaration(range)) {
            c_declaration *dead = ARENA_NEW(scan->memory, c_declaration);
            *dead = (c_declaration){
                .extent = range, .name = {range.file, range.offset, 1}, .is_dead = true};
            g_ptr_array_add(file->declarations, dead);
        }
    }
}

/* ---- Comments ---- */

static unsigned lines_between(span first, span second)
{
    return source_line_number(second.file, second.offset) -
           source_line_number(first.file, span_end(first) - 1);
}

static bool is_line_comment(span comment)
{
    return comment.file->text[comment.offset + 1] == '/';
}

static size_t column_of(span where)
{
    return where.offset - source_line(where.file, where.offset).offset;
}

/* A formatter continues a comment that follows code right below it. */
static bool continues(const c_comment *comment, span next)
{
    return is_line_comment(comment->where) && is_line_comment(next) &&
           lines_between(comment->where, next) == 1 &&
           (!comment->follows_code || column_of(comment->where) == column_of(next));
}

static void finish_comment(token_reader *in)
{
    span where = in->comment.where;
    const char *text = where.file ? where.file->text + where.offset : NULL;
    if (!text || !has_at_sign(text, where.length))
        return;
    c_comment *kept = ARENA_NEW(in->scan->memory, c_comment);
    *kept = in->comment;
    g_ptr_array_add(in->file->comments, kept);
}

static void read_comment(token_reader *in, unsigned index)
{
    span token = span_of_token(in, index);
    size_t splice = strspn(token.file->text + token.offset, "\\\r\n \t");
    token = (span){token.file, token.offset + splice, token.length - splice};

    bool after_comment = index > 0 && clang_getTokenKind(in->tokens[index - 1]) == CXToken_Comment;
    if (after_comment && in->comment.where.file && continues(&in->comment, token)) {
        in->comment.where.length = span_end(token) - in->comment.where.offset;
        return;
    }
    finish_comment(in);
    bool shares_line = index > 0 && lines_between(span_of_token(in, index - 1), token) == 0;
    in->comment =
        (c_comment){token, shares_line && (!after_comment || in->comment.follows_code),
                    token.offset < in->macro_end, skipped_at(in, token.offset).file != NULL};
}

/* ---- Directives ---- */

static bool has_line_break(const char *at, const char *end)
{
    while ((at = memchr(at, '\n', (size_t)(end - at)))) {
        if (at[-1] != '\\' && !(at[-1] == '\r' && at[-2] == '\\'))
            return true;
        at++;
    }
    return false;
}

/* Adds the tokens after the '#' to `words`, and returns where the last one ends. */
static size_t read_words(const token_reader *in, unsigned index, GString *words)
{
    const char *text = in->file->source->text;
    size_t end = span_end(span_of_token(in, index));
    while (++index < in->count) {
        span token = span_of_token(in, index);
        if (has_line_break(text + end, text + token.offset))
            break;
        if (clang_getTokenKind(in->tokens[index]) != CXToken_Comment) {
            const char *word = text + token.offset;
            size_t splice = strspn(word, "\\\r\n");
            g_string_append(words, words->len > 0 && token.offset + splice > end ? " " : "");
            g_string_append_len(words, word + splice, (gssize)(token.length - splice));
        }
        end = span_end(token);
    }
    return end;
}

/* An include guard defines its own macro next. */
static bool is_guard(const char *next, const char *test)
{
    next += strspn(next, " \t\r\n#");
    if (!g_str_has_prefix(next, "define"))
        return false;
    next += strlen("define");
    next += strspn(next, " \t");
    g_autofree char *own = g_strdup_printf("!defined %.*s", (int)identifier_length(next), next);
    return g_str_equal(test, own);
}

static void read_branch(token_reader *in, span directive, const char *name, const char *rest)
{
    arena *memory = in->scan->memory;
    span skipped = skipped_at(in, directive.offset);
    if (*name == 'i') {
        branching opened = {in->open_conditions->len,
                            skipped.file && skipped.offset < directive.offset};
        g_array_append_val(in->branchings, opened);
    }
    if (in->branchings->len == 0)
        return;
    branching *open = &g_array_index(in->branchings, branching, in->branchings->len - 1);
    if (open->is_decided)
        return;
    const char *after = directive.file->text + span_end(directive);
    open->is_decided = span_end(skipped) <= span_end(directive) + strspn(after, " \t\r\n");
    const char *test = arena_printf(memory, "%s%s",
                                    g_str_has_suffix(name, "ndef")  ? "!defined "
                                    : g_str_has_suffix(name, "def") ? "defined "
                                                                    : "",
                                    rest);
    if (is_guard(after, test) || IS_ONE_OF(test, "0", "1"))
        return;
    c_condition *condition = ARENA_NEW(memory, c_condition);
    *condition = (c_condition){.extent = directive, .test = test};
    g_ptr_array_add(in->file->conditions, condition);
    g_ptr_array_add(in->open_conditions, condition);
}

static void close_branches(token_reader *in, span directive)
{
    if (in->branchings->len == 0)
        return;
    guint first = g_array_index(in->branchings, branching, in->branchings->len - 1).first_condition;
    for (guint i = first; i < in->open_conditions->len; i++) {
        c_condition *condition = in->open_conditions->pdata[i];
        condition->extent.length = directive.offset - condition->extent.offset;
    }
    g_ptr_array_set_size(in->open_conditions, (gint)first);
    g_array_set_size(in->branchings, in->branchings->len - 1);
}

/* The parser never opens a header whose #include it skips, so this takes a look. */
static void read_skipped_include(token_reader *in, span directive, const char *operand)
{
    source_unit *unit = in->scan->unit;
    const char *name = arena_text(unit->memory, operand + 1, strcspn(operand + 1, "\">"));
    const GPtrArray *folders = in->scan->include_folders;
    for (guint i = 0; i <= folders->len; i++) {
        const char *folder =
            i == 0 ? path_folder(unit->memory, directive.file->path) : folders->pdata[i - 1];
        const char *path = path_from(unit->memory, folder, name);
        g_autofree char *text = NULL;
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
            !g_file_get_contents(path, &text, NULL, NULL))
            continue;
        if (mentions_annotation(text))
            add_essential(unit, unit->must_agree, directive,
                          arena_printf(unit->memory, "the annotations in %s", name));
        return;
    }
}

static void read_directive(token_reader *in, unsigned index, span directive)
{
    g_autoptr(GString) words = g_string_new(NULL);
    directive.length = read_words(in, index, words) - directive.offset;
    g_autofree char *name = g_strndup(words->str, identifier_length(words->str));
    const char *rest = words->str + strlen(name) + (words->str[strlen(name)] == ' ');

    if (g_str_equal(name, "define"))
        in->macro_end = span_end(directive);
    else if (IS_ONE_OF(name, "if", "ifdef", "ifndef", "elif", "elifdef", "elifndef"))
        read_branch(in, directive, name, rest);
    else if (g_str_equal(name, "endif"))
        close_branches(in, directive);
    else if (g_str_equal(name, "include") && *rest && strchr("\"<", *rest) &&
             skipped_at(in, directive.offset).file)
        read_skipped_include(in, directive, rest);
    else if (g_str_has_prefix(words->str, "pragma GCC visibility ") &&
             !skipped_at(in, directive.offset).file)
        in->scan->unit->open_visibilities += strstr(rest, "push") ? 1 : -1;
    else if (g_str_has_prefix(words->str, "pragma pack"))
        in->scan->unit->sets_packing = true;
}

/* ---- Definitions ---- */

static bool is_token(const token_reader *in, unsigned index, const char *word)
{
    span token = span_of_token(in, index);
    return token.length == strlen(word) && g_str_has_prefix(token.file->text + token.offset, word);
}

static CXTokenKind kind_at(const token_reader *in, unsigned index)
{
    return clang_getTokenKind(in->tokens[index]);
}

/* Notes `TYPE name(...) {`. */
static void read_bracket(token_reader *in, unsigned index, span token)
{
    char mark = token.file->text[token.offset];
    if (mark == '(' && in->brackets++ == 0) {
        bool is_typed =
            index > 1 && kind_at(in, index - 1) == CXToken_Identifier &&
            (kind_at(in, index - 2) != CXToken_Punctuation || is_token(in, index - 2, "*"));
        in->head.where = is_typed ? span_of_token(in, index - 1) : NOWHERE;
    }
    in->brackets -= mark == ')' && in->brackets > 0;
    span name = in->head.where;
    if (mark == '{' && name.file && is_token(in, index - 1, ")")) {
        c_head *head = ARENA_NEW(in->scan->memory, c_head);
        size_t line = source_line(name.file, name.offset).offset;
        *head = (c_head){arena_text(in->scan->memory, name.file->text + name.offset, name.length),
                         {name.file, line, token.offset - line},
                         in->head.is_static};
        g_ptr_array_add(in->file->heads, head);
    }
    if (mark == '{' || mark == '}' || mark == ';') {
        in->head = (c_head){0};
        in->brackets = 0;
    }
}

/* ---- The whole ---- */

static void read_token(token_reader *in, unsigned index, bool is_source)
{
    CXTokenKind kind = kind_at(in, index);
    if (kind == CXToken_Comment)
        read_comment(in, index);
    if (kind == CXToken_Keyword && is_source)
        in->head.is_static |= is_token(in, index, "static");
    if (kind != CXToken_Punctuation)
        return;
    span token = span_of_token(in, index);
    if (token.offset < in->macro_end || token.length != 1)
        return;
    if (token.file->text[token.offset] == '#')
        read_directive(in, index, token);
    else if (is_source)
        read_bracket(in, index, token);
}

void read_tokens(scanner *scan, CXFile file)
{
    CXTranslationUnit translation = scan->translation;
    g_autoptr(GArray) branchings = g_array_new(FALSE, FALSE, sizeof(branching));
    g_autoptr(GPtrArray) open_conditions = g_ptr_array_new();
    token_reader in = {scan, file_of(scan, file),
                       .skipped = clang_getSkippedRanges(translation, file),
                       .branchings = branchings, .open_conditions = open_conditions};
    unsigned length = (unsigned)in.file->source->length;
    clang_tokenize(translation,
                   clang_getRange(clang_getLocationForOffset(translation, file, 0),
                                  clang_getLocationForOffset(translation, file, length)),
                   &in.tokens, &in.count);
    for (unsigned i = 0; i < in.count; i++)
        read_token(&in, i, file == scan->main_file);
    finish_comment(&in);
    find_dead_declarations(scan, in.file, in.skipped);
    clang_disposeSourceRangeList(in.skipped);
    clang_disposeTokens(translation, in.tokens, in.count);
}
