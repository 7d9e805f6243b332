/* The service's functions, as the story and the checker know them. The annotations that these
 * numbers repeat are in service/. */
#ifndef TESTS_HISTORIES_FUNCTIONS_H
#define TESTS_HISTORIES_FUNCTIONS_H

#include <stdbool.h>

typedef enum { OLD, NEW, RELEASES } release;

/* The jobs come last. */
enum {
    NOTE,
    METER,
    BOOK,
    SHIP,
    PUBLISH,
    INDEX,
    FETCH,
    CONVERT,
    PAY,
    SWEEP,
    PURGE,
    BILL,
    FUNCTIONS
};
enum { FIRST_JOB = SWEEP, ALL_FUNCTIONS = FUNCTIONS };

enum { BACKOFF_MS = 10, NEXT_WEEK_MS = 7 * 24 * 60 * 60 * 1000 };

#define BATCH_NAME "batch %d"

typedef struct function {
    const char *name[RELEASES];
    const char *line[RELEASES]; /* with @serial, its executor */
    int attempts;
    int running, rate, per_ms, timeout_ms;
    int period_ms, rest_ms; /* of a job: the least time between firings, or after a run */
    bool is_unique, has_one_thread, limits_store;
    bool new_strands_old, old_strands_new; /* one release cannot run the other's calls */
} function;

extern const function functions[FUNCTIONS];

/** The argument of every call: which one it is, and what its body is to do. */
typedef struct plan {
    int id; /* for a job, that of its function; calls count on from FUNCTIONS */
    int function, key;
    int delay_ms, work_ms, snooze_ms;
    int failures;     /* so many attempts fail, by its timeout if it has one */
    int batch, after; /* numbers from 1, or 0 */
    int priority;     /* -1, 0 or 1 */
    int child;        /* the id of a call that its body adds to its batch, or 0 */
} plan;

bool can_run(release runner, int which, release maker);

#endif
