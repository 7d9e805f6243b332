/* No accepted call is lost, whatever happens to the process or to its store. */
#include "store/stores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Runs what is stored, and checks that every accepted call has run. */
static void assert_none_lost(const char *label)
{
    run_ok(SHELL "shop start pause & await is_drained; status=$?; kill $!; wait; exit $status");
    ck_assert_str_eq(run_ok("sort -u ran >once; sort accepted | comm -23 - once").out, "");
    if (label)
        printf("%s, %.6s: %ld accepted, %ld duplicates\n", label, getenv("ASYNC_STORE"),
               number_from("wc -l <accepted"),
               number_from("wc -l <ran") - number_from("wc -l <once"));
}

HEAVY_STORE_TEST(no_call_is_lost_to_200_kills)
{
    unsigned short seed[3] = {7, 7, 7};
    for (int kill = 0; kill < 200; kill++) {
        /* On a slow machine, only those that are waited for get as far as a call. */
        const char *head_start =
            kill % 10 == 0 ? format_text("await grep -x %d accepted", kill * 100000) : ":";
        run_ok(SHELL "shop start note:%d:%d pause & %s; sleep 0.%03ld; kill -9 $!; wait",
               kill * 100000, (kill + 1) * 100000, head_start, nrand48(seed) % 70);
    }
    ck_assert_int_ge(number_from("wc -l <accepted"), 20);
    /* By chance, three kills may find one call running alone. It is then dead, which is not lost.
     */
    run_ok(SHELL "revive() { asyncctl retry --all; is_drained; }\n"
                 "shop start pause & await revive; kill $!; wait");
    assert_none_lost("200 kills");
}

HEAVY_STORE_TEST(a_running_call_is_left_alone_until_its_process_is_dead)
{
    run_ok(SHELL "shop start stick pause & await test -e stuck\n"
                 "asyncctl delete --all >log; kill -9 $!; wait; shop start await:1");
    ck_assert_str_eq(read_file("log"), "deleted 0\n");
}

HEAVY_TEST(three_workers_lose_nothing_to_a_kill_and_a_restart)
{
    use_private_postgres();
    run_ok("shop note:0:10000 && for i in 1 2 3; do shop start pause 2>>log & echo $! >worker$i; "
           "done\n"
           "until [ -s ran ] && [ $(wc -l <ran) -gt 1000 ]; do :; done; kill -9 $(cat worker1)");
    stop_postgres();
    long before_restart = number_from("wc -l <ran");
    start_postgres();
    run_ok(SHELL "await is_drained; status=$?; kill $(cat worker2 worker3); exit $status");
    ck_assert_int_eq(number_from("sort -u ran | wc -l"), 10000);
    assert_lacks(read_file("log"), PASSWORD);
    assert_none_lost(format_text("A restart after %ld calls", before_restart));
}

TEST(a_full_disk_refuses_calls_and_loses_none)
{
    use_sqlite();
    const char *errors =
        run_ok("(trap '' XFSZ; ulimit -f 400; shop note:0:100 2>&1) | sort -u").out;
    assert_contains(errors, "calls.db': disk I/O error");
    long accepted = number_from("wc -l <accepted");
    ck_assert(accepted > 0 && accepted < 100);
    assert_none_lost(NULL);
}

static void assert_refused(const char *prefix, const char *cause)
{
    const char *errors = run_ok("rm -f accepted; %s shop start note:0:1", prefix).err;
    assert_contains(errors, "store failed: note: ");
    assert_contains(errors, cause);
    assert_lacks(errors, "sesame");
    ck_assert(!file_exists("accepted"));
}

TEST(a_bad_file_is_refused_with_its_cause)
{
    use_sqlite();
    run_ok("shop note:0:1 && chmod 444 calls.db && chmod 777 . && cp \"$BUILD_DIR\"/tests/shop .");
    assert_refused(UNPRIVILEGED "env PATH=.", "read-only");
    run_ok("rm -f calls.db* && seq 10000 >calls.db");
    assert_refused("", "not a database");
    run_ok("seq 10000 | cmp - calls.db");
    assert_refused("ASYNC_STORE=sqlite:missing/calls.db", "No such file or directory");
    assert_refused("ASYNC_STORE=mysql://shop:" PASSWORD "@127.0.0.1", "a store is named");
}

HEAVY_TEST(a_bad_server_is_refused_without_showing_the_password)
{
    use_private_postgres();
    assert_refused("ASYNC_STORE=$(echo $ASYNC_STORE | sed s/4711/0/)", "authentication failed");
    assert_refused("ASYNC_STORE=$(echo $ASYNC_STORE | sed s/4711/%zz/)", "its URL cannot be read");
    run_sql("CREATE DATABASE postgres1 ENCODING 'LATIN1' TEMPLATE template0");
    assert_refused("ASYNC_STORE=${ASYNC_STORE}1", "its encoding cannot hold all text");
    stop_postgres();
    assert_refused("", "Connection refused");
}

TEST(a_handler_may_exit_when_the_store_breaks)
{
    use_sqlite();
    assert_status(run(SHELL
                      "EXIT_ON_ERROR=1 shop start note:0:1 pause & await test -e ran\n"
                      "sqlite3 -cmd '.timeout 10000' calls.db 'DROP TABLE async_calls'; wait $!"),
                  3);
}

TEST(a_handler_may_exit_while_another_thread_shuts_down)
{
    use_sqlite();
    assert_status(run(SHELL
                      "AWAIT_SHUTDOWN_ON_ERROR=1 EXIT_ON_ERROR=1 "
                      "shop start note:0:1 await:2 shutdown pause &\n"
                      "await test -e ran && await is_drained\n"
                      "sqlite3 -cmd '.timeout 10000' calls.db 'DROP TABLE async_calls'; wait $!"),
                  3);
}

static void start_stuck_shop(const char *steps)
{
    run_ok(SHELL "shop start stick await:1 %s pause >log 2>&1 & echo $! >pid; await test -e sticks",
           steps);
}

static void kill_shop(void)
{
    run_ok("kill -9 $(cat pid)");
}

STORE_TEST(a_process_whose_lease_ran_out_does_not_claim_its_own_call)
{
    start_stuck_shop("");
    run_sql("UPDATE async_calls SET due = created");
    run_ok(SHELL "shop note:0:1 && await test -e ran"); /* so it has made a claim since */
    kill_shop();
    ck_assert_str_eq(read_file("sticks"), "1\n");
}

HEAVY_STORE_TEST(a_call_that_outlasts_shutdown_keeps_its_lease)
{
    setenv("ASYNC_WORK_AWAIT", "1ms", true);
    start_stuck_shop("shutdown");
    run_ok(SHELL "await grep 'ran out' log && asyncctl show 1 >before\n"
                 "is_renewed() { ! asyncctl show 1 | cmp - before; }; await is_renewed");
    kill_shop();
    ck_assert_str_eq(run_sql("SELECT state FROM async_calls"), "running\n");
}

HEAVY_STORE_TEST(a_process_may_fork_workers_while_it_claims)
{
    run_ok(SHELL "shop note:0:3000 && { shop start workers:30 note:3000:3001 pause & }\n"
                 "await grep -x 3000 ran && await is_drained; status=$?; kill $!; exit $status");
    run_ok("seq 0 3000 >expected && sort -n ran | cmp - expected");
}

/* ---- Stores that do not answer, or are gone ---- */

HEAVY_STORE_TEST(a_locked_store_refuses_in_time_and_does_not_store_the_call_later)
{
    run_ok("shop note:0:1");
    lock_store(4);
    assert_contains(run_ok("ASYNC_STORE_TIMEOUT=1s shop start note:1:2 && test -e locked").err,
                    "store failed: note");
    run_ok(SHELL "await test ! -e locked && shop note:2:3");
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_calls"), "2\n");
}

HEAVY_TEST(a_silent_server_fails_callers_and_lets_shutdown_end)
{
    use_private_postgres();
    setenv("ASYNC_STORE_TIMEOUT", "1s", true);
    setenv("ASYNC_MAIL_QUEUE", "100", true);
    setenv("ASYNC_MAIL_WAIT", "false", true);
    const char *mails = run_ok("seq -f mail:%%g 100 | xargs").out;
    run_ok("(shop start note:0:1 await:1 until note:1:2 %.*s; touch ended) >log 2>&1 &",
           (int)strlen(mails) - 1, mails);
    await_lines("ran", 1);
    await_rows("SELECT count(*) FROM async_calls", "0\n");
    const char *sessions = run_sql(
        "SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE application_name = 'shop'");
    run_ok(SHELL
           "pids=\"$(head -n 1 server/data/postmaster.pid) %s\"; kill -STOP $pids; touch stop\n"
           "await test -e ended; status=$?; kill -CONT $pids; exit $status",
           sessions);
    assert_contains(read_file("log"), "store failed: note");
}

HEAVY_TEST(a_busy_producer_lets_others_write)
{
    use_sqlite();
    start_shop("busy", "note:0:100000000");
    await_lines("accepted", 1);
    const char *errors =
        run_ok("ASYNC_STORE_CONSUME=false ASYNC_STORE_TIMEOUT=2s shop mixed:0:300").err;
    signal_shop("busy", "KILL");
    ck_assert_str_eq(errors, "");
}

TEST_LOOP(a_file_that_is_deleted_or_replaced_accepts_nothing, 3)
{
    static const char *const changes[] = {"rm calls.db*", "rm calls.db-wal",
                                          "cp calls.db copy && mv copy calls.db"};
    use_sqlite();
    run_ok(SHELL
           "shop note:0:1 until note:1:2 2>log & await test -e accepted && %s; touch stop; wait",
           changes[_i]);
    ck_assert_str_eq(read_file("accepted"), "0\n");
    assert_contains(read_file("log"), "deleted or replaced");
}

TEST(a_file_that_takes_the_place_of_another_stays_whole)
{
    use_sqlite();
    run_ok(SHELL "ASYNC_STORE=sqlite:backup.db shop note:100:400 && rm accepted\n"
                 "shop note:0:1 until note:1:3 & await test -e accepted && mv calls.db old.db && "
                 "mv backup.db calls.db; touch stop; wait");
    ck_assert_str_eq(run_sql("PRAGMA integrity_check; SELECT count(*) FROM async_calls"),
                     "ok\n301\n");
    ck_assert_str_eq(run_ok("sqlite3 old.db 'SELECT count(*) FROM async_calls'").out, "1\n");
}

TEST(a_store_in_memory_is_refused)
{
    use_sqlite();
    assert_refused("ASYNC_STORE=sqlite::memory:", "the path of a file");
    ck_assert(!file_exists(":memory:"));
    assert_refused("ASYNC_STORE_TIMEOUT=5", "ASYNC_STORE_TIMEOUT must be a duration");
}

STORE_TEST(nothing_of_ours_takes_a_standard_descriptor_that_is_closed)
{
    run_ok(
        SHELL
        "ASYNC_TRACE=trace ASYNC_TICK_CRON='0 0 0 1 1 *' shop start linger:0:1 pause <&- >&- 2>&- "
        "&\n"
        "await test -s lingers; for fd in 0 1 2; do readlink /proc/$!/fd/$fd; done >open; kill $!");
    /* The poller may be connecting just then, with /dev/null in their places. */
    ck_assert_str_eq(run("grep -v -e lingers -e /dev/null open").out, "");
}

TEST(a_listing_that_nobody_reads_holds_no_transaction)
{
    use_sqlite();
    run_ok("shop note:0:1");
    run_sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
            "INSERT INTO async_calls (function, signature, arguments, state, created, due)"
            " SELECT function, signature, arguments, state, created, due FROM async_calls, n");
    run_ok("asyncctl list | { read -r line; shop note:1:2;"
           " sqlite3 -cmd '.timeout 2000' calls.db 'PRAGMA wal_checkpoint(TRUNCATE)' >result; }");
    ck_assert_str_eq(read_file("result"), "0|0|0\n");
}

/* ---- PostgreSQL as it is deployed ---- */

#define SHOW_COMMIT_MODE                                                                           \
    "CREATE TABLE modes (mode text);"                                                              \
    "CREATE FUNCTION note_mode() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"                     \
    " INSERT INTO modes VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;"      \
    "CREATE TRIGGER note_mode AFTER INSERT ON async_calls EXECUTE FUNCTION note_mode();"

static void turn_synchronous_commit_off(void)
{
    run_sql("ALTER SYSTEM SET synchronous_commit = off; SELECT pg_reload_conf()");
    await_rows("SHOW synchronous_commit", "off\n");
}

HEAVY_TEST(commits_stay_durable_after_a_reload)
{
    use_private_postgres();
    start_shop("shop", "note:0:1 until note:1:2");
    await_lines("accepted", 1);
    run_sql(SHOW_COMMIT_MODE);
    turn_synchronous_commit_off();
    run_ok("touch stop");
    await_rows("SELECT * FROM modes", "on\n");
}

HEAVY_TEST(calls_run_behind_pgbouncer_and_leave_its_sessions_clean)
{
    use_private_postgres();
    turn_synchronous_commit_off();
    use_pgbouncer(1);
    run_ok("shop note:0:1");
    run_sql(SHOW_COMMIT_MODE);
    ck_assert_str_eq(
        run_ok("export ASYNC_STORE_CONSUME=false; shop note:1:50 & shop note:50:100; wait\n"
               "unset ASYNC_STORE_CONSUME; shop start charge:1 await:102 >log")
            .err,
        "");
    ck_assert_str_eq(run_ok("asyncctl list --json").out, "[]\n");
    ck_assert_str_eq(
        run_sql("SELECT DISTINCT * FROM modes; SELECT name FROM pg_prepared_statements;"
                "SELECT pg_listening_channels(); SHOW enable_seqscan; SHOW statement_timeout"),
        "on\non\n0\n");
    signal_shop("pool", "TERM");
}
