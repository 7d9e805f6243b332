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

bool backlog_visit(void (*visit)(const store_tally *tally, void *context), void *context)
{
    if (!connection_has_driver() || is_simulated())
        return false;
    lock_acquire(&backlog.lock);
    if (spin_clock() >= backlog.good_until)
        count();
    int64_t passed_ms = (spin_clock() - backlog.aged_at) / MILLISECOND;
    backlog.aged_at += passed_ms * MILLISECOND;
    bool is_whole = backlog.is_whole;
    for (store_tally *each = backlog.tallies; each && is_whole; each = each->next) {
        each->oldest_ms += each->oldest_ms > 0 ? passed_ms : 0;
        visit(each, context);
    }
    lock_release(&backlog.lock);
    return is_whole;
}

void backlog_fork(fork_stage stage)
{
    lock_fork(&backlog.lock, stage);
}
