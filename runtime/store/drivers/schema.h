/* What the schemas of all databases have in common. The macros are those of drivers/statements.h.
 */
#ifndef ASYNCRT_STORE_DRIVERS_SCHEMA_H
#define ASYNCRT_STORE_DRIVERS_SCHEMA_H

// clang-format off
/* The conditions of partial indexes. SQLite uses one only for a query that repeats its condition. */
#define IS_WAITING "state <> 'running'" VERBATIM " AND state <> 'dead'"
#define IS_FRESH IS_IN("new", "merged", "arrived")
#define IS_TIMED IS_IN("delayed", "retrying", "put_off")

/* A line is in the order of these places. The call that has its turn stays ahead of one that was
 * stored earlier and committed later. A delayed call stays behind until it is due, and then gets an
 * odd place between two others. */
#define PLACE "(2 * id + shift)"
#define SHIFT_HAS_TURN "-4611686018427387904"
#define SHIFT_DELAYED "4611686018427387904"

/* SQL_INSERT, of which a dialect may need a variant. */
#define INSERTED_COLUMNS                                                                           \
    "function, signature, arguments, context, timeout, state, serial_key, function_key,"           \
    " unique_key, created, due, shift"
#define INSERTED_TIMES                                                                             \
    NOW ", " GREATEST "(" AFTER("$10") ", " FROM_MS("$11") "),"                                    \
    " CASE WHEN $10 + $11 > 0 THEN " SHIFT_DELAYED " ELSE 0 END"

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
    "CREATE INDEX async_calls_by_group ON async_calls (function, signature, state, " BY_ID ")"     \
    " WHERE " IS_WAITING ";"                                                                       \
    "CREATE INDEX async_calls_by_chore ON async_calls (state) WHERE " IS_FRESH ";"                 \
    "CREATE INDEX async_calls_by_time ON async_calls (due, id) WHERE " IS_TIMED ";"                \
    "CREATE INDEX async_calls_by_owner ON async_calls (owner) WHERE state = 'running';"            \
    "CREATE INDEX async_calls_by_unique_key ON async_calls (unique_key, " BY_ID ")"                \
    " WHERE unique_key IS NOT NULL;"                                                               \
    "CREATE INDEX async_calls_by_serial_key ON async_calls (serial_key, " PLACE ", due, id)"             \
    " WHERE serial_key IS NOT NULL AND state <> 'dead';"                                           \
    "CREATE INDEX async_calls_by_function_key ON async_calls (function_key, " PLACE ", due, id)"         \
    " WHERE function_key IS NOT NULL AND state <> 'dead';"                                         \
    "UPDATE async_schema SET version = 3;"
// clang-format on

#endif
