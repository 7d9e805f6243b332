/* async_batch_count() and async_batch_cancel(). */
#include "future/report.h"
#include "os/thread.h"
#include "store/batch_name.h"
#include "store/group_commit.h"
#include "store/join.h"
#include "store/lease.h"
#include "store/poller.h"

typedef struct {
    const char *name; /* as it is written */
    async_batch_counts counts;
    int cancelled; /* by the last statement */
    int left;      /* 1 if any are */
} batch_query;

/* ---- Counting ---- */

static void read_counts(store_connection *store, void *asking)
{
    batch_query *query = asking;
    store_query(store, SQL_COUNT_BATCH, VALUES(TEXT(query->name)), batch_note_counts,
                &query->counts);
}

/* The usual connection may be waiting for this thread's own transaction. */
static bool count(batch_query *query, store_error *why)
{
    if (!join_locks_out_others())
        return group_commit((store_work){.read = read_counts, .context = query}, why);
    store_connection *store = connection_open_another(why);
    if (!store)
        return false;
    store->driver->begin(store, false, connection_timeout_ms(why), why);
    read_counts(store, query);
    bool is_counted = store->driver->finish(store);
    store->driver->close(store);
    return is_counted;
}

/* ---- Cancelling ---- */

/* Its commit may go on to wait for rows, so two that have locked each other's would deadlock. */
static void cancel_some(store_connection *store, void *asking)
{
    batch_query *query = asking;
    store_run(store, SQL_TRY_LOCK, NO_VALUES);
    store_query(store, SQL_CANCEL_BATCH, VALUES(TEXT(query->name)), store_count_row,
                &query->cancelled);
}

static void look_for_more(store_connection *store, void *asking)
{
    batch_query *query = asking;
    store_query(store, SQL_FIND_UNCANCELLED, VALUES(TEXT(query->name)), store_count_row,
                &query->left);
}

/* It passes over the rows that another process has locked, and comes back for them. */
static bool cancel(batch_query *query, store_error *why)
{
    *why = (store_error){"this thread's joined transaction has locked the store; end that first"};
    if (join_locks_out_others())
        return false;
    store_work step = {cancel_some, look_for_more, query, .has_news = true};
    instant deadline = NEVER;
    do {
        query->cancelled = query->left = 0;
        if (!group_commit(step, why))
            return false;
        if (query->cancelled > 0 || deadline == NEVER)
            deadline = clock_add(spin_clock(), connection_timeout_ms(why));
        if (query->cancelled == 0 && query->left > 0)
            spin_nap(5 * MILLISECOND);
    } while (query->left > 0 && spin_clock() < deadline);
    leases_lose_batch(batch_digest(query->name));
    poller_note_batch();
    *why = (store_error){"another process keeps some of its calls locked"};
    return query->left == 0;
}

/* ---- For the program ---- */

static async_status ask(const char *function, const char *name,
                        bool (*operation)(batch_query *query, store_error *why),
                        async_batch_counts *counts)
{
    batch_name written;
    batch_query query = {.name = batch_name_write(&written, name)};
    store_error why = {"a batch's name is text of up to 512 bytes"};
    caller_state caller = caller_save();
    async_status status = !query.name               ? ASYNC_INVALID
                          : operation(&query, &why) ? ASYNC_OK
                                                    : ASYNC_STORE_FAILED;
    *counts = status == ASYNC_OK ? query.counts : (async_batch_counts){0};
    if (status != ASYNC_OK)
        report_problem(status, NULL, "%s: %s", function, why.text);
    caller_restore(caller);
    return status;
}

async_status async_batch_count(const char *name, async_batch_counts *counts)
{
    return ask(__func__, name, count, counts);
}

async_status async_batch_cancel(const char *name)
{
    return ask(__func__, name, cancel, &(async_batch_counts){0});
}
