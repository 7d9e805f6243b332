/* No accepted call is lost, whatever happens to the process or to its store. */
#include "store/stores.h"

#include <stdio.h>
#include <stdlib.h>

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
    for (int kill = 0; kill < 200; kill++)
        run_ok("shop start note:%d:%d pause & sleep 0.%03ld; kill -9 $!; wait", kill * 100000,
               (kill + 1) * 100000, nrand48(seed) % 70);
    ck_assert_int_gt(number_from("wc -l <accepted"), 0);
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
    use_postgres();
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
    use_postgres();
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
