/* The test mode of <asyncrt_test.h>, as the lower layers see it.
 *
 * The test's thread never sleeps: it takes steps until what it waits for has come. A step may start
 * a thread, so that a call can run while another is in the middle of a wait. Such threads run one
 * at a time, and only while the test's thread is in one of the functions below. */
#ifndef ASYNCRT_OS_SIMULATION_H
#define ASYNCRT_OS_SIMULATION_H

#include "os/compiler.h"
#include "os/futex.h"

#include <pthread.h>

typedef struct {
    /* Does one thing that is ready, or else moves time on, but not past `deadline`. Returns false
     * if nothing will ever happen. */
    bool (*step)(instant deadline);
    atomic_size_t bodies; /* that have run */
} simulation_state;

extern simulation_state simulation;

bool simulation_wait(atomic_uint *word, unsigned expected, instant deadline);

/** As futex_wait(), for every wait that is longer than one for a lock. */
static inline bool sleep_on_word(atomic_uint *word, unsigned expected, instant deadline)
{
    return unlikely(is_simulated()) ? simulation_wait(word, expected, deadline)
                                    : futex_wait(word, expected, deadline);
}

/** As pthread_create(). The thread calls simulation_end_thread() as the last thing that it does. */
int simulation_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*run)(void *), void *argument);
void simulation_end_thread(void);

/** Returns whether this is such a thread. */
bool simulation_started_this_thread(void);

/* ---- For the test's thread ---- */

/** Returns once each of those threads has ended, waits, or is blocked on a lock of the program's.
 * Returns whether any is left. */
bool simulation_settle(void);

/** Lets one go on whose wait is over, and returns true; or lowers `*next` to when one's will be. */
bool simulation_resume_thread(instant *next);

#endif
