/* An intrusive doubly linked list. All zeros is an empty list, and a node in no list. */
#ifndef ASYNCRT_BASE_LIST_H
#define ASYNCRT_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list_node {
    struct list_node *next;
    struct list_node *previous; /* the first node's is the last node */
} list_node;

typedef struct {
    list_node *first;
} list;

static inline bool list_is_linked(const list_node *node)
{
    return node->previous != NULL;
}

static inline void list_append(list *nodes, list_node *node)
{
    node->next = NULL;
    if (nodes->first) {
        node->previous = nodes->first->previous;
        node->previous->next = node;
    } else {
        nodes->first = node;
    }
    nodes->first->previous = node;
}

static inline void list_prepend(list *nodes, list_node *node)
{
    node->next = nodes->first;
    node->previous = nodes->first ? nodes->first->previous : node;
    if (nodes->first)
        nodes->first->previous = node;
    nodes->first = node;
}

/** With NULL for `next`, it appends. */
static inline void list_insert_before(list *nodes, list_node *next, list_node *node)
{
    if (!next) {
        list_append(nodes, node);
    } else if (next == nodes->first) {
        list_prepend(nodes, node);
    } else {
        *node = (list_node){next, next->previous};
        node->previous->next = node;
        next->previous = node;
    }
}

static inline void list_remove(list *nodes, list_node *node)
{
    (node->next ? node->next : nodes->first)->previous = node->previous;
    if (node == nodes->first)
        nodes->first = node->next;
    else
        node->previous->next = node->next;
    node->previous = NULL;
}

/** Moves all of `more` to the end of `nodes`. */
static inline void list_append_all(list *nodes, list *more)
{
    if (nodes->first && more->first) {
        list_node *last = nodes->first->previous;
        nodes->first->previous = more->first->previous;
        more->first->previous = last;
        last->next = more->first;
    } else if (more->first) {
        nodes->first = more->first;
    }
    more->first = NULL;
}

/** Removes and returns the first node, or NULL. */
static inline list_node *list_take_first(list *nodes)
{
    list_node *first = nodes->first;
    if (first)
        list_remove(nodes, first);
    return first;
}

static inline void *list_item(list_node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

/** The `type` whose `member` is that node; or NULL for NULL. */
#define LIST_ITEM(node, type, member) ((type *)list_item(node, offsetof(type, member)))

/** `for (EACH(...))` steps through a list of such, which must keep the one that it is at. */
#define EACH(type, each, nodes, member) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */           \
    type *each = LIST_ITEM((nodes).first, type, member);                                           \
    (each);                                                                                        \
    (each) = LIST_ITEM((each)->member.next, type, member)

#endif
