#include "annotation/syntax.h"

#include "base/words.h"
#include "runtime/config/settings.h"

#include <string.h>

enum { DEEPEST_NESTING = 32, LONGEST_VALUE = 1000 };

static const struct {
    const char *name;
    bool needs_arguments;
} vocabulary[ANNOTATION_KINDS] = {
    [ANNOTATION_ASYNC] = {"@async", false},
    [ANNOTATION_CONFIGURE] = {"@configure", true},
    [ANNOTATION_SCHEDULED] = {"@scheduled", true},
    [ANNOTATION_EVENT] = {"@event", false},
    [ANNOTATION_LISTENER] = {"@listener", true},
    [ANNOTATION_PARALLEL] = {"@parallel", true},
    [ANNOTATION_RETRY] = {"@retry", false},
    [ANNOTATION_TIMEOUT] = {"@timeout", true},
    [ANNOTATION_SERIAL] = {"@serial", true},
    [ANNOTATION_LIMIT] = {"@limit", true},
    [ANNOTATION_PRIORITY] = {"@priority", true},
    [ANNOTATION_UNIQUE] = {"@unique", true},
    [ANNOTATION_DEFAULT] = {"@default", true},
    [ANNOTATION_COPY] = {"@copy", true},
    [ANNOTATION_SHARE] = {"@share", true},
    [ANNOTATION_MOVE] = {"@move", true},
    [ANNOTATION_RETAIN] = {"@retain", true},
    [ANNOTATION_DROP] = {"@drop", true},
    [ANNOTATION_DURABLE] = {"@durable", false},
    [ANNOTATION_TRUST] = {"@trust", true},
    [ANNOTATION_DIRECT] = {"@direct", false},
    [ANNOTATION_ASYNC_FILE] = {"@async_file", false},
    [ANNOTATION_SHARE_TYPE] = {"@share_type", true},
    [ANNOTATION_EXECUTOR] = {"@executor", true},
};

/* What Spring and Jakarta have for these jobs. A plain word counts only with its capital. */
static const struct {
    const char *name, *advice;
    bool is_plain_word;
} java_names[] = {
    {"@Asynchronous", "write @async", false},
    {"@Backoff", "write @retry(backoff = 1s, max_backoff = 30s)", true},
    {"@Bean", "declare an executor with @executor(\"name\")", true},
    {"@ConcurrencyLimit", "write @limit(running = 2)", false},
    {"@EnableAsync", "running asyncgen is enough, so remove it", false},
    {"@EnableResilientMethods", "running asyncgen is enough, so remove it", false},
    {"@EnableRetry", "running asyncgen is enough, so remove it", false},
    {"@EnableScheduling", "call async_start()", false},
    {"@EventListener", "write @listener(event)", false},
    {"@Order", "write @listener(event, order = 1)", true},
    {"@PostConstruct", "call the function before async_start()", false},
    {"@PreDestroy", "give the function to async_on_shutdown()", false},
    {"@Primary", "write @executor(\"name\", primary)", true},
    {"@Qualifier", "name the executor as in @async(\"name\")", true},
    {"@Recover", "the last failure goes to the future or the error handler", true},
    {"@Retryable", "write @retry(attempts = 3, backoff = 1s)", false},
    {"@Schedules", "write one @scheduled for each", true},
    {"@TransactionalEventListener", "write @listener(event)", false},
};

typedef struct {
    arena *memory;
    span comment;
    const char *text;
    const char *at;
    annotation *found;
} parser;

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
    if (!p->found->fault) {
        p->found->fault = message;
        p->found->fault_where = span_between(p, at, at + 1);
    }
    return false;
}

/* The plain text has ASCII for some characters, which a string must keep as they were typed. */
static char typed(const parser *p, const char *at)
{
    char byte = p->comment.file->text[span_between(p, at, at).offset];
    return (char)(byte == '\0' || byte == '\t' ? ' ' : byte);
}

/* A formatter breaks a line at a blank, which the break and the next line's marks stand for. */
static bool parse_string(parser *p, GString *value)
{
    const char *quote = p->at++;
    bool is_ascii = typed(p, quote) == '"';
    while (!is_ascii && *p->at == ' ' && typed(p, p->at) != ' ')
        p->at++;
    while (*p->at != '"' || (is_ascii && typed(p, p->at) != '"')) {
        size_t blanks = strspn(p->at, " \n");
        if (p->at[blanks] == '\0' && g_ascii_isdigit(p->comment.file->text[span_end(p->comment)]))
            return fail(
                p, quote,
                "'*/' in this string ends the comment; use a // comment, or write 0/5 for */5");
        if (p->at[blanks] == '\0' || (*p->at == '\n' && p->at[blanks] == '@'))
            return fail(p, quote, "this string has no closing quote");
        if (value->len > LONGEST_VALUE)
            return true;
        if (memchr(p->at, '\n', blanks) && !(typed(p, p->at) & 0x80)) {
            g_string_append_c(value, ' ');
            p->at += blanks;
            continue;
        }
        if (typed(p, p->at) == '\\') {
            if (p->at[1] != '"' && p->at[1] != '\\')
                return fail(p, p->at, "the only escapes in an annotation are \\\" and \\\\");
            p->at++;
        }
        g_string_append_c(value, typed(p, p->at++));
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
    arena *memory = p->memory;
    size_t length = identifier_length(p->at);
    if (length > 0 && p->found->kind == ANNOTATION_DEFAULT)
        length = (size_t)(skip_members(p->at + length) - p->at);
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

/* On a later line a bracket may open a remark, unless what it holds can only be arguments. */
static bool find_bracket(parser *p)
{
    const char *open = p->at + strspn(p->at, " \n");
    if (*open != '(')
        return false;
    const char *first = open + 1 + strspn(open + 1, " \n");
    const char *after = first + identifier_length(first);
    if (memchr(p->at, '\n', (size_t)(open - p->at)) && !p->found->needs_arguments &&
        *first != '"' && *first != ')' && after[strspn(after, " \n")] != '=')
        return false;
    p->at = open;
    return true;
}

static bool parse_arguments(parser *p, GPtrArray *arguments)
{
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
        annotation_argument *argument = ARENA_NEW(p->memory, annotation_argument);
        if (!parse_argument(p, argument))
            return false;
        g_ptr_array_add(arguments, argument);
        skip(p, " \n");
    }
    p->at++;
    return true;
}

/* Returns false for a word that has nothing to do with us. */
static bool identify(arena *memory, annotation *found)
{
    spelling search = {.written = found->name};
    for (annotation_kind kind = ANNOTATION_ASYNC; kind < ANNOTATION_KINDS; kind++) {
        if (settings_same_word(found->name, vocabulary[kind].name)) {
            found->kind = kind;
            found->name = vocabulary[kind].name;
            found->needs_arguments = vocabulary[kind].needs_arguments;
            return true;
        }
        spelling_consider(&search, vocabulary[kind].name);
    }
    const char *hint = spelling_hint(memory, &search);
    for (size_t i = 0; i < G_N_ELEMENTS(java_names); i++) {
        if (java_names[i].is_plain_word ? g_str_equal(found->name, java_names[i].name)
                                        : settings_same_word(found->name, java_names[i].name))
            hint = arena_printf(memory, " here; %s", java_names[i].advice);
    }
    if (*hint == '\0')
        return false;
    found->fault = arena_printf(memory, "'%s' is not an annotation%s", found->name, hint);
    found->fault_where = found->where;
    return true;
}

bool resembles_annotation(arena *memory, const char *word)
{
    return identify(memory, &(annotation){.name = word});
}

annotation *parse_annotation(arena *memory, span comment, const char *text, const char *at)
{
    annotation read = {0};
    parser p = {memory, comment, text, at + 1 + identifier_length(at + 1), &read};
    while (*p.at == '-' && g_ascii_isalpha(p.at[1])) /* @async-signal-safe is another word */
        p.at += 1 + identifier_length(p.at + 1);
    read.name = g_strdelimit(arena_text(memory, at, (size_t)(p.at - at)), "-", '_');
    read.where = span_between(&p, at, p.at);
    if (!identify(memory, &read))
        return NULL;
    read.arguments = arena_list(memory);
    read.has_brackets = find_bracket(&p);
    const char *line_end = p.at + strcspn(p.at, "@\n");
    if (read.has_brackets && !parse_arguments(&p, read.arguments))
        p.at = line_end;
    read.end = span_between(&p, p.at, p.at).offset;
    annotation *found = ARENA_NEW(memory, annotation);
    *found = read;
    return found;
}
