/* What a call does with its arguments: by the library's table, by the summary of a body in this
 * file, or else anything that its prototype allows. */
#ifndef ASYNCGEN_FLOW_CALLS_H
#define ASYNCGEN_FLOW_CALLS_H

#include "flow/library.h"
#include "flow/uses.h"

typedef struct {
    const c_node *node;
    value value;
} argument;

typedef struct {
    const c_node *node;
    const c_callee *callee; /* NULL for a call through a pointer */
    const summary *summary; /* at most one of these two is set */
    const library_function *library;
    const argument *arguments;
    guint count;
    bool is_discarded;
} call_site;

/** Returns an unknown value if the call has too few. */
value argument_at(const call_site *call, guint position);

/** Notes what it does, and returns its result. */
value apply_call(reading *in, const call_site *call);

bool may_return(const call_site *call);

/** Notes that the threads which were given pointers have ended, or never started. */
void forget_threads(reading *in);

static inline bool is_zero(const c_node *node)
{
    return node->kind == CODE_CAST ? is_zero(node->parts[0])
                                   : node->kind == CODE_NUMBER && node->number == 0;
}

#endif
