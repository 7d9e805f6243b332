/* The linker sends the runtime's requests for memory and threads through a counter, which can make
 * them fail. */
#ifndef TESTS_RUNTIME_FAULTS_H
#define TESTS_RUNTIME_FAULTS_H

#include <stdbool.h>

/** Returns how many requests there have been. */
long resource_requests(void);

/** Fails the request that comes after `skipped` more, and with `lasts` all that follow it. */
void fail_request(long skipped, bool lasts);

/** Ends that, and returns whether any request has failed. */
bool stop_failing(void);

#endif
