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

/** Returns a list of texts for when a job will run first: dates, or delays from the start.
 * "Now" is SOURCE_DATE_EPOCH, if that is set. */
GPtrArray *listed_firings(arena *memory, const scheduled_job *job);

/** Returns the name of the executor that a job's or listener's body runs on, or `otherwise`. */
const char *listed_home(const program *whole, const source_unit *unit, const c_function *code,
                        const char *otherwise);

/** Returns `text` as valid UTF-8, with '?' for each control character. */
const char *listed_text(arena *memory, const char *text);

static inline unsigned line_of(span where)
{
    return source_line_number(where.file, where.offset);
}

#endif
