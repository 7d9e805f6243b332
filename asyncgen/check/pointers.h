/* What can be done with a pointer, and how to tell the user so. */
#ifndef ASYNCGEN_CHECK_POINTERS_H
#define ASYNCGEN_CHECK_POINTERS_H

#include "model/unit.h"

/** Returns whether a @share_type covers this pointer, or this array of them. */
bool is_shared_by_type(const source_unit *unit, const c_type *type);

/** Returns why what a pointer points to cannot be copied, or NULL. */
const char *find_copy_obstacle(const source_unit *unit, const c_type *target, bool has_count);

/** Each reports a pointer that has no tag, with the text to add. `length` may be NULL. */
void report_untagged_parameter(source_unit *unit, const annotated_function *function,
                               guint position);
void report_untagged_member(source_unit *unit, const annotated_function *function,
                            const crossing *member, const c_member *length, bool is_in_union);

/** Reports a tag for a member that the search for pointers never came to. */
void report_idle_tag(source_unit *unit, const c_parameter *parameter, const ownership_tag *tag);

#endif
