/* A sweep runs a scenario in a new process for each request that it makes: the first time the first
 * request fails, then the second, until none does. Under AddressSanitizer a leak fails it too. */
#ifndef TESTS_SWEEP_SWEEP_H
#define TESTS_SWEEP_SWEEP_H

#include "support/test.h"
#include "sweep/faults.h"

#include <asyncrt.h>

typedef struct {
    void (*run)(void);    /* under the faults, and followed by a shutdown */
    void (*check)(void);  /* after that, without faults; may be NULL */
    void (*review)(void); /* in the test's own process, after each trial; may be NULL */
} scenario;

void sweep(scenario swept, fault first);

/* Once and from then on, for: all requests, all with records from slabs, and only threads. */
enum { WAYS = 6, WAYS_WITHOUT_THREADS = 4 };

void sweep_in_every_way(int way, scenario swept);

/** For the trial's process, since Check's own assertions need memory. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
_Noreturn void give_up(const char *file, int line, const char *condition);

/** Returns whether it is ASYNC_OK. Any other must be one that a fault or a full pool explains. */
bool succeeded(async_status status);

/** Waits for the future, releases it, and returns its outcome. */
async_status finish(async_future *future);

/** Returns whether this thread's last void call was accepted. If not, the handler must know. */
bool was_accepted(void);

/** Returns how many errors the handler has had. */
int errors_told(void);

#endif
