/* The template language, a small relative of Mustache. templates/README.md describes it. */
#ifndef ASYNCGEN_EMIT_TEMPLATE_H
#define ASYNCGEN_EMIT_TEMPLATE_H

#include "base/arena.h"

#include <stdbool.h>

/** Named values for a template. A name that a scope lacks is looked up in the scopes around it;
 * one that none has is a bug in asyncgen, and aborts. Names are literals; texts are borrowed. */
typedef struct scope scope;

scope *scope_new(arena *memory);

/** As a section, NULL is false. */
void scope_set_text(scope *values, const char *name, const char *text);
void scope_set_number(scope *values, const char *name, long long number);
void scope_set_flag(scope *values, const char *name, bool flag);

/** Returns a new, empty list, to which the caller adds scopes. */
GPtrArray *scope_set_list(scope *values, const char *name);

/** Adds a new scope to a list, and returns it. */
scope *scope_append(arena *memory, GPtrArray *list);

/** A list that takes each key once. */
typedef struct {
    arena *memory;
    GPtrArray *items;
    GHashTable *keys;
} unique_list;

unique_list scope_set_unique_list(scope *values, const char *name);

/** Returns the new item, in which `name` is the key; or NULL if the list has it already. */
scope *scope_append_once(unique_list list, const char *name, const char *key);

/** Appends the embedded template of that name to `out`. */
void template_render(const char *name, const scope *values, GString *out);

#endif
