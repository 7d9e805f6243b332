/* Stored calls that go through a connection of the program's. */
#ifndef ASYNCRT_STORE_JOIN_H
#define ASYNCRT_STORE_JOIN_H

#include "os/fork.h"
#include "store/driver.h"

/** Returns whether this thread has such a connection. */
bool join_is_active(void);

/** Returns whether it has, and any other connection would have to wait for this very thread. */
bool join_locks_out_others(void);

/** As a driver's `insert_through`. */
async_status join_insert(const store_value *values, store_error *why);

void join_fork(fork_stage stage);

#endif
