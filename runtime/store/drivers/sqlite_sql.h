/* SQLite's dialect and schema. Times are milliseconds since 1970, and the driver binds :now. */
#ifndef ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H
#define ASYNCRT_STORE_DRIVERS_SQLITE_SQL_H

#include "store/drivers/schema.h"

// clang-format off
#define NOW ":now"
#define AFTER(ms) "(:now + " ms ")"
#define AS_MS(time) time
#define FROM_MS(ms) ms
#define AS_DATE(time) "strftime('%Y-%m-%dT%H:%M:%SZ', " time " / 1000, 'unixepoch')"
#define AMONG(select) "IN (" select ")"
#define IS_IN(a, b, c) "(state = '" a "' OR state = '" b "' OR state = '" c "')" /* IN builds a table */
#define VERBATIM ""
#define NUMBERS(list) "SELECT value FROM json_each(" list ")"
#define KEYS                                                                                       \
    "(SELECT value ->> 'f' AS f, value ->> 's' AS s, value ->> 'm' AS m, value ->> 'n' AS n,"      \
    " value ->> 'l' AS l, value ->> 'r' AS r, value ->> 't' AS t, value ->> 'p' AS p"              \
    " FROM json_each($1))"
#define FOR_KEYS(from) "keys CROSS JOIN async_calls AS found ON found.id IN (SELECT id" from ")"
#define CONTAINS(text, part) "(instr(" text ", " part ") > 0)"
#define COLON_IN_KEY "instr(serial_key, ':')"
#define GREATEST "max"
#define LEAST "min"
#define NAME "TEXT"
#define BY_KEY_ALONE " WITHOUT ROWID"
#define BY_ID "id"
#define ROW_KEY "rowid"
#define ARGUMENTS "coalesce((SELECT json FROM async_arguments WHERE call = id), arguments)"
#define RETURNING_ID "; SELECT id FROM async_calls WHERE state = 'running' AND owner = $8"
#define NEXT_ID "(SELECT seq + 1 FROM sqlite_sequence WHERE name = 'async_calls')"
#define SESSION "NULL"
#define OWNER_STATE "async_owner_state(process, $1)"

/* There is one writer. So it needs no lock of ours, and a trigger can end a turn, or count a call,
 * on the spot. */
#define FOR_UPDATE ""
#define SKIP_LOCKED ""
#define HAS_LOCK "true"
#define ANY_TURN_HAS_ENDED "false"
#define UNSUMMED(name) ""
#define ANY_UNSUMMED "false"
#define OWN_STATEMENTS                                                                             \
    [SQL_TRY_LOCK] = "", [SQL_LOCK] = "", [SQL_END_TURNS] = "", [SQL_SUM_CHANGES] = ""

#define TRIGGER_ON(table, name, event, condition, body)                                            \
    "CREATE TRIGGER " name " AFTER " event " ON " table " WHEN " condition " BEGIN" body " END;"
#define COUNT_IF(condition, changes)                                                               \
    " INSERT INTO async_batches SELECT " changes ", strftime('%s', 'now') * 1000"                  \
    " WHERE " condition ADD_TO_COUNTS ";"

#include "store/drivers/statements.h"

#define END_TURN                                                                                   \
    " UPDATE async_calls SET state = 'arrived' WHERE state || '' = 'in_line'"                      \
    " AND id IN (" FIRST_OF("serial_key", "old") ", " FIRST_OF("function_key", "old") ");"

/* Step n leads from version n to the next. */
static const char *const migrations[][5] = {
    {"CREATE TABLE IF NOT EXISTS async_schema (version INTEGER NOT NULL);"
     "INSERT INTO async_schema SELECT 1 WHERE NOT EXISTS (SELECT * FROM async_schema);"
     "CREATE TABLE IF NOT EXISTS async_calls ("
     "  id INTEGER PRIMARY KEY AUTOINCREMENT, function TEXT NOT NULL, signature TEXT NOT NULL,"
     "  arguments TEXT NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,"
     "  error TEXT, created INTEGER NOT NULL, due INTEGER NOT NULL, owner INTEGER);",
     "CREATE TABLE IF NOT EXISTS async_firings ("
     "  job TEXT NOT NULL, firing INTEGER NOT NULL, PRIMARY KEY (job, firing)) WITHOUT ROWID;"},

    {"ALTER TABLE async_calls ADD waits INTEGER NOT NULL DEFAULT 0;"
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
     "DROP INDEX IF EXISTS async_calls_due;",
     "CREATE TABLE async_paused (function TEXT PRIMARY KEY) WITHOUT ROWID;"
     "CREATE TABLE async_strays (function TEXT, signature TEXT);"
     "CREATE TABLE async_jobs (job TEXT, period INTEGER, next INTEGER, call INTEGER);"},

    /* A process of schema 2 cannot renew its leases from here on, nor learn that it has lost them.
     * So they last for ten minutes, or until it has ended. The check refuses the rows that it would
     * write with `waits` or `turn`; to drop those columns would need all of the user's schema to be
     * valid on this connection.
     *
     * SQLite writes a whole row to change any of it, so large arguments go to their own table. */
    {"CREATE TABLE async_schedules (id INTEGER PRIMARY KEY, job TEXT NOT NULL, former TEXT NOT NULL,"
     "  schedule TEXT, last INTEGER NOT NULL);"
     "CREATE TABLE async_consumers (process INTEGER PRIMARY KEY, expires INTEGER NOT NULL,"
     "  takes TEXT NOT NULL, declines TEXT NOT NULL);"
     "CREATE TABLE async_arguments (call INTEGER PRIMARY KEY, json TEXT NOT NULL);"
     "ALTER TABLE async_calls ADD function_key TEXT;"
     "ALTER TABLE async_calls ADD lease INTEGER NOT NULL DEFAULT 4000;"
     "UPDATE async_calls SET lease = 600000 WHERE state = 'running' AND owner < 0;"
     MIGRATION_3_ROWS,
     MIGRATION_3_BATCHES ON_INSERT,
     ON_DELETE,
     ON_UPDATE,
     "ALTER TABLE async_calls ADD session INTEGER"
     "  CONSTRAINT \"the schema is from a newer asyncrt\" CHECK (waits = 0 AND turn = 0);"
     "CREATE TRIGGER async_calls_large BEFORE INSERT ON async_calls"
     " WHEN length(new.arguments) > 16384 AND new.waits = 0 AND new.turn = 0 BEGIN"
     "  INSERT INTO async_calls (arguments, function, signature, context, timeout, state, serial_key,"
     "   function_key, unique_key, created, due, shift, owner, lease, runner, started, batch,"
     "   after_batch, priority)"
     "  VALUES ('', new.function, new.signature, new.context, new.timeout, new.state, new.serial_key,"
     "   new.function_key, new.unique_key, new.created, new.due, new.shift, new.owner, new.lease,"
     "   new.runner, new.started, new.batch, new.after_batch, new.priority);"
     "  INSERT INTO async_arguments VALUES (last_insert_rowid(), new.arguments);"
     "  SELECT RAISE(IGNORE); END;"
     "CREATE TRIGGER async_calls_large_gone AFTER DELETE ON async_calls WHEN old.arguments = ''"
     " BEGIN DELETE FROM async_arguments WHERE call = old.id; END;"
     TRIGGER("async_calls_gone", "DELETE", "old.serial_key IS NOT NULL", END_TURN)
     TRIGGER("async_calls_dead", "UPDATE OF state",
             "new.state = 'dead' AND old.serial_key IS NOT NULL", END_TURN)
     MIGRATION_3_INDEXES},
};
// clang-format on

#endif
