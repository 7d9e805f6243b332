/* A template as a tree, so that one with thousands of items is still read only once. */
#ifndef ASYNCGEN_EMIT_TEMPLATE_SYNTAX_H
#define ASYNCGEN_EMIT_TEMPLATE_SYNTAX_H

#include "base/arena.h"

typedef enum {
    NODE_TEXT,
    NODE_VALUE,
    NODE_STRING,
    NODE_COMMENT,
    NODE_EACH,
    NODE_IF,
    NODE_UNLESS,
    NODE_PART,
    NODE_PART_IN_LINE, /* it leaves out its last newline */
} node_kind;

typedef struct template_node {
    const struct template_node *next;
    const struct template_node *inside; /* a section's, or a part's, which may lead back here */
    node_kind kind;
    GQuark name; /* 0 for `last` */
    const char *text;
    gssize length;
} template_node;

/** Returns the first node of the embedded template of that name. A fault in it aborts. */
const template_node *template_parse(arena *memory, const char *name);

#endif
