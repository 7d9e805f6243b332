/* The thread that keeps stored calls moving, by the routine in routine.h. A process that never
 * starts it only produces. */
#ifndef ASYNCRT_STORE_DISPATCHER_H
#define ASYNCRT_STORE_DISPATCHER_H

#include "base/fork.h"

#include <asyncrt.h>

/** Starts it, if a store is linked. If that cannot be read, it says so and keeps trying. */
async_status dispatcher_start(void);

/** For shutdown: before the drain, and after it. While calls remain, it goes on renewing. */
void dispatcher_stop_claiming(void);
void dispatcher_stop(bool calls_remain);

/** For an error handler that shuts down or exits: if this is that thread, nothing waits for it. */
void dispatcher_excuse_this_thread(void);

void dispatcher_fork(fork_stage stage);

#endif
