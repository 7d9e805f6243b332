/* A durable job is one thing, however many processes, names and schedules it has. */
#include "store/depot.h"

#include <stdlib.h>
#include <string.h>

#define OF_SWEEP ".[] | select(.function == \"depot.c:sweep\") | "
#define EACH_SECOND "'* * * * * *'"

static long count_in(const char *file, const char *job)
{
    return number_from(format_text("grep -cx %s %s", job, file));
}

/* Returns once this job, which runs beside the one under test, has fired that often more. */
static void await_more_runs(const char *job, int count)
{
    long before = count_in("ran", job);
    AWAIT_THAT(count_in("ran", job) >= before + count);
}

/* ---- One run at a time ---- */

static void assert_one_run_and_one_waiting(const char *schedule, int firings)
{
    set_flags("hold-sweep");
    const char *command = format_text("ASYNC_SWEEP_%s ASYNC_AUDIT_%s depot", schedule, schedule);
    depot first = serve(command), second = serve(command);
    await_begun("sweep");
    await_more_runs("audit", firings);
    ck_assert_int_eq(count_in("began", "sweep"), 1);
    ck_assert(stats_show(OF_SWEEP ".pending <= 1 and .running == 1"));
    clear_flags("hold-sweep");
    await_more_runs("sweep", 1);
    close_depot(first);
    close_depot(second);
    assert_no_errors();
}

STORE_TEST(a_slow_job_with_a_rate_does_not_overlap_or_pile_up)
{
    assert_one_run_and_one_waiting("FIXED_RATE=10ms", 5);
}

HEAVY_STORE_TEST(a_slow_cron_job_does_not_overlap_or_pile_up)
{
    assert_one_run_and_one_waiting("CRON=" EACH_SECOND, 3);
}

STORE_TEST(dead_runs_that_are_retried_do_not_overlap)
{
    set_flags("fail-sweep");
    depot running = serve("ASYNC_SWEEP_FIXED_RATE=10ms depot");
    await_stats("total(.dead) >= 3");
    set_flags("hold-sweep");
    clear_flags("fail-sweep");
    run_ok("asyncctl retry --state dead");
    give_a_chance(running);
    clear_flags("hold-sweep");
    await_more_runs("sweep", 3);
    close_depot(running);
    assert_lacks(words_in("errors"), "overlaps");
}

static void assert_pause_leaves_one_run(const char *schedule, int firings)
{
    put("note first");
    run_ok("asyncctl pause --function depot.c:sweep");
    depot running = serve(format_text("ASYNC_SWEEP_%s ASYNC_AUDIT_%s depot", schedule, schedule));
    await_more_runs("audit", firings);
    close_depot(running);
    ck_assert_int_eq(count_in("began", "sweep"), 0);
    ck_assert(stats_show(OF_SWEEP ".pending <= 1"));

    run_ok("asyncctl resume --function depot.c:sweep");
    running = serve(format_text("ASYNC_SWEEP_%s depot", schedule));
    await_begun("sweep");
    close_depot(running);
    assert_no_errors();
}

STORE_TEST(a_paused_job_with_a_rate_does_not_pile_up)
{
    assert_pause_leaves_one_run("FIXED_RATE=10ms", 5);
}

HEAVY_STORE_TEST(a_paused_cron_job_does_not_pile_up)
{
    assert_pause_leaves_one_run("CRON=" EACH_SECOND, 3);
}

STORE_TEST(a_paused_job_that_skips_what_it_misses_has_no_run_waiting)
{
    put("note first");
    run_ok("asyncctl pause --function depot.c:sweep");
    depot running = serve(
        "ASYNC_SWEEP_FIXED_RATE=10ms ASYNC_SWEEP_MISSED=skip ASYNC_AUDIT_FIXED_RATE=10ms depot");
    await_more_runs("audit", 5);
    ck_assert_str_eq(run_ok("asyncctl list --function depot.c:sweep --json").out, "[]\n");
    run_ok("asyncctl resume --function depot.c:sweep");
    await_begun("sweep");
    close_depot(running);
}

HEAVY_STORE_TEST(a_job_goes_on_after_its_process_was_killed_in_a_run)
{
    set_flags("hold-sweep");
    depot victim = serve("ASYNC_SWEEP_FIXED_DELAY=10ms depot");
    await_begun("sweep");
    depot heir = serve("ASYNC_SWEEP_FIXED_DELAY=10ms depot");
    kill_depot(victim);
    clear_flags("hold-sweep");
    await_more_runs("sweep", 3);
    close_depot(heir);
    assert_no_errors();
}

STORE_TEST(a_job_goes_on_after_its_waiting_run_was_deleted)
{
    put("note first");
    run_ok("asyncctl pause --function depot.c:sweep");
    depot running = serve("ASYNC_SWEEP_FIXED_DELAY=10ms depot");
    give_a_chance(running);
    run_ok("asyncctl delete --function depot.c:sweep && asyncctl resume --function depot.c:sweep");
    await_more_runs("sweep", 3);
    close_depot(running);
}

/* ---- Disabled ---- */

static void visit(const char *command)
{
    depot running = serve(command);
    give_a_chance(running);
    close_depot(running);
}

STORE_TEST(no_run_is_stored_ahead_of_its_time)
{
    const char *daily = "ASYNC_SWEEP_FIXED_RATE=1d ASYNC_AUDIT_FIXED_DELAY=1d depot";
    depot running = serve(daily);
    await_begun("sweep");
    await_begun("audit");
    close_depot(running);
    visit(daily);
    ck_assert_str_eq(run_ok("asyncctl list --json").out, "[]\n");
    ck_assert_int_eq(number_from("wc -l <began"), 2);
}

STORE_TEST(a_process_does_not_take_the_run_of_a_job_that_it_has_disabled)
{
    depot firer = serve("ASYNC_STORE_CONSUME=false ASYNC_SWEEP_FIXED_RATE=1d depot");
    await_stats("total(.pending) == 1");
    close_depot(firer);
    visit("depot");
    ck_assert_str_eq(words_in("began"), "");

    depot running = serve("ASYNC_SWEEP_FIXED_RATE=1d depot");
    await_drained();
    close_depot(running);
    ck_assert_str_eq(words_in("ran"), "sweep");
}

/* ---- Other names and schedules ---- */

STORE_TEST(a_renamed_job_remembers_its_last_run)
{
    depot old = serve("ASYNC_BILL_FIXED_RATE=1d depot");
    await_ran("bill");
    visit("ASYNC_CHARGE_FIXED_RATE=1d depot-next");
    close_depot(old);
    visit("ASYNC_BILL_FIXED_RATE=1d depot");
    ck_assert_str_eq(words_in("began"), "bill");
}

HEAVY_STORE_TEST(a_renamed_cron_job_fires_once_while_both_releases_run)
{
    time_t start = time(NULL);
    depot old = serve("ASYNC_BILL_CRON=" EACH_SECOND " depot");
    depot next = serve("ASYNC_CHARGE_CRON=" EACH_SECOND " depot-next");
    AWAIT_THAT(number_from("wc -l <ran") >= 4);
    close_depot(old);
    close_depot(next);
    /* time() may lag a tick behind the clock that jobs follow. */
    ck_assert_int_le(number_from("wc -l <began"), time(NULL) + 1 - start);
    assert_lacks(words_in("errors"), "overlaps");
}

static void assert_successor_waits(const char *old_command, const char *old_job,
                                   const char *new_command, const char *new_job)
{
    set_flags(format_text("hold-%s", old_job));
    depot old = serve(old_command);
    await_begun(old_job);
    depot next = serve(format_text("ASYNC_AUDIT_FIXED_RATE=10ms %s", new_command));
    await_more_runs("audit", 5);
    ck_assert_int_eq(number_from("grep -cvx audit began"), 1);
    clear_flags(format_text("hold-%s", old_job));
    close_depot(old);
    await_more_runs(new_job, 3);
    close_depot(next);
    assert_lacks(words_in("errors"), "overlaps");
}

STORE_TEST(a_job_with_a_new_schedule_waits_for_its_old_run)
{
    assert_successor_waits("ASYNC_BILL_FIXED_RATE=1d depot", "bill",
                           "ASYNC_BILL_FIXED_DELAY=10ms depot", "bill");
}

STORE_TEST(a_job_with_a_new_name_and_schedule_waits_for_its_old_run)
{
    assert_successor_waits("ASYNC_BILL_FIXED_DELAY=1d depot", "bill",
                           "ASYNC_CHARGE_FIXED_RATE=10ms depot-next", "charge");
}

STORE_TEST(a_job_that_is_rolled_back_waits_for_its_run_under_the_new_name)
{
    assert_successor_waits("ASYNC_CHARGE_FIXED_RATE=1d depot-next", "charge",
                           "ASYNC_BILL_FIXED_RATE=10ms depot", "bill");
}

/* ---- Counters ---- */

STORE_TEST(each_failed_run_is_counted)
{
    set_flags("fail-sweep");
    depot running = serve("ASYNC_SWEEP_FIXED_RATE=10ms ASYNC_AUDIT_FIXED_RATE=10ms depot");
    await_stats("total(.dead) >= 3");
    clear_flags("fail-sweep");
    await_more_runs("sweep", 1);
    const char *dead = run_ok("asyncctl list --state dead --json | jq -j length").out;
    AWAIT_THAT(strcmp(ask(running, "failures sweep"), dead) == 0);
    ck_assert_str_eq(ask(running, "failures audit"), "0");
    close_depot(running);
}
