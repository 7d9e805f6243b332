#include "annotation/syntax.h"

#include "base/words.h"
#include "runtime/base/settings.h"

#include <string.h>

enum { DEEPEST_NESTING = 32, LONGEST_VALUE = 1000 };

static const struct {
    const char *name;
    annotation_kind kind;
} vocabulary[] = {
    {"@async", ANNOTATION_ASYNC},           {"@copy", ANNOTATION_COPY},
    {"@share", ANNOTATION_SHARE},           {"@executor", ANNOTATION_EXECUTOR},
    {"@direct", ANNOTATION_DIRECT},         {"@async_file", ANNOTATION_ASYNC_FILE},
    {"@configure", ANNOTATION_CONFIGURE},   {"@scheduled", ANNOTATION_SCHEDULED},
    {"@event", ANNOTATION_EVENT},           {"@listener", ANNOTATION_LISTENER},
    {"@retry", ANNOTATION_RETRY},           {"@durable", ANNOTATION_DURABLE},
    {"@share_type", ANNOTATION_SHARE_TYPE}, {"@move", ANNOTATION_MOVE},
    {"@retain", ANNOTATION_RETAIN},         {"@drop", ANNOTATION_DROP},
};

typedef struct {
    source_unit *unit;
    span comment;
    const char *text; /* the comment with its decoration blanked out, so offsets still match */
    const char *at;
    bool names_parameters; /* as gtk-doc and kernel-doc do: with an '@' */
} parser;

static char *undecorate(arena *memory, span comment)
{
    char *text = arena_text(memory, comment.file->text + comment.offset, comment.length);
    bool is_block = text[1] == '*';
    for (size_t i = 0; i < comment.length; i++) {
        if (text[i] == '\0' || (g_ascii_isspace(text[i]) && text[i] != '\n'))
            text[i] = ' ';
    }
    if (is_block && g_str_has_suffix(text, "*/")) {
        for (size_t end = comment.length - 1; end > 1 && strchr("*/", text[end]); end--)
            text[end] = ' ';
    }
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n ");
        size_t marks = strspn(line, line == text || !is_block ? "/*!<" : "*");
        memset(line, ' ', marks);
    }
    return text;
}

static span span_between(const parser *p, const char *start, const char *end)
{
    return (span){p->comment.file, p->comment.offset + (size_t)(start - p->text),
                  (size_t)(end - start)};
}

static void skip(parser *p, const char *characters)
{
    p->at += strspn(p->at, characters);
}

static bool fail(const parser *p, const char *at, const char *message)
{
    report_error(p->unit->log, span_between(p, at, at + 1), "%s", message);
    return false;
}

static bool parse_string(parser *p, GString *value)
{
    const char *quote = p->at++;
    for (; *p->at != '"'; p->at++) {
        if (*p->at == '\0' && g_ascii_isdigit(p->comment.file->text[span_end(p->comment)]))
            return fail(
                p, quote,
                "'*/' in this string ends the comment; use a // comment, or write 0/5 for */5");
        if (*p->at == '\0' || *p->at == '\n')
            return fail(p, quote, "this string has no closing quote");
        if (*p->at == '\\') {
            if (p->at[1] != '"' && p->at[1] != '\\')
                return fail(p, p->at, "the only escapes in an annotation are \\\" and \\\\");
            p->at++;
        }
        g_string_append_c(value, *p->at);
    }
    p->at++;
    return true;
}

/* Reads up to a comma or a closing bracket, as one line. */
static bool parse_text(parser *p, GString *value)
{
    const char *open[DEEPEST_NESTING];
    size_t depth = 0;
    for (; *p->at != '\0' && *p->at != '@'; p->at++) {
        char c = *p->at;
        if (depth == 0 && strchr(",)]=", c))
            break;
        if (c == '(' || c == '[') {
            if (depth == DEEPEST_NESTING)
                return fail(p, p->at, "brackets in an annotation may nest at most 32 deep");
            open[depth++] = p->at;
        } else if (c == ')' || c == ']') {
            if (depth == 0 || *open[depth - 1] != (c == ')' ? '(' : '['))
                break;
            depth--;
        }
        if (!g_ascii_isspace(c))
            g_string_append_c(value, c);
        else if (!g_ascii_isspace(p->at[-1]))
            g_string_append_c(value, ' ');
    }
    if (depth > 0)
        return fail(p, open[depth - 1], "this bracket is never closed");
    if (value->len == 0)
        return fail(p, p->at, "expected a value");
    while (g_ascii_isspace(p->at[-1]))
        p->at--;
    if (value->str[value->len - 1] == ' ')
        g_string_truncate(value, value->len - 1);
    return true;
}

static bool parse_argument(parser *p, annotation_argument *argument)
{
    arena *memory = p->unit->memory;
    size_t length = identifier_length(p->at);
    const char *after = p->at + length + strspn(p->at + length, " \n");
    if (length > 0 && *after == '=') {
        argument->key = arena_text(memory, p->at, length);
        argument->key_where = span_between(p, p->at, p->at + length);
        p->at = after + 1;
        skip(p, " \n");
    }

    const char *start = p->at;
    g_autoptr(GString) value = g_string_new(NULL);
    argument->is_string = *start == '"';
    if (!(argument->is_string ? parse_string(p, value) : parse_text(p, value)))
        return false;
    if (value->len > LONGEST_VALUE)
        return fail(p, start, "a value in an annotation may be at most 1000 bytes long");
    argument->value = arena_text(memory, value->str, value->len);
    argument->value_where = span_between(p, start, p->at);
    return true;
}

static bool parse_arguments(parser *p, GPtrArray *arguments)
{
    skip(p, " ");
    if (*p->at == '"')
        return fail(p, p->at, "an annotation's arguments go in parentheses");
    if (*p->at != '(')
        return true;

    const char *open = p->at++;
    skip(p, " \n");
    while (*p->at != ')') {
        if (*p->at == '\0' || *p->at == '@')
            return fail(p, open, "this bracket is never closed");
        if (arguments->len > 0) {
            if (*p->at != ',')
                return fail(p, p->at, "expected ',' or ')'");
            p->at++;
            skip(p, " \n");
        }
        annotation_argument *argument = ARENA_NEW(p->unit->memory, annotation_argument);
        if (!parse_argument(p, argument))
            return false;
        g_ptr_array_add(arguments, argument);
        skip(p, " \n");
    }
    p->at++;
    return true;
}

static bool is_used_like_ours(const parser *p)
{
    char next = p->at[strspn(p->at, " ")];
    return next == '\0' || strchr("(\n@", next);
}

/* Other tools have words with an '@' too, so only a slip that is used like ours is an error. */
static void report_near_miss(const parser *p, const char *name, span where)
{
    spelling search = {.written = name};
    for (size_t i = 0; i < G_N_ELEMENTS(vocabulary); i++)
        spelling_consider(&search, vocabulary[i].name);
    if (search.nearest && (is_used_like_ours(p) || where.file == p->unit->source))
        (is_used_like_ours(p) ? report_error
                              : report_warning)(p->unit->log, where, "'%s' is not an annotation%s",
                                                name, spelling_hint(p->unit->memory, &search));
}

/* Returns NULL for anything but a well-formed annotation. */
static annotation *parse_annotation(parser *p)
{
    arena *memory = p->unit->memory;
    const char *start = p->at;
    p->at += 1 + identifier_length(start + 1);
    const char *name = arena_text(memory, start, (size_t)(p->at - start));
    span where = span_between(p, start, p->at);
    if (p->names_parameters && !is_used_like_ours(p))
        return NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(vocabulary); i++) {
        if (settings_same_word(name, vocabulary[i].name)) {
            annotation *found = ARENA_NEW(memory, annotation);
            *found =
                (annotation){vocabulary[i].kind, vocabulary[i].name, where, arena_list(memory)};
            return parse_arguments(p, found->arguments) ? found : NULL;
        }
    }
    report_near_miss(p, name, where);
    return NULL;
}

/* Such a comment starts with two stars and a title, then has a line like "@event: the event". */
static bool has_parameter_list(span comment, const char *text)
{
    if (!g_str_has_prefix(comment.file->text + comment.offset, "/**"))
        return false;
    for (const char *line = text + strspn(text, " \n"); (line = strchr(line, '\n'));) {
        line += strspn(line, " \n");
        if (*line == '@' && line[1 + identifier_length(line + 1)] == ':')
            return true;
    }
    return false;
}

GPtrArray *parse_comment(source_unit *unit, span comment)
{
    GPtrArray *annotations = arena_list(unit->memory);
    const char *text = undecorate(unit->memory, comment);
    parser p = {unit, comment, text, text, has_parameter_list(comment, text)};
    for (skip(&p, " \n"); *p.at != '\0'; skip(&p, " \n")) {
        annotation *found = *p.at == '@' ? parse_annotation(&p) : NULL;
        if (found) {
            g_ptr_array_add(annotations, found);
            skip(&p, " ,;");
        } else {
            p.at += strcspn(p.at, "\n");
        }
    }
    return annotations;
}
