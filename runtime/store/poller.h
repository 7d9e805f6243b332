/* The thread that keeps stored calls moving. It sleeps until there is news or something is due, and
 * then runs a round: see store/round.h. */
#ifndef ASYNCRT_STORE_POLLER_H
#define ASYNCRT_STORE_POLLER_H

#include "os/clock.h"
#include "os/fork.h"

#include <asyncrt.h>

/** Starts it, if a store is linked. If that cannot be read, it says so and keeps trying. */
async_status poller_start(void);

/** Returns whether rows are being claimed, and none is known to wait. May sleep for a moment. */
bool poller_is_caught_up(void);

/** Says that this process has stored a row and not claimed it. */
void poller_note_row(void);

/** The same for a row in the program's own transaction, of which the store will tell. */
void poller_note_joined_row(void);

/** Says that a batch has lost calls. */
void poller_note_batch(void);

/** Has it look for what is due. */
void poller_wake(void);

/** For the test mode, which has no such thread: does one round and returns true, if one is due. If
 * not, it lowers `*next` to when one will be. */
bool poller_step(instant *next);

/** For the process's end: tells the error handler if it has stored calls and never started. */
void poller_report_unstarted(void);

bool poller_is_running(void);

/** For shutdown: before the drain, and after it. While calls remain, it goes on renewing. */
void poller_stop_claiming(void);
void poller_stop(bool calls_remain);

/** For an error handler that shuts down or exits: if this is that thread, nothing waits for it. */
void poller_excuse_this_thread(void);

void poller_fork(fork_stage stage);

#endif
