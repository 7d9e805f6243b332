/* Waiting for executors to get on. All such waits sleep on one word, because shutdown watches every
 * executor at once: read the ticket, look at the executors, then wait. */
#ifndef ASYNCRT_EXECUTOR_PROGRESS_H
#define ASYNCRT_EXECUTOR_PROGRESS_H

#include "executor/executor.h"

unsigned progress_ticket(void);
void progress_wait(unsigned ticket, instant deadline);
void progress_announce(void);

/** Announces progress if anybody waits for this executor. Needs its lock. */
static inline void progress_note(const async_executor *executor)
{
    if (unlikely(executor->state.observers > 0 || executor->state.phase != PHASE_OPEN))
        progress_announce();
}

#endif
