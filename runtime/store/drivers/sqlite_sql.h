/* The SQLite store's schema and statements. Times are milliseconds since 1970. */
#ifndef ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H
#define ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H

#define LEASE_MS 4000

/* Version 1. Users' files hold it, so it changes only together with a migration. */
static const char schema[] =
    "CREATE TABLE IF NOT EXISTS async_schema (version INTEGER NOT NULL);"
    "INSERT INTO async_schema SELECT 1 WHERE NOT EXISTS (SELECT * FROM async_schema);"
    "CREATE TABLE IF NOT EXISTS async_calls ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, function TEXT NOT NULL, signature TEXT NOT NULL,"
    "  arguments TEXT NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,"
    "  error TEXT, created INTEGER NOT NULL, due INTEGER NOT NULL, owner INTEGER);"
    "CREATE INDEX IF NOT EXISTS async_calls_due ON async_calls (function, signature, due)"
    "  WHERE state <> 'dead';"
    "CREATE TABLE IF NOT EXISTS async_firings ("
    "  job TEXT NOT NULL, firing INTEGER NOT NULL, PRIMARY KEY (job, firing)) WITHOUT ROWID;";

typedef enum {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_INSERT,
    SQL_ADD_FIRING,
    SQL_FORGET_FIRINGS,
    SQL_RENEW,
    SQL_DELETE,
    SQL_PUT_BACK,
    SQL_FIND_DUE,
    SQL_CLAIM,
    SQL_CENSUS,
    SQL_LIST,
    SQL_RETRY_CHOSEN,
    SQL_DELETE_CHOSEN,
    SQL_COUNT
} sql;

#define AS_DATE(column) "strftime('%Y-%m-%dT%H:%M:%SZ', " column " / 1000, 'unixepoch')"
#define IS_CHOSEN                                                                                  \
    "(?1 = 0 OR id = ?1) AND (?2 IS NULL OR state = ?2) AND (?3 IS NULL OR function = ?3)"
#define IS_NOT_LEASED "(state <> 'running' OR due <= ?4)"

static const char *const statements[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_INSERT] =
        ("INSERT INTO async_calls (function, signature, arguments, state, created, due, owner)"
         " VALUES (?, ?, ?, ?, ?, ?, ?)"),
    [SQL_ADD_FIRING] = "INSERT OR IGNORE INTO async_firings VALUES (?, ?)",
    [SQL_FORGET_FIRINGS] = "DELETE FROM async_firings WHERE job = ? AND firing < ? - 86400",
    [SQL_RENEW] = "UPDATE async_calls SET due = ? WHERE id = ? AND owner = ? AND state = 'running'",
    [SQL_DELETE] = "DELETE FROM async_calls WHERE id = ?",
    [SQL_PUT_BACK] =
        ("UPDATE async_calls SET state = ?, attempts = attempts + ?, error = coalesce(?, error),"
         " due = ? WHERE id = ? AND owner = ? AND state = 'running'"),
    [SQL_FIND_DUE] =
        ("SELECT id, attempts, arguments FROM async_calls WHERE function = ? AND signature = ?"
         " AND state <> 'dead' AND due <= ?3"
         " AND NOT (state = 'running' AND owner = ?4 AND due > ?3 - 30000) ORDER BY due, id LIMIT "
         "1"),
    [SQL_CLAIM] = "UPDATE async_calls SET state = 'running', due = ?, owner = ? WHERE id = ?",
    [SQL_CENSUS] =
        "SELECT function, signature, count(*) FROM async_calls WHERE state <> 'dead' GROUP BY 1, 2",
    [SQL_LIST] = ("SELECT id, attempts, arguments, function, signature, state, error, " AS_DATE(
        "created") ", " AS_DATE("due") " FROM async_calls WHERE " IS_CHOSEN " ORDER BY id"),
    [SQL_RETRY_CHOSEN] =
        ("UPDATE async_calls SET state = 'pending', attempts = 0, due = ?4 WHERE " IS_CHOSEN
         " AND " IS_NOT_LEASED),
    [SQL_DELETE_CHOSEN] = ("DELETE FROM async_calls WHERE " IS_CHOSEN " AND " IS_NOT_LEASED),
};

#endif
