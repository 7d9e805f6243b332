/* The functions for which this process may take rows from the store. One thread at a time uses it:
 * the one that starts the dispatcher, and then the dispatcher. */
#ifndef ASYNCRT_STORE_SOURCES_H
#define ASYNCRT_STORE_SOURCES_H

#include "base/compiler.h"
#include "base/fork.h"
#include "base/list.h"
#include "store/driver.h"
#include "store/signature.h"

typedef struct {
    list_node node;
    const async_abi_stored *stored;
    async_executor *executor;
    signature shape;
    bool is_wanted; /* it is durable, or its executor persists, or it has rows */

    /* The intake's. */
    bool has_backlog;
    store_position resume; /* within one backlog */
    store_claim claim;
    list rows;
} source;

/** Whichever claimed last goes to the end, so that none starves. */
extern list sources;

static inline source *source_at(list_node *node)
{
    return CONTAINER_OF(node, source, node);
}

/** Brings the list up to date, and reports rows that fit no function. Stores the store's driver. */
bool sources_survey(const store_driver **driver, store_error *why);

void sources_fork(fork_stage stage);

#endif
