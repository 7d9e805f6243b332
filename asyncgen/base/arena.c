#include "base/arena.h"

#include <stddef.h>

typedef struct {
    void *thing;
    GDestroyNotify destroy;
} possession;

struct arena {
    GStringChunk *texts;
    GArray *possessions;
    char *room; /* zeros, for small objects */
    size_t room_size;
};

static void destroy_possession(void *element)
{
    const possession *owned = element;
    owned->destroy(owned->thing);
}

arena *arena_new(void)
{
    arena *memory = g_new0(arena, 1);
    memory->texts = g_string_chunk_new(1 << 14);
    memory->possessions = g_array_new(FALSE, FALSE, sizeof(possession));
    g_array_set_clear_func(memory->possessions, destroy_possession);
    return memory;
}

void arena_free(arena *memory)
{
    g_array_unref(memory->possessions);
    g_string_chunk_free(memory->texts);
    g_free(memory);
}

void *arena_adopt(arena *memory, void *thing, GDestroyNotify destroy)
{
    possession owned = {thing, destroy};
    g_array_append_val(memory->possessions, owned);
    return thing;
}

void *arena_allocate(arena *memory, size_t size)
{
    enum { BLOCK_SIZE = 1 << 16, ALIGNMENT = _Alignof(max_align_t) };
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > memory->room_size) {
        memory->room_size = MAX(size, BLOCK_SIZE);
        memory->room = arena_adopt(memory, g_malloc0(memory->room_size), g_free);
    }
    memory->room_size -= size;
    memory->room += size;
    return memory->room - size;
}

char *arena_text(arena *memory, const char *text, size_t length)
{
    return g_string_chunk_insert_len(memory->texts, text, (gssize)length);
}

char *arena_printf(arena *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(memory->texts, text);
}

GPtrArray *arena_list(arena *memory)
{
    return arena_adopt(memory, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *arena_table(arena *memory)
{
    return arena_adopt(memory, g_hash_table_new(g_str_hash, g_str_equal),
                       (GDestroyNotify)g_hash_table_unref);
}
