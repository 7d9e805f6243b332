/* For unit tests of code that makes calls. They run on the test's own thread, and time passes only
 * when the test says so. One thread uses these functions. */
#ifndef ASYNCRT_TEST_H
#define ASYNCRT_TEST_H

#include <asyncrt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** From now on calls run one at a time, the runtime's clocks stand still, and stored calls go to a
 * private, empty store in memory. A thread starts only for a call that is to run while another
 * body waits. To call it again empties that store. It tells the error handler
 * and returns ASYNC_INVALID if the runtime has started a thread already. */
ASYNC_API async_status async_test_begin(void);

/** Runs what is ready until nothing is, and returns how many bodies ran. */
ASYNC_API size_t async_test_run(void);

/** As async_test_run(), while both clocks move on by `ms`. Each delay, retry and job runs at the
 * time when it falls due. */
ASYNC_API size_t async_test_advance(long ms);

/** Counts the calls of the function with that name, or for NULL of any, that wait to start: queued,
 * held or stored, also for a retry. */
ASYNC_API size_t async_test_pending(const char *name);

#ifdef __cplusplus
}
#endif

#endif
