/* The SQL of store/driver.h's statements, for every database. Include it after a dialect, which
 * defines:
 *
 *   NOW, AFTER(ms)          the database's time; and that much later
 *   AS_MS, FROM_MS, AS_DATE a time as ms since 1970, and back; and in ISO 8601
 *   AMONG(select)           `id AMONG(...)` finds rows by their key
 *   IS_IN(a, b, c)          whether a row has one of these states
 *   VERBATIM                keeps a partial index from the queries that only imply its condition
 *   NUMBERS(list)           a select of a JSON array's elements
 *   KEYS, FOR_KEYS(from)    a claim's keys as rows; and for each, the calls of a select, as `found`
 *   CONTAINS(text, part), GREATEST, LEAST
 *   BY_ID                   the id, in a form whose order the primary key cannot give
 *   ROW_KEY                 what finds a row in a table without an id
 *   ARGUMENTS               a row's
 *   RETURNING_ID            of SQL_INSERT_CLAIMED
 *   FOR_UPDATE, SKIP_LOCKED lock a select's rows
 *   HAS_LOCK                whether this transaction is the one that does the chores
 *   NEXT_ID                 above the id of every row so far, and not above that of any later one
 *   SESSION, OWNER_STATE    what shows whether a process is alive
 *   UNSUMMED(name), ANY_UNSUMMED  changes that are not yet in the counts of a batch, or of any
 *   OWN_STATEMENTS          the rest of the table
 *
 * No statement finds rows through min(), a join, or an IN or EXISTS that could become one. A queue
 * is mostly empty, and what PostgreSQL plans for those then reads the whole table ever after. */
#ifndef ASYNCRT_STORE_DRIVERS_STATEMENTS_H
#define ASYNCRT_STORE_DRIVERS_STATEMENTS_H

#include "store/driver.h"

// clang-format off
#define LIMIT(number) " LIMIT " DIGITS(number)

#define HAS_ROW(from) "((SELECT 1" from " LIMIT 1) IS NOT NULL)"
#define PROCESS "(coalesce(owner, 0) >> 24)"
#define IS_PAUSED(names) "EXISTS (SELECT 1 FROM async_paused WHERE function IN (" names "))"

/* ---- Chores ---- */

/* Their order does not matter, and an index without it stays small while it awaits a vacuum. */
#define FIRST_IN(state)                                                                            \
    "SELECT id FROM async_calls WHERE " IS_FRESH " AND state = '" state "' AND " HAS_LOCK          \
    LIMIT(STORE_STEP)
#define ANY_IN(state)                                                                              \
    "EXISTS (SELECT 1 FROM async_calls WHERE " IS_FRESH " AND state = '" state "')"
#define FIRST_DUE                                                                                  \
    "(SELECT id, due, serial_key,"                                                                 \
    "  state = 'delayed' AND serial_key IS NOT NULL AND after_batch IS NULL AS joins_line"         \
    " FROM async_calls WHERE " IS_TIMED " AND due <= " NOW " AND " HAS_LOCK                        \
    " ORDER BY due, id" LIMIT(STORE_STEP) ") AS waking"

/* A call stands in two lines: that of its executor and key, and that of its function and key. */
#define LINE(key, row) " FROM async_calls WHERE " key " = " row "." key " AND state <> 'dead'"
#define FIRST_OF(key, row) "(SELECT id" LINE(key, row) " ORDER BY " PLACE ", due, id LIMIT 1)"
#define BACKWARDS " ORDER BY " PLACE " DESC, due DESC, id DESC"
#define AHEAD_OF(key, row)                                                                         \
    "(SELECT id" LINE(key, row) " AND " PLACE " < 2 * " row ".id + " row ".shift" BACKWARDS " LIMIT 1)"

/* A delayed call goes ahead of those that joined its line after it fell due. There are such calls
 * only if no process has seen to it in time, and it looks at no more than a hundred. A row that has
 * run and been retried by hand keeps its place, but not its `due`. */
#define JOINED "CASE shift WHEN 0 THEN " LEAST "(created, due) ELSE due END"
#define PLACE_WHEN_DUE(row)                                                                        \
    "coalesce((SELECT min(place) FROM (SELECT " PLACE " AS place, " JOINED " AS joined"            \
    LINE("serial_key", row)                                                                        \
    "  AND " PLACE " BETWEEN 0 AND " SHIFT_DELAYED BACKWARDS " LIMIT 100) AS latest"               \
    " WHERE latest.joined > " row ".due), 2 * " NEXT_ID ") - 1"

/* A claim clears the unique key, so the earlier call has not started. The key has only a digest of
 * the batches' names. */
#define CAN_MERGE(row)                                                                             \
    "EXISTS (SELECT 1 FROM async_calls AS early WHERE early.id = ("                                \
    "    SELECT id FROM async_calls WHERE unique_key = " row ".unique_key"                         \
    "    AND " BY_ID " < " row ".id ORDER BY " BY_ID " DESC LIMIT 1)"                              \
    "  AND early.signature = " row ".signature"                                                    \
    "  AND coalesce(early.batch, '') = coalesce(" row ".batch, '')"                                \
    "  AND (" row ".after_batch IS NULL OR early.after_batch = " row ".after_batch"                \
    "   AND early.state IN ('new', 'delayed', 'blocked'))"                                         \
    "  AND (early.shift <> " SHIFT_DELAYED " OR early.due <= " row ".due)"                         \
    "  AND (coalesce(early.serial_key, " row ".serial_key) IS NULL"                                \
    "   OR early.id = " AHEAD_OF("serial_key", row) " AND early.id = " AHEAD_OF("function_key", row) "))"

#define IS_JOB "(job IN ($1, $2) OR former IN ($1, $2))"
#define IS_JOB_AS_READ "id = $1 AND last = $2 AND " HAS_LOCK
#define HAS_RUN(condition)                                                                         \
    "EXISTS (SELECT 1 FROM async_calls WHERE function_key = $4 AND state <> 'dead'"                \
    " AND state " condition " ('running', 'retrying'))"

/* ---- Batches, and limits for the store ---- */

#define LIVE_IN(name) " FROM async_calls WHERE batch = " name " AND state <> 'dead'"
#define UNCANCELLED_IN(name) "SELECT id" LIVE_IN(name) " AND is_cancelled = 0"

#define OF_KEY(state)                                                                              \
    " FROM async_calls WHERE " IS_WAITING " AND function = f AND signature = s AND state = " state
#define FREE_IN_STORE                                                                              \
    LEAST "(m, r - (SELECT count(*) FROM async_calls WHERE state = 'running'"                      \
    "  AND function || '' IN (f, n, l)),"                                                          \
    " t - coalesce((SELECT starts FROM async_rates WHERE name = l), 0))"
#define CHANGE_STARTS(change, condition)                                                           \
    change " WHERE " ROW_KEY " " AMONG("SELECT " ROW_KEY " FROM async_starts WHERE " condition     \
                                       LIMIT(STORE_STEP) SKIP_LOCKED)
#define END_STARTS(condition)                                                                      \
    CHANGE_STARTS("UPDATE async_starts SET until = " AS_MS(NOW) " + per + 1",                      \
                  "until + 0 IS NULL AND " condition)

/* ---- Processes ---- */

#define IS_HELD "state = 'running' AND " PROCESS " = $1"
#define IS_BLAMED "($3 <> 0 AND coalesce(excused, 0) <> owner)"
#define IS_PUT_OFF "(suspects > 0 AND NOT " IS_BLAMED ")"

#define IS_LISTED(groups) CONTAINS("'\n' || " groups, "'\n' || function || ' ' || signature || '\n'")
#define IS_OFFERED(groups)                                                                         \
    "EXISTS (SELECT 1 FROM async_consumers WHERE expires > " NOW " AND " IS_LISTED(groups) ")"
#define FIRST_WAITING(condition)                                                                   \
    "(SELECT id FROM async_calls WHERE " IS_WAITING " AND " condition                              \
    " ORDER BY function, signature LIMIT 1)"

/* ---- People. To them, every state between stored and running is `pending`. ---- */

#define SHOWN_STATE "CASE WHEN " IS_WAITING " THEN 'pending' ELSE state END"
#define CHOSEN(condition)                                                                          \
    " FROM async_calls WHERE id > $1 AND id <= $2 AND " condition                                  \
    " AND ($3 IS NULL OR " SHOWN_STATE " = $3) AND ($4 IS NULL OR function = $4)"            \
    " AND ($5 IS NULL OR batch || '' = $5)"                                                        \
    " AND ($6 IS NULL OR " CONTAINS(ARGUMENTS, "$6") " OR " CONTAINS("error", "$6") ") ORDER BY id"
#define IS_NOT_LEASED "(state <> 'running' OR due <= " NOW ")"

/* To wait for a row while holding others could deadlock with the process that runs them. So a step
 * waits only for its first row, and ends before the next one that is locked. */
#define CHANGE(changes, condition)                                                                 \
    "WITH head AS MATERIALIZED (SELECT id" CHOSEN(condition) " LIMIT 1" FOR_UPDATE "),"            \
    " held AS MATERIALIZED (SELECT id" CHOSEN(condition " AND id >= (SELECT id FROM head)")        \
      LIMIT(STORE_STEP) SKIP_LOCKED "),"                                                           \
    " rest AS MATERIALIZED (SELECT id" CHOSEN(condition " AND id > (SELECT id FROM head)"          \
    "  AND id NOT IN (SELECT id FROM held)") " LIMIT 1)"                                           \
    " UPDATE async_calls SET " changes " WHERE id " AMONG(                                         \
    "  SELECT id FROM held WHERE id <= coalesce((SELECT id FROM rest), $2)")                       \
    " RETURNING id, EXISTS (SELECT 1 FROM rest)"
#define CANCELLED                                                                                  \
    "is_cancelled = 1,"                                                                            \
    " state = CASE WHEN state = 'running' AND due <= " NOW " THEN 'pending' ELSE state END"

/* A delayed call is no backlog until it is due, and neither is a blocked one. */
#define IS_DELAYED "(state IN ('new', 'delayed', 'blocked') AND due > " NOW ")"
#define IS_BACKLOG IS_WAITING " AND state <> 'blocked' AND NOT " IS_DELAYED

static const char *const statements[SQL_COUNT] = {
    OWN_STATEMENTS,

    [SQL_INSERT] = (
        "INSERT INTO async_calls (" INSERTED_COLUMNS ")"
        " VALUES ($1, $2, $3, $4, nullif($5, 0), $6, $7, $8, $9, $10, $11, $14, " INSERTED_TIMES ")"),
    [SQL_INSERT_CLAIMED] = (
        "INSERT INTO async_calls (function, signature, arguments, context, timeout, batch, priority,"
        "  state, owner, lease, runner, session, created, started, due)"
        " VALUES ($1, $2, $3, $4, nullif($5, 0), $6, $7,"
        "  CASE WHEN " IS_PAUSED("$1") " THEN 'pending' ELSE 'running' END, $8,"
        "  $9, $10, " SESSION ", " NOW ", " NOW ","
        "  " AFTER("CASE WHEN " IS_PAUSED("$1") " THEN 0 ELSE $9 END") ")" RETURNING_ID),

    [SQL_FINISH] = ("DELETE FROM async_calls WHERE id " AMONG(NUMBERS("$1")) " AND " PROCESS " = $2"),
    [SQL_PUT_BACK] = (
        "UPDATE async_calls SET state = $3, due = " AFTER("$4") ", owner = NULL,"
        "  deaths = deaths * (1 - $5), crashes = crashes * (1 - $5), attempts = attempts + $6,"
        "  error = coalesce($7, error), signature = signature || $8"
        " WHERE id = $1 AND owner = $2"),
    [SQL_UNCLAIM] = (
        "UPDATE async_calls SET state = 'pending', due = " NOW ", owner = NULL"
        " WHERE state = 'running' AND owner = $1"),
    /* If a suspect has brought the process down, the excused wait, so that it is alone next time. */
    [SQL_REAP] = (
        "UPDATE async_calls"
        " SET state = CASE WHEN " IS_PUT_OFF " THEN 'put_off' ELSE 'pending' END,"
        "  due = " AFTER("1000 * " ONE_IF(IS_PUT_OFF)) ","
        "  deaths = deaths + " ONE_IF(IS_BLAMED) ","
        "  crashes = crashes + " ONE_IF(IS_BLAMED " AND held = 1")
        " FROM (SELECT count(*) AS held, max(due) AS stamp,"
        "   count(*) FILTER (WHERE " IS_BLAMED " AND deaths > 0) AS suspects"
        "  FROM async_calls WHERE " IS_HELD ") AS seen"
        " WHERE id " AMONG("SELECT id FROM async_calls WHERE " IS_HELD SKIP_LOCKED)
        " AND due <= stamp AND " AS_MS("stamp") " = $2"),
    [SQL_END_JOB] = (
        "UPDATE async_schedules SET last = " AS_MS(NOW)
        " WHERE id " AMONG("SELECT id FROM async_schedules WHERE id = $1" SKIP_LOCKED)),
    [SQL_NOTE_START] = (END_STARTS("call = $1 AND token = $2")),

    /* The counts only say where to look, since they may lag behind the rows. */
    [SQL_UNBLOCK] = (
        "WITH keys AS MATERIALIZED (SELECT name FROM async_batches WHERE " IS_CLEAR " AND " HAS_LOCK
        "  AND NOT " HAS_ROW(LIVE_IN("name")) LIMIT(STORE_STEP) ")"
        " UPDATE async_calls SET due = " NOW ","
        "  state = CASE WHEN serial_key IS NULL THEN 'pending' ELSE 'arrived' END,"
        "  shift = CASE WHEN serial_key IS NULL THEN 0 ELSE 2 * (" NEXT_ID " - id) - 1 END"
        " WHERE id " AMONG("SELECT found.id FROM " FOR_KEYS(
        "   FROM async_calls WHERE state = 'blocked' AND after_batch = name"
        "   ORDER BY " BY_ID LIMIT(STORE_STEP)) LIMIT(STORE_STEP))
        " RETURNING 1"),
    [SQL_FORGET_BATCHES] = (
        "DELETE FROM async_batches WHERE name " AMONG(
        " SELECT name FROM async_batches WHERE " IS_OVER " AND " HAS_LOCK
        " AND changed < " AS_MS(NOW) " - " AS_DIGITS(STORE_BATCH_MEMORY_MS) LIMIT(STORE_STEP))),
    [SQL_SORT_NEW] = (
        "UPDATE async_calls AS late SET state = CASE"
        "  WHEN " CAN_MERGE("late") " THEN 'merged'"
        "  WHEN shift = " SHIFT_DELAYED " THEN 'delayed'"
        "  WHEN serial_key IS NOT NULL THEN 'arrived'"
        "  ELSE 'pending' END"
        " WHERE id " AMONG(FIRST_IN("new")) " RETURNING 1"),
    [SQL_DROP_MERGED] = ("DELETE FROM async_calls WHERE id " AMONG(FIRST_IN("merged"))),
    [SQL_JOIN_LINES] = (
        "WITH joining AS MATERIALIZED (SELECT id, " PLACE_WHEN_DUE("waking") " AS place"
        "  FROM " FIRST_DUE " WHERE joins_line)"
        " UPDATE async_calls SET state = 'arrived',"
        "  shift = (SELECT place FROM joining WHERE joining.id = async_calls.id LIMIT 1) - 2 * id"
        " WHERE id " AMONG("SELECT id FROM joining")),
    [SQL_WAKE] = (
        "UPDATE async_calls SET state ="
        "  CASE WHEN state = 'delayed' AND after_batch IS NOT NULL THEN 'blocked' ELSE 'pending' END"
        " WHERE id " AMONG("SELECT id FROM " FIRST_DUE " WHERE NOT joins_line")),
    [SQL_GIVE_TURNS] = (
        "UPDATE async_calls AS arrival SET (state, shift) = ("
        "  SELECT CASE WHEN is_first THEN 'pending' ELSE 'in_line' END,"
        "   CASE WHEN is_first THEN " SHIFT_HAS_TURN " ELSE arrival.shift END"
        "  FROM (SELECT arrival.id = " FIRST_OF("serial_key", "arrival")
        "   AND arrival.id = " FIRST_OF("function_key", "arrival") " AS is_first LIMIT 1) AS seen)"
        " WHERE id " AMONG(FIRST_IN("arrived"))),
    [SQL_ADD_JOB] = (
        "INSERT INTO async_schedules (job, former, last) SELECT $1, $2, 0"
        " WHERE " HAS_LOCK " AND NOT EXISTS (SELECT 1 FROM async_schedules WHERE " IS_JOB ")"),
    /* The job's id outlasts any number of renames. */
    [SQL_ADD_RUN] = (
        "INSERT INTO async_calls (function, signature, serial_key, function_key, arguments, state,"
        "  priority, created, due)"
        " SELECT $3, $4, coalesce($5, 'job ' || id), $6, '{}', 'arrived', $7, " NOW ", " NOW
        " FROM async_schedules WHERE " IS_JOB_AS_READ),
    [SQL_SAVE_JOB] = (
        "UPDATE async_schedules SET last = $3, job = $4, former = $5, schedule = $6"
        " WHERE " IS_JOB_AS_READ),
    [SQL_PROBE] = (
        "SELECT CASE WHEN $1 <> 0 THEN " FIRST_WAITING("true") " IS NOT NULL END, " ANY_IN("new") ","
        " " ANY_IN("arrived") " OR " ANY_TURN_HAS_ENDED ","
        " (SELECT " AS_MS("due") " - " AS_MS(NOW) " FROM async_calls WHERE " IS_TIMED
        "  ORDER BY due LIMIT 1),"
        " EXISTS (SELECT 1 FROM async_batches WHERE " IS_CLEAR ") OR " ANY_UNSUMMED ","
        " EXISTS (SELECT 1 FROM async_calls WHERE is_cancelled = 1 AND " PROCESS " = $2)"),

    [SQL_END_STARTS] = (END_STARTS(HAS_LOCK " AND NOT " HAS_ROW(
        " FROM async_calls WHERE id = call AND owner = token AND state || '' = 'running'"))),
    [SQL_DROP_STARTS] = (
        CHANGE_STARTS("DELETE FROM async_starts", "until + 0 <= " AS_MS(NOW) " AND " HAS_LOCK)),
    [SQL_ADD_STARTS] = (
        "INSERT INTO async_starts (call, token, name, per) SELECT id, owner, l, p"
        " FROM " KEYS " CROSS JOIN async_calls"
        " WHERE p > 0 AND state = 'running' AND owner = $2 AND function = f AND signature = s"
        " ON CONFLICT DO NOTHING"),
    /* It is not above 0 while a start that has run out is still to be dropped. */
    [SQL_NEXT_START] = (
        "SELECT min(coalesce((SELECT until FROM async_starts WHERE name = l AND until IS NOT NULL"
        "  ORDER BY until LIMIT 1) - " AS_MS(NOW) ", p))"
        " FROM " KEYS " WHERE p > 0 AND " HAS_ROW(OF_KEY("'pending'"))),

    /* With 'put_off' in plain sight, it might search the index of all timed rows. */
    [SQL_CLAIM] = (
        "WITH keys AS MATERIALIZED (SELECT f, s, n,"
        "   CASE WHEN l IS NULL THEN m WHEN " HAS_LOCK " THEN " FREE_IN_STORE " ELSE 0 END AS m"
        "  FROM " KEYS " WHERE NOT " IS_PAUSED("f, n") "),"
        " oldest AS (SELECT id, " URGENCY " AS urgency, m,"
        "   row_number() OVER (PARTITION BY n ORDER BY " URGENCY ") AS nth"
        "  FROM " FOR_KEYS(OF_KEY("'pending'") " AND m > 0 AND " URGENCY " > $4 AND " URGENCY " < $5"
        "   ORDER BY " URGENCY " LIMIT $2" SKIP_LOCKED) ")"
        " UPDATE async_calls SET state = 'running', owner = $3, lease = $7, runner = $8,"
        "  session = " SESSION ", started = " NOW ", due = " AFTER("$7") ", unique_key = NULL"
        " WHERE id " AMONG(
        "  SELECT id FROM oldest WHERE nth <= m"
        "  AND NOT ($6 > 0 AND EXISTS (SELECT 1 FROM keys WHERE " HAS_ROW(OF_KEY("(SELECT 'put_off')")) "))"
        "  AND NOT ($6 > 1 AND EXISTS (SELECT 1 FROM async_calls WHERE state = 'running'"
        "   AND " PROCESS " <> $3 >> 24 AND function IN (SELECT f FROM keys)))"
        "  ORDER BY urgency LIMIT $2")),
    [SQL_FETCH] = (
        "SELECT id, function, signature, " ARGUMENTS ", context, timeout, attempts, deaths, crashes,"
        "  serial_key IS NOT NULL, " AS_MS(NOW) " - " AS_MS("created") ","
        "  error IS NOT NULL OR deaths > 0, priority, batch"
        " FROM async_calls WHERE state = 'running' AND owner = $1 ORDER BY " URGENCY),
    /* The state is disguised, or the index of running rows might be chosen over the key. */
    [SQL_RENEW] = (
        "UPDATE async_calls SET due = " AFTER("lease") ", session = " SESSION ","
        "  excused = CASE WHEN id " AMONG(NUMBERS("$2")) " THEN owner END"
        " WHERE id " AMONG(NUMBERS("$1")) " AND " PROCESS " = $3 AND state || '' = 'running'"
        " RETURNING id, CASE is_cancelled WHEN 0 THEN owner END"),
    [SQL_OWNERS] = (
        "SELECT process, " AS_MS("max(due)") ", max(due) <= " NOW ", max(lease), " OWNER_STATE
        " FROM (SELECT " PROCESS " AS process, due, lease, session FROM async_calls"
        "  WHERE state = 'running') AS held"
        " GROUP BY process"),
    /* It steps from each group to the next, so a backlog costs nothing. */
    [SQL_GROUPS] = (
        "WITH RECURSIVE steps (first) AS (SELECT " FIRST_WAITING("true")
        "  UNION ALL SELECT (SELECT coalesce("
        "   " FIRST_WAITING("function = step.function AND signature > step.signature") ","
        "   " FIRST_WAITING("function > step.function") ")"
        "   FROM async_calls AS step WHERE id = first) FROM steps WHERE first IS NOT NULL)"
        " SELECT function, signature, " IS_OFFERED("takes") ","
        "  CASE WHEN NOT " IS_LISTED("$1") " THEN " ARGUMENTS " END"
        " FROM async_calls WHERE id " AMONG("SELECT first FROM steps")),
    [SQL_OFFER] = (
        "INSERT INTO async_consumers VALUES ($1, " AFTER("$2") ", $3, $4)"
        " ON CONFLICT (process) DO UPDATE SET expires = excluded.expires, takes = $3, declines = $4"),
    [SQL_RETIRE] = (
        "DELETE FROM async_consumers WHERE process " AMONG(
        " SELECT process FROM async_consumers WHERE process = $1 OR expires < " NOW SKIP_LOCKED)),
    [SQL_READ_JOB] = (
        "SELECT id, last, " AS_MS(NOW) ", " ONE_IF("schedule = $3") " AS has_schedule,"
        " " HAS_RUN("IN") ", " HAS_RUN("NOT IN") ", " IS_PAUSED("$5")
        " FROM async_schedules WHERE " IS_JOB " OR schedule = $3"
        " ORDER BY has_schedule DESC, last DESC, id LIMIT 1"),

    [SQL_COUNT_BATCH] = (
        "SELECT coalesce(sum(live), 0) - max(running), max(running), sum(done), sum(dead),"
        "  sum(cancelled)"
        " FROM (SELECT count(*) AS running FROM async_calls"
        "  WHERE state = 'running' AND batch || '' = $1) AS held"
        " LEFT JOIN (SELECT " COUNTS " FROM async_batches"
        "  WHERE name = $1 AND NOT " IS_FORGOTTEN(AS_MS(NOW)) UNSUMMED("$1") ") AS parts ON true"),
    [SQL_CANCEL_BATCH] = (
        "UPDATE async_calls SET is_cancelled = 1"
        " WHERE id " AMONG(UNCANCELLED_IN("$1") " AND " HAS_LOCK " ORDER BY " CANCEL_ORDER
          LIMIT(STORE_STEP) SKIP_LOCKED)
        " RETURNING 1"),
    [SQL_FIND_UNCANCELLED] = (UNCANCELLED_IN("$1") " LIMIT 1"),

    [SQL_LIST] = (
        "SELECT id, attempts, function, signature, " SHOWN_STATE ","
        " " AS_DATE("created") ", " AS_DATE("due") ","
        " CASE state WHEN 'running' THEN runner END,"
        " CASE state WHEN 'running' THEN " AS_DATE("started") " END,"
        " batch, after_batch, CASE priority WHEN 1 THEN 'high' WHEN 0 THEN 'normal' ELSE 'low' END,"
        " error, " ARGUMENTS CHOSEN("true") " LIMIT 100"),
    [SQL_RETRY] = (CHANGE(
        "state = CASE"
        "   WHEN state = 'dead' AND serial_key IS NOT NULL THEN 'arrived'"
        "   WHEN state IN ('dead', 'running', 'retrying', 'put_off') THEN 'pending'"
        "   ELSE state END,"
        "  shift = CASE state WHEN 'dead' THEN 0 ELSE shift END, owner = NULL,"
        "  due = CASE WHEN state IN ('arrived', 'in_line') THEN due ELSE " NOW " END,"
        "  attempts = 0, deaths = 0, crashes = 0, signature = substr(signature, 1, 16)",
        IS_NOT_LEASED " AND ($7 = 0 OR state = 'dead'"
        "  OR attempts + deaths + crashes > 0 OR length(signature) > 16)")),
    [SQL_DELETE] = (CHANGE(CANCELLED, IS_NOT_LEASED)),
    [SQL_CANCEL] = (CHANGE(CANCELLED, "state <> 'dead'")),
    [SQL_HOLD] = (CHANGE("state = 'delayed', due = " AFTER("600000"),
                         "state || '' IN ('blocked', 'in_line')")),
    [SQL_WAITS] = (
        "SELECT DISTINCT batch, after_batch, function FROM async_calls WHERE state = 'blocked'"),
    [SQL_PAUSE] = "INSERT INTO async_paused VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1",
    [SQL_RESUME] = "DELETE FROM async_paused WHERE function = $1 RETURNING 1",
    [SQL_PAUSES] = "SELECT function FROM async_paused",
    [SQL_TALLY] = (
        "SELECT max(id), function, count(*) FILTER (WHERE " IS_WAITING " AND NOT " IS_DELAYED "),"
        "  count(*) FILTER (WHERE " IS_DELAYED "),"
        "  count(*) FILTER (WHERE state = 'running'), count(*) FILTER (WHERE state = 'dead'),"
        "  count(*) FILTER (WHERE state = 'in_line'), count(*) FILTER (WHERE state = 'blocked'),"
        "  " AS_MS(NOW) " - " AS_MS("min(since) FILTER (WHERE " IS_BACKLOG ")") ","
        "  " IS_OFFERED("declines") " AND NOT " IS_OFFERED("takes")
        " FROM (SELECT id, function, signature, state, due,"
        "   CASE attempts WHEN 0 THEN due ELSE created END AS since"
        "  FROM async_calls WHERE id > $1 ORDER BY id LIMIT 10000) AS part"
        " GROUP BY function, signature"),
};
// clang-format on

#endif
