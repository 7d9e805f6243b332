/* Stored calls with policies, in the program's transactions, and as an operator sees them. */
#include "store/stores.h"

#include <stdlib.h>

#define PUT "ASYNC_STORE_CONSUME=false service "

/* ---- Policies ---- */

STORE_TEST(a_key_keeps_the_order_across_processes_and_a_dead_call_lets_the_next_go)
{
    run_ok(SHELL PUT "booka=0:10 && for name in one two; do service start until=done >>log "
                     "2>>errors & done\n" PUT "bookb=0:20 booka=10:20\n"
                     "has_all() { [ $(wc -l <log) = 38 ]; }; await has_all; status=$?; touch done; "
                     "wait; exit $status");
    const char *expected = run_ok("seq 0 19 | grep -vx 13").out;
    ck_assert_str_eq(run_ok("awk '/^a/ { print $2 }' log").out, expected);
    ck_assert_str_eq(run_ok("awk '/^b/ { print $2 }' log").out, expected);
    ck_assert_str_eq(run_sql("SELECT state FROM async_calls"), "dead\ndead\n");
}

STORE_TEST(a_busy_key_or_limit_holds_up_no_other_call_and_its_runner_is_shown)
{
    run_ok(
        SHELL PUT
        "booka=99:400 throttled=300 bookb=1:2 note=1\n"
        "service start await=3 say=others until=done >log & echo $! >pid; await grep others log");
    ck_assert_str_eq(run_ok("sort log").out, "b 1\nnote 1\nothers\nthrottled 0\n");
    run_ok("asyncctl list --state running | grep \"run by service\\[$(cat pid)] on .* since 20\"");
    run_ok("asyncctl show 1 --json | jq -e '.runner and .started'");
    run_ok(SHELL "asyncctl delete --state pending && touch go done;await is_drained");
}

STORE_TEST(to_delete_the_first_of_a_line_lets_the_next_go)
{
    run_ok(PUT "booka=1:4");
    run_sql("UPDATE async_calls SET state = CASE id WHEN 1 THEN 'pending' ELSE 'in_line' END");
    ck_assert_str_eq(run_ok("asyncctl delete 1 >&2 && service start await=2").out, "a 2\na 3\n");
}

STORE_TEST(equal_calls_merge_across_processes_and_a_delay_is_kept)
{
    run_ok(PUT "delay=3600000 remind=1:1 remind=1:2 delay=30 remind=2:3 && " PUT
               "delay=3600000 remind=1:4 remind=2:5");
    ck_assert_str_eq(run_ok("service start await=1 remind=2:6 await=1").out,
                     "remind 2 3\nremind 2 6\n");
    ck_assert(set_store_clock(3601));
    ck_assert_str_eq(run_ok("service start await=1").out, "remind 1 1\n");
}

STORE_TEST(a_stored_call_keeps_its_timeout_and_snoozes_without_an_attempt)
{
    assert_contains(run_ok(PUT "stall=20 && service start await=1").err,
                    "stall: it ran past its timeout");
    ck_assert_str_eq(run_sql("SELECT state, attempts FROM async_calls"), "dead|1\n");
}

STORE_TEST(what_a_decorator_saves_comes_back_in_another_process)
{
    ck_assert_str_eq(run_ok(PUT "\"request=$(printf 'it\"s\\377')\" note=1 && service start "
                                "await=1 request=own note=2 await=1")
                         .out,
                     "note 1 for it\"s\377\nnote 2 for own\n");
}

/* ---- Joining ---- */

static void check_joining(void)
{
    ck_assert_str_eq(
        run_ok(PUT "connect= sql=BEGIN 'sql=CREATE TABLE orders (id int)' join note=1 sql=ROLLBACK "
                   "sql=BEGIN 'sql=CREATE TABLE orders (id int)' note=2 'sql=SAVEPOINT s' note=3 "
                   "place=3 'sql=ROLLBACK TO s' "
                   "place=4 booka=6:8 remind=1:1 remind=1:2 sql=COMMIT note=5 sql=BEGIN note=6 "
                   "sql=ROLLBACK leave note=7")
            .out,
        "ok\n");
    ck_assert_str_eq(run_ok("service start await=7 | sort").out,
                     "a 6\na 7\nheard 4\nnote 2\nnote 5\nnote 7\nremind 1 1\n");
    ck_assert_str_eq(run_ok("asyncctl list").out, "");
}

STORE_TEST(calls_commit_and_roll_back_with_the_programs_transaction_on_a_new_database)
{
    check_joining();
}

HEAVY_TEST(calls_join_a_transaction_behind_pgbouncer)
{
    use_postgres();
    use_pgbouncer(2);
    check_joining();
    signal_shop("pool", "TERM");
}

STORE_TEST(a_consumer_learns_of_a_joined_call_when_it_commits)
{
    ck_assert_str_eq(
        run_ok("service start connect= join sql=BEGIN note=1 say=before sql=COMMIT await=1").out,
        "ok\nbefore\nnote 1\n");
}

STORE_TEST(a_connection_to_another_database_is_refused)
{
    const char *other = "sqlite:other.db";
    if (is_postgres()) {
        run_sql("CREATE DATABASE other");
        other = "${ASYNC_STORE%/*}/other";
    }
    run_result refused = run_ok(PUT "connect=%s join", other);
    ck_assert_str_eq(refused.out, "invalid\n");
    assert_contains(refused.err, "another database");
}

TEST(a_full_executor_does_not_make_a_joined_sqlite_thread_wait_for_itself)
{
    use_sqlite();
    run_result result = run_ok(
        PUT "connect= join 'sql=BEGIN IMMEDIATE' overflow=1 overflow=2 sql=ROLLBACK overflow=3 "
            "touch=go await=2");
    ck_assert_str_eq(result.out, "ok\noverflow 1\noverflow 2\n");
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(run_sql("SELECT arguments FROM async_calls"), "{\"number\": 3}\n");
}

HEAVY_TEST(equal_calls_from_overlapping_postgres_transactions_merge)
{
    use_postgres();
    run_ok(PUT "connect= join sql=BEGIN remind=1:1 recount=1:1 remind=2:1 touch=first until=second "
               "sql=COMMIT &\n" PUT
               "connect= join until=first sql=BEGIN remind=1:2 recount=1:2 remind=3:2 sql=COMMIT "
               "touch=second; wait");
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_calls"), "6\n");
    ck_assert_str_eq(run_ok(SHELL "service start until=done >log & await is_drained; touch done; "
                                  "wait; sort log")
                         .out,
                     "recount 1 1\nremind 1 1\nremind 2 1\nremind 3 2\n");
}

TEST(a_joined_sqlite_connection_keeps_its_state)
{
    use_sqlite();
    ck_assert_str_eq(run_ok(PUT "connect= join 'sql=CREATE TABLE t (id); BEGIN; INSERT INTO t "
                                "VALUES (0), (0), (0)' note=1 state "
                                "'sql=DELETE FROM t WHERE 0' note=2 state sql=COMMIT")
                         .out,
                     "ok\n3 0\n3 0\n");
}

HEAVY_TEST(a_joined_postgres_session_may_have_any_search_path_and_encoding)
{
    use_postgres();
    run_ok(PUT "connect= \"sql=SET search_path = ''; SET client_encoding = LATIN1\" join "
               "request=\xC3\xA9 note=1");
    ck_assert_str_eq(run_ok("service start await=1").out, "note 1 for \xC3\xA9\n");
}

/* ---- Missed firings ---- */

/* A firing is stored, if at all, together with the job's new time. */
static const char *count_ticks(const char *settings)
{
    run_ok("rm -f done ended; (%s service start until=done >log; touch ended) >/dev/null 2>&1 &",
           settings);
    await_rows("SELECT count(*) FROM async_schedules WHERE last > 1000", "1\n");
    return run_ok(SHELL
                  "await is_drained; touch done; await test -e ended; grep -c tick log || true")
        .out;
}

STORE_TEST(a_cron_job_that_was_missed_runs_once)
{
    const char *yearly = "ASYNC_TICK_CRON='0 0 0 1 1 *'";
    run_ok("service start");
    ck_assert_str_eq(count_ticks("ASYNC_TICK_CRON='0 0 0 1 2 *'"), "0\n");
    run_sql("UPDATE async_schedules SET last = 5");
    ck_assert_str_eq(count_ticks(yearly), "0\n");
    run_sql("UPDATE async_schedules SET last = 5");
    run_ok("ASYNC_TICK_MISSED=skip %s service start note=1 await=1", yearly);
    ck_assert_str_eq(run_sql("SELECT last FROM async_schedules"), "5\n");
    ck_assert_str_eq(count_ticks(yearly), "1\n");
    ck_assert_str_eq(count_ticks(yearly), "0\n");
}

STORE_TEST(a_job_with_a_rate_that_is_overdue_does_not_wait_for_its_initial_delay)
{
    setenv("ASYNC_TICK_FIXED_RATE", "1d", true);
    run_ok("service start await=1");
    run_sql("UPDATE async_schedules SET last = last - 100000000");
    ck_assert_str_eq(run_ok("ASYNC_TICK_INITIAL_DELAY=1d service start await=1").out, "tick\n");
}

HEAVY_STORE_TEST(a_firing_that_the_store_missed_is_made_up_for)
{
    run_ok(PUT "note=1");
    lock_store(2);
    run_result result =
        run_ok("ASYNC_STORE_TIMEOUT=300ms ASYNC_TICK_FIXED_RATE=1d service start await=2 | sort");
    ck_assert_str_eq(result.out, "note 1\ntick\n");
    assert_contains(result.err, "store failed");
}

/* ---- Operating ---- */

STORE_TEST(a_paused_function_starts_in_no_process_and_its_backlog_shows)
{
    run_ok(PUT "note=1");
    ck_assert_str_eq(run_ok("asyncctl pause --function service.c:note --json").out,
                     "{\"paused\": true, \"changed\": true, \"function\": \"service.c:note\"}\n");
    run_ok(SHELL "service start remind=1:1 await=1 note=2 metrics say=ready await=2 >log & await "
                 "grep ready log");
    assert_contains(read_file("log"),
                    "async_stored_calls{function=\"service.c:note\",state=\"pending\"} 2\n");
    assert_contains(read_file("log"), "\nasync_stored_oldest_seconds ");
    assert_contains(run_ok("asyncctl stats | tr -s ' ' | sed 's/[0-9]*s /Ns /'").out,
                    "2 0 0 Ns service.c:note (paused)\n");
    run_ok(
        "asyncctl stats --json | jq -e '.[] | select(.paused) | .pending == 2 and .stranded == 0'");
    assert_status(run("grep '^note' log"), 1);
    const char *count_postponed = "SELECT count(*) FROM async_calls "
                                  "WHERE function = 'service.c:note' AND due > created";
    ck_assert_str_eq(run_sql(count_postponed), "0\n");
    run_ok(SHELL "asyncctl resume --function service.c:note && await is_drained");
    assert_status(run("asyncctl pause"), 2);
}

STORE_TEST(stats_counts_the_calls_that_wait_in_line)
{
    run_ok(PUT "booka=1:4 bookb=1:3 && asyncctl pause --function service.c:book && "
               "service start note=1 await=1 recount=1:1 await=1");
    assert_contains(run_ok("asyncctl stats").out, "service.c:book (paused) (3 in line: ");
    run_ok("asyncctl stats --json | jq -e '.[0] | .pending == 5 and .in_line == 3'");
}

HEAVY_STORE_TEST(calls_that_no_program_can_take_are_reported_when_they_turn_up)
{
    run_ok(SHELL "service start say=ready until=done >log 2>errors & await grep ready log\n"
                 "ASYNC_STORE_CONSUME=false shop note:0:2 && await grep 'note: stored calls are "
                 "kept' errors &&\n"
                 "is_shown() { asyncctl stats | grep '2 stranded'; } && await is_shown; status=$?; "
                 "touch done; wait; exit $status");
    ck_assert_str_eq(run_ok("wc -l <errors").out, "1\n");
    run_ok("shop start await:2");
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_consumers"), "0\n");
}
