/* Stands between the process and the system, counts its requests, and makes some of them fail.
 * It sees those that the C library and the stores' libraries make too. */
#ifndef TESTS_SWEEP_FAULTS_H
#define TESTS_SWEEP_FAULTS_H

#include <stdbool.h>

typedef enum {
    REQUEST_MEMORY = 1 << 0,
    REQUEST_SQLITE_MEMORY = 1 << 1, /* apart, because there are so many */
    REQUEST_THREAD = 1 << 2,
    REQUEST_DESCRIPTOR = 1 << 3,
    REQUEST_WRITE = 1 << 4, /* to a store's file or socket */
} request_kind;

typedef struct {
    unsigned kinds;     /* request_kind: only these count */
    long skipped;       /* those before the one that fails */
    bool lasts;         /* all after it fail too */
    bool keeps_records; /* else each call is a request of its own, not one of a slab's hundreds */
} fault;

/** Applies to this thread and the runtime's. `keeps_records` must come before its first use. */
void faults_begin(fault planned);

/** Returns whether a request has failed so far. */
bool faults_have_struck(void);

void faults_end(void);

#endif
