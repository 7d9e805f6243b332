#include "emit/template_syntax.h"

#include "base/embedded.h"

#include <stdbool.h>
#include <string.h>

enum { DEEPEST_NESTING = 32 };

typedef struct {
    arena *memory;
    GHashTable *parts; /* file name -> template_node */
    const char *text, *at;
} parser;

typedef struct {
    char sigil; /* one of "#^/>!?", or 0 for a value */
    char *name;
    const char *start, *end; /* if the tag is alone on its line, these take in the whole line */
} tag;

static bool next_tag(const parser *p, tag *found)
{
    const char *open = strstr(p->at, "{{");
    if (!open)
        return false;
    while (open[2] == '{') /* C's own brace */
        open++;
    const char *close = strstr(open, "}}");
    if (!close)
        g_error("a template has an unclosed tag: %.40s", open);

    char sigil = (char)(strchr("#^/>!?", open[2]) ? open[2] : 0);
    const char *name = open + (sigil ? 3 : 2);
    *found = (tag){sigil, arena_text(p->memory, name, (size_t)(close - name)), open, close + 2};

    const char *line = open;
    while (line > p->at && line[-1] == ' ')
        line--;
    if (sigil && (line == p->text || line[-1] == '\n') && *found->end == '\n') {
        found->start = line;
        found->end++;
    }
    return true;
}

static template_node *append(parser *p, template_node *last, template_node added)
{
    template_node *node = ARENA_NEW(p->memory, template_node);
    *node = added;
    last->next = node;
    return node;
}

static template_node read_value(char *name)
{
    char *filter = strchr(name, '|');
    if (filter)
        *filter++ = '\0';
    if (filter && !g_str_equal(filter, "string") && !g_str_equal(filter, "comment"))
        g_error("a template uses the unknown filter '%s'", filter);
    return (template_node){.kind = !filter          ? NODE_VALUE
                                   : *filter == 's' ? NODE_STRING
                                                    : NODE_COMMENT,
                           .name = g_quark_from_string(name)};
}

static const template_node *parse_file(arena *memory, GHashTable *parts, const char *name);

/* Appends to `last` up to the end of `section`, or for NULL of the file. */
static void parse_into(parser *p, template_node *last, const char *section, int depth)
{
    if (depth > DEEPEST_NESTING)
        g_error("a template nests its sections more than %d deep", DEEPEST_NESTING);
    for (tag next; next_tag(p, &next);) {
        if (next.start > p->at)
            last = append(p, last, (template_node){.text = p->at, .length = next.start - p->at});
        p->at = next.end;
        if (next.sigil == '/') {
            if (g_strcmp0(next.name, section) != 0)
                g_error("a template closes '%s' out of turn", next.name);
            return;
        }
        if (next.sigil == '>') {
            const char *file = arena_printf(p->memory, "%s.in", next.name);
            last =
                append(p, last,
                       (template_node){.kind = next.end[-1] == '\n' ? NODE_PART : NODE_PART_IN_LINE,
                                       .inside = parse_file(p->memory, p->parts, file)});
        } else if (!next.sigil) {
            last = append(p, last, read_value(next.name));
        } else if (next.sigil != '!') {
            template_node head = {0};
            parse_into(p, &head, next.name, depth + 1);
            last = append(p, last,
                          (template_node){.kind = next.sigil == '#'   ? NODE_EACH
                                                  : next.sigil == '?' ? NODE_IF
                                                                      : NODE_UNLESS,
                                          .name = g_str_equal(next.name, "last")
                                                      ? 0
                                                      : g_quark_from_string(next.name),
                                          .inside = head.next});
        }
    }
    if (section)
        g_error("a template does not close its section '%s'", section);
    append(p, last, (template_node){.text = p->at, .length = (gssize)strlen(p->at)});
}

/* It starts with an empty text, which is there to refer to before the rest has been read. */
static const template_node *parse_file(arena *memory, GHashTable *parts, const char *name)
{
    template_node *head = g_hash_table_lookup(parts, name);
    if (!head) {
        head = ARENA_NEW(memory, template_node);
        head->text = embedded_text(name);
        g_hash_table_insert(parts, (void *)name, head);
        parse_into(&(parser){memory, parts, head->text, head->text}, head, NULL, 0);
    }
    return head;
}

const template_node *template_parse(arena *memory, const char *name)
{
    return parse_file(memory, arena_table(memory), name);
}
