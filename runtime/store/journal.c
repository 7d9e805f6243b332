#include "store/journal.h"

#include "base/latch.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/wall_clock.h"
#include "store/location.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DRIVERS = 4 };

typedef struct {
    list_node node;
    store_insert *insert;
    store_claim *claims;
    store_error *why;
    latch gate;
    bool is_answered, is_committed;
} request;

static struct {
    lock lock;
    const store_driver *drivers[MOST_DRIVERS + 1];
    list waiting;
    bool has_leader;
    store_verdict *verdicts, **verdicts_end; /* in order, since a renewal may precede a release */
    instant verdicts_since;
} journal = {.verdicts_end = &journal.verdicts};

/* Its lock is held for a whole transaction, but only a fork or a close has to wait for that. */
static struct {
    lock lock;
    const store_driver *driver;
    store_connection *connection;
    int64_t owner;
    char location[PATH_MAX + 16]; /* once known, since the program may change directory */
} store;

/* ---- The connection ---- */

void async_abi_add_store(const store_driver *driver)
{
    lock_acquire(&journal.lock);
    size_t place = 0;
    while (place < MOST_DRIVERS - 1 && journal.drivers[place] && journal.drivers[place] != driver)
        place++;
    journal.drivers[place] = driver;
    lock_release(&journal.lock);
}

bool journal_has_driver(void)
{
    lock_acquire(&journal.lock);
    bool has_one = journal.drivers[0] != NULL;
    lock_release(&journal.lock);
    return has_one;
}

store_connection *journal_open_another(const store_driver **driver, store_error *why)
{
    const store_driver *drivers[MOST_DRIVERS + 1];
    lock_acquire(&journal.lock);
    for (size_t i = 0; i <= MOST_DRIVERS; i++)
        drivers[i] = journal.drivers[i];
    lock_release(&journal.lock);
    const char *location = secure_getenv("ASYNC_STORE");
    return location_open(drivers, location && *location ? location : NULL,
                         program_invocation_short_name, true, driver, why);
}

/* These need the store's lock. */

static bool connect_store(store_error *why)
{
    if (store.owner == 0) /* unlike any other process's, on this machine or another */
        store.owner =
            (int64_t)(((uint64_t)wall_clock_now() ^ (uint64_t)getpid() << 40) & INT64_MAX) | 1;
    if (store.connection)
        return true;
    store.connection = store.location[0] ? store.driver->open(store.location, NULL, true, why)
                                         : journal_open_another(&store.driver, why);
    if (store.connection && store.driver->locate)
        store.driver->locate(store.connection, store.location, sizeof store.location);
    return store.connection != NULL;
}

static void disconnect_store(void)
{
    if (store.connection)
        store.driver->close(store.connection);
    store.connection = NULL;
}

void journal_close(void)
{
    lock_acquire(&store.lock);
    disconnect_store();
    lock_release(&store.lock);
}

bool journal_census(store_visitor *visit, void *context, const store_driver **driver,
                    store_error *why)
{
    lock_acquire(&store.lock);
    bool is_done =
        connect_store(why) && store.driver->census(store.connection, visit, context, why);
    *driver = store.driver;
    if (!is_done)
        disconnect_store();
    lock_release(&store.lock);
    return is_done;
}

static bool commit_batch(store_batch *batch, store_error *why)
{
    lock_acquire(&store.lock);
    bool is_done = connect_store(why);
    batch->owner = store.owner;
    is_done = is_done && store.driver->commit(store.connection, batch, why);
    if (!is_done)
        disconnect_store();
    lock_release(&store.lock);
    return is_done;
}

/* ---- Verdicts ---- */

/* Needs the journal's lock. */
static void append_verdict(store_verdict *verdict)
{
    if (!journal.verdicts)
        journal.verdicts_since = clock_now();
    verdict->next = NULL;
    *journal.verdicts_end = verdict;
    journal.verdicts_end = &verdict->next;
}

void journal_add_verdict(store_verdict *verdict)
{
    lock_acquire(&journal.lock);
    append_verdict(verdict);
    lock_release(&journal.lock);
}

instant journal_verdicts_since(void)
{
    lock_acquire(&journal.lock);
    instant since = journal.verdicts ? journal.verdicts_since : NEVER;
    lock_release(&journal.lock);
    return since;
}

/* Those of a commit that failed wait for the next; but not renewals, which are made afresh. */
static void dispose_of_verdicts(store_verdict *verdict, bool is_committed)
{
    for (store_verdict *next; verdict; verdict = next) {
        next = verdict->next;
        if (is_committed || verdict->kind == VERDICT_RENEW)
            free(verdict);
        else
            append_verdict(verdict);
    }
}

/* ---- Commits ---- */

static request *request_at(list_node *node)
{
    return CONTAINER_OF(node, request, node);
}

/* Takes over the journal's lock. */
static void lead(void)
{
    list served = journal.waiting;
    store_batch batch = {.verdicts = journal.verdicts};
    journal.waiting = (list){0};
    journal.verdicts = NULL;
    journal.verdicts_end = &journal.verdicts;
    lock_release(&journal.lock);

    store_insert **last_insert = &batch.inserts;
    for (list_node *node = served.first; node; node = node->next) {
        request *each = request_at(node);
        if (each->insert) {
            each->insert->next = NULL;
            *last_insert = each->insert;
            last_insert = &each->insert->next;
        }
        if (each->claims) /* only the dispatcher has any */
            batch.claims = each->claims;
    }
    store_error why;
    bool is_committed = commit_batch(&batch, &why);

    /* A request is on its thread's stack, and gone once its gate opens. */
    for (list_node *node = served.first, *next; node; node = next) {
        next = node->next;
        request *each = request_at(node);
        each->is_answered = true;
        each->is_committed = is_committed;
        if (!is_committed)
            *each->why = why;
        latch_open(&each->gate);
    }
    lock_acquire(&journal.lock);
    dispose_of_verdicts(batch.verdicts, is_committed);
    journal.has_leader = journal.waiting.first != NULL;
    latch *successor =
        journal.has_leader ? latch_open_quietly(&request_at(journal.waiting.first)->gate) : NULL;
    lock_release(&journal.lock);
    latch_wake(successor);
}

bool journal_commit(store_insert *insert, store_claim *claims, store_error *why)
{
    request own = {.insert = insert, .claims = claims, .why = why};
    lock_acquire(&journal.lock);
    list_append(&journal.waiting, &own.node);
    if (journal.has_leader) {
        lock_release(&journal.lock);
        latch_wait(&own.gate, NEVER);
        if (own.is_answered)
            return own.is_committed;
        lock_acquire(&journal.lock);
    }
    journal.has_leader = true;
    lead();
    return own
        .is_committed; /* NOLINT(clang-analyzer-core.StackAddressEscape): lead() unlisted it */
}

/* Neither SQLite nor libpq lets a child use, or even close, its parent's connection. */
void journal_fork(fork_stage stage)
{
    lock_fork(&store.lock, stage);
    lock_fork(&journal.lock, stage);
    if (stage == FORK_PREPARE)
        disconnect_store();
    if (stage == FORK_CHILD) {
        store_verdict *parents = journal.verdicts;
        journal.verdicts = NULL;
        journal.verdicts_end = &journal.verdicts;
        dispose_of_verdicts(parents, true);
        journal.waiting = (list){0};
        journal.has_leader = false;
        store.owner = 0;
    }
}
