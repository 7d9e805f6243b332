/* A service that places each order and its stored calls in one transaction. However it is killed,
 * every order that was committed is handled, and no other.
 *
 *     seq 100 | ASYNC_STORE=sqlite:shop.db orders
 *
 * Each line is an order's number. Those that divide by 7 are out of stock, and are rolled back.
 * Each order's calls are a batch, so a line such as "?12" can ask how far that order has got. */
#include "shop.async.h"
#include "shop.h"

#include <asyncrt_sqlite.h>
#include <stdio.h>
#include <stdlib.h>

static bool execute(sqlite3 *database, const char *statement)
{
    return statement && sqlite3_exec(database, statement, NULL, NULL, NULL) == SQLITE_OK;
}

static bool is_stored(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status == ASYNC_STORED;
}

static bool place(sqlite3 *database, long long order, const char *batch)
{
    char *insert = sqlite3_mprintf("INSERT INTO orders VALUES (%lld)", order);
    bool is_inserted = execute(database, insert);
    sqlite3_free(insert);
    const async_options step = {.batch = batch}, final_step = {.after = batch};
    return is_inserted && is_stored(charge_async_with(&step, order)) &&
           is_stored(ship_async_with(&step, order)) &&
           is_stored(confirm_async_with(&final_step, order, batch)) && order % 7 != 0;
}

static void take_order(sqlite3 *database, long long order, const char *batch)
{
    bool is_placed = execute(database, "BEGIN IMMEDIATE") && place(database, order, batch) &&
                     execute(database, "COMMIT");
    if (!is_placed)
        execute(database, "ROLLBACK");
    printf("order %lld is %s\n", order, is_placed ? "placed" : "refused");
}

static void report_progress(long long order, const char *batch)
{
    async_batch_counts steps;
    if (async_batch_count(batch, &steps) == ASYNC_OK)
        printf("order %lld has %lld steps done, and %lld to go\n", order, steps.done,
               steps.pending + steps.running);
}

int main(void)
{
    sqlite3 *database = open_database();
    if (!execute(database, "CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY);"
                           "CREATE TABLE IF NOT EXISTS handled (id, step, UNIQUE (id, step))") ||
        async_start() != ASYNC_OK || async_sqlite_join(database) != ASYNC_OK)
        return EXIT_FAILURE;

    for (char line[32]; fgets(line, sizeof line, stdin);) {
        long long order = strtoll(line + (*line == '?'), NULL, 10);
        char batch[32];
        snprintf(batch, sizeof batch, "order:%lld", order);
        if (*line == '?')
            report_progress(order, batch);
        else
            take_order(database, order, batch);
        fflush(stdout);
    }
    async_sqlite_join(NULL);
    sqlite3_close(database);
    return async_shutdown_on_signal() != ASYNC_OK;
}
