#include "store/backlog.h"

#include "os/lock.h"
#include "store/connection.h"

enum { REUSE_FACTOR = 100 };

#define SHORT_COUNT (5 * MILLISECOND) /* is made each time */

static struct {
    lock lock; /* also keeps a fork out of the driver's library */
    store_tally *tallies;
    bool is_whole;
    instant aged_at, good_until;
} backlog;

/* On a connection of its own, so that no call waits for it. */
static void count(void)
{
    tally_free(backlog.tallies);
    backlog.tallies = NULL;
    store_error why;
    instant start = spin_clock();
    store_connection *store = connection_open_another(&why);
    instant opened = spin_clock();
    backlog.is_whole =
        store && tally_read(store, connection_timeout_ms(&why), &backlog.tallies, &why);
    backlog.aged_at = spin_clock();
    instant cost = backlog.aged_at - (backlog.is_whole ? opened : start);
    backlog.good_until = backlog.aged_at + (cost < SHORT_COUNT ? 0
                                            : backlog.is_whole ? REUSE_FACTOR * cost
                                                               : cost);
    if (store)
        store->driver->close(store);
}

void backlog_show(void (*show)(const store_tally *first, bool is_known, void *context),
                  void *context)
{
    if (!connection_has_driver() || is_simulated()) {
        show(NULL, false, context);
        return;
    }
    lock_acquire(&backlog.lock);
    if (spin_clock() >= backlog.good_until)
        count();
    int64_t passed_ms = (spin_clock() - backlog.aged_at) / MILLISECOND;
    backlog.aged_at += passed_ms * MILLISECOND;
    for (store_tally *each = backlog.tallies; each; each = each->next)
        each->oldest_ms += each->oldest_ms > 0 ? passed_ms : 0;
    show(backlog.is_whole ? backlog.tallies : NULL, backlog.is_whole, context);
    lock_release(&backlog.lock);
}

void backlog_fork(fork_stage stage)
{
    lock_fork(&backlog.lock, stage);
}
