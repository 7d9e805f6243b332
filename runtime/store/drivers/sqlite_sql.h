/* The SQLite store's schema and statements. Times are milliseconds since 1970. */
#ifndef ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H
#define ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H

#include "store/driver.h"

#define LEASE_MS 4000

/* `turn` is 0 for a row that has it or needs none, 1 for one in line, and 2 for one to be looked
 * at. */
#define IS_READY "state = 'pending' AND waits = 0 AND turn = 0"
#define IS_IN_LINE "serial_key IS NOT NULL AND state <> 'dead'"
#define IS_UNSEEN "turn = 2 AND waits = 0"

/* Step n leads from version n to the next. Users' files have been through these, so they never
 * change. A process from before a step may still be running, and must find what it uses. */
static const char *const migrations[STORE_SCHEMA_VERSION] = {
    ("CREATE TABLE IF NOT EXISTS async_schema (version INTEGER NOT NULL);"
     "INSERT INTO async_schema SELECT 1 WHERE NOT EXISTS (SELECT * FROM async_schema);"
     "CREATE TABLE IF NOT EXISTS async_calls ("
     "  id INTEGER PRIMARY KEY AUTOINCREMENT, function TEXT NOT NULL, signature TEXT NOT NULL,"
     "  arguments TEXT NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,"
     "  error TEXT, created INTEGER NOT NULL, due INTEGER NOT NULL, owner INTEGER);"
     "CREATE INDEX IF NOT EXISTS async_calls_due ON async_calls (function, signature, due)"
     "  WHERE state <> 'dead';"
     "CREATE TABLE IF NOT EXISTS async_firings ("
     "  job TEXT NOT NULL, firing INTEGER NOT NULL, PRIMARY KEY (job, firing)) WITHOUT ROWID;"),

    ("ALTER TABLE async_calls ADD waits INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE async_calls ADD deaths INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE async_calls ADD crashes INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE async_calls ADD excused INTEGER;"
     "ALTER TABLE async_calls ADD context TEXT;"
     "ALTER TABLE async_calls ADD timeout INTEGER;"
     "ALTER TABLE async_calls ADD serial_key TEXT;"
     "ALTER TABLE async_calls ADD turn INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE async_calls ADD unique_key TEXT;"
     "ALTER TABLE async_calls ADD runner TEXT;"
     "ALTER TABLE async_calls ADD started INTEGER;"
     "UPDATE async_calls SET waits = 1 WHERE state = 'pending' AND due > created;"
     "DROP INDEX IF EXISTS async_calls_due;"
     "CREATE INDEX async_calls_ready ON async_calls (function, signature)"
     "  WHERE " IS_READY ";"
     "CREATE INDEX async_calls_lines ON async_calls (serial_key, turn) WHERE " IS_IN_LINE ";"
     "CREATE INDEX async_calls_unseen ON async_calls (turn) WHERE " IS_UNSEEN ";"
     "CREATE INDEX async_calls_unique ON async_calls (function, unique_key) WHERE unique_key IS "
     "NOT NULL;"
     "CREATE TABLE async_paused (function TEXT PRIMARY KEY) WITHOUT ROWID;"
     "CREATE TABLE async_strays (function TEXT, signature TEXT, PRIMARY KEY (function, signature)) "
     "WITHOUT ROWID;"
     "CREATE INDEX async_calls_waiting ON async_calls (due) WHERE waits = 1;"
     "CREATE INDEX async_calls_running ON async_calls (state) WHERE state = 'running';"
     "CREATE TABLE async_jobs (job TEXT NOT NULL, period INTEGER NOT NULL, is_delay INTEGER NOT "
     "NULL,"
     "  next INTEGER NOT NULL, call INTEGER NOT NULL, PRIMARY KEY (job, period)) WITHOUT ROWID;"
     "UPDATE async_schema SET version = 2"),
};

typedef enum {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_INSERT,
    SQL_FIND_EQUAL,
    SQL_FIND_PAUSE,
    SQL_ADD_FIRING,
    SQL_LAST_FIRING,
    SQL_FORGET_FIRINGS,
    SQL_FIND_JOB,
    SQL_SAVE_JOB,
    SQL_END_JOB,
    SQL_RENEW,
    SQL_DELETE,
    SQL_PUT_BACK,
    SQL_UNCLAIM,
    SQL_REAP,
    SQL_UNFIT,
    SQL_STRAY,
    SQL_NO_STRAY,
    SQL_END_TURN,
    SQL_GIVE_TURNS,
    SQL_MEND_LINES,
    SQL_ANY_READY,
    SQL_ANY_UNSEEN,
    SQL_READY,
    SQL_NEXT_DUE,
    SQL_CLAIM,
    SQL_OWNERS,
    SQL_CENSUS,
    SQL_READY_GROUPS,
    SQL_TALLY,
    SQL_PAUSE,
    SQL_RESUME,
    SQL_LIST,
    SQL_LIST_IN_1,
    SQL_RETRY_CHOSEN,
    SQL_RETRY_CHOSEN_IN_1,
    SQL_DELETE_CHOSEN,
    SQL_REPEAT_CHANGES,
    SQL_COUNT
} sql;

#define PROCESS "(coalesce(owner, 0) >> 24)"
#define IS_BLAMED "(?3 AND excused IS NOT owner)"
#define IS_PUT_OFF "(has_suspect AND NOT " IS_BLAMED ")"
#define AS_DATE(column) "strftime('%Y-%m-%dT%H:%M:%SZ', " column " / 1000, 'unixepoch')"
#define IS_CHOSEN                                                                                  \
    "(?1 = 0 OR id = ?1) AND (?2 IS NULL OR state = ?2) AND (?3 IS NULL OR function = ?3)"
#define IS_NOT_LEASED "(state <> 'running' OR due <= ?4)"
#define IS_STRAY                                                                                   \
    "EXISTS (SELECT * FROM async_strays WHERE function = calls.function AND signature = "          \
    "calls.signature)"
#define FIRST_READY(after)                                                                         \
    "(SELECT id FROM async_calls INDEXED BY async_calls_ready WHERE " IS_READY " AND " after       \
    " ORDER BY function, signature, id LIMIT 1)"
#define FIRST_GROUP FIRST_READY("1")
#define NEXT_SIGNATURE FIRST_READY("function = calls.function AND signature > calls.signature")
#define NEXT_FUNCTION FIRST_READY("function > calls.function")
#define LIST(more)                                                                                 \
    "SELECT id, attempts, arguments, function, signature, state, error, " AS_DATE(                 \
        "created") ", " AS_DATE("due") ", " more " FROM async_calls WHERE " IS_CHOSEN              \
                                       " AND id > ?4 ORDER BY id LIMIT 1"

static const char *const statements[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_INSERT] = ("INSERT INTO async_calls (function, signature, arguments, state, created, due, "
                    "owner, waits,"
                    " context, timeout, serial_key, turn, unique_key, runner, started)"
                    " VALUES (?1, ?2, ?3, iif(?6, 'running', 'pending'), ?4, ?5, nullif(?6, 0), "
                    "NOT ?6 AND ?5 > ?4,"
                    " ?7, nullif(?8, 0), ?9, iif(?9 IS NULL, 0, 2), ?10, iif(?6, ?11, NULL), "
                    "iif(?6, ?4, NULL))"),
    [SQL_FIND_EQUAL] = ("SELECT 1 FROM async_calls INDEXED BY async_calls_unique"
                        " WHERE function = ? AND unique_key = ? AND state = 'pending'"),
    [SQL_FIND_PAUSE] = "SELECT 1 FROM async_paused WHERE function = ?",
    [SQL_LAST_FIRING] = "SELECT firing FROM async_firings WHERE job = ? ORDER BY 1 DESC",
    [SQL_ADD_FIRING] = "INSERT OR IGNORE INTO async_firings VALUES (?, ?)",
    [SQL_FORGET_FIRINGS] = "DELETE FROM async_firings WHERE job = ? AND firing < ?",
    [SQL_FIND_JOB] =
        ("SELECT next, EXISTS (SELECT * FROM async_calls WHERE id = call AND state <> 'dead')"
         " FROM async_jobs WHERE job = ? AND period = ?"),
    [SQL_SAVE_JOB] = "INSERT OR REPLACE INTO async_jobs VALUES (?, ?, ?, ?, ?)",
    [SQL_END_JOB] = "UPDATE async_jobs SET next = ? + period WHERE call = ? AND is_delay",
    [SQL_RENEW] = ("UPDATE async_calls SET due = ?, excused = iif(?, owner, NULL)"
                   " WHERE id = ? AND owner = ? AND state = 'running'"),
    [SQL_DELETE] = "DELETE FROM async_calls WHERE id = ? AND owner = ?",
    [SQL_PUT_BACK] =
        ("UPDATE async_calls SET state = ?1, attempts = attempts + ?2, deaths = iif(?2, 0, deaths),"
         " error = coalesce(?3, error), due = ?4 + ?5, waits = ?5 > 0, owner = NULL"
         " WHERE id = ?6 AND owner = ?7"),
    [SQL_UNCLAIM] = ("UPDATE async_calls SET state = 'pending', due = ?, owner = NULL"
                     " WHERE state = 'running' AND owner = ?"),
    [SQL_REAP] =
        ("UPDATE async_calls SET state = 'pending', due = ?4 + 1000 * " IS_PUT_OFF
         ", waits = " IS_PUT_OFF ","
         " deaths = deaths + " IS_BLAMED ", crashes = crashes + (" IS_BLAMED " AND held = 1)"
         " FROM (SELECT count(*) AS held, max(due) AS stamp, max(" IS_BLAMED
         " AND deaths > 0) AS has_suspect"
         "  FROM async_calls WHERE state = 'running' AND " PROCESS " = ?1)"
         " WHERE state = 'running' AND " PROCESS " = ?1 AND stamp = ?2"),
    [SQL_UNFIT] =
        ("UPDATE async_calls SET state = 'pending', signature = signature || '!' || ?, error = ?,"
         " due = ?, owner = NULL WHERE id = ? AND owner = ?"),
    [SQL_STRAY] = "INSERT OR IGNORE INTO async_strays VALUES (?, ?)",
    [SQL_NO_STRAY] = "DELETE FROM async_strays WHERE function = ? AND signature = ?",
    [SQL_END_TURN] =
        ("UPDATE async_calls SET turn = 2 WHERE id = (SELECT id FROM async_calls"
         " WHERE serial_key = (SELECT serial_key FROM async_calls WHERE id = ? AND owner = ?)"
         " AND " IS_IN_LINE " AND turn = 1 ORDER BY id LIMIT 1)"),
    [SQL_GIVE_TURNS] = ("WITH firsts AS MATERIALIZED (SELECT min(id) FROM async_calls AS unseen "
                        "INDEXED BY async_calls_unseen"
                        "  WHERE " IS_UNSEEN " AND NOT EXISTS (SELECT * FROM async_calls"
                        "   WHERE serial_key = unseen.serial_key AND " IS_IN_LINE " AND turn = 0)"
                        "  GROUP BY serial_key)"
                        " UPDATE async_calls INDEXED BY async_calls_unseen SET turn = id NOT IN "
                        "firsts WHERE " IS_UNSEEN),
    [SQL_MEND_LINES] = ("UPDATE async_calls SET turn = 2 WHERE id IN (SELECT min(id) FILTER (WHERE "
                        "turn = 1) FROM async_calls"
                        " WHERE " IS_IN_LINE " GROUP BY serial_key HAVING min(turn) = 1)"),
    /* These spare an idle poll the temporary tables of the statements that would find nothing. */
    [SQL_ANY_READY] = ("SELECT 1 FROM async_calls INDEXED BY async_calls_ready WHERE " IS_READY),
    [SQL_ANY_UNSEEN] = ("SELECT 1 FROM async_calls INDEXED BY async_calls_unseen WHERE " IS_UNSEEN),
    [SQL_READY] = "UPDATE async_calls SET waits = 0 WHERE waits = 1 AND due <= ?",
    [SQL_NEXT_DUE] = "SELECT due FROM async_calls WHERE waits = 1 ORDER BY due",
    /* A process of version 1 leaves its owner on a row that pauses, and does not set `waits`. */
    [SQL_CLAIM] =
        ("WITH keys AS MATERIALIZED (SELECT json_extract(value, '$.f') AS f,"
         "  json_extract(value, '$.s') AS s FROM json_each(?1) WHERE NOT EXISTS ("
         "  SELECT * FROM async_paused WHERE function IN (f, json_extract(value, '$.n'))))"
         " UPDATE async_calls SET state = 'running', due = ?6, owner = ?4, unique_key = NULL,"
         " runner = ?7, started = ?3 WHERE id IN ("
         "  SELECT found.id FROM keys CROSS JOIN async_calls AS found WHERE found.id IN ("
         "   SELECT id FROM async_calls INDEXED BY async_calls_ready"
         "   WHERE function = f AND signature = s AND " IS_READY
         "   AND (coalesce(owner, 0) <= 0 OR attempts = 0 OR due <= ?3) ORDER BY id LIMIT ?2)"
         "  AND NOT (?5 > 0 AND EXISTS (SELECT * FROM async_calls INDEXED BY async_calls_waiting"
         "   WHERE waits = 1 AND due <= ?3 + 1000 AND owner = excused"
         "   AND function IN (SELECT f FROM keys)))"
         "  AND NOT (?5 > 1 AND EXISTS (SELECT * FROM async_calls WHERE state = 'running'"
         "   AND " PROCESS " <> ?4 >> 24 AND function IN (SELECT f FROM keys)))"
         "  ORDER BY found.id LIMIT ?2)"
         " RETURNING id, attempts, arguments, function, signature, deaths, crashes, context,"
         " timeout, serial_key IS NOT NULL"),
    [SQL_OWNERS] =
        ("SELECT " PROCESS ", max(due) FROM async_calls WHERE state = 'running' GROUP BY 1"),
    [SQL_CENSUS] =
        ("SELECT function, signature, first, " IS_STRAY
         ", count, (SELECT arguments FROM async_calls WHERE id = first)"
         " FROM (SELECT function, signature, min(id) AS first, count(*) AS count FROM async_calls"
         "  WHERE state <> 'dead' GROUP BY 1, 2) AS calls"),
    /* It steps from each group to the next, so a backlog costs nothing. */
    [SQL_READY_GROUPS] = ("WITH RECURSIVE steps (first) AS (SELECT " FIRST_GROUP
                          " UNION ALL SELECT coalesce(" NEXT_SIGNATURE ", " NEXT_FUNCTION ")"
                          " FROM steps JOIN async_calls AS calls ON id = first)"
                          " SELECT function, signature, first, " IS_STRAY ", 0, NULL"
                          " FROM steps JOIN async_calls AS calls ON id = first"),
    [SQL_TALLY] =
        ("SELECT function, sum(state = 'pending'), sum(state = 'running'), sum(state = 'dead'),"
         " sum(state = 'pending' AND " IS_STRAY "),"
         " max(iif(state = 'pending', max(? - iif(attempts, created, due), 0), 0)),"
         " max(state = 'paused'), sum(state = 'pending' AND turn = 1)"
         " FROM (SELECT function, signature, state, attempts, created, due, turn FROM async_calls"
         "  UNION ALL SELECT function, '', 'paused', 0, 0, 0, 0 FROM async_paused) AS calls"
         " GROUP BY 1 ORDER BY 1"),
    [SQL_PAUSE] = "INSERT OR IGNORE INTO async_paused VALUES (?3)",
    [SQL_RESUME] = "DELETE FROM async_paused WHERE function = ?3",
    [SQL_LIST] = (LIST("iif(state = 'running', runner, NULL), iif(state = 'running', " AS_DATE(
        "started") ", NULL)")),
    [SQL_LIST_IN_1] = (LIST("NULL, NULL")),
    [SQL_RETRY_CHOSEN] =
        ("UPDATE async_calls SET state = 'pending', attempts = 0, due = ?4, owner "
         "= NULL, waits = 0,"
         " deaths = 0, crashes = 0, signature = substr(signature, 1, 16),"
         " turn = iif(state = 'dead' AND serial_key IS NOT NULL, 2, turn) WHERE " IS_CHOSEN
         " AND " IS_NOT_LEASED),
    [SQL_RETRY_CHOSEN_IN_1] =
        ("UPDATE async_calls SET state = 'pending', attempts = 0, due = ?4 WHERE " IS_CHOSEN
         " AND " IS_NOT_LEASED),
    [SQL_DELETE_CHOSEN] = ("DELETE FROM async_calls WHERE " IS_CHOSEN " AND " IS_NOT_LEASED),
    [SQL_REPEAT_CHANGES] = ("WITH RECURSIVE times (n) AS (SELECT 1 WHERE ?1 > 0 UNION ALL SELECT n "
                            "+ 1 FROM times WHERE n < ?1)"
                            " INSERT OR REPLACE INTO async_firings SELECT '', 0 FROM times"),
};

#endif
