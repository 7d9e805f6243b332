/* The operands of ownership tags: a parameter, then any members, then any [count]. */
#ifndef ASYNCGEN_ANNOTATION_TAGS_H
#define ASYNCGEN_ANNOTATION_TAGS_H

#include "annotation/syntax.h"

/** Adds the operands of a @copy or @share that stands before `declaration` to the function. */
void read_tag(source_unit *unit, const annotation *tag, const c_function *declaration,
              annotated_function *function);

#endif
