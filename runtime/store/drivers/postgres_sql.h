/* PostgreSQL's dialect and schema. Every time is the server's. */
#ifndef ASYNCRT_STORE_DRIVERS_POSTGRES_SQL_H
#define ASYNCRT_STORE_DRIVERS_POSTGRES_SQL_H

#include "store/drivers/schema.h"

// clang-format off
/* A joined transaction may have begun long ago, so this is not now(). */
#define NOW "statement_timestamp()"
#define AFTER(ms) "(" NOW " + " ms " * interval '1 ms')"
#define AS_MS(time) "(date_part('epoch', " time ") * 1000)::bigint"
#define FROM_MS(ms) "to_timestamp(" ms " / 1000)"
#define AS_DATE(time) "to_char(" time " AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"')"
#define AMONG(select) "= ANY (ARRAY(" select "))"
#define IS_IN(a, b, c) "state IN ('" a "', '" b "', '" c "')"
#define VERBATIM " COLLATE \"C\""
#define NUMBERS(list) "SELECT unnest(translate(" list ", '[]', '{}')::bigint[])"
#define KEYS                                                                                       \
    "json_to_recordset($1::json) AS (f text, s text, m int, n text, l text, r int, t int, p int)"
#define FOR_KEYS(from) "keys, LATERAL (SELECT id, priority" from ") AS found"
#define CONTAINS(text, part) "(strpos(" text ", " part ") > 0)"
#define COLON_IN_KEY "strpos(serial_key, ':')"
#define GREATEST "greatest"
#define LEAST "least"
#define NAME "text COLLATE \"C\""
#define BY_KEY_ALONE ""
#define BY_ID "(id + 0)"
#define ROW_KEY "ctid"
#define ARGUMENTS "arguments"
#define RETURNING_ID " RETURNING CASE state WHEN 'running' THEN id END"
#define NEXT_ID "(SELECT nextval(pg_get_serial_sequence('async_calls', 'id')))"
#define SESSION "pg_backend_pid()"

/* A pooler's sessions show nothing. Just after a restart, nobody has had time to connect again. */
#define OWNER_STATE                                                                                \
    "CASE WHEN current_setting('asyncrt.is_pooled')::boolean"                                      \
    "  OR pg_postmaster_start_time() > now() - 1.5 * max(lease) * interval '1 ms'"                 \
    "  OR array_agg(session) && ARRAY(SELECT pid FROM pg_stat_get_activity(NULL))"                 \
    " THEN 3 ELSE 2 END"

/* A statement that took the lock itself would have its snapshot from before that. */
#define CHORE_LOCK "7022364572139532917"
#define HAS_LOCK "(SELECT current_setting('asyncrt.has_lock')::boolean)"
#define FOR_UPDATE " FOR UPDATE"
#define SKIP_LOCKED FOR_UPDATE " SKIP LOCKED"

#define TRIGGER_ON(table, name, event, condition, body)                                            \
    "CREATE OR REPLACE FUNCTION " name "() RETURNS trigger LANGUAGE plpgsql"                       \
    " SET search_path FROM CURRENT AS $body$ BEGIN" body " RETURN NULL; END $body$;"               \
    "CREATE TRIGGER " name " AFTER " event " ON " table " FOR EACH ROW WHEN (" condition ")"       \
    " EXECUTE FUNCTION " name "();"

/* To change a batch's counts would lock them. So a trigger adds a row, and a chore sums those. */
#define COUNT_IF(condition, changes)                                                               \
    " IF " condition " THEN INSERT INTO async_changes VALUES (" changes "); END IF;"
#define UNSUMMED(name) " UNION ALL SELECT " COUNTS " FROM async_changes WHERE name = " name
#define ANY_UNSUMMED HAS_ROW(" FROM async_changes ORDER BY name")
#define SUM_CHANGES                                                                                \
    "WITH taken AS (DELETE FROM async_changes WHERE ctid " AMONG(                                  \
    "  SELECT ctid FROM async_changes WHERE " HAS_LOCK " ORDER BY name LIMIT 10000") " RETURNING *)" \
    " INSERT INTO async_batches SELECT name, sum(live), sum(dead), sum(done), sum(cancelled),"     \
    "  sum(blocked), " AS_MS(NOW) " FROM taken GROUP BY name" ADD_TO_COUNTS

/* Whoever ends a turn may not see a call that is just being put in line. So a trigger notes the
 * lines in async_ended, and a chore finds their next calls. */
#define ANY_TURN_HAS_ENDED HAS_ROW(" FROM async_ended ORDER BY id")
#define OWN_STATEMENTS                                                                             \
    [SQL_TRY_LOCK] = (                                                                             \
        "SELECT set_config('asyncrt.has_lock',"                                                    \
        " pg_try_advisory_xact_lock(" CHORE_LOCK ")::text, true)"),                                \
    [SQL_LOCK] = ("SELECT pg_advisory_xact_lock(" CHORE_LOCK ")"),                                 \
    [SQL_SUM_CHANGES] = (SUM_CHANGES),                                                             \
    [SQL_END_TURNS] = (                                                                            \
        "WITH ended AS (DELETE FROM async_ended WHERE id " AMONG(                                  \
        "  SELECT id FROM async_ended WHERE " HAS_LOCK " ORDER BY id" LIMIT(STORE_STEP))          \
        "  RETURNING serial_key, function_key)"                                                    \
        " UPDATE async_calls SET state = 'arrived' WHERE state || '' = 'in_line' AND id " AMONG(   \
        "  SELECT unnest(ARRAY[" FIRST_OF("serial_key", "line") ","                                \
        "   " FIRST_OF("function_key", "line") "]) FROM (SELECT DISTINCT * FROM ended) AS line"))

#include "store/drivers/statements.h"

/* A format for the table's name. The program's session may have another encoding and search path. */
#define AS_TEXT(value) "pg_catalog.convert_from(" value ", 'UTF8')"
#define INSERT_THROUGH                                                                             \
    "WITH added AS (INSERT INTO %s (" INSERTED_COLUMNS ") VALUES ("                                \
    " " AS_TEXT("$1") ", " AS_TEXT("$2") ", " AS_TEXT("$3") ", " AS_TEXT("$4") ", nullif($5, 0),"  \
    " " AS_TEXT("$6") ", $7, " AS_TEXT("$8") ", " AS_TEXT("$9") ", " AS_TEXT("$10") ","            \
    " " AS_TEXT("$11") ", " AS_TEXT("$14") ","                                                     \
    " " INSERTED_TIMES "))"                                                                        \
    " SELECT pg_catalog.pg_notify('async_calls', '')"

/* It tells one database from all others, but for copies of its whole server. */
#define DATABASE                                                                                   \
    "(SELECT system_identifier FROM pg_catalog.pg_control_system()) || '/' ||"                     \
    " (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())"

/* A format for: whether there is a pooler, the time limit, and whether they are only for this
 * transaction. Accepted means on disk, whatever the server's configuration becomes. Plans that were
 * made for an empty table must do for a large one. */
#define SETTINGS                                                                                   \
    "SELECT set_config(name, value, is_pooled) FROM (SELECT %s AS is_pooled) AS given, LATERAL ("  \
    " VALUES ('asyncrt.is_pooled', is_pooled::text), ('statement_timeout', '%ld'),"                \
    "  ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),"       \
    "  ('default_transaction_isolation', 'read committed'),"                                       \
    "  ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'),"                                 \
    "  ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'),"                                   \
    "  ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off')) AS settings (name, value)"

/* The server would wait for ever for a client that is stopped in the middle of a pipeline, or that
 * has gone while its commit waits for a standby. So the others end such sessions. A format for
 * their age. The tag is on no statement that goes through a program's own connection. */
#define TAG "/* asyncrt */ "
#define END_STALLED_SESSIONS                                                                       \
    "DO $$ BEGIN PERFORM pg_terminate_backend(pid) FROM pg_stat_activity"                          \
    " WHERE datname = current_database() AND usename = session_user"                               \
    " AND starts_with(query, '" TAG "') AND state_change < now() - interval '%ld ms'"              \
    " AND (wait_event IN ('ClientWrite', 'SyncRep') OR wait_event = 'ClientRead' AND state <> 'idle');" \
    " EXCEPTION WHEN insufficient_privilege THEN NULL; END $$"

/* Arguments are text, because jsonb would change the order of their keys, and refuses \u0000. */
#define MIGRATION_1                                                                                \
    "INSERT INTO async_schema VALUES (1);"                                                         \
    "CREATE TABLE IF NOT EXISTS async_calls ("                                                     \
    "  id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, function text NOT NULL,"            \
    "  signature text NOT NULL, arguments text NOT NULL, state text NOT NULL,"                     \
    "  attempts integer NOT NULL DEFAULT 0, error text,"                                           \
    "  created timestamptz NOT NULL DEFAULT now(), due timestamptz NOT NULL, owner bigint);"       \
    "CREATE TABLE IF NOT EXISTS async_firings (job text, firing bigint);"

#define MIGRATION_2                                                                                \
    "ALTER TABLE async_calls ADD waits boolean NOT NULL DEFAULT false,"                            \
    "  ADD deaths integer NOT NULL DEFAULT 0, ADD crashes integer NOT NULL DEFAULT 0,"             \
    "  ADD excused bigint, ADD session integer, ADD context text, ADD timeout bigint,"             \
    "  ADD serial_key text COLLATE \"C\", ADD turn smallint NOT NULL DEFAULT 0,"                   \
    "  ADD unique_key text COLLATE \"C\", ADD runner text, ADD started timestamptz;"               \
    "UPDATE async_calls SET waits = true WHERE state = 'pending' AND due > now();"                 \
    "DROP INDEX IF EXISTS async_calls_due;"                                                        \
    "CREATE TABLE async_paused (function text PRIMARY KEY);"                                       \
    "CREATE TABLE async_strays (function text, signature text);"                                   \
    "CREATE TABLE async_jobs (job text, period bigint, next timestamptz, call bigint);"            \
    "UPDATE async_schema SET version = 2;"

/* Every table has a key or a replica identity, which a database that publishes its tables needs. */
#define MIGRATION_3_TABLES                                                                         \
    "LOCK async_calls, async_jobs, async_firings, async_strays;"                                   \
    "CREATE TABLE async_schedules (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,"        \
    "  job text NOT NULL, former text NOT NULL, schedule text, last bigint NOT NULL);"             \
    "CREATE TABLE async_consumers (process bigint PRIMARY KEY, expires timestamptz NOT NULL,"      \
    "  takes text NOT NULL, declines text NOT NULL);"                                              \
    "CREATE TABLE async_ended (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,"            \
    "  serial_key text COLLATE \"C\", function_key text COLLATE \"C\");"                           \
    "CREATE TABLE async_changes (name " NAME " NOT NULL, live int, dead int, done int,"            \
    "  cancelled int, blocked int);"                                                               \
    "ALTER TABLE async_changes REPLICA IDENTITY FULL;"                                             \
    "CREATE INDEX async_changes_by_name ON async_changes (name);"                                  \
    "ALTER TABLE async_calls ADD function_key text COLLATE \"C\","                                 \
    "  ADD lease integer NOT NULL DEFAULT 10000;"

#define MIGRATION_3_TRIGGERS                                                                       \
    "ALTER TABLE async_calls DROP waits, DROP turn;"                                               \
    TRIGGER("async_calls_gone", "DELETE", "old.serial_key IS NOT NULL", END_TURN)                  \
    TRIGGER("async_calls_dead", "UPDATE OF state",                                                 \
            "new.state = 'dead' AND old.serial_key IS NOT NULL", END_TURN)
#define END_TURN                                                                                   \
    " INSERT INTO async_ended (serial_key, function_key) VALUES (old.serial_key, old.function_key);"

/* One transaction, which the server completes even if that takes longer than its client waits.
 * The lock keeps two processes from it at once. It is in parts for C's limit on a string. */
static const char *const migration[] = {
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '3s';"
    "SELECT pg_advisory_xact_lock(7022364572139532916);"
    "CREATE TABLE IF NOT EXISTS async_schema (version integer NOT NULL);"
    "ALTER TABLE async_schema REPLICA IDENTITY FULL;"
    "DO $$ BEGIN"
    " IF NOT EXISTS (SELECT FROM async_schema) THEN " MIGRATION_1 " END IF;"
    " IF (SELECT max(version) FROM async_schema) = 1 THEN " MIGRATION_2 " END IF;",
    " IF (SELECT max(version) FROM async_schema) = 2 THEN " MIGRATION_3_TABLES MIGRATION_3_ROWS,
    MIGRATION_3_BATCHES ON_INSERT ON_DELETE,
    ON_UPDATE MIGRATION_3_TRIGGERS MIGRATION_3_INDEXES " END IF; END $$; COMMIT"};
// clang-format on

#endif
