/* Waiting for executors to get on. All such waits sleep on one word, because shutdown watches every
 * executor at once: read the ticket, look at the executors, then wait. */
#ifndef ASYNCRT_BASE_PROGRESS_H
#define ASYNCRT_BASE_PROGRESS_H

#include "os/clock.h"

unsigned progress_ticket(void);
void progress_wait(unsigned ticket, instant deadline);
void progress_announce(void);

#endif
