/* What happens to a stored call while nothing goes wrong with the store. */
#include "store/stores.h"

#include <stdlib.h>
#include <time.h>

static void assert_drained(void)
{
    ck_assert_str_eq(run_ok("asyncctl list --json").out, "[]\n");
}

static void assert_ran_once(int count)
{
    run_ok("seq 0 %d >expected && sort -n ran | cmp - expected", count - 1);
    ck_assert_int_eq(number_from("sort -u ids | grep -cvx 0"), count);
    assert_drained();
}

STORE_TEST(each_call_runs_once_with_an_id_of_its_own)
{
    ck_assert_str_eq(run_ok("shop start note:0:200 await:200").err, "");
    assert_ran_once(200);
}

STORE_TEST(a_process_may_only_produce)
{
    run_ok("shop note:0:3 && ASYNC_STORE_CONSUME=false shop start note:3:6");
    ck_assert(!file_exists("ran"));
    ck_assert_str_eq(run_ok("shop start await:6").err, "");
    assert_ran_once(6);
}

STORE_TEST(a_backlog_is_claimed_oldest_first_and_whole)
{
    run_ok("shop note:0:200");
    run_sql("UPDATE async_calls SET due = (SELECT min(due) FROM async_calls) WHERE id <= 100");
    run_ok("ASYNC_WORK_CORE=1 shop start await:200 && seq 0 199 | cmp - ran");
}

STORE_TEST(several_processes_share_the_work)
{
    run_ok(SHELL "for i in 0 1 2; do shop start note:${i}00:$((i + 1))00 & done; wait\n"
                 "shop start await:$((300 - $(wc -l <ran)))");
    assert_ran_once(300);
}

STORE_TEST(the_store_stays_the_same_across_chdir_and_fork)
{
    run_ok("mkdir elsewhere && shop note:0:1 leave fork note:1:2");
    ck_assert_str_eq(run_sql("SELECT arguments FROM async_calls ORDER BY id"),
                     "{\"number\": 0}\n{\"number\": 1}\n{\"number\": 1}\n");
}

STORE_TEST(arguments_are_readable_and_come_back_exact)
{
    ck_assert_str_eq(run_ok("shop hard").out, "stored\n");
    assert_golden(run_sql("SELECT function, signature, arguments FROM async_calls"),
                  "tests/store/golden/hard_values.txt");
    ck_assert_str_eq(run_ok("shop start await:1").out, "exact\n");
}

STORE_TEST(arguments_past_the_limit_are_refused)
{
    run_result result = run_ok("shop text:17000000 text:1000000 start await:1");
    ck_assert_str_eq(result.out, "invalid\nok\n1000000 bytes\n");
    assert_contains(result.err, "more than 16 MiB");
}

STORE_TEST(a_rejected_call_runs_when_there_is_room)
{
    ck_assert_str_eq(run_ok("shop start mail:1 mail:2 mail:3 open await:3").out,
                     "mail 1\nmail 2 from the store\nmail 3 from the store\n");
    assert_drained();
}

STORE_TEST(only_the_rejected_listener_is_replayed)
{
    ck_assert_str_eq(run_ok("shop order:1 order:2 open").out, "logged 1\nlogged 2\nconfirmed 1\n");
    ck_assert_str_eq(run_ok("shop open start await:1").out, "confirmed 2\n");
}

STORE_TEST(calls_after_shutdown_are_kept_for_the_next_run)
{
    ck_assert_str_eq(run_ok("shop start shutdown note:0:1 mail:1 start").out, "");
    ck_assert(!file_exists("ran"));
    ck_assert_str_eq(run_ok("shop open start await:2").out, "mail 1 from the store\n");
    assert_ran_once(1);
}

STORE_TEST(queued_calls_are_kept_if_shutdown_does_not_wait_for_them)
{
    setenv("TSAN_OPTIONS", "report_thread_leaks=0", true); /* nobody waits for an overdue worker */
    run_ok("ASYNC_MAIL_QUEUE=5 ASYNC_MAIL_AWAIT=1ms shop mail:1 mail:2 shutdown");
    ck_assert_str_eq(run_ok("shop open start await:1").out, "mail 2 from the store\n");
    run_ok("ASYNC_MAIL_QUEUE=5 ASYNC_MAIL_WAIT=false shop mail:3 mail:4 shutdown");
    assert_contains(run_sql("SELECT arguments FROM async_calls"), "{\"number\": 4}");
}

/* The fork closes the connection, so it needs a new one after exit() has begun. */
HEAVY_STORE_TEST(the_store_still_works_at_exit)
{
    run_ok("ASYNC_MAIL_QUEUE=5 ASYNC_MAIL_AWAIT=1ms shop note:0:1 workers:1 mail:1 mail:2 exit");
    ck_assert_str_eq(run_sql("SELECT count(*) FROM async_calls WHERE function = 'mail'"), "1\n");
}

STORE_TEST(a_call_between_attempts_is_kept_at_shutdown)
{
    ck_assert_str_eq(run_ok("shop remind await:1 shutdown start").err, "");
    ck_assert_str_eq(run_sql("SELECT function FROM async_calls"), "remind\n");
    run_ok("shop start await:1");
    assert_drained();
}

STORE_TEST(a_failure_is_retried)
{
    run_result result = run_ok("shop start charge:2 await:3");
    ck_assert_str_eq(result.out, "attempt 1 of call 1\nattempt 2 of call 1\nattempt 3 of call 1\n");
    ck_assert_str_eq(result.err, "");
    assert_drained();
}

STORE_TEST(a_call_that_keeps_failing_is_dead_until_retried_by_hand)
{
    assert_contains(run_ok("shop start charge:9 await:3").err, "failed: charge: it's \"declined\"");
    ck_assert_str_eq(run_sql("SELECT state, attempts FROM async_calls"), "dead|3\n");
    assert_contains(run_ok("asyncctl show 1").out, "it's \"declined\"; ??[2J (code 402)");
    ck_assert_str_eq(run_ok("shop start note:0:1 await:1").out, "");

    run_ok(SHELL "touch fixed; shop start await:1 >log & asyncctl retry 1 && wait $!");
    ck_assert_str_eq(read_file("log"), "attempt 1 of call 1\n");
    assert_drained();
}

STORE_TEST(calls_that_this_program_cannot_run_are_kept_and_reported)
{
    run_ok("shop note:0:4");
    run_sql("UPDATE async_calls SET function = 'gone' WHERE id = 1;"
            "UPDATE async_calls SET signature = 'older', arguments = '{\"n\": 1}' WHERE id = 2;"
            "UPDATE async_calls SET arguments = '{\"number\": 4294967296}' WHERE id = 3");
    const char *errors = run_ok("shop start await:1").err;
    assert_contains(errors, "gone: stored calls are kept");
    assert_contains(errors, "its parameters have changed");
    assert_contains(errors, "its stored arguments cannot be read");
    ck_assert_str_eq(read_file("ran"), "3\n");
    ck_assert_str_eq(run_sql("SELECT id, state FROM async_calls ORDER BY id"),
                     "1|pending\n2|pending\n3|dead\n");
}

STORE_TEST(a_newer_schema_is_refused_untouched)
{
    run_ok("shop note:0:1");
    run_sql("UPDATE async_schema SET version = 4");
    const char *before = run_sql("SELECT * FROM async_calls, async_schema");
    assert_contains(run_ok("shop start note:1:2").err, "from a newer asyncrt");
    assert_contains(assert_status(run("asyncctl delete --all"), 1).err, "from a newer asyncrt");
    ck_assert_str_eq(run_sql("SELECT * FROM async_calls, async_schema"), before);
    ck_assert_str_eq(read_file("accepted"), "0\n");
}

/* The fixtures are dumps of what version 1 wrote. They must never change. */
static void assert_version_1_runs(const char *dump)
{
    run_sql(read_file(format_text("%s/tests/store/fixtures/%s", source_dir, dump)));
    run_result result = run_ok("shop start await:2");
    ck_assert_str_eq(result.out, "exact\n");
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(read_file("ran"), "7\n");
    ck_assert_str_eq(run_sql("SELECT function, state FROM async_calls"), "charge|dead\n");
}

TEST(a_version_1_file_runs)
{
    use_sqlite();
    assert_version_1_runs("sqlite-1.sql");
}

HEAVY_TEST(a_version_1_database_runs)
{
    use_postgres();
    assert_version_1_runs("postgres-1.sql");
}

HEAVY_STORE_TEST(a_durable_cron_job_fires_once_across_processes)
{
    setenv("ASYNC_TICK_CRON", "* * * * * *", true);
    time_t start = time(NULL);
    run_ok(SHELL
           "for i in 1 2 3; do shop start pause & shops=\"$shops $!\"; done\n"
           "await awk 'END { exit NR < 3 }' ticks; status=$?; kill $shops; wait; exit $status");
    /* With its file, or another file's `tick` would take its turn. */
    ck_assert_str_eq(run_sql("SELECT job FROM async_schedules"), "calls.c:tick\n");
    ck_assert_int_le(number_from("wc -l <ticks"), time(NULL) - start + 1);
}

TEST(the_default_file_is_private_and_under_the_state_directory)
{
    use_sqlite();
    unsetenv("ASYNC_STORE");
    unsetenv("XDG_STATE_HOME");
    run_ok("HOME=$PWD shop note:0:1 && XDG_STATE_HOME=$PWD/state shop note:0:2");
    ck_assert_str_eq(run_ok("stat -c %%a .local/state/asyncrt state/asyncrt/shop.db").out,
                     "700\n600\n");
    ck_assert_int_eq(number_from("HOME=$PWD asyncctl -p shop list | grep -c note"), 1);
}

TEST(a_disabled_job_needs_no_start)
{
    use_sqlite();
    ck_assert_str_eq(run_ok("shop").err, "");
}

TEST(each_run_of_a_stored_call_has_one_arrow_in_the_trace)
{
    use_sqlite();
    run_ok("ASYNC_TRACE=trace.json shop start charge:1 await:2");
    ck_assert_str_eq(
        run_ok(
            "jq -c 'map(select(.bind_id)) | sort_by(.ts) | map([.cat, .args.attempt])' trace.json")
            .out,
        "[[\"call\",null],[\"failed\",1],[\"call\",null],[\"run\",2]]\n");
}
