/* What the dispatcher does, and when: it claims rows, renews leases, and commits the verdicts that
 * no caller's commit has taken along. */
#ifndef ASYNCRT_STORE_ROUTINE_H
#define ASYNCRT_STORE_ROUTINE_H

#include "base/clock.h"
#include "base/fork.h"
#include "store/driver.h"

/* ---- For any thread ---- */

/** Returns whether rows are being claimed, and none is known to wait. May sleep for a moment. */
bool routine_is_caught_up(void);

/** Says that this process has stored a row and not claimed it. */
void routine_note_backlog(void);

/** Has the next round look for new functions, and for rows that fit none. */
void routine_ask_for_survey(void);

void routine_allow_claims(bool is_allowed);

/** Ends the present or the next sleep. */
void routine_wake(void);

/* ---- For the dispatcher, or before it exists ---- */

/** Comes before all that follow. Returns 0 or an errno value. */
int routine_prepare(void);

/** If it fails, the next round tries again. */
bool routine_survey(store_error *why);

/** Does what is due, and sets `*next` to when more will be. Returns false if the store fails. */
bool routine_work(instant *next, store_error *why);

/** Sleeps until `deadline`, or until there is news. */
void routine_sleep(instant deadline);

/** Closes the connection on which it hears of other processes' rows. */
void routine_stop_listening(void);

void routine_fork(fork_stage stage);

#endif
