/* The sharing of commits.
 *
 * A thread that needs a commit while none is under way makes it itself, for every request that is
 * waiting, and then passes that duty to the first that has come since. Nobody waits for outcomes:
 * they gather for a moment and go with a later commit, since to lose one only runs a call again. */
#ifndef ASYNCRT_STORE_GROUP_COMMIT_H
#define ASYNCRT_STORE_GROUP_COMMIT_H

#include "store/connection.h"

/** One thread's share of an operation. Another thread may run its functions. */
typedef struct {
    void (*write)(store_connection *store, void *context); /* these two may be NULL */
    void (*read)(store_connection *store, void *context);  /* after the commit */
    void *context;
    size_t call_size; /* of the call that it stores. If there is none, the outcomes come first. */
    bool has_news;    /* it leaves rows for other processes */
} store_work;

/** Returns within the store's time limit. */
bool group_commit(store_work work, store_error *why);

/** For shutdown: once the store has let a commit time out, those that follow do not wait for it. */
void group_commit_hurry(void);

typedef struct store_outcome {
    struct store_outcome *next;
    store_statement statement;
    store_value values[9]; /* for SQL_FINISH, just the id */
    int64_t job;           /* for SQL_END_JOB as well; or 0 */
    bool has_news;
} store_outcome;

/** Takes over an outcome from malloc(). It may be written more than once. */
void group_commit_add_outcome(store_outcome *outcome);

/** Returns when the outcomes so far should have a commit of their own, or NEVER. */
instant group_commit_outcomes_due(void);

void group_commit_fork(fork_stage stage);

#endif
