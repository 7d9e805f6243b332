#include "emit/template.h"

#include "base/embedded.h"
#include "emit/c_text.h"

#include <string.h>

typedef struct {
    const char *text;
    GPtrArray *list;
    bool is_true;
} value;

struct scope {
    arena *memory;
    GHashTable *values;
};

/** The scopes in force, innermost first. */
typedef struct context {
    const scope *values;
    const struct context *outer;
    bool is_last; /* of its list */
} context;

typedef struct {
    char sigil; /* one of "#^/>!?", or 0 for a value */
    char name[48];
    const char *start; /* if the tag is alone on its line, these take in the whole line */
    const char *end;
} tag;

scope *scope_new(arena *memory)
{
    scope *values = ARENA_NEW(memory, scope);
    *values = (scope){memory, arena_table(memory)};
    return values;
}

static void set(scope *values, const char *name, value content)
{
    value *stored = ARENA_NEW(values->memory, value);
    *stored = content;
    g_hash_table_insert(values->values, (void *)name, stored);
}

void scope_set_text(scope *values, const char *name, const char *text)
{
    set(values, name, (value){.text = text, .is_true = text != NULL});
}

void scope_set_number(scope *values, const char *name, long long number)
{
    scope_set_text(values, name, arena_printf(values->memory, "%lld", number));
}

void scope_set_flag(scope *values, const char *name, bool flag)
{
    set(values, name, (value){.is_true = flag});
}

GPtrArray *scope_set_list(scope *values, const char *name)
{
    GPtrArray *list = arena_list(values->memory);
    set(values, name, (value){.list = list});
    return list;
}

scope *scope_append(arena *memory, GPtrArray *list)
{
    scope *item = scope_new(memory);
    g_ptr_array_add(list, item);
    return item;
}

unique_list scope_set_unique_list(scope *values, const char *name)
{
    return (unique_list){values->memory, scope_set_list(values, name), arena_table(values->memory)};
}

scope *scope_append_once(unique_list list, const char *name, const char *key)
{
    if (!g_hash_table_add(list.keys, (void *)key))
        return NULL;
    scope *item = scope_append(list.memory, list.items);
    scope_set_text(item, name, key);
    return item;
}

static value look_up(const context *in, const char *name)
{
    if (g_str_equal(name, "last"))
        return (value){.is_true = in->is_last};
    for (; in; in = in->outer) {
        const value *found = g_hash_table_lookup(in->values->values, name);
        if (found)
            return *found;
    }
    g_error("a template uses '%s', which is not set", name);
}

/* Finds the first tag from `at` on. `text` is the whole template. */
static bool next_tag(const char *text, const char *at, tag *found)
{
    const char *open = strstr(at, "{{");
    if (!open)
        return false;
    while (open[2] == '{') /* C's own brace */
        open++;
    const char *close = strstr(open, "}}");
    if (!close)
        g_error("a template has an unclosed tag: %.40s", open);

    found->sigil = strchr("#^/>!?", open[2]) ? open[2] : (char)0;
    const char *name = open + (found->sigil ? 3 : 2);
    g_strlcpy(found->name, name, MIN(sizeof found->name, (size_t)(close - name) + 1));
    found->start = open;
    found->end = close + 2;

    const char *line = open;
    while (line > at && line[-1] == ' ')
        line--;
    if (found->sigil && (line == text || line[-1] == '\n') && *found->end == '\n') {
        found->start = line;
        found->end++;
    }
    return true;
}

static tag find_section_end(const char *text, const tag *opening)
{
    int depth = 1;
    for (tag next = *opening; next_tag(text, next.end, &next);) {
        if (next.sigil == '/')
            depth--;
        else if (next.sigil && strchr("#^?", next.sigil))
            depth++;
        if (depth == 0 && g_str_equal(next.name, opening->name))
            return next;
        if (depth == 0)
            break;
    }
    g_error("a template does not close its section '%s'", opening->name);
}

static void render_value(char *name, const context *in, GString *out)
{
    char *filter = strchr(name, '|');
    if (filter)
        *filter++ = '\0';
    const char *text = look_up(in, name).text;
    if (!text)
        g_error("a template prints '%s', which has no text", name);

    if (!filter)
        g_string_append(out, text);
    else if (g_str_equal(filter, "string"))
        append_string_literal(out, text);
    else if (g_str_equal(filter, "comment"))
        append_comment_text(out, text);
    else
        g_error("a template uses the unknown filter '%s'", filter);
}

static void render(const char *text, const char *at, const char *end, const context *in,
                   GString *out);

static void render_section(const char *text, const tag *opening, const char *end, const context *in,
                           GString *out)
{
    value subject = look_up(in, opening->name);
    bool is_true = subject.list ? subject.list->len > 0 : subject.is_true;
    if (opening->sigil == '#' && subject.list) {
        FOR_EACH (const scope, item, subject.list) {
            context inner = {item, in, item_index + 1 == subject.list->len};
            render(text, opening->end, end, &inner, out);
        }
    } else if (is_true != (opening->sigil == '^')) {
        render(text, opening->end, end, in, out);
    }
}

/* Within a line, a partial leaves out its last newline. */
static void render_partial(const tag *call, const context *in, GString *out)
{
    g_autofree char *file = g_strconcat(call->name, ".in", NULL);
    const char *text = embedded_text(file);
    render(text, text, text + strlen(text), in, out);
    if (call->end[-1] != '\n' && out->len > 0 && out->str[out->len - 1] == '\n')
        g_string_truncate(out, out->len - 1);
}

static void render(const char *text, const char *at, const char *end, const context *in,
                   GString *out)
{
    for (tag next; next_tag(text, at, &next) && next.start < end;) {
        g_string_append_len(out, at, next.start - at);
        at = next.end;
        if (!next.sigil) {
            render_value(next.name, in, out);
        } else if (next.sigil == '>') {
            render_partial(&next, in, out);
        } else if (next.sigil != '!') {
            tag closing = find_section_end(text, &next);
            render_section(text, &next, closing.start, in, out);
            at = closing.end;
        }
    }
    g_string_append_len(out, at, end - at);
}

void template_render(const char *name, const scope *values, GString *out)
{
    const char *text = embedded_text(name);
    render(text, text, text + strlen(text), &(context){values, NULL, true}, out);
}
