/* Counters, metrics and the dump. */
#include "runtime/fixture.h"
#include "support/servers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *metrics(void)
{
    char *text = async_metrics();
    const char *kept = format_text("%s", text);
    free(text);
    return kept;
}

static const char *dump(void)
{
    int file = open("dump", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    async_dump(file);
    close(file);
    return run_ok("sed 's/, called from .*//' dump").out; /* an address, which differs by build */
}

TEST(at_rest_each_call_has_one_outcome)
{
    async_executor *pool = create("pool", "core=1 queue=2 reject=abort");
    static job holder;
    async_future *held = occupy(pool, &holder);
    async_future *cancelled = async_submit(pool, nothing, NULL, NULL);
    async_future *failing = async_submit(pool, fail_with_7, NULL, NULL);
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_REJECTED);
    async_cancel(cancelled, false);
    gate_open(&holder.may_end);
    finish(held), finish(cancelled), finish(failing);

    for (int round = 0; round < 2; round++) { /* with its worker, and without */
        async_executor_stats stats = stats_of(pool);
        ck_assert_uint_eq(stats.submitted, 4);
        ck_assert(stats.completed == 1 && stats.failed == 1 && stats.cancelled == 1 &&
                  stats.rejected == 1);
        async_shutdown();
    }
}

TEST(names_stay_text_in_metrics)
{
    finish(async_submit(create("a\"\\\n\xff\xc3\xa9", "core=1"), nothing, NULL, NULL));
    assert_contains(metrics(), "\nasync_completed_total{executor=\"a\\\"\\\\\\n%FF\xc3\xa9\"} 1\n");
    assert_lacks(metrics(), "_bucket");
}

TEST(timed_calls_show_how_long_they_wait_and_run)
{
    setenv("ASYNC_TIMINGS", "true", true);
    clock_freeze();
    async_executor *pool = create("pool", "core=1");
    static job holder;
    async_future *held = occupy(pool, &holder);
    clock_advance(2000);
    async_future *waiting = async_submit(pool, nothing, NULL, NULL);
    clock_advance(50);
    gate_open(&holder.may_end);
    finish(held), finish(waiting);

    const char *text = metrics();
    assert_contains(text, "async_wait_seconds_bucket{function=\"task\",le=\"0.01\"} 1\n"
                          "async_wait_seconds_bucket{function=\"task\",le=\"0.1\"} 2\n");
    assert_contains(text, "async_run_seconds_sum{function=\"task\"} 2.050000000\n"
                          "async_run_seconds_count{function=\"task\"} 2\n");
}

/* 64 bits of nanoseconds hold 292 years. */
TEST(a_histograms_sum_outgrows_nanoseconds)
{
    setenv("ASYNC_TIMINGS", "true", true);
    clock_freeze();
    async_executor *pool = create("pool", "core=1");
    static job holder;
    async_release(occupy(pool, &holder));
    for (int i = 0; i < 20001; i++)
        async_execute(pool, nothing, NULL, NULL);
    clock_advance(2000000750);
    gate_open(&holder.may_end);
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    assert_contains(metrics(), "async_wait_seconds_sum{function=\"task\"} 40002015000.750000000\n");
}

TEST(a_dump_says_for_how_long)
{
    clock_freeze();
    async_executor *pool = create("pool", "core=1");
    static job holder;
    async_future *held = occupy(pool, &holder);
    clock_advance(2000);
    async_execute(pool, nothing, NULL, NULL);
    clock_advance(100L * 24 * 3600 * 1000 - 2000);
    async_execute(pool, nothing, NULL, NULL);
    clock_advance(50);
    ck_assert_str_eq(dump(), "executor 'pool': threads 1, queued 2, callers waiting for room 0\n"
                             "  running: task on pool-1 for 8640000050 ms\n"
                             "  queued: task for 8639998050 ms\n"
                             "  queued: task for 50 ms\n");
    gate_open(&holder.may_end);
    finish(held);
}

TEST(a_dump_lists_the_front_of_a_burst_and_says_which_ages_are_in_doubt)
{
    clock_freeze();
    async_executor *pool = create("pool", "core=1");
    static job holder;
    async_future *held = occupy(pool, &holder);
    for (int i = 0; i < 300; i++)
        async_execute(pool, nothing, NULL, NULL);
    clock_advance(70);
    assert_contains(dump(), "  queued: task for 70 ms\n  queued: task for up to 70 ms\n");
    assert_contains(dump(), "  and 280 more\n");
    gate_open(&holder.may_end);
    finish(held);
}

static void await_a_call_and_dump(void *pool)
{
    clock_advance(500);
    finish(async_submit(pool, nothing, NULL, NULL));
    assert_contains(dump(), "  running: task on pool-1 for 500 ms\n");
}

TEST(a_call_keeps_its_age_when_it_has_run_another)
{
    clock_freeze();
    async_executor *pool = create("pool", "core=1");
    assert_outcome(finish(async_submit(pool, await_a_call_and_dump, pool, NULL)), ASYNC_OK);
}

TEST(a_dump_counts_the_threads_that_it_leaves_out)
{
    async_executor *pool = create("pool", "kind=thread_per_task stack=256KiB");
    static job holders[70];
    for (int i = 0; i < COUNT_OF(holders); i++)
        async_release(occupy(pool, &holders[i]));
    assert_contains(dump(), " ms\n  and 6 more\n");
    for (int i = 0; i < COUNT_OF(holders); i++)
        gate_open(&holders[i].may_end);
}

TEST(a_job_shows_how_late_it_was)
{
    clock_freeze();
    async_start();
    async_future *repeating = async_schedule(
        "report", &(async_timing){.fixed_rate = 1000, .initial_delay = 100}, nothing, NULL);
    clock_await_sleeper(100);
    clock_advance(130);
    clock_await_sleeper(1100);
    assert_contains(metrics(), "async_job_runs_total{name=\"report\"} 1\n");
    assert_contains(metrics(), "async_job_lateness_seconds{name=\"report\"} 0.030000000\n");
    async_cancel(repeating, false);
    finish(repeating);
}

TEST(start_reports_a_trace_that_cannot_be_made)
{
    setenv("ASYNC_TRACE", "no/file", true);
    record_errors();
    assert_outcome(async_start(), ASYNC_INVALID);
    assert_contains(error_number(0)->message, "'no/file' for ASYNC_TRACE: No such file");
}

TEST(a_call_is_in_the_trace_when_it_has_ended)
{
    setenv("ASYNC_TRACE", "trace", true);
    finish(async_submit(create("a\"\n\xff", "core=1"), nothing, NULL, NULL));
    assert_contains(read_file("trace"), "\"executor\":\"a\\u0022\\u000a\\ufffd\"}}");
}

TEST(a_stream_of_short_calls_is_in_the_trace_while_the_next_one_hangs)
{
    enum { CALLS = 5000 };
    static job first, hanging;
    setenv("ASYNC_TRACE", "trace", true);
    async_executor *pool = create("p", "core=1");
    async_release(occupy(pool, &first));
    for (int i = 1; i < CALLS; i++)
        async_execute(pool, nothing, NULL, NULL);
    async_execute(pool, hold, &hanging, NULL);
    gate_open(&first.may_end);
    EVENTUALLY(number_from("grep -c flow_in trace || true") == CALLS);
    ck_assert_int_eq(
        number_from("(cat trace; echo ]) | jq 'map(select(.cat == \"call\")) | length'"), CALLS);
    gate_open(&hanging.may_end);
}

TEST(the_trace_tells_failed_runs_apart)
{
    setenv("ASYNC_TRACE", "trace", true);
    finish(async_submit(NULL, nothing, NULL, NULL));
    assert_lacks(read_file("trace"), "\"cat\":\"failed\"");
    finish(async_submit(NULL, fail_with_7, NULL, NULL));
    assert_contains(read_file("trace"), "\"name\":\"task\",\"cat\":\"failed\"");
    assert_contains(read_file("trace"), "{\"attempt\":1,\"error\":\"no luck\",");
}

TEST(jobs_of_one_name_are_one_series)
{
    clock_freeze();
    async_start();
    async_future *jobs[2];
    for (int i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = async_schedule("report", &(async_timing){.fixed_rate = 1000}, nothing, NULL);
    EVENTUALLY(strstr(metrics(), "async_job_runs_total{name=\"report\"} 2\n"));
    write_file("metrics", metrics());
    ck_assert_str_eq(run_ok("sed 's/} .*//' metrics | sort | uniq -d").out, "");
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        async_cancel(jobs[i], false);
        finish(jobs[i]);
    }
}

TEST(a_job_is_traced_and_timed)
{
    setenv("ASYNC_TRACE", "trace", true);
    async_start();
    assert_outcome(finish(async_schedule("report", &(async_timing){0}, nothing, NULL)), ASYNC_OK);
    assert_contains(read_file("trace"), "\"name\":\"report\",\"cat\":\"run\"");
    assert_lacks(read_file("trace"), "timeout");
    assert_contains(metrics(), "async_run_seconds_count{function=\"report\"} 1\n");
}
