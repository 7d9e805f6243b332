/* Tells an annotation from a mention of one, by its position and the punctuation around it.
 * docs/annotations.md states the rules. A formatter may turn any blank into a line break, so it is
 * not enough for an annotation to start a line in the middle of a sentence. */
#ifndef ASYNCGEN_ANNOTATION_PROSE_H
#define ASYNCGEN_ANNOTATION_PROSE_H

#include "annotation/syntax.h"

/** Returns a list of what may be meant as annotations. `near` is the function that the comment is
 * in or before, or NULL. */
GPtrArray *find_annotations(arena *memory, span comment, const c_function *near);

#endif
