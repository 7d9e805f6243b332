/* Tells a string or one object from a buffer, by the parameters or members around it. */
#ifndef ASYNCGEN_CHECK_STRINGS_H
#define ASYNCGEN_CHECK_STRINGS_H

#include "model/code.h"

/** Returns the parameter most likely to be the length of the one at `position`, or NULL. */
const c_parameter *find_length(const c_function *function, guint position);

/** The same for a member: one that is named after it, else a neighbour; or NULL. */
const c_member *find_length_member(const c_record *owner, const c_member *pointer);

/** Returns the next parameter if it may mark the end of the one at `position`, or NULL. */
const c_parameter *find_end(const c_function *function, guint position);

/** Returns whether the parameter is a `const char *` that nothing suggests is a buffer. */
bool is_surely_string(const c_function *function, guint position);

#endif
