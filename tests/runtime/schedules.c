/* Jobs, on a fake clock: rows S1 to S13. */
#include "runtime/fixture.h"

#include <stdlib.h>
#include <unistd.h>

enum { HOUR = 3600000, DAY = 24 * HOUR };

#define NOON INT64_C(1893499200) /* on 1 January 2030, in UTC */

/** The times at which a job's runs began. The first lasts `first_takes` ms. */
typedef struct {
    long first_takes;
    long starts[8];
    atomic_int runs;
} history;

static void record_run(void *context)
{
    history *self = context;
    self->starts[self->runs] = clock_elapsed();
    if (self->runs == 0)
        clock_advance(self->first_takes);
    self->runs++;
}

static async_future *start_job(async_timing timing, void (*task)(void *), void *context)
{
    async_future *future = async_schedule("job", &timing, task, context);
    assert_outcome(async_start(), ASYNC_OK);
    return future;
}

/* Waits until the timer sleeps for exactly that time, and then lets it come. */
static void pass_to(long ms)
{
    clock_await_sleeper(ms);
    clock_advance(ms - clock_elapsed());
}

static void stop(async_future *future)
{
    ck_assert(async_cancel(future, false));
    assert_outcome(finish(future), ASYNC_CANCELLED);
}

static async_job_stats stats_of_job(void)
{
    async_job_stats stats;
    ck_assert(async_job_snapshot("job", &stats));
    return stats;
}

TEST(s1_s4_nothing_runs_before_the_start_and_then_a_rate_begins_at_once)
{
    clock_freeze();
    static job story;
    async_future *future = async_schedule("job", &(async_timing){.fixed_rate = 100}, note, &story);
    clock_advance(1000);
    assert_outcome(async_start(), ASYNC_OK);
    clock_await_sleeper(1100);
    ck_assert(story.runs == 1 && stats_of_job().missed == 0);
    ck_assert_str_eq(story.thread, "scheduling-1");
    stop(future);
    ck_assert(!async_job_snapshot("job", &(async_job_stats){0}));
}

TEST(s2_a_rate_keeps_its_grid_and_merges_the_runs_that_a_slow_one_misses)
{
    clock_freeze();
    history runs = {.first_takes = 350};
    async_future *future =
        start_job((async_timing){.fixed_rate = 100, .initial_delay = 30}, record_run, &runs);
    pass_to(30);
    pass_to(430);
    clock_await_sleeper(530);
    ck_assert_mem_eq(runs.starts, ((long[]){30, 380, 430, 0}), 4 * sizeof(long));
    ck_assert_uint_eq(stats_of_job().missed, 2);
    stop(future);
}

TEST(s2_a_stall_of_1000_periods_gives_one_run)
{
    clock_freeze();
    history runs = {0};
    async_future *future = start_job((async_timing){.fixed_rate = 100}, record_run, &runs);
    clock_await_sleeper(100);
    clock_advance(100 * 1000);
    clock_await_sleeper(100 * 1001);
    ck_assert(runs.runs == 2 && stats_of_job().runs == 2 && stats_of_job().missed == 999);
    stop(future);
}

TEST(s3_a_delay_counts_from_the_end_and_ignores_the_wall_clock)
{
    clock_freeze();
    history runs = {.first_takes = 350};
    async_future *future = start_job((async_timing){.fixed_delay = 100}, record_run, &runs);
    clock_await_sleeper(450);
    clock_set_wall(NOON);
    pass_to(450);
    clock_await_sleeper(550);
    ck_assert_mem_eq(runs.starts, ((long[]){0, 450, 0}), 3 * sizeof(long));
    stop(future);
}

TEST(s5_s8_an_initial_delay_alone_runs_once_and_its_failure_is_reported_and_kept)
{
    clock_freeze();
    record_errors();
    async_future *future = start_job((async_timing){.initial_delay = 70}, fail_with_7, NULL);
    pass_to(70);
    assert_outcome(finish(future), ASYNC_FAILED);
    ck_assert_int_eq(error_count(), 1);
    assert_outcome(finish(start_job((async_timing){0}, nothing, NULL)), ASYNC_OK);
}

static const struct {
    async_timing timing;
    const char *problem;
} bad_timings[] = {
    {{.fixed_rate = 1, .fixed_delay = 1}, "only one of"},
    {{.cron = "@daily", .initial_delay = 1}, "no meaning with 'cron'"},
    {{.cron = "-", .initial_delay = 1}, "no meaning with 'cron'"},
    {{.fixed_rate = 1, .zone = "UTC"}, "no meaning without 'cron'"},
    {{.fixed_rate = -1}, "negative"},
    {{.cron = "0 2 * * *"}, "write \"0 0 2 * * *\""},
    {{.cron = "@daily", .zone = "Mars/Olympus"}, "no time zone 'Mars/Olympus'"},
};

TEST_LOOP(s4_s6_a_bad_timing_is_refused, COUNT_OF(bad_timings))
{
    async_future *future = start_job(bad_timings[_i].timing, nothing, NULL);
    assert_contains(async_error_of(future)->message, bad_timings[_i].problem);
    assert_outcome(finish(future), ASYNC_INVALID);
}

static const struct {
    const char *text;
    long ms;
} durations[] = {{"250", 250}, {"5s", 5000}, {"PT5S", 5000}, {"p1dt1h30m", 91800000}, {"-1", 999}};

TEST_LOOP(s6_s7_the_environment_overrides_a_duration_in_any_unit, COUNT_OF(durations))
{
    clock_freeze();
    setenv("ASYNC_JOB_INITIAL_DELAY", durations[_i].text, true);
    async_future *future = start_job((async_timing){.initial_delay = 999}, nothing, NULL);
    pass_to(durations[_i].ms);
    assert_outcome(finish(future), ASYNC_OK);
}

TEST(s12_the_environment_can_replace_or_disable_a_schedule)
{
    clock_freeze();
    static job story;
    setenv("ASYNC_JOB_CRON", "-", true);
    assert_outcome(
        finish(start_job((async_timing){.fixed_rate = 1, .initial_delay = 1}, note, &story)),
        ASYNC_OK);
    ck_assert_int_eq(story.runs, 0);
    unsetenv("ASYNC_JOB_CRON");

    setenv("ASYNC_JOB_FIXED_RATE", "7s", true);
    async_future *future =
        start_job((async_timing){.cron = "@yearly", .zone = "UTC"}, note, &story);
    clock_await_sleeper(7000);
    stop(future);

    setenv("ASYNC_JOB_FIXED_RAET", "7s", true);
    future = start_job((async_timing){0}, note, &story);
    assert_contains(async_error_of(future)->message,
                    "ASYNC_JOB_FIXED_RAET: a schedule has no setting");
    async_release(future);
}

TEST(s8_a_failing_job_is_reported_and_goes_on)
{
    clock_freeze();
    record_errors();
    async_future *future = start_job((async_timing){.fixed_rate = 100}, fail_with_7, NULL);
    pass_to(100);
    clock_await_sleeper(200);
    ck_assert(error_count() == 2 && stats_of_job().failures == 2);
    ck_assert_str_eq(error_number(1)->function, "job");
    stop(future);
}

TEST(s1_s10_a_blocked_job_delays_no_other_and_does_not_overlap_itself)
{
    clock_freeze();
    static job blocked, other;
    async_future *first = start_job((async_timing){.fixed_rate = 10}, hold, &blocked);
    async_future *second = start_job((async_timing){.fixed_rate = 100}, note, &other);
    gate_pass(&blocked.started);
    pass_to(100);
    clock_await_sleeper(200);
    ck_assert(blocked.runs == 1 && other.runs == 2);

    ck_assert(async_cancel(first, false) && !async_is_done(first));
    gate_open(&blocked.may_end);
    assert_outcome(finish(first), ASYNC_CANCELLED);
    stop(second);
}

TEST(s1_a_job_runs_on_its_executor_and_does_not_wait_for_room_there)
{
    clock_freeze();
    async_executor *pool = create("p", "core=1 queue=0");
    static job holder, story;
    async_release(occupy(pool, &holder));
    async_future *future = start_job((async_timing){.executor = pool}, note, &story);
    EVENTUALLY(stats_of(pool).over_limit == 1);
    gate_open(&holder.may_end);
    assert_outcome(finish(future), ASYNC_OK);
    ck_assert_str_eq(story.thread, "p-1");
}

TEST(a_cancel_can_interrupt_a_run)
{
    static job sleeper;
    gate_open(&sleeper.may_end);
    async_future *future = start_job((async_timing){.fixed_rate = 1}, sleep_then_hold, &sleeper);
    gate_pass(&sleeper.started);
    ck_assert(async_cancel(future, true));
    assert_outcome(finish(future), ASYNC_CANCELLED);
    ck_assert_int_eq(sleeper.runs, 1);
}

/* ---- Cron ---- */

static async_future *start_cron(const char *expression, history *runs)
{
    clock_freeze();
    clock_set_wall(NOON);
    return start_job((async_timing){.cron = expression, .zone = "UTC"}, record_run, runs);
}

TEST(s11_cron_skips_the_firings_that_a_run_overlaps)
{
    history runs = {.first_takes = 25000};
    async_future *future = start_cron("0/10 * * * * *", &runs);
    pass_to(10000);
    clock_await_sleeper(40000);
    ck_assert_int_eq(runs.runs, 1);
    stop(future);
}

TEST(s11_a_job_with_no_next_time_ends)
{
    assert_outcome(finish(start_cron("0 0 0 30 2 *", NULL)), ASYNC_OK);
}

TEST(cron_follows_the_wall_clock_forwards)
{
    history runs = {0};
    async_future *future = start_cron("0 0 18 * * *", &runs);
    clock_await_sleeper(6L * HOUR);
    clock_set_wall(NOON + 5 * 3600);
    clock_await_sleeper(1L * HOUR);
    ck_assert_int_eq(runs.runs, 0);

    clock_set_wall(NOON + 10 * 86400 + 4 * 3600); /* past ten firings, as after a long sleep */
    clock_await_sleeper(2L * HOUR);
    ck_assert_int_eq(runs.runs, 1);
    stop(future);
}

TEST(cron_follows_the_wall_clock_backwards_but_does_not_repeat_for_a_small_step)
{
    history runs = {0};
    async_future *future = start_cron("0 0 13 * * *", &runs);
    pass_to(HOUR);
    clock_await_sleeper(25L * HOUR);
    clock_set_wall(NOON);
    clock_await_sleeper(26L * HOUR);

    clock_set_wall(NOON - 365 * 86400);
    pass_to(2L * HOUR);
    clock_await_sleeper(26L * HOUR);
    ck_assert_int_eq(runs.runs, 2);
    stop(future);
}

/* ---- The process ---- */

TEST(s13_shutdown_lets_a_run_finish_and_starts_no_other)
{
    static job blocked;
    async_future *future = start_job((async_timing){.fixed_rate = 1}, hold, &blocked);
    gate_pass(&blocked.started);
    gate_open(&blocked.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(async_is_cancelled(future));
    async_release(future);
    assert_outcome(finish(start_job((async_timing){.cron = "* * * * * *"}, nothing, NULL)),
                   ASYNC_CANCELLED);
}

static void exit_with_a_yearly_job(void)
{
    async_release(start_job((async_timing){.cron = "@yearly"}, fail_with_7, NULL));
}

static void exit_without_a_start(void)
{
    async_release(async_schedule("forgotten", &(async_timing){0}, nothing, NULL));
}

TEST(a_yearly_job_does_not_hold_up_exit_and_a_missing_start_is_told)
{
    capture_stderr();
    ck_assert_int_eq(exit_status_of(exit_with_a_yearly_job), 0);
    ck_assert_str_eq(captured_stderr(), "");
    ck_assert_int_eq(exit_status_of(exit_without_a_start), 0);
    assert_contains(captured_stderr(),
                    "'forgotten' never ran, because async_start() was not called");
}

static void find_no_job(void)
{
    bool has_job = async_job_snapshot("job", &(async_job_stats){0});
    _exit(has_job || async_shutdown() != ASYNC_OK);
}

TEST(a_child_has_none_of_its_parents_jobs)
{
    async_future *future = start_job((async_timing){.cron = "@yearly"}, nothing, NULL);
    ck_assert_int_eq(exit_status_of(find_no_job), 0);
    stop(future);
}

static long context_switches(void)
{
    return strtol(run_ok("cd /proc/%d/task && cat $(ls | grep -vx %d | sed 's|$|/status|') | "
                         "awk '/ctxt_switches/ { all += $2 } END { print all }'",
                         getpid(), getpid())
                      .out,
                  NULL, 10);
}

TEST(with_10000_schedules_the_timer_sleeps_until_the_first_is_due)
{
    enum { JOBS = 10000 };
    static job stories[JOBS];
    clock_freeze();
    for (int i = 0; i < JOBS; i++)
        async_release(async_schedule(
            "job", &(async_timing){.fixed_rate = DAY, .initial_delay = HOUR + i * 1000L}, note,
            &stories[i]));
    assert_outcome(async_start(), ASYNC_OK);
    for (int i = 0; i < 3; i++) {
        pass_to(HOUR + i * 1000L);
        gate_pass(&stories[i].started);
        ck_assert_int_eq(stories[i + 1].runs, 0);
    }
}

/* The clock is real here, and seconds pass: there is no other way to see that nothing happens. */
HEAVY_TEST(with_10000_schedules_an_idle_process_does_not_wake)
{
    for (int i = 0; i < 10000; i++)
        async_release(async_schedule("job",
                                     &(async_timing){.cron = i % 2 ? "0 0 0 29 2 MON" : NULL,
                                                     .initial_delay = i % 2 ? 0 : DAY},
                                     nothing, NULL));
    assert_outcome(async_start(), ASYNC_OK);
    async_sleep(1000);
    long before = context_switches();
    async_sleep(2000);
    ck_assert_int_eq(context_switches(), before);
}
