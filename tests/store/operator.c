/* What an operator is told is true, and the commands in the docs are safe to type. */
#include "store/depot.h"

#include <string.h>

/* ---- Retrying ---- */

static void assert_only_failures_are_retried(const char *choice)
{
    set_flags("fail-dead fail-a.resting");
    depot running = serve("depot");
    tell(running,
         "note dead; pack a.resting; note later delay=3600000; pack b.later delay=3600000");
    await_begun("a.resting");
    await_stats("total(.dead) == 1 and total(.running) == 0");
    clear_flags("fail-dead fail-a.resting");
    run_ok("for choice in %s; do asyncctl retry $choice || exit; done", choice);
    await_stats("total(.dead + .running) == 0 and total(.pending) == 0");
    give_a_chance(running);
    close_depot(running);
    ck_assert_str_eq(run_ok("sort ran | xargs").out, "a.resting dead\n");
}

STORE_TEST(to_retry_a_function_leaves_its_delayed_calls_alone)
{
    assert_only_failures_are_retried("'--function depot.c:note' '--function depot.c:pack'");
}

STORE_TEST(to_retry_all_leaves_delayed_calls_alone)
{
    assert_only_failures_are_retried("--all");
}

STORE_TEST(a_delayed_call_that_is_retried_by_its_id_starts_now)
{
    put("note 1 delay=3600000; note 2 delay=3600000");
    ck_assert_str_eq(run_ok("asyncctl retry 2").out, "retried 1\n");
    depot running = serve("depot");
    await_ran("2");
    close_depot(running);
}

STORE_TEST(a_state_chooses_every_call_that_is_shown_with_it)
{
    set_flags("hold-a.1");
    depot running = serve("depot");
    tell(running, "ship a.1; ship a.2; note later delay=3600000");
    await_stats("total(.running) == 1 and total(.in_line) == 1");
    ck_assert_str_eq(run_ok("asyncctl list --json | jq -r '.[].state' | xargs").out,
                     "running pending pending\n");
    ck_assert_str_eq(run_ok("asyncctl delete --state pending").out, "deleted 2\n");
    tell(running, "ship a.3");
    clear_flags("hold-a.1");
    await_ran("a.1 a.3");
    close_depot(running);
}

/* ---- Stranded calls ---- */

HEAVY_STORE_TEST(calls_that_are_delayed_or_in_line_are_stranded_too)
{
    depot next = serve("depot-next");
    put("refresh a delay=3600000; refresh b; note fits delay=3600000");
    await_stats("total(.stranded) == 2");
    close_depot(next);
    assert_contains(words_in("errors"), "refresh");
}

HEAVY_STORE_TEST(calls_are_stranded_only_while_all_running_consumers_decline_them)
{
    set_flags("hold-a");
    put("refresh a; refresh b; refresh c delay=3600000");
    ck_assert(stats_show("total(.stranded) == 0"));
    depot next = serve("depot-next");
    await_stats("total(.stranded) == 3");

    depot old = serve("ASYNC_WORK_CORE=1 depot");
    await_begun("a");
    await_stats("total(.stranded) == 0");
    for (int look = 0; look < 5; look++) {
        give_a_chance(next);
        ck_assert(stats_show("total(.stranded) == 0"));
    }

    clear_flags("hold-a");
    await_stats("total(.pending + .running) == 0 and total(.delayed) == 1");
    kill_depot(old);
    await_stats("total(.stranded) == 1");
    close_depot(next);
    await_stats("total(.stranded) == 0");
}

/* ---- Dead calls ---- */

STORE_TEST(the_handler_gets_the_arguments_of_a_call_that_died_of_crashes)
{
    set_flags("hold-item.7");
    depot victim = serve("depot");
    tell(victim, "risk item.7");
    await_begun("item.7");
    kill_depot(victim);
    depot heir = serve("depot");
    await_stats("total(.dead) == 1");
    close_depot(heir);
    assert_contains(words_in("errors"), "risk(key=\"item\", label=\"item.7\"): ");
}
