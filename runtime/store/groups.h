/* Which groups of rows this process can run. One under a function's own signature always fits it.
 * Any other is judged by the names and types in one of its rows. The process tells the store which
 * it takes and which it declines, and so anybody can see what is stranded.
 * One thread at a time uses this: the one that starts the poller, and then the poller. */
#ifndef ASYNCRT_STORE_GROUPS_H
#define ASYNCRT_STORE_GROUPS_H

#include "store/lease.h"

typedef struct {
    list_node node;
    const char *function, *signature; /* as in its rows */
    row_source source;                /* with no `stored`, if it is declined */
    async_executor *executor;
    bool is_wanted; /* the function is durable, or its executor persists, or there have been rows */
    bool is_judged, is_stranded, is_reported, is_no_news;
    char texts[];
} row_group;

/** Reports each stored name that two functions have. Returns ASYNC_INVALID if there is one. */
async_status groups_check_names(void);

/** Takes in the program's functions and jobs, and has the other groups judged again. Returns false
 * for lack of memory. */
bool groups_add_own(void);

/** Asks which groups have rows that wait. */
void groups_read(store_connection *store);

/** Follows that operation, and reports what is stranded. Returns whether the groups have changed
 * since the last time. */
bool groups_review(void);

/** Tells the store what this process takes and declines, for so long. */
void groups_offer(store_connection *store, int64_t ms);

/** Steps through them, from and to NULL. */
const row_group *groups_next(const row_group *previous);

const row_group *groups_find(const char *function, const char *shape);

/** For a forked child. */
void groups_reset(void);

#endif
