#ifndef TESTS_SWEEP_PROGRAM_CALLS_H
#define TESTS_SWEEP_PROGRAM_CALLS_H

#include <asyncrt.h>
#include <stdatomic.h>

enum { TICKETS = 4, LONG_TEXT = 20000 };

/** What has happened to one call. */
typedef struct {
    atomic_int runs, discards, references, results, drops;
    atomic_bool was_accepted;
} ticket;

typedef struct {
    const char *name;
    const char *const *lines;
} letter;

/** TICKETS of them, which the tests provide. */
extern ticket *tickets;

/** LONG_TEXT characters: too many for a record, or a stream's first buffer. */
const char *long_text(void);

/* Each body aborts unless its arguments are whole, and counts a run on its ticket. */

/** Takes sample_letter. Moves one ticket, and retains the other. */
void deliver(const letter *sent, ticket *moved, ticket *retained);
extern const letter sample_letter;

/** Each gives the ticket as a result that must be taken or dropped. */
ticket *issue(int number);
async_future *issue_boxed(int number);
async_future *issue_through_another_call(int number);

/** Takes long_text(). Fails in all but its third attempt. */
void insist(const char *text, ticket *retained);

/** Takes long_text(), and has every policy. Numbers other than 0 must come in order. */
void guarded(int number, const char *text, ticket *retained);

/** The same without a rate, so that its calls join their line only as they leave the queue. */
void guarded_without_rate(int number, const char *text, ticket *retained);

/** Publishes an event to three listeners, which use the first three tickets. */
void announce(const char *text);

/** Each takes long_text(). The first is durable, and for number 0 fails once; the second has an
 * executor that persists. */
void record(int number, const char *text);
void record_if_busy(int number, const char *text);

#endif
