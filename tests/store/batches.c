/* Batches, priorities, and limits that the store keeps. */
#include "store/depot.h"

#include <string.h>

/* The counts are: pending, running, done, dead, cancelled. */
#define await_counts(running, batch, counts)                                                       \
    AWAIT_THAT(strcmp(ask(running, format_text("count %s", batch)), counts) == 0)

static depot pretend(void)
{
    use_sqlite(); /* which it must leave alone */
    depot opened = open_depot("ASYNC_WORK_CORE=1 depot");
    tell(opened, "pretend; start");
    return opened;
}

/* ---- Batches ---- */

STORE_TEST(the_final_step_waits_for_all_but_the_dead)
{
    set_flags("hold-slow fail-bad");
    depot running = serve("depot");
    tell(running, "note slow batch=b; note bad batch=b; note late batch=b delay=3600000;"
                  "ship a.final after=b; ship a.passes");
    await_counts(running, "b", "1 1 0 1 0");
    await_ran("a.passes");
    await_stats("total(.blocked) == 1 and total(.delayed) == 1");
    clear_flags("hold-slow");
    await_counts(running, "b", "1 0 1 1 0");
    give_a_chance(running);
    ck_assert(set_store_clock(3600));
    await_ran("a.passes slow late a.final");
    clear_flags("fail-bad");
    run_ok("asyncctl retry --batch b");
    await_counts(running, "b", "0 0 3 0 0");
    close_depot(running);
}

STORE_TEST(a_joined_batch_comes_and_goes_with_its_transaction)
{
    depot running = serve("depot");
    tell(running, "connect; join; sql BEGIN; note gone batch=b; note never after=b; sql ROLLBACK;"
                  "sql BEGIN; note final after=b; note member batch=b size=20000");
    ck_assert_str_eq(ask(running, "count b"), "0 0 0 0 0");
    if (is_postgres()) { /* where the open transaction holds up nothing */
        put("note beside batch=b");
        await_counts(running, "b", "0 0 1 0 0");
        clear_flags("ran");
    }
    tell(running, "sql COMMIT");
    await_ran("member final");
    await_counts(running, "b", is_postgres() ? "0 0 2 0 0" : "0 0 1 0 0");
    close_depot(running);
    assert_no_errors();
}

STORE_TEST(a_cancel_reaches_another_process_and_frees_the_final_step)
{
    set_flags("hold-a.1");
    depot running = serve("depot"), other = open_depot("ASYNC_STORE_CONSUME=false depot");
    tell(other, "pack a.1 batch=b; pack a.2 batch=b times=2200; pack a.3; note final after=b");
    await_begun("a.1");
    tell(other, "cancel b");
    await_drained();
    ck_assert_str_eq(ask(other, "count b"), "0 0 0 0 2201");
    ck_assert_str_eq(run_ok("sort ran | xargs").out, "a.3 final\n");
    close_depot(running);
    close_depot(other);
    assert_no_errors();
}

STORE_TEST(a_cancelled_call_of_a_dead_process_does_not_come_back)
{
    set_flags("hold-held");
    depot doomed = serve("depot");
    tell(doomed, "note held batch=b");
    await_begun("held");
    kill_depot(doomed);
    put("cancel b");
    depot next = serve("depot");
    await_counts(next, "b", "0 0 0 0 1");
    close_depot(next);
    ck_assert_str_eq(words_in("began"), "held");
}

#define MERGING_STEPS                                                                              \
    "refresh k.1 batch=x; refresh k.2 batch=y; refresh k.3 batch=x; refresh k.4;"                  \
    "refresh k.5 priority=1; refresh k.6 after=x; refresh k.7 after=x"

STORE_TEST(calls_merge_only_with_equal_options)
{
    put(MERGING_STEPS);
    depot running = serve("depot");
    await_drained();
    ck_assert_str_eq(run_ok("sort ran | xargs").out, "k.1 k.2 k.4 k.5 k.6\n");
    ck_assert_str_eq(ask(running, "count x"), "0 0 1 0 0");
    close_depot(running);
}

STORE_TEST(a_batch_is_forgotten_after_a_week)
{
    depot running = serve("depot");
    tell(running, "note first batch=b");
    await_rows("SELECT done FROM async_batches", "1\n");
    run_sql("UPDATE async_batches SET changed = changed - 604800001");
    ck_assert_str_eq(ask(running, "count b"), "0 0 0 0 0");
    tell(running, "note other batch=c");
    await_rows("SELECT name FROM async_batches", "c\n");
    close_depot(running);
}

STORE_TEST(a_name_is_any_text_of_up_to_512_bytes)
{
    const char *names[] = {"x');--\"%41\\", "\xff\x01\xc3\xa9", "", "b"};
    char longest[514] = "";
    names[3] = memset(longest, '\xfe', 512);
    depot producer = open_depot("ASYNC_STORE_CONSUME=false depot");
    for (int i = 0; i < COUNT_OF(names); i++) {
        ck_assert_str_eq(ask(producer, format_text("publish a batch=%s", names[i])), "ok");
        ck_assert_str_eq(ask(producer, format_text("count %s", names[i])), "1 0 0 0 0");
        write_file("name", names[i]);
        run_ok("asyncctl stats --batch \"$(cat name)\" --json | jq -e '.pending == 1'");
    }
    ck_assert_str_eq(run_ok("asyncctl show 1 --json | jq -j .batch").out, names[0]);
    longest[512] = 'x';
    ck_assert_str_eq(ask(producer, format_text("note a after=%s", longest)), "invalid");
    ck_assert_str_eq(ask(producer, format_text("cancel %s", longest)), "invalid");
    ck_assert_str_eq(ask(producer, "note a batch=b after=b"), "invalid");
    close_depot(producer);
}

TEST(batches_work_in_the_test_mode)
{
    set_flags("fail-bad");
    depot test = pretend();
    tell(test, "note good batch=b; note bad batch=b; pack a.late batch=b delay=100;"
               "note final after=b; pack c.1 batch=c; pack c.2 batch=c; pack c.3; cancel c");
    ck_assert_str_eq(ask(test, "pending"), "5");
    ck_assert_str_eq(ask(test, "pending note"), "3");
    tell(test, "advance 99");
    ck_assert_str_eq(ask(test, "count b"), "1 0 1 1 0");
    ck_assert_str_eq(ask(test, "count c"), "0 0 0 0 2");
    tell(test, "advance 1");
    ck_assert_str_eq(words_in("ran"), "good c.3 a.late final");
    ck_assert_str_eq(ask(test, "pending"), "0");
    tell(test, "advance 604800001");
    ck_assert_str_eq(ask(test, "count c"), "0 0 0 0 0");
    clear_flags("ran");
    tell(test, MERGING_STEPS "; advance 0");
    ck_assert_str_eq(run_ok("sort ran | xargs").out, "k.1 k.2 k.4 k.5 k.6\n");
    close_depot(test);
}

/* As in a joined transaction, which the test mode does not have. */
TEST(a_final_step_that_is_stored_first_waits_in_the_test_mode)
{
    depot test = pretend();
    tell(test, "note end after=c; ship a.final batch=c after=b; ship a.passes;"
               "note gone batch=b; cancel b; note member batch=b delay=5; advance 5");
    ck_assert_str_eq(words_in("ran"), "a.passes member a.final end");
    close_depot(test);
}

/* ---- Priorities ---- */

#define RANKED_STEPS                                                                               \
    "tidy low; note normal; ship a.1; ship a.2 priority=3; note high priority=3;"                  \
    "tidy raised priority=3"

STORE_TEST(a_higher_priority_is_claimed_first_but_keeps_its_place_in_line)
{
    put(RANKED_STEPS);
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    await_drained();
    close_depot(running);
    run_ok("grep -vx a.2 ran | xargs | grep -x 'high raised normal a.1 low'");
    run_ok("grep ^a ran | xargs | grep -x 'a.1 a.2'");
}

TEST(priorities_work_in_the_test_mode)
{
    depot test = pretend();
    tell(test, RANKED_STEPS "; advance 0");
    ck_assert_str_eq(words_in("ran"), "high raised normal a.1 a.2 low");
    close_depot(test);
}

STORE_TEST(final_steps_start_by_their_priority)
{
    put("tidy low after=b; note member batch=b; note normal after=b; note high after=b priority=3");
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    await_ran("member high normal low");
    close_depot(running);
}

STORE_TEST(urgent_calls_pass_those_that_are_not_stored)
{
    set_flags("hold-first hold-high.1 hold-high.2");
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    tell(running, "note first");
    await_begun("first");
    tell(running, "occupy plain; note high.1 priority=3; note high.2 priority=3");
    await_stats("total(.running) == 2");
    clear_flags("hold-first");
    await_stats("total(.running) == 2 and total(.pending) == 0");
    clear_flags("hold-high.1 hold-high.2");
    await_ran("first high.1 high.2 plain");
    close_depot(running);
}

STORE_TEST(an_urgent_call_passes_those_that_are_claimed_already)
{
    set_flags("hold-plain");
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    tell(running, "occupy plain");
    await_begun("plain");
    tell(running, "tidy low");
    await_stats("total(.running) == 1");
    tell(running, "note normal");
    await_stats("total(.running) == 2");
    tell(running, "note high priority=3");
    AWAIT_THAT(run("asyncctl list --state running | grep high").status == 0);
    clear_flags("hold-plain");
    await_ran("plain high normal low");
    close_depot(running);
}

/* ---- Limits for the store ---- */

STORE_TEST(a_shared_limit_holds_across_processes_and_outlasts_a_death)
{
    set_flags("hold-first");
    depot doomed = serve("depot");
    tell(doomed, "single first");
    await_begun("first");
    depot other = serve("depot");
    tell(other, "single second");
    give_a_chance(other);
    ck_assert_str_eq(words_in("began"), "first");
    kill_depot(doomed);
    clear_flags("hold-first");
    await_ran("first second");
    close_depot(other);
    assert_lacks(words_in("errors"), "overlaps");
}

STORE_TEST(a_shared_rate_counts_the_starts_of_every_process)
{
    depot first = serve("depot");
    tell(first, "hourly 1");
    await_ran("1");
    close_depot(first);
    depot second = serve("depot");
    tell(second, "hourly 2; hourly 3");
    await_ran("1 2");
    give_a_chance(second);
    ck_assert_str_eq(words_in("began"), "1 2");
    run_sql("UPDATE async_starts SET until = until - 3600001 WHERE call = 1");
    await_ran("1 2 3");
    close_depot(second);
}

/* ---- asyncctl ---- */

STORE_TEST(asyncctl_chooses_by_batch_text_and_several_ids)
{
    set_flags("hold-held fail-bad");
    depot running = serve("depot");
    tell(running, "note held batch=b; note bad batch=b; note x%y batch=b delay=3600000;"
                  "note four delay=3600000; note five delay=3600000");
    await_counts(running, "b", "1 1 0 1 0");
    const char *ids = "--json | jq -c 'map(.id)'";
    ck_assert_str_eq(run_ok("asyncctl list --batch b %s", ids).out, "[1,2,3]\n");
    ck_assert_str_eq(run_ok("asyncctl list --contains %% %s", ids).out, "[3]\n");
    ck_assert_str_eq(run_ok("asyncctl list --contains 'told to' %s", ids).out, "[2]\n");
    ck_assert_str_eq(run_ok("asyncctl show 5 4 %s", ids).out, "[5,4]\n");
    run_result partly = assert_status(run("asyncctl delete 4 99 5"), 1);
    ck_assert_str_eq(partly.out, "deleted 2\n");
    assert_contains(partly.err, "no call 99");
    assert_contains(assert_status(run("asyncctl cancel 3 --batch c"), 1).err, "3 that fits");
    ck_assert_str_eq(run_ok("asyncctl cancel --batch b").out, "cancelled 2\n");
    await_counts(running, "b", "0 0 0 1 2");
    assert_contains(run_ok("asyncctl stats --batch b | tr -s ' '").out, "\n0 0 0 1 2 b\n");
    close_depot(running);
}

STORE_TEST(calls_that_are_cancelled_with_the_one_that_they_wait_for_do_not_start)
{
    set_flags("hold-a.1");
    depot running = serve("depot");
    tell(running, "pack a.1 batch=b; pack a.2; note final after=b");
    await_begun("a.1");
    give_a_chance(running);
    assert_status(run("asyncctl cancel 1 $(seq 100 4000) 2 3"), 1); /* those between take time */
    await_drained();
    close_depot(running);
    ck_assert_str_eq(words_in("began"), "a.1");
}

STORE_TEST(asyncctl_shows_batches_that_wait_for_each_other)
{
    put("note 1 batch=a after=b; note 2 batch=b after=a; ship 3 batch=c after=d; pack 4 batch=d");
    ck_assert_str_eq(run_ok("asyncctl stats --json | jq -c 'map(.circle)'").out,
                     "[[\"a\",\"b\"],[],[]]\n");
    assert_contains(run_ok("asyncctl stats").out, "wait for each other: a, b)");
}

STORE_TEST(the_metrics_tell_delayed_and_paused_calls_from_the_backlog)
{
    put("note now; note later delay=3600000");
    run_ok("asyncctl pause --function depot.c:note");
    put("metrics");
    const char *text = read_file("metrics");
    assert_contains(text, "async_stored_calls{function=\"depot.c:note\",state=\"pending\"} 1\n");
    assert_contains(text, "async_stored_calls{function=\"depot.c:note\",state=\"delayed\"} 1\n");
    assert_contains(text, "async_stored_paused_calls{function=\"depot.c:note\"} 2\n");
    assert_contains(text, "async_stored_stranded_calls{function=\"depot.c:note\"} 0\n");
    assert_contains(text, "async_stored_function_oldest_seconds{function=\"depot.c:note\"} ");
}
