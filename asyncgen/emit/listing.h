/* What the three forms of `asyncgen list` have in common. */
#ifndef ASYNCGEN_EMIT_LISTING_H
#define ASYNCGEN_EMIT_LISTING_H

#include "emit/emit.h"

/** Returns the executor's name; for NULL, the default one's. */
const char *listed_executor(const program *whole, const char *name);

/** Returns one word, such as "copied". */
const char *crossing_word(const crossing *way);

/** Returns a list of the crossings of the parameters, each followed by those inside it. */
GPtrArray *listed_crossings(arena *memory, const annotated_function *function);

/** Returns `text` as valid UTF-8, with '?' for each control character. */
const char *listed_text(arena *memory, const char *text);

static inline unsigned line_of(span where)
{
    return source_line_number(where.file, where.offset);
}

#endif
