#include "annotation/prose.h"

#include "annotation/comment.h"
#include "base/words.h"

#include <string.h>

enum { CODE_INDENT = 4, LONGEST_QUOTATION = 8192 };

/** What comes before an annotation: a paragraph's start or another annotation, the end of a
 * sentence, or a part of one. */
typedef enum { LEAD_NONE, LEAD_SENTENCE, LEAD_WORDS } lead;

/** What comes after it. */
typedef enum {
    SEQUEL_NONE,
    SEQUEL_STOP,      /* it ends a sentence */
    SEQUEL_REMARK,    /* set off by punctuation or a capital */
    SEQUEL_ARGUMENTS, /* without their parentheses */
    SEQUEL_WORDS
} sequel;

typedef struct {
    span comment;
    const char *text, *at;
    const c_function *near;
    bool lists_parameters;
    bool has_effect; /* an earlier annotation in this comment took effect */
    lead lead;
    bool starts_line; /* only tags come before on this line */
    bool follows_colon;
    bool has_label;  /* the last line of prose speaks of an example */
    bool is_example; /* this line is indented as one */
    long margin;     /* the column of the last line of prose, or -1 */
} reader;

static bool is_letter(char c)
{
    return g_ascii_isalnum(c) || c == '_' || (c & 0x80);
}

static bool is_tag(const char *at)
{
    return *at == '@' && identifier_length(at + 1) > 0;
}

static const char *skip_tag(const char *at)
{
    return at + 1 + identifier_length(at + 1);
}

/* ---- The verdict ---- */

/* `mail`, `: mail`, `"mail"`, `[mail]` or `attempts = 2`. On a later line, only the last. */
static bool is_like_arguments(const char *after)
{
    static const char letters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-[]\"";
    const char *first = after + strspn(after, " "), *word = first + strspn(first, " :-");
    const char *key = word + strspn(word, " \n"), *end = key + strspn(key, letters);
    if (end > key && end[strspn(end, " \n")] == '=')
        return true;
    if (*first && strchr("=[{<'\"", *first))
        return !g_str_has_prefix(after, "'s");
    if (*after & 0x80) /* brackets in some other encoding */
        return after[strcspn(after, "\"=\n")] > '\n';
    end = word + strspn(word, letters);
    const char *rest = end + strspn(end, " .,;)");
    return end > word && *end != '.' && (*rest == '\0' || *rest == '\n' || is_tag(rest));
}

static sequel read_sequel(const reader *in, const annotation *found)
{
    const char *at = in->at;
    if (!found->has_brackets && found->kind != ANNOTATION_DIRECT && is_like_arguments(at))
        return SEQUEL_ARGUMENTS;
    if (*at && strchr(".?!", *at))
        return SEQUEL_STOP;
    /* A list of bare words is a part of whatever comes after it. */
    while (!found->has_brackets && g_str_has_prefix(at, ", @") && *skip_tag(at + 2) != '(')
        at = skip_tag(at + 2);
    int breaks = 0;
    bool is_set_off = false;
    for (; *at && !is_letter(*at) && !is_tag(at); at++) {
        breaks += *at == '\n';
        is_set_off |= !strchr(" \n,'", *at);
    }
    bool is_wrapped = breaks == 1 && !in->starts_line && g_ascii_islower(*at);
    if (*at == '\0' || is_tag(at) || (breaks > 0 && !is_wrapped))
        return SEQUEL_NONE;
    return is_set_off || !g_ascii_islower(*at) ? SEQUEL_REMARK : SEQUEL_WORDS;
}

static intent judge_position(const reader *in, const annotation *found, sequel next)
{
    bool is_bare = !found->has_brackets;
    if (in->lead == LEAD_NONE)
        return is_bare && next == SEQUEL_WORDS && found->kind != ANNOTATION_DIRECT ? INTENT_LIKELY
                                                                                   : INTENT_CLEAR;
    /* After a sentence, it may be the first word of the next. */
    if (in->lead == LEAD_SENTENCE && in->starts_line)
        return is_bare && next == SEQUEL_WORDS ? INTENT_DOUBTFUL : INTENT_CLEAR;
    if (in->lead == LEAD_SENTENCE)
        return next == SEQUEL_WORDS || next == SEQUEL_ARGUMENTS ? INTENT_DOUBTFUL : INTENT_CLEAR;

    bool is_complete =
        next == SEQUEL_NONE || (!is_bare && (next == SEQUEL_REMARK || in->has_effect));
    if (is_complete)
        return in->starts_line ? INTENT_CLEAR : INTENT_DOUBTFUL;
    if (next == SEQUEL_STOP)
        return is_bare ? INTENT_NONE : INTENT_DOUBTFUL;
    return in->starts_line ? INTENT_DOUBTFUL : INTENT_NONE;
}

/* gtk-doc and kernel-doc start with two stars and a title, then have lines like "@event: what". */
static bool lists_parameters(span comment, const char *text)
{
    if (!g_str_has_prefix(comment.file->text + comment.offset, "/**"))
        return false;
    for (const char *line = text + strspn(text, " \n"); (line = strchr(line, '\n'));) {
        line += strspn(line, " \n");
        if (*line == '@' && *skip_tag(line) == ':')
            return true;
    }
    return false;
}

static bool names_parameter(const reader *in, const annotation *found)
{
    if (in->lists_parameters || !in->near)
        return in->lists_parameters;
    const char *name = found->where.file->text + found->where.offset + 1;
    FOR_EACH (const c_parameter, parameter, in->near->parameters) {
        if (strlen(parameter->name) == found->where.length - 1 &&
            g_str_has_prefix(name, parameter->name))
            return true;
    }
    return false;
}

static intent judge(const reader *in, const annotation *found, sequel next)
{
    intent verdict = judge_position(in, found, next);
    if (found->has_brackets || (next == SEQUEL_NONE && (in->starts_line || in->lead == LEAD_NONE)))
        return verdict;

    /* Other tools' comments are full of bare words with an '@'. */
    bool is_among_ours = in->has_effect && in->lead == LEAD_NONE;
    bool lacks_arguments = found->needs_arguments && next != SEQUEL_ARGUMENTS;
    if (!is_among_ours && (lacks_arguments || names_parameter(in, found)))
        return INTENT_NONE;
    if (found->kind != ANNOTATION_UNKNOWN)
        return verdict;
    bool may_be_slip = verdict > INTENT_DOUBTFUL && (next == SEQUEL_ARGUMENTS || in->has_effect);
    return may_be_slip ? INTENT_DOUBTFUL : INTENT_NONE;
}

/* ---- Reading on ---- */

/* Another tool's tag is passed over, unless it refers to the word after it. */
static void read_foreign_tag(reader *in)
{
    g_autofree char *name = g_ascii_strdown(in->at + 1, (gssize)identifier_length(in->at + 1));
    if (IS_ONE_OF(name, "see", "sa", "ref", "link", "todo", "a", "b", "c", "e", "em", "p")) {
        in->lead = LEAD_WORDS;
        in->starts_line = false;
    }
    in->at = skip_tag(in->at);
    size_t inside = *in->at == '(' ? strcspn(in->at, ")@\n") : 0;
    in->at += in->at[inside] == ')' ? inside + 1 : 0;
}

static void read_tag(reader *in, arena *memory, GPtrArray *annotations)
{
    annotation *found = parse_annotation(memory, in->comment, in->text, in->at);
    if (!found) {
        read_foreign_tag(in);
        return;
    }
    in->at = in->text + (found->end - in->comment.offset);
    sequel next = read_sequel(in, found);
    found->intent = in->is_example ? INTENT_NONE : judge(in, found, next);
    if (next == SEQUEL_ARGUMENTS && !found->fault) {
        found->fault = "an annotation's arguments go in parentheses";
        found->fault_where = found->where;
    }
    if (found->intent != INTENT_NONE)
        g_ptr_array_add(annotations, found);
    if (found->intent > INTENT_DOUBTFUL) {
        in->has_effect = true;
        in->lead = LEAD_NONE;
        in->at += strspn(in->at, " ,;");
    } else if (next != SEQUEL_NONE) {
        in->lead = LEAD_WORDS;
    }
}

static bool has_line_with_tag(const char *at, const char *end)
{
    while ((at = memchr(at, '\n', (size_t)(end - at)))) {
        at += strspn(at, " \n");
        if (is_tag(at))
            return true;
    }
    return false;
}

/* Returns the end of the quoted text or block of code that starts at `at`, or NULL. A comment
 * within the comment is code too. */
static const char *skip_quotation(const char *at)
{
    static const char *const marks[][2] = {
        {"```", "```"},  {"~~~", "~~~"},          {"@code", "@endcode"},
        {"|[", "]|"},    {"\\code", "\\endcode"}, {"@verbatim", "@endverbatim"},
        {"`", "`"},      {"<pre>", "</pre>"},     {"\\verbatim", "\\endverbatim"},
        {"{@code", "}"}, {"<code>", "</code>"},   {"/*", "*/"},
    };
    if (g_str_has_prefix(at, "// ") || g_str_has_prefix(at, "//@"))
        return at + strcspn(at, "\n");
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (*at != *marks[i][0] || !g_str_has_prefix(at, marks[i][0]))
            continue;
        const char *close = g_strstr_len(at + strlen(marks[i][0]), LONGEST_QUOTATION, marks[i][1]);
        /* A stray mark must not swallow an annotation on a line of its own. */
        if (close && !(IS_ONE_OF(marks[i][1], "`", "*/") && has_line_with_tag(at, close)))
            return close + strlen(marks[i][1]);
    }
    return NULL;
}

/* Returns the end of a word or a sign. The '@' of a mail address, or after a quote, is no tag. */
static const char *skip_word(const char *at)
{
    static const char *const abbreviations[] = {"e.g.", "i.e.", "cf.", "vs."};
    for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++) {
        if (g_str_has_prefix(at, abbreviations[i]))
            return at + strlen(abbreviations[i]);
    }
    if (!is_letter(*at))
        return at + (strchr("'\"", *at) && is_tag(at + 1) ? 2 : 1);
    while (is_letter(*at) || (*at == '@' && !(at[-1] & 0x80)))
        at++;
    return at;
}

static void read_prose(reader *in, const char *end)
{
    bool ends_sentence = strchr(".!?", *in->at) ? !g_ascii_isalnum(*end)
                                                : *in->at == ')' && in->lead == LEAD_SENTENCE;
    in->lead = ends_sentence ? LEAD_SENTENCE : LEAD_WORDS;
    in->starts_line = false;
    in->follows_colon = *in->at == ':';
    g_autofree char *word = g_ascii_strdown(in->at, end - in->at);
    in->has_label |= IS_ONE_OF(word, "example", "examples", "usage", "like", "e.g.");
    in->at = end;
}

/* An example is indented as in Markdown, or by any amount if a label such as "Usage:" says so. */
static void start_line(reader *in)
{
    int breaks = 0;
    for (; *in->at == ' ' || *in->at == '\n'; in->at++)
        breaks += *in->at == '\n';
    const char *file = in->comment.file->text;
    size_t offset = in->comment.offset + (size_t)(in->at - in->text);
    const char *newline = memrchr(file, '\n', offset);
    long column = file + offset - (newline ? newline + 1 : file);

    bool is_introduced = in->is_example || in->follows_colon;
    long indent = is_introduced && in->has_label ? 1 : CODE_INDENT;
    in->is_example =
        (is_introduced || breaks > 1) && in->margin >= 0 && column >= in->margin + indent;
    if (!in->is_example) {
        in->has_label = false;
        in->margin = is_tag(in->at) && in->margin < 0 ? -1 : column;
    }
    in->lead = breaks > 1 ? LEAD_NONE : in->lead;
    in->starts_line = true;
    in->follows_colon = false;
}

GPtrArray *find_annotations(arena *memory, span comment, const c_function *near)
{
    const char *text = comment_text(memory, comment);
    GPtrArray *annotations = arena_list(memory);
    reader in = {comment, text, text, near, lists_parameters(comment, text), .margin = -1};
    for (start_line(&in); *(in.at += strspn(in.at, " ")) != '\0';) {
        const char *quotation_end = skip_quotation(in.at);
        if (*in.at == '\n')
            start_line(&in);
        else if (quotation_end)
            read_prose(&in, quotation_end);
        else if (is_tag(in.at))
            read_tag(&in, memory, annotations);
        else
            read_prose(&in, skip_word(in.at));
    }
    return annotations;
}
