/* The one search for waits that cannot end as things stand. It builds the graph of
 * call/wait_graph.h and asks four questions, each only if those before it have found nothing:
 *
 * 1. Would some be stuck even with threads and room for all? That is a true circle, and one of its
 *    waits fails with ASYNC_INVALID.
 * 2. Is a wait in its own way? If it needs a call that is queued for its thread, it runs that.
 *    If it is for room that may depend on it, it goes over the limit.
 * 3. Do all threads of an executor wait, while a call that is needed is queued? Then it is lent a
 *    spare thread. Nobody knows who will complete a promise, so behind one this takes a while.
 * 4. Does a task need one that is in shutdown or exit()? Then shutdown does not wait for it. */
#ifndef ASYNCRT_CALL_DEADLOCK_H
#define ASYNCRT_CALL_DEADLOCK_H

#include "executor/waiter.h"

/** How long that while is. */
#define PROMISE_PATIENCE SECOND

/** Searches once, on this thread, which holds no lock. It may run the program's callbacks. */
search_result deadlock_search(instant patience);

/** For executor_hooks: has one of the runtime's threads do that, and plan the next search. */
bool deadlock_start_search(void);

#endif
