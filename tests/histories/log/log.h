/* The log of one history: the file `log`, to which every process appends events.
 *
 * An event that opens something is written before it, and one that closes it after. So if a closing
 * event precedes an opening one in the file, the things themselves happened in that order. */
#ifndef TESTS_HISTORIES_LOG_H
#define TESTS_HISTORIES_LOG_H

#include "histories/log/functions.h"

#include <stdio.h>

/* Each kind, with what its `value` is. */
#define EVENT_KINDS(X)                                                                             \
    /* The story's steps */                                                                        \
    X(OPENED, "lease")                                                                             \
    X(LAUNCHED, "release")                                                                         \
    X(QUITTING, "")                                                                                \
    X(KILLING, "")                                                                                 \
    X(STOPPING, "")                                                                                \
    X(CONTINUED, "")                                                                               \
    X(EXITED, "status")                                                                            \
    X(PAUSING, "")                                                                                 \
    X(PAUSED, "")                                                                                  \
    X(RESUMING, "")                                                                                \
    X(RETRYING, "release")                                                                         \
    X(RETRIED, "")                                                                                 \
    X(AWAITING, "release")                                                                         \
    /* What asyncctl shows */                                                                      \
    X(LISTING, "")                                                                                 \
    X(SEEN_ALIVE, "")                                                                              \
    X(SEEN_DEAD, "")                                                                               \
    X(COUNTING, "")                                                                                \
    X(SEEN_STRANDED, "")                                                                           \
    /* A service's main thread. The first nine are also the orders that it takes. */               \
    X(SERVING, "")                                                                                 \
    X(BEGINNING, "strict")                                                                         \
    X(MADE, "")                                                                                    \
    X(COMMITTING, "")                                                                              \
    X(ROLLING_BACK, "")                                                                            \
    X(ADVANCING, "ms")                                                                             \
    X(TALLYING, "batch")                                                                           \
    X(CANCELLING, "batch")                                                                         \
    X(ANSWERING, "")                                                                               \
    X(ACCEPTED, "")                                                                                \
    X(REFUSED, "status")                                                                           \
    X(TALLIED, "batch")                                                                            \
    X(CANCELLED, "batch")                                                                          \
    X(COMMITTED, "")                                                                               \
    /* Its bodies */                                                                               \
    X(STARTED, "attempt")                                                                          \
    X(SUCCEEDED, "")                                                                               \
    X(SNOOZED, "")                                                                                 \
    X(FAILED, "")                                                                                  \
    X(TIMED_OUT, "")

#define AS_ENUMERATOR(kind, value) kind,
typedef enum { EVENT_KINDS(AS_ENUMERATOR) } event_kind;

/* As in async_batch_counts. */
enum { PENDING, RUNNING, DONE, DEAD, CALLED_OFF, STATES };

typedef struct event {
    long long time; /* in microseconds */
    event_kind kind;
    int process; /* from 1, in the order of their launch */
    int value;
    int run;        /* pairs a body's start with its end, and with the call that it makes */
    int jobs;       /* a bit for each function: the jobs that are enabled, or awaited */
    bool is_stored; /* of OPENED: the calls are @durable */
    plan call;
    int counts[STATES]; /* of TALLIED */
    char padding[32];
} event;

_Static_assert(4096 % sizeof(event) == 0, "a kill could tear an event that spans two pages");

enum { MS = 1000, MAX_EVENTS = 1 << 15, MAX_CALLS = 512, MAX_PROCESSES = 64 };

/** In the test mode, the time on the runtime's clock. Otherwise it is negative. */
extern _Atomic long long simulated_time;

long long now(void);

/** Appends the event, with the time. Any thread may. */
void record(event news);

/** Returns how many events there are. */
int read_log(event events[MAX_EVENTS]);

void print_log(FILE *out);

#endif
