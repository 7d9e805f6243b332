/* An owner for things that die together. Whatever these functions return lasts until
 * arena_free(), so the model is plain pointers with no ownership of its own. */
#ifndef ASYNCGEN_BASE_ARENA_H
#define ASYNCGEN_BASE_ARENA_H

#include <glib.h>

typedef struct arena arena;

arena *arena_new(void);
void arena_free(arena *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena, arena_free)

/** Takes over `thing`, and returns it. */
void *arena_adopt(arena *memory, void *thing, GDestroyNotify destroy);

/** Both return zeros. */
void *arena_allocate(arena *memory, size_t size);
#define ARENA_NEW(memory, type) ((type *)arena_allocate(memory, sizeof(type)))

char *arena_text(arena *memory, const char *text, size_t length);
char *arena_printf(arena *memory, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Returns an empty list of pointers. */
GPtrArray *arena_list(arena *memory);

/** Returns an empty table whose keys are strings. */
GHashTable *arena_table(arena *memory);

/** Loops over a list of pointers to `type`, none of which is NULL. The list may grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a new name */
#define FOR_EACH(type, item, list)                                                                 \
    for (guint item##_index = 0, item##_go = 1; item##_go; item##_go = 0)                          \
        for (type * item; item##_index < (list)->len && (item = (list)->pdata[item##_index]);      \
             item##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
