#include "emit/c_text.h"

#include <stdbool.h>
#include <string.h>

enum { LINE_WIDTH = 100, DEEPEST_ALIGNMENT = 60, CONTINUATION_INDENT = 8 };

void append_string_literal(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (const char *at = text; *at != '\0'; at++) {
        bool may_be_trigraph = *at == '?' && at > text && at[-1] == '?';
        if (*at == '"' || *at == '\\' || may_be_trigraph)
            g_string_append_printf(out, "\\%c", *at);
        else if (g_ascii_isprint(*at))
            g_string_append_c(out, *at);
        else
            g_string_append_printf(out, "\\%03o", (unsigned char)*at);
    }
    g_string_append_c(out, '"');
}

void append_comment_text(GString *out, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (g_ascii_isprint(*at) && *at != '*' && *at != '?')
            g_string_append_c(out, *at);
        else
            g_string_append_printf(out, "\\%03o", (unsigned char)*at);
    }
}

char *identifier_from(arena *memory, const char *text)
{
    return g_strcanon(arena_text(memory, text, strlen(text)),
                      G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

/* Returns the length of the piece that starts at `at`: up to and including the next comma that
 * is outside literals and at most one bracket deep. `*depth` carries on from piece to piece. */
static size_t piece_length(const char *at, const char *end, int *depth)
{
    char quote = 0;
    for (const char *next = at; next < end; next++) {
        if (quote && *next == '\\')
            next++;
        else if (*next == '"' || *next == '\'')
            quote = (char)(!quote ? *next : quote == *next ? 0 : quote);
        else if (!quote && *next == ',' && next[1] == ' ' && *depth <= 1)
            return (size_t)(next - at) + 1;
        else if (!quote)
            *depth += (*next == '(' || *next == '{') - (*next == ')' || *next == '}');
    }
    return (size_t)(end - at);
}

/* Continuation lines start under the first item of the list, unless that is too far right. */
static size_t continuation_column(const char *line, size_t first_piece)
{
    int depth = 0;
    for (size_t i = MIN(first_piece, LINE_WIDTH); i > 0; i--) {
        depth += (line[i - 1] == ')') - (line[i - 1] == '(' || line[i - 1] == '{');
        if (depth < 0 && i <= DEEPEST_ALIGNMENT)
            return i;
    }
    return strspn(line, " ") + CONTINUATION_INDENT;
}

static void append_wrapped(GString *out, const char *line, const char *end)
{
    int depth = 0;
    size_t column = piece_length(line, end, &depth);
    size_t indent = continuation_column(line, column);
    g_string_append_len(out, line, (gssize)column);
    for (const char *at = line + column; at < end;) {
        size_t length = piece_length(at, end, &depth);
        if (column + length > LINE_WIDTH) {
            column = indent - 1; /* the piece starts with a space */
            g_string_append_printf(out, "\n%*s", (int)column, "");
        }
        g_string_append_len(out, at, (gssize)length);
        column += length;
        at += length;
    }
}

const char *wrap_lines(arena *memory, const char *code)
{
    size_t size = strlen(code);
    GString *out = g_string_sized_new(size + size / 16);
    const char *copied = code;
    for (const char *line = code, *end; line < code + size; line = end + 1) {
        end = strchrnul(line, '\n');
        if (end - line <= LINE_WIDTH || strchr("#/*", line[strspn(line, " ")]) ||
            (line - code >= 2 && line[-2] == '\\')) /* a directive or a comment */
            continue;
        append_wrapped(g_string_append_len(out, copied, line - copied), line, end);
        copied = end;
    }
    return arena_adopt(memory, g_string_free(g_string_append(out, copied), FALSE), g_free);
}

const char *unused_name(arena *memory, const c_function *code, const char *name)
{
    return find_parameter(code, name, &(guint){0})
               ? unused_name(memory, code, arena_printf(memory, "%s_", name))
               : name;
}
