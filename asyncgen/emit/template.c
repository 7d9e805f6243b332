#include "emit/template.h"

#include "emit/c_text.h"
#include "emit/template_syntax.h"

#include <stdint.h>
#include <string.h>

typedef struct value {
    const struct value *next;
    GQuark name;
    guint length; /* of a text */
    union {
        const char *text;
        GPtrArray *list;
    };
} value;

/* Most look-ups are of a flag, or pass through a scope that lacks the name. These answer both. */
typedef enum { UNSET, IS_FALSE, IS_TRUE, IS_LIST } value_kind;

enum { BUCKETS = 7, MOST_NAMES = 256, KINDS_IN_A_BYTE = 4 };

struct scope {
    uint8_t kinds[MOST_NAMES / KINDS_IN_A_BYTE]; /* by name */
    arena *memory;
    const value *values[BUCKETS]; /* its texts and lists, by name */
};

/** The scopes in force, innermost first. */
typedef struct context {
    const scope *values;
    const struct context *outer;
    bool is_last; /* of its list */
} context;

/* ---- Values ---- */

scope *scope_new(arena *memory)
{
    scope *values = ARENA_NEW(memory, scope);
    values->memory = memory;
    return values;
}

/* Names are literals, so an address is enough to know one again. */
static GQuark quark_of(const char *name)
{
    static struct {
        const char *name;
        GQuark quark;
    } known[1021];
    size_t index = (uintptr_t)name % G_N_ELEMENTS(known);
    if (known[index].name != name) {
        known[index].name = name;
        known[index].quark = g_quark_from_static_string(name);
    }
    return known[index].quark;
}

static value_kind kind_of(const scope *values, GQuark name)
{
    return name < MOST_NAMES
               ? values->kinds[name / KINDS_IN_A_BYTE] >> name % KINDS_IN_A_BYTE * 2 & 3
               : UNSET;
}

static GQuark set_kind(scope *values, const char *name, value_kind kind)
{
    GQuark quark = quark_of(name);
    g_assert(quark < MOST_NAMES);
    values->kinds[quark / KINDS_IN_A_BYTE] ^=
        (uint8_t)((kind_of(values, quark) ^ kind) << quark % KINDS_IN_A_BYTE * 2);
    return quark;
}

static void add_value(scope *values, value content)
{
    value *stored = ARENA_NEW(values->memory, value);
    *stored = content;
    stored->next = values->values[stored->name % BUCKETS];
    values->values[stored->name % BUCKETS] = stored;
}

void scope_set_text(scope *values, const char *name, const char *text)
{
    GQuark quark = set_kind(values, name, text ? IS_TRUE : IS_FALSE);
    if (text)
        add_value(values, (value){.name = quark, .length = (guint)strlen(text), .text = text});
}

void scope_set_number(scope *values, const char *name, long long number)
{
    scope_set_text(values, name, arena_printf(values->memory, "%lld", number));
}

void scope_set_flag(scope *values, const char *name, bool flag)
{
    set_kind(values, name, flag ? IS_TRUE : IS_FALSE);
}

GPtrArray *scope_set_list(scope *values, const char *name)
{
    GPtrArray *list = arena_list(values->memory);
    add_value(values, (value){.name = set_kind(values, name, IS_LIST), .list = list});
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

/* ---- Rendering ---- */

/* Returns the innermost scope that has the name. */
static const scope *look_up(const context *in, GQuark name)
{
    for (; in; in = in->outer) {
        if (kind_of(in->values, name) != UNSET)
            return in->values;
    }
    g_error("a template uses '%s', which is not set", g_quark_to_string(name));
}

static const value *value_in(const scope *values, GQuark name)
{
    const value *each = values->values[name % BUCKETS];
    while (each && each->name != name)
        each = each->next;
    return each;
}

static const value *text_of(const context *in, GQuark name)
{
    const scope *values = look_up(in, name);
    const value *found = kind_of(values, name) == IS_TRUE ? value_in(values, name) : NULL;
    if (!found)
        g_error("a template prints '%s', which has no text", g_quark_to_string(name));
    return found;
}

/* Before GLib 2.76, an append costs several times its copy. This leaves out the terminator. */
static void append(GString *out, const char *text, size_t length)
{
    size_t start = out->len;
    if (start + length >= out->allocated_len)
        g_string_set_size(out, start + length);
    memcpy(out->str + start, text, length);
    out->len = start + length;
}

static void render(const template_node *node, const context *in, GString *out);

static void render_section(const template_node *section, const context *in, GString *out)
{
    const scope *values = section->name ? look_up(in, section->name) : NULL;
    value_kind kind = values ? kind_of(values, section->name) : in->is_last ? IS_TRUE : IS_FALSE;
    const GPtrArray *list = kind == IS_LIST ? value_in(values, section->name)->list : NULL;
    if (section->kind == NODE_EACH && list) {
        FOR_EACH (const scope, item, list)
            render(section->inside, &(context){item, in, item_index + 1 == list->len}, out);
    } else if ((list ? list->len > 0 : kind == IS_TRUE) != (section->kind == NODE_UNLESS)) {
        render(section->inside, in, out);
    }
}

static void render(const template_node *node, const context *in, GString *out)
{
    for (; node; node = node->next) {
        switch (node->kind) {
        case NODE_TEXT:
            append(out, node->text, (size_t)node->length);
            break;
        case NODE_VALUE: {
            const value *found = text_of(in, node->name);
            append(out, found->text, found->length);
            break;
        }
        case NODE_STRING:
            append_string_literal(out, text_of(in, node->name)->text);
            break;
        case NODE_COMMENT:
            append_comment_text(out, text_of(in, node->name)->text);
            break;
        case NODE_EACH:
        case NODE_IF:
        case NODE_UNLESS:
            render_section(node, in, out);
            break;
        case NODE_PART:
        case NODE_PART_IN_LINE:
            render(node->inside, in, out);
            if (node->kind == NODE_PART_IN_LINE && out->len > 0 && out->str[out->len - 1] == '\n')
                out->len--;
            break;
        }
    }
}

void template_render(const char *name, const scope *values, GString *out)
{
    render(template_parse(values->memory, name), &(context){values, NULL, true}, out);
    out->str[out->len] = '\0';
}
