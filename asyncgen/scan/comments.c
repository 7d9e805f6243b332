/* Finds comments among the tokens. libclang's own attachment of comments to declarations loses
 * those behind a directive or before a second comment. */
#include "scan/scanner.h"

#include <string.h>

static span span_of_range(const source_file *source, CXSourceRange range)
{
    unsigned start, end;
    clang_getFileLocation(clang_getRangeStart(range), NULL, NULL, NULL, &start);
    clang_getFileLocation(clang_getRangeEnd(range), NULL, NULL, NULL, &end);
    return (span){source, start, end - start};
}

/* Offsets must not decrease from call to call: `*next` is the first range not yet passed. */
static bool is_skipped(const CXSourceRangeList *skipped, unsigned *next, span token)
{
    for (; *next < skipped->count; ++*next) {
        span range = span_of_range(token.file, skipped->ranges[*next]);
        if (token.offset < span_end(range))
            return token.offset >= range.offset;
    }
    return false;
}

static unsigned lines_between(span first, span second)
{
    return source_line_number(second.file, second.offset) -
           source_line_number(first.file, span_end(first) - 1);
}

static bool is_line_comment(span comment)
{
    return comment.file->text[comment.offset + 1] == '/';
}

static bool continues(const c_comment *comment, span next)
{
    return !comment->follows_code && is_line_comment(comment->where) && is_line_comment(next) &&
           lines_between(comment->where, next) == 1;
}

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

static void keep_if_annotated(scanner *scan, c_file *file, c_comment comment)
{
    if (!comment.where.file ||
        !memchr(file->source->text + comment.where.offset, '@', comment.where.length))
        return;
    c_comment *kept = ARENA_NEW(scan->memory, c_comment);
    *kept = comment;
    g_ptr_array_add(file->comments, kept);
}

void read_comments(scanner *scan, CXFile file)
{
    CXTranslationUnit translation = scan->translation;
    c_file *code = file_of(scan, file);
    const source_file *source = code->source;
    if (!memchr(source->text, '@', source->length))
        return;

    CXToken *tokens;
    unsigned count;
    clang_tokenize(
        translation,
        clang_getRange(clang_getLocationForOffset(translation, file, 0),
                       clang_getLocationForOffset(translation, file, (unsigned)source->length)),
        &tokens, &count);
    CXSourceRangeList *skipped = clang_getSkippedRanges(translation, file);
    unsigned next_skipped = 0;

    c_comment open = {NOWHERE, false};
    for (unsigned i = 0; i < count; i++) {
        if (clang_getTokenKind(tokens[i]) != CXToken_Comment)
            continue;
        span token = span_of_range(source, clang_getTokenExtent(translation, tokens[i]));
        if (is_skipped(skipped, &next_skipped, token))
            continue;

        bool after_comment = i > 0 && clang_getTokenKind(tokens[i - 1]) == CXToken_Comment;
        if (after_comment && open.where.file && continues(&open, token)) {
            open.where.length = span_end(token) - open.where.offset;
            continue;
        }
        keep_if_annotated(scan, code, open);
        bool shares_line =
            i > 0 &&
            lines_between(span_of_range(source, clang_getTokenExtent(translation, tokens[i - 1])),
                          token) == 0;
        open = (c_comment){token, shares_line && (!after_comment || open.follows_code)};
    }
    keep_if_annotated(scan, code, open);

    find_dead_declarations(scan, code, skipped);
    clang_disposeSourceRangeList(skipped);
    clang_disposeTokens(translation, tokens, count);
}
