#include "histories/service/service.h"

#include <asyncrt_postgres.h>
#include <asyncrt_sqlite.h>
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static sqlite3 *sqlite;
static PGconn *postgres;

static void connect_to_store(void)
{
    const char *store = getenv("ASYNC_STORE");
    if (!store)
        errx(1, "there is no store to join");
    if (strstr(store, "sqlite:") == store) {
        sqlite3_open(strchr(store, ':') + 1, &sqlite);
        sqlite3_busy_timeout(sqlite, INT_MAX);
    } else {
        postgres = PQconnectdb(store);
    }
}

static async_status join(bool is_joined)
{
    return sqlite ? async_sqlite_join(is_joined ? sqlite : NULL)
                  : async_postgres_join(is_joined ? postgres : NULL);
}

static bool execute(const char *statement)
{
    if (sqlite)
        return sqlite3_exec(sqlite, statement, NULL, NULL, NULL) == SQLITE_OK;
    PGresult *result = PQexec(postgres, statement);
    bool is_done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return is_done;
}

void begin_transaction(bool is_strict)
{
    if (!sqlite && !postgres)
        connect_to_store();
    const char *begin = sqlite      ? "BEGIN IMMEDIATE"
                        : is_strict ? "BEGIN ISOLATION LEVEL SERIALIZABLE"
                                    : "BEGIN";
    if (join(true) != ASYNC_OK || !execute(begin))
        errx(1, "cannot begin a transaction");
}

void end_transaction(const char *statement)
{
    if (!execute(statement))
        errx(1, "%s has failed", statement);
    join(false);
}
