#include "emit/listing.h"

const char *listed_executor(const program *whole, const char *name)
{
    const declared_executor *by_default = name ? NULL : program_default_executor(whole);
    return name ? name : by_default ? by_default->name : "task";
}

const char *crossing_word(const crossing *way)
{
    static const char *const words[] = {
        [CROSS_VALUE] = "value",       [CROSS_SHARED] = "shared", [CROSS_MOVED] = "moved",
        [CROSS_RETAINED] = "retained", [CROSS_END] = "end",       [CROSS_EACH] = "value",
        [CROSS_STRING] = "string",     [CROSS_CHARS] = "copied",  [CROSS_OBJECTS] = "copied",
        [CROSS_STRINGS] = "strings"};
    return words[way->kind];
}

static void flatten(const GPtrArray *crossings, GPtrArray *flat)
{
    FOR_EACH (crossing, way, crossings) {
        if (way->kind != CROSS_EACH)
            g_ptr_array_add(flat, way);
        flatten(way->members, flat);
    }
}

GPtrArray *listed_crossings(arena *memory, const annotated_function *function)
{
    GPtrArray *flat = arena_list(memory);
    flatten(function->crossings, flat);
    return flat;
}

const char *listed_text(arena *memory, const char *text)
{
    char *valid = arena_adopt(memory, g_utf8_make_valid(text, -1), g_free);
    for (char *at = valid; *at; at++) {
        if (g_ascii_iscntrl(*at))
            *at = '?';
    }
    return valid;
}
