/* @unique: the table of calls that have not started, into which an equal call may merge. */
#ifndef ASYNCRT_CALL_MERGE_H
#define ASYNCRT_CALL_MERGE_H

#include "call/key.h"

/** Returns a reference to the call in the table whose key equals `key`. If there is none it returns
 * NULL, and enters `call` under `key`, unless `call` is NULL. */
async_future *merge_find(call_key *key, async_future *call);

/** Frees the key, and takes it out of the table if it is there. NULL is harmless. */
void merge_forget(call_key *key);

void merges_fork(fork_stage stage);

#endif
