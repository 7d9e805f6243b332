#include "shop.h"

#include <asyncrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sqlite3 *open_database(void)
{
    const char *store = getenv("ASYNC_STORE");
    sqlite3 *database;
    if (!store || strncmp(store, "sqlite:", strlen("sqlite:")) != 0 ||
        sqlite3_open(store + strlen("sqlite:"), &database) != SQLITE_OK) {
        fputs("orders: set ASYNC_STORE to sqlite:PATH\n", stderr);
        exit(EXIT_FAILURE);
    }
    sqlite3_busy_timeout(database, 10000);
    return database;
}

/* A stored call runs at least once, so to do it again must change nothing. */
static void note_handled(long long order, const char *step)
{
    sqlite3 *database = open_database();
    char *statement =
        sqlite3_mprintf("INSERT OR IGNORE INTO handled VALUES (%lld, %Q)", order, step);
    if (!statement || sqlite3_exec(database, statement, NULL, NULL, NULL) != SQLITE_OK)
        async_fail(sqlite3_errcode(database), "%s", sqlite3_errmsg(database));
    sqlite3_free(statement);
    sqlite3_close(database);
}

/* With one key for both, an order is shipped after it is charged, whichever process does each. */

/* @durable(crashes = 100) @serial(order) @retry(attempts = 10, backoff = 100ms) */
void charge(long long order)
{
    note_handled(order, "charge");
}

/* @durable(crashes = 100) @serial(order) @retry(attempts = 10, backoff = 100ms) */
void ship(long long order)
{
    note_handled(order, "ship");
}

/* @durable(crashes = 100) @retry(attempts = 10, backoff = 100ms) */
void confirm(long long order, const char *batch)
{
    async_batch_counts steps;
    if (async_batch_count(batch, &steps) != ASYNC_OK)
        async_fail(1, "cannot count the steps of order %lld", order);
    else
        note_handled(order, steps.dead + steps.cancelled == 0 ? "confirm" : "apologise");
}
