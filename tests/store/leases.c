/* One owner at a time, little claimed, and blame where it belongs. */
#include "store/stores.h"

#include <stdlib.h>

#define STATES "SELECT state, count(*) FROM async_calls GROUP BY 1 ORDER BY 1"

/* Restarts a consumer whenever it dies, until the query gives these rows. */
static void serve_until(const char *query, const char *rows)
{
    run_ok("(until shop start until; do :; done; touch served) >>shop.log 2>&1 &");
    await_rows(query, rows);
    run_ok(SHELL "touch stop && await test -e served && rm stop served");
}

static void assert_only_poison_dies(int exits)
{
    run_ok("shop note:0:5 poison:%d note:5:20", exits);
    serve_until(STATES, "dead|1\n");
    ck_assert_str_eq(run_sql("SELECT function, crashes FROM async_calls"), "poison|2\n");
    assert_contains(run_ok("asyncctl show 6").out, "its process died");
    ck_assert_str_eq(read_file("reported"), "6\n");
    ck_assert_int_eq(number_from("sort -u ran | wc -l"), 20);
    ck_assert_int_le(number_from("wc -l <history"), 4);
}

STORE_TEST(a_call_that_kills_its_process_ends_up_dead)
{
    assert_only_poison_dies(false);
    run_ok("asyncctl retry 6");
    ck_assert_str_eq(run_sql("SELECT state, crashes, deaths FROM async_calls"), "pending|0|0\n");
}

STORE_TEST(a_call_that_exits_ends_up_dead)
{
    setenv("ASAN_OPTIONS", "detect_leaks=0", true); /* it leaves in the middle of a call */
    assert_only_poison_dies(true);
}

HEAVY_STORE_TEST(a_long_call_beside_poison_is_not_blamed)
{
    run_ok("shop linger:0:1 poison:0");
    run_ok("(until shop start until; do :; done) >>shop.log 2>&1 &");
    await_rows("SELECT function FROM async_calls WHERE state = 'dead'", "poison\n");
    ck_assert_str_eq(run_sql("SELECT crashes FROM async_calls WHERE id = 1"), "0\n");
    run_ok("touch go");
    await_rows(STATES, "dead|1\n");
    run_ok("touch stop");
}

/* The two executors have one thread each. */
HEAVY_TEST(a_long_call_on_one_thread_does_not_shield_poison_and_keeps_its_place)
{
    use_sqlite();
    setenv("ASYNC_WORK_CORE", "1", true);
    run_ok("shop linger:0:1 note:0:1 late_poison");
    run_ok("(until shop start until; do :; done) >>shop.log 2>&1 &");
    await_rows("SELECT function FROM async_calls WHERE state = 'dead'", "late_poison\n");
    ck_assert(!file_exists("ran"));
    run_ok("touch go");
    await_rows(STATES, "dead|1\n");
    run_ok("touch stop");
}

STORE_TEST(a_call_that_a_deploy_cuts_off_is_not_blamed)
{
    start_shop("old", "start linger:0:1 await:1 shutdown");
    await_lines("lingers", 1);
    await_rows("SELECT count(*) FROM async_calls WHERE excused = owner", "1\n");
    signal_shop("old", "KILL");
    start_shop("new", "start pause");
    await_lines("lingers", 2);
    ck_assert_str_eq(run_sql("SELECT deaths, crashes FROM async_calls"), "0|0\n");
    signal_shop("new", "KILL");
}

STORE_TEST(a_process_that_has_lost_a_lease_interrupts_the_body_and_leaves_the_row)
{
    start_shop("slow", "start linger:0:1 until");
    await_lines("lingers", 1);
    run_sql("UPDATE async_calls SET owner = 42");
    await_lines("interrupted", 1);
    run_ok(SHELL "touch stop; await sh -c '! grep -q shop /proc/$(cat slow.pid)/cmdline'");
    ck_assert_str_eq(run_sql("SELECT state, owner FROM async_calls"), "running|42\n");
}

STORE_TEST(a_process_cannot_finish_a_row_that_is_now_another_s)
{
    start_shop("slow", "start linger:0:1 await:1");
    await_lines("lingers", 1);
    run_sql("UPDATE async_calls SET owner = 42");
    run_ok(SHELL "touch go; await sh -c '! grep -q shop /proc/$(cat slow.pid)/cmdline'");
    ck_assert_str_eq(run_sql("SELECT state, owner FROM async_calls"), "running|42\n");
}

HEAVY_STORE_TEST(a_paused_process_loses_its_calls_and_starts_none_of_them)
{
    run_ok("shop note:0:100 linger:0:2 note:100:200");
    start_shop("slow", "start until");
    await_lines("lingers", 2);
    await_rows("SELECT min(id) FROM async_calls", "101\n");
    pause_shop("slow");
    setenv("ASYNC_WORK_CORE", "4", true);
    start_shop("fast", "start until");
    await_lines("lingers", 4);
    await_lines("ran", 200);
    signal_shop("slow", "CONT");
    await_lines("interrupted", 2);
    run_ok("touch go");
    await_rows(STATES, "");
    run_ok("touch stop && seq 0 199 >expected && sort -n ran | cmp - expected");
}

/* A second consumer stands ready to take the call. It has had its chance after two renewals. */
static void assert_lease_survives(void (*disturb)(int seconds), int seconds)
{
    start_shop("owner", "start linger:0:1 until");
    await_lines("lingers", 1);
    start_shop("rival", "start until");
    const char *owner = run_sql("SELECT owner FROM async_calls");
    disturb(seconds);
    run_ok(SHELL "is_renewed() { ! asyncctl show 1 | cmp - before; }; await test ! -e locked\n"
                 "for turn in 1 2 3; do asyncctl show 1 >before; await is_renewed; done");
    ck_assert_str_eq(run_sql("SELECT owner FROM async_calls"), owner);
    run_ok("touch go stop");
    ck_assert_str_eq(read_file("lingers"), "0\n");
}

static void set_clock_forward(int seconds)
{
    ck_assert(set_store_clock(seconds));
}

HEAVY_STORE_TEST(a_live_process_keeps_its_lease_when_the_clock_is_set)
{
    assert_lease_survives(set_clock_forward, 3600);
}

HEAVY_TEST(a_live_process_keeps_its_lease_while_another_writer_has_the_file)
{
    use_sqlite();
    assert_lease_survives(lock_store, 9);
}

STORE_TEST(calls_start_although_the_clock_was_set_back)
{
    run_ok("shop note:0:2");
    ck_assert(set_store_clock(-3600));
    run_ok("shop start await:2");
}

HEAVY_TEST(a_process_that_is_cut_off_interrupts_its_calls)
{
    use_private_postgres();
    start_shop("lonely", "start linger:0:1 pause");
    await_lines("lingers", 1);
    stop_postgres();
    await_lines("interrupted", 1);
    signal_shop("lonely", "KILL");
}

STORE_TEST(calls_that_hang_hold_no_others)
{
    run_ok("shop note:0:300 linger:0:2 note:300:400"); /* so that it has claimed ahead */
    start_shop("stuck", "start pause");
    await_lines("lingers", 2);
    await_rows(STATES, "pending|100\nrunning|2\n");
    signal_shop("stuck", "KILL");
}

STORE_TEST(shutdown_gives_back_what_has_not_started)
{
    run_ok("shop note:0:300 linger:0:2 note:300:400");
    start_shop("leaving", "start await:302 shutdown");
    await_rows("SELECT count(*) FROM async_calls WHERE excused = owner", "2\n");
    run_ok("touch go");
    await_rows(STATES, "pending|100\n");
    ck_assert_int_eq(number_from("wc -l <ran"), 300);
}

STORE_TEST(one_thread_keeps_the_order_across_functions_and_a_crash)
{
    setenv("ASYNC_WORK_CORE", "1", true);
    run_ok("shop mixed:0:50 linger:50:51 mixed:51:100");
    start_shop("first", "start pause");
    await_lines("lingers", 1);
    await_rows("SELECT min(id) FROM async_calls", "51\n");
    signal_shop("first", "KILL");
    start_shop("second", "start mixed:100:110 until");
    await_lines("lingers", 2);
    ck_assert_int_eq(number_from("wc -l <ran"), 50);
    run_ok("touch go");
    await_rows(STATES, "");
    run_ok("touch stop; seq 0 109 | grep -vx 50 | cmp - ran");
}

STORE_TEST(a_job_with_a_rate_has_one_call_at_a_time)
{
    setenv("ASYNC_STORE_CONSUME", "false", true);
    setenv("ASYNC_TICK_FIXED_RATE", "10ms", true);
    start_shop("one", "start until");
    start_shop("two", "start until");
    run_ok(SHELL "await asyncctl show 1");
    long first = strtol(run_sql("SELECT last FROM async_schedules"), NULL, 10);
    await_rows(format_text("SELECT count(*) FROM async_schedules WHERE last > %ld + 200", first),
               "1\n");
    run_ok("touch stop");
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_calls"), "1\n");
}

STORE_TEST(a_job_with_a_rate_or_a_delay_runs_once_for_the_store)
{
    run_ok("ASYNC_TICK_FIXED_RATE=1h shop start await:1 &&\n"
           "ASYNC_TICK_FIXED_RATE=1h shop start note:0:1 await:1 &&\n"
           "ASYNC_TICK_FIXED_DELAY=2h shop start note:1:2 await:1");
    ck_assert_int_eq(number_from("wc -l <ticks"), 1);
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_calls"), "0\n");
}
