/* Which stored call starts next, and which calls merge. */
#include "store/depot.h"

#include <stdlib.h>
#include <string.h>

/* ---- Lines ---- */

STORE_TEST(a_delayed_call_joins_the_end_of_its_line)
{
    set_flags("hold-a.1");
    depot running = serve("depot");
    tell(running, "ship a.late delay=3600000; ship a.1; pack a.2; ship a.3");
    await_begun("a.1");
    give_a_chance(running);
    ck_assert(set_store_clock(3600));
    await_stats("total(.in_line) == 3");
    tell(running, "pack a.4");
    clear_flags("hold-a.1");
    await_ran("a.1 a.2 a.3 a.late a.4");
    close_depot(running);
    assert_no_errors();
}

static void assert_line_spans_releases(const char *early, const char *early_steps, const char *late,
                                       const char *late_steps)
{
    set_flags("hold-a.1");
    depot first = serve(early), second = serve(late);
    tell(first, early_steps);
    await_begun("a.1");
    tell(second, late_steps);
    give_a_chance(second);
    ck_assert_str_eq(words_in("began"), "a.1");
    clear_flags("hold-a.1");
    await_ran("a.1 a.2 a.3 a.4");
    close_depot(first);
    close_depot(second);
    assert_lacks(words_in("errors"), "overlaps");
}

STORE_TEST(a_line_holds_when_its_executor_gets_another_name)
{
    assert_line_spans_releases("depot", "pack a.1; pack a.2", "depot-next",
                               "pack a.3; dispatch a.4");
}

STORE_TEST(a_line_holds_when_its_function_gets_another_name_too)
{
    assert_line_spans_releases("depot", "pack a.1; ship a.2", "depot-next",
                               "dispatch a.3; pack a.4");
}

STORE_TEST(a_line_holds_when_a_release_is_rolled_back)
{
    assert_line_spans_releases("depot-next", "pack a.1; dispatch a.2", "depot",
                               "ship a.3; pack a.4");
}

STORE_TEST(a_dead_call_that_is_retried_does_not_overlap_its_line)
{
    set_flags("fail-a.1 hold-a.2");
    depot running = serve("depot");
    tell(running, "ship a.1; ship a.2");
    await_begun("a.2");
    clear_flags("fail-a.1");
    run_ok("asyncctl retry --state dead");
    give_a_chance(running);
    clear_flags("hold-a.2");
    await_ran("a.2 a.1");
    close_depot(running);
    assert_lacks(words_in("errors"), "overlaps");
}

/* ---- Merging ---- */

static void assert_backlog_runs_as(const char *steps, const char *labels)
{
    put(steps);
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    await_drained();
    close_depot(running);
    ck_assert_str_eq(words_in("ran"), labels);
    assert_no_errors();
}

STORE_TEST(a_call_merges_only_into_its_neighbour_in_the_line)
{
    assert_backlog_runs_as(
        "publish a.1; publish a.2; ship a.3; publish a.4; publish a.5; pack a.6; publish a.7",
        "a.1 a.3 a.4 a.6 a.7");
}

STORE_TEST(a_long_burst_of_equal_calls_is_one_run)
{
    assert_backlog_runs_as("refresh a.1; note between; refresh a.2 times=300", "a.1 between");
}

STORE_TEST(a_merge_postpones_no_call)
{
    depot running = serve("depot");
    tell(running, "refresh a.1 delay=3600000; refresh a.2");
    await_ran("a.2");
    tell(running, "publish b.1 delay=3600000; publish b.2 delay=1");
    await_ran("a.2 b.2");
    close_depot(running);
}

STORE_TEST(no_call_merges_into_one_that_is_running_or_dead)
{
    set_flags("fail-a.1 hold-a.2");
    depot running = serve("depot");
    tell(running, "refresh a.1");
    await_stats("total(.dead) == 1");
    tell(running, "refresh a.2");
    await_begun("a.2");
    tell(running, "refresh a.3");
    await_ran("a.3");
    clear_flags("hold-a.2");
    close_depot(running);
}

STORE_TEST(no_call_merges_into_one_that_its_release_cannot_run)
{
    put("refresh a.old");
    depot next = serve("depot-next");
    tell(next, "refresh a.new");
    await_ran("a.new");
    close_depot(next);
    clear_flags("errors");
    assert_backlog_runs_as("refresh a.merged", "a.new a.old");
}

/* ---- The oldest first ---- */

STORE_TEST(a_function_with_a_limit_keeps_its_place_in_the_backlog)
{
    assert_backlog_runs_as("limited 1; note 2; note 3; limited 4; limited 5; ship 6; refresh 7; "
                           "limited 8; note 9",
                           "1 2 3 4 5 6 7 8 9");
}

STORE_TEST(plain_calls_that_keep_a_pool_full_do_not_starve_stored_ones)
{
    put("note stored times=20");
    depot running = open_depot("ASYNC_WORK_CORE=1 ASYNC_WORK_QUEUE=1 depot");
    tell(running, "flood; flood; flood; flood; start");
    await_drained();
    close_depot(running);
    ck_assert_int_eq(number_from("wc -l <ran"), 20);
}

STORE_TEST(plain_calls_that_are_held_do_not_keep_stored_ones_from_an_idle_pool)
{
    depot running = serve("ASYNC_WORK_CORE=1 ASYNC_WORK_QUEUE=1 ASYNC_WORK_REJECT=block depot");
    tell(running, "trickle plain");
    await_ran("plain");
    tell(running, "trickle held; trickle held; note stored");
    await_ran("plain stored");
    kill_depot(running);
}

HEAVY_STORE_TEST(a_suspect_that_snoozes_is_cleared_and_runs_beside_others)
{
    set_flags("hold-suspect");
    put("note suspect");
    for (long kills = 1; kills <= 2; kills++) {
        depot victim = serve("depot");
        AWAIT_THAT(number_from("grep -c suspect began") == kills);
        kill_depot(victim);
    }
    set_flags("snooze-suspect hold-long");
    clear_flags("hold-suspect");
    depot running = serve("depot");
    AWAIT_THAT(number_from("grep -c suspect began") > 3);
    tell(running, "note long");
    await_begun("long");
    long snoozes = number_from("grep -c suspect began");
    AWAIT_THAT(number_from("grep -c suspect began") > snoozes + 3);
    give_a_chance(running);
    clear_flags("hold-long");
    close_depot(running);
}

/* ---- The test mode ---- */

static const struct {
    const char *steps, *ran;
} stories[] = {
    {"publish a.1; publish a.2; ship a.3; publish a.4", "a.1 a.3 a.4"},
    {"refresh a.1 delay=3600000; refresh a.2", "a.2"},
    {"ship a.1 delay=3600000; ship a.2; pack a.3", "a.2 a.3"},
    {"pack a.fails; ship a.2; note other", "other"},
    {"ship a.fails; ship a.2", "a.2"},
    {"limited 1; note 2; limited 3", "1 2 3"},
};

TEST_LOOP(the_test_mode_runs_what_a_store_runs, COUNT_OF(stories))
{
    use_sqlite();
    setenv("ASYNC_WORK_CORE", "1", true);
    set_flags("fail-a.fails");
    depot pretender = open_depot("depot");
    tell(pretender, format_text("pretend; %s; start; advance 1000", stories[_i].steps));
    close_depot(pretender);
    ck_assert_str_eq(words_in("ran"), stories[_i].ran);

    clear_flags("ran");
    put(stories[_i].steps);
    depot real = serve("depot");
    await_ran(stories[_i].ran);
    give_a_chance(real);
    close_depot(real);
    ck_assert_str_eq(words_in("ran"), stories[_i].ran);
}

TEST_LOOP(the_test_mode_refuses_what_a_store_refuses, 2)
{
    use_sqlite();
    depot caller = open_depot("ASYNC_STORE_CONSUME=false depot");
    if (_i)
        tell(caller, "pretend");
    ck_assert_str_eq(ask(caller, format_text("publish %0512d", 0)), "ok");
    ck_assert_str_eq(ask(caller, format_text("ship %0513d", 0)), "invalid");
    ck_assert_str_eq(ask(caller, format_text("refresh %0513d", 0)), "invalid");
    ck_assert_str_eq(ask(caller, "note huge size=17000000"), "invalid");
    close_depot(caller);
}

STORE_TEST(a_delayed_call_does_not_pass_its_line_because_an_early_one_was_retried)
{
    put("ship a.1; ship a.2; ship a.3 delay=1");
    run_sql("UPDATE async_calls SET state = 'dead' WHERE id = 1");
    run_ok("asyncctl retry 1 2");
    depot running = serve("depot");
    await_ran("a.1 a.2 a.3");
    close_depot(running);
}
