/* What the schemas of all databases have in common. The macros are those of drivers/statements.h.
 */
#ifndef ASYNCRT_STORE_DRIVERS_SCHEMA_H
#define ASYNCRT_STORE_DRIVERS_SCHEMA_H

// clang-format off
#define DIGITS(number) #number
#define AS_DIGITS(macro) DIGITS(macro)
#define TRIGGER(...) TRIGGER_ON("async_calls", __VA_ARGS__)
#define ONE_IF(condition) "CASE WHEN " condition " THEN 1 ELSE 0 END"

/* The conditions of partial indexes. SQLite uses one only for a query that repeats its condition. */
#define IS_WAITING "state <> 'running'" VERBATIM " AND state <> 'dead'"
#define IS_FRESH IS_IN("new", "merged", "arrived")
#define IS_TIMED IS_IN("delayed", "retrying", "put_off")
#define IS_CLEAR "blocked > 0 AND live = 0" /* these two are of batches */
#define IS_OVER "live + dead + blocked = 0"

#define URGENCY "(id - priority * " AS_DIGITS(STORE_PRIORITY_WEIGHT) ")"

/* A line is in the order of these places. The call that has its turn stays ahead of one that was
 * stored earlier and committed later. A delayed or blocked call stays behind until it may go, and
 * then gets an odd place between two others. */
#define PLACE "(2 * id + shift)"
#define SHIFT_HAS_TURN "-4611686018427387904"
#define SHIFT_DELAYED "4611686018427387904"

/* A cancel takes several commits. Lines go from their end, or their later calls would get a turn. */
#define CANCEL_ORDER "(CASE WHEN serial_key IS NULL THEN 0 ELSE -id END)"

/* SQL_INSERT, of which a dialect may need a variant. */
#define INSERTED_COLUMNS                                                                           \
    "function, signature, arguments, context, timeout, batch, priority, state, serial_key,"        \
    " function_key, unique_key, after_batch, created, due, shift"
#define INSERTED_TIMES                                                                             \
    NOW ", " GREATEST "(" AFTER("$12") ", " FROM_MS("$13") "),"                                    \
    " CASE WHEN $12 + $13 > 0 OR $14 IS NOT NULL THEN " SHIFT_DELAYED " ELSE 0 END"

/* A batch counts its rows that are `live` (pending or running) and `dead`, those that were `done` or
 * `cancelled`, and the rows that are `blocked` by it. */
#define COUNTS "live, dead, done, cancelled, blocked"
#define IS_FORGOTTEN(now)                                                                          \
    "(async_batches.live + async_batches.dead + async_batches.blocked = 0"                         \
    " AND async_batches.changed < " now " - " AS_DIGITS(STORE_BATCH_MEMORY_MS) ")"
#define ADD_TO_COUNTS                                                                              \
    " ON CONFLICT (name) DO UPDATE SET live = async_batches.live + excluded.live,"                 \
    " dead = async_batches.dead + excluded.dead, blocked = async_batches.blocked + excluded.blocked," \
    " done = excluded.done + " REMEMBERED("done") ","                                              \
    " cancelled = excluded.cancelled + " REMEMBERED("cancelled") ", changed = excluded.changed"
#define REMEMBERED(count)                                                                          \
    "CASE WHEN " IS_FORGOTTEN("excluded.changed") " THEN 0 ELSE async_batches." count " END"

/* A row that has an owner as it goes, and is not cancelled, has run to its end. */
#define IS_DONE "old.is_cancelled = 0 AND old.owner IS NOT NULL"
#define IS_DEAD(row) ONE_IF(row ".state = 'dead'")
#define IS_BLOCKED(row) ONE_IF(row ".state = 'blocked'")
#define ON_INSERT                                                                                  \
    TRIGGER("async_calls_count_in", "INSERT", "new.batch IS NOT NULL OR new.state = 'blocked'",    \
            COUNT_IF("new.batch IS NOT NULL", "new.batch, 1, 0, 0, 0, 0")                          \
            COUNT_IF("new.state = 'blocked'", "new.after_batch, 0, 0, 0, 0, 1"))
#define ON_DELETE                                                                                  \
    TRIGGER("async_calls_count_out", "DELETE", "old.batch IS NOT NULL OR old.state = 'blocked'",   \
            COUNT_IF("old.batch IS NOT NULL",                                                      \
                     "old.batch, " IS_DEAD("old") " - 1, -" IS_DEAD("old") ", " ONE_IF(IS_DONE) "," \
                     " " ONE_IF("NOT (" IS_DONE ") AND old.state <> 'merged'") ", 0")              \
            COUNT_IF("old.state = 'blocked'", "old.after_batch, 0, 0, 0, 0, -1"))
#define DIES_OR_REVIVES "new.batch IS NOT NULL AND (old.state = 'dead') <> (new.state = 'dead')"
#define BLOCKS_OR_UNBLOCKS "(old.state = 'blocked') <> (new.state = 'blocked')"
#define ON_UPDATE                                                                                  \
    TRIGGER("async_calls_count_change", "UPDATE OF state, is_cancelled",                           \
            "new.is_cancelled = 1 OR " DIES_OR_REVIVES " OR " BLOCKS_OR_UNBLOCKS,                  \
            COUNT_IF(DIES_OR_REVIVES, "new.batch, " IS_DEAD("old") " - " IS_DEAD("new") ","        \
                     " " IS_DEAD("new") " - " IS_DEAD("old") ", 0, 0, 0")                          \
            COUNT_IF(BLOCKS_OR_UNBLOCKS,                                                           \
                     "new.after_batch, 0, 0, 0, 0, " IS_BLOCKED("new") " - " IS_BLOCKED("old"))    \
            " DELETE FROM async_calls WHERE id = new.id AND new.is_cancelled = 1"                  \
            "  AND new.state <> 'running';")

/* A call that a rate for the store has let through counts against that `until` a time in ms, which
 * is NULL while the call may yet start. A rate may be a million, so triggers count those rows. Only
 * chores add and remove them, so nobody waits for a count. */
#define MIGRATION_3_BATCHES                                                                        \
    "ALTER TABLE async_calls ADD batch " NAME ";"                                                  \
    "ALTER TABLE async_calls ADD after_batch " NAME ";"                                            \
    "ALTER TABLE async_calls ADD priority smallint NOT NULL DEFAULT 0;"                            \
    "ALTER TABLE async_calls ADD is_cancelled smallint NOT NULL DEFAULT 0;"                        \
    "CREATE TABLE async_batches (name " NAME " PRIMARY KEY, live bigint, dead bigint, done bigint," \
    "  cancelled bigint, blocked bigint, changed bigint)" BY_KEY_ALONE ";"                         \
    "CREATE INDEX async_batches_clear ON async_batches (name) WHERE " IS_CLEAR ";"                 \
    "CREATE INDEX async_batches_over ON async_batches (changed) WHERE " IS_OVER ";"                \
    "CREATE TABLE async_starts (call bigint, token bigint, name text, per bigint, until bigint,"   \
    "  PRIMARY KEY (call, token));"                                                                \
    "CREATE INDEX async_starts_by_name ON async_starts (name, until);"                             \
    "CREATE INDEX async_starts_by_time ON async_starts ((until + 0));"                             \
    "CREATE TABLE async_rates (name text PRIMARY KEY, starts bigint)" BY_KEY_ALONE ";"             \
    TRIGGER_ON("async_starts", "async_starts_count_in", "INSERT", "true",                          \
               " INSERT INTO async_rates VALUES (new.name, 1)"                                     \
               " ON CONFLICT (name) DO UPDATE SET starts = async_rates.starts + 1;")               \
    TRIGGER_ON("async_starts", "async_starts_count_out", "DELETE", "true",                         \
               " UPDATE async_rates SET starts = starts - 1 WHERE name = old.name;")

/* Users' databases have been through the migrations, so what those lead to never changes. A step
 * leaves out only what a later one would drop.
 *
 * In schema 2, `waits` marked a pending row that was not due, and `turn` was 0 for a row that had
 * its turn. Only a claim set `runner`. A job with a period had its next run stored ahead. A cron job
 * stored a run for each firing. It noted the latest under the digest of its schedule, and the recent
 * ones under its function. All those runs stay, since nothing tells them from calls made by hand. */
#define MIGRATION_3_ROWS                                                                           \
    "DROP INDEX IF EXISTS async_calls_ready; DROP INDEX IF EXISTS async_calls_lines;"              \
    "DROP INDEX IF EXISTS async_calls_unseen; DROP INDEX IF EXISTS async_calls_unique;"            \
    "DROP INDEX IF EXISTS async_calls_waiting; DROP INDEX IF EXISTS async_calls_running;"          \
    "ALTER TABLE async_calls ADD shift bigint NOT NULL DEFAULT 0;"                                 \
    "INSERT INTO async_schedules (job, former, last)"                                              \
    " SELECT job, job, max(" AS_MS("coalesce(due, next)") " - period) FROM async_jobs"             \
    " LEFT JOIN async_calls ON id = call AND waits AND runner IS NULL GROUP BY job;"               \
    "DELETE FROM async_calls WHERE id IN (SELECT call FROM async_jobs)"                            \
    " AND waits AND runner IS NULL;"                                                               \
    "INSERT INTO async_schedules (job, former, schedule, last)"                                    \
    " SELECT job, job, job, max(firing) * 1000 FROM async_firings"                                 \
    " WHERE job LIKE '________________ ________________' GROUP BY job;"                            \
    "UPDATE async_calls SET function_key = function || substr(serial_key, " COLON_IN_KEY ")"       \
    " WHERE serial_key IS NOT NULL;"                                                               \
    "UPDATE async_calls SET signature = 'job', function_key = 'job ' || function,"                 \
    "  serial_key = coalesce(serial_key, 'job ' || function)"                                      \
    " WHERE function IN (SELECT job FROM async_jobs UNION SELECT job FROM async_firings)"          \
    " AND arguments = '{}';"                                                                       \
    "UPDATE async_calls SET unique_key = NULL, waits = false, turn = 0,"                           \
    "  shift = CASE WHEN waits AND runner IS NULL AND attempts = 0 THEN " SHIFT_DELAYED            \
    "   WHEN turn = 0 AND runner IS NOT NULL THEN " SHIFT_HAS_TURN " ELSE 0 END,"                  \
    "  state = CASE WHEN state <> 'pending' THEN state"                                            \
    "   WHEN waits AND runner IS NULL AND attempts = 0 THEN 'delayed'"                             \
    "   WHEN waits THEN 'retrying'"                                                                \
    "   WHEN serial_key IS NOT NULL THEN 'arrived'"                                                \
    "   ELSE state END"                                                                            \
    " WHERE waits OR turn <> 0 OR serial_key IS NOT NULL OR unique_key IS NOT NULL;"               \
    "DROP TABLE async_jobs; DROP TABLE async_firings; DROP TABLE async_strays;"

#define MIGRATION_3_INDEXES                                                                        \
    "CREATE INDEX async_calls_by_group ON async_calls (function, signature, state, " URGENCY ")"     \
    " WHERE " IS_WAITING ";"                                                                       \
    "CREATE INDEX async_calls_by_chore ON async_calls (state) WHERE " IS_FRESH ";"                 \
    "CREATE INDEX async_calls_by_time ON async_calls (due, id) WHERE " IS_TIMED ";"                \
    "CREATE INDEX async_calls_by_owner ON async_calls (owner) WHERE state = 'running';"            \
    "CREATE INDEX async_calls_by_cancel ON async_calls (owner) WHERE is_cancelled = 1;"             \
    "CREATE INDEX async_calls_by_batch ON async_calls (batch, " CANCEL_ORDER ")"                   \
    " WHERE batch IS NOT NULL AND state <> 'dead';"                                                \
    "CREATE INDEX async_calls_by_blocker ON async_calls (after_batch, " BY_ID ")"                  \
    " WHERE state = 'blocked';"                                                                    \
    "CREATE INDEX async_calls_by_unique_key ON async_calls (unique_key, " BY_ID ")"                \
    " WHERE unique_key IS NOT NULL;"                                                               \
    "CREATE INDEX async_calls_by_serial_key ON async_calls (serial_key, " PLACE ", due, id)"             \
    " WHERE serial_key IS NOT NULL AND state <> 'dead';"                                           \
    "CREATE INDEX async_calls_by_function_key ON async_calls (function_key, " PLACE ", due, id)"         \
    " WHERE function_key IS NOT NULL AND state <> 'dead';"                                         \
    "UPDATE async_schema SET version = 3;"
// clang-format on

#endif
