/* Drives fixtures/depot, a service in two releases that takes one step at a time.
 *
 * A step that names a function stores a call of it, as in "pack a.1 delay=50". The word after the
 * name is the call's label, and its key is the label up to the dot. The options are delay=MS,
 * timeout=MS, batch=NAME, after=NAME, priority=N, times=N, and size=BYTES to pad the label.
 *
 *   note, risk, limited    plain; dead after one crash; with a @limit that is never reached
 *   tidy, single, hourly   of low priority; one at a time, and two an hour, for the whole store
 *   ship, pack             @serial; the second is retried once, an hour later
 *   refresh, publish       @unique; the second is @serial too
 *   sweep, audit, report, bill    jobs, which are disabled until the environment has a schedule
 *
 * The next release has another name for its executor, `dispatch` for `ship`, `charge` for `bill`,
 * and a `refresh` that does not fit the first one's.
 *
 * Each body adds its label to the file `began`. It waits while the file hold-LABEL exists, and then
 * obeys crash-LABEL, fail-LABEL or snooze-LABEL, or else adds its label to `ran`. The file `errors`
 * has what the handlers were told, and a line for each overlap within a line or a job.
 *
 *   start, pretend, advance MS, daemon    async_start(), the test mode and its clock, daemon()
 *   request TEXT           later calls have it as their context, and show it as LABEL@TEXT
 *   flood                  starts a thread that makes plain calls without pause
 *   occupy LABEL, trickle LABEL    each makes one plain call; of the second, one starts in an hour
 *   count BATCH, cancel BATCH, pending [FUNCTION]    answer as those functions do
 *   metrics                writes them to the file `metrics`
 *   failures JOB           answers with the job's count
 *   connect, join, sql STATEMENT    on the program's own connection to the store's database
 *   each QUERY             SQLite: makes a call for each row, which is a function and a label
 *   rowid, writes          SQLite: answer with its last rowid, and its total of changed rows
 *   reopen PATH            opens and closes the file
 *   share_cache            turns on SQLite's shared cache
 *   slow_checkpoints       runs the scripts before-checkpoint and in-checkpoint at those moments */
#ifndef TESTS_STORE_DEPOT_H
#define TESTS_STORE_DEPOT_H

#include "store/stores.h"

#include <stdio.h>
#include <sys/types.h>
#include <time.h>

typedef struct {
    pid_t process;
    FILE *answers; /* a socket, which also takes the steps */
} depot;

/** Starts `depot` or `depot-next`. Settings may come first, as in "ASYNC_WORK_CORE=1 depot". */
depot open_depot(const char *command);

/** The same, and has it call async_start(). */
depot serve(const char *command);

/** Has it shut down, which must succeed. */
void close_depot(depot running);
void kill_depot(depot running);

/** Takes steps that have "; " between them. Each must answer "ok". */
void tell(depot running, const char *steps);

/** Takes one step, and returns its answer. */
const char *ask(depot running, const char *step);

/** The two halves of ask(). */
void begin_step(depot running, const char *step);
const char *end_step(depot running);

/** Has a process of the first release that runs no calls take the steps, and end. */
void put(const char *steps);

/** Each creates or removes files such as hold-LABEL. */
void set_flags(const char *names);
void clear_flags(const char *names);

/** Returns the lines of a file, if it exists, with spaces between them. */
const char *words_in(const char *path);

/** Waits until the body with this label has begun. */
void await_begun(const char *label);

/** Waits until so many calls have run, which must be just these, in this order. */
void await_ran(const char *labels);

/** Waits until the filter, in jq's language, is true of `asyncctl stats --json`. In it,
 * total(.dead) is a sum over all functions. */
void await_stats(const char *filter);
bool stats_show(const char *filter);

/** Waits until no call is stored. */
void await_drained(void);

/** Has a consumer run a few calls, one after the other. By then it has had its chance to start any
 * other call. These leave no trace in `began` and `ran`. */
void give_a_chance(depot consumer);

#define assert_no_errors() ck_assert_str_eq(words_in("errors"), "")

/** Waits, for at most a minute, until the condition holds. */
#define AWAIT_THAT(condition)                                                                      \
    for (time_t since = time(NULL); !(condition);)                                                 \
    pause_briefly(since, __FILE__, __LINE__, #condition)

void pause_briefly(time_t since, const char *file, int line, const char *condition);

#endif
