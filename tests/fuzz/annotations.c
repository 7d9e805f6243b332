/* The text of a comment, read for its annotations, with the diagnostics printed. */
#include "annotation/syntax.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(arena) memory = arena_new();
    GString *text = g_string_new(size % 2 ? "/*" : "//");
    g_string_append(g_string_append_len(text, (const char *)bytes, (gssize)size),
                    size % 2 ? "*/" : "");
    source_unit *unit = unit_new(memory, diagnostics_new(memory), "fuzz.c");
    unit->source = source_file_new(memory, unit->path, text->str, text->len);
    const GPtrArray *found = parse_comment(unit, (span){unit->source, 0, text->len});
    FOR_EACH(const annotation, each, found)
    require(span_end(each->where) <= text->len);
    diagnostics_flush(unit->log);
    g_string_free(text, TRUE);
    return 0;
}
