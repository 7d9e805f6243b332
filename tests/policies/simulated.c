/* Each policy's rule, in the test mode, where the order of all things is known. */
#include "calls.async.h"
#include "policies/program/calls.h"
#include "support/test.h"

#include <asyncrt_test.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *history = "", *errors = "";

static void note(int key, int number)
{
    history = format_text("%s%d.%d ", history, key, number);
}

static void note_error(const async_error *error, void *context)
{
    (void)context;
    errors = format_text("%s%s: %s\n", errors, error->function, error->message);
}

static void begin(void (*with)(int key, int number))
{
    body = with;
    async_set_error_handler(note_error, NULL);
    ck_assert_int_eq(async_test_begin(), ASYNC_OK);
}

#define assert_ran(ms, expected)                                                                   \
    do {                                                                                           \
        async_test_advance(ms);                                                                    \
        ck_assert_str_eq(history, expected);                                                       \
        history = "";                                                                              \
    } while (0)

static async_status finish(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status;
}

static void fail_number_1_once(int key, int number)
{
    note(key, number);
    if (number == 1 && async_attempt() == 1)
        async_fail(1, "once");
}

static void sleep_for_number(int key, int number)
{
    note(key, async_sleep(number) == ASYNC_OK);
}

/* ---- The test mode ---- */

TEST(calls_wait_for_a_run_or_a_wait_and_no_thread_starts)
{
    begin(note);
    plain(1, 1);
    async_future *second = plain_async(1, 2);
    plain(1, 3);
    ck_assert_str_eq(history, "");
    ck_assert_int_eq(finish(second), ASYNC_OK);
    ck_assert_str_eq(history, "1.1 1.2 ");
    ck_assert_uint_eq(async_test_run(), 1);
    ck_assert_int_eq(finish(plain_async_with(&(async_options){.delay = 86400000}, 1, 4)), ASYNC_OK);
    ck_assert_str_eq(run_ok("cat /proc/$PPID/task/*/comm | grep -c -e async- -e work- || true").out,
                     "0\n");
}

TEST(the_test_mode_cannot_begin_late)
{
    body = note;
    async_set_error_handler(note_error, NULL);
    finish(plain_async(1, 1));
    ck_assert_int_eq(async_test_begin(), ASYNC_INVALID);
}

TEST(stored_calls_and_durable_jobs_run_from_a_private_store)
{
    setenv("ASYNC_STORE", "sqlite:calls.db", true);
    setenv("ASYNC_NIGHTLY_CRON", "0 0 3 * * *", true);
    setenv("TZ", "UTC", true);
    begin(fail_number_1_once);
    ck_assert_int_eq(finish(stored_async(7, 1)), ASYNC_STORED);
    stored(7, 2);
    assert_ran(0, "");
    ck_assert_int_eq(async_start(), ASYNC_OK);
    assert_ran(1000, "7.1 7.1 ");
    async_release(stored_async_with(&(async_options){.delay = 5000}, 8, 3));
    async_test_begin();
    ck_assert_uint_eq(async_test_advance(2 * 86400000L), 2);
    ck_assert(!file_exists("calls.db"));
    ck_assert_str_eq(errors, "");
}

/* ---- Options ---- */

TEST(delayed_calls_start_when_they_are_due_and_in_order)
{
    begin(note);
    async_release(plain_async_with(&(async_options){.at = time(NULL) + 100}, 3, 0));
    for (int i = 0; i < 3; i++)
        async_release(plain_async_with(&(async_options){.delay = 200}, 2, i));
    async_release(plain_async_with(&(async_options){.at = 1}, 1, 0));
    assert_ran(199, "1.0 ");
    assert_ran(1, "2.0 2.1 2.2 ");
    assert_ran(90000, "");
    assert_ran(20000, "3.0 ");
}

TEST(bad_options_are_refused)
{
    begin(note);
    async_executor *other;
    ck_assert_int_eq(async_executor_create("other", NULL, &other), ASYNC_OK);
    const async_options bad[] = {
        {.delay = -1}, {.timeout = -1}, {.delay = 1, .at = 1}, {.at = 1798761600000}};
    for (int i = 0; i < COUNT_OF(bad); i++)
        ck_assert_int_eq(finish(plain_async_with(&bad[i], 0, 0)), ASYNC_INVALID);
    ck_assert_int_eq(finish(stored_async_with(&(async_options){.executor = other}, 0, 0)),
                     ASYNC_INVALID);

    async_future *late = plain_async_with(&(async_options){.executor = other, .delay = 9}, 0, 0);
    ck_assert_int_eq(finish(plain_async_with(&(async_options){.executor = other}, 1, 1)), ASYNC_OK);
    async_executor_stats stats;
    async_executor_snapshot(other, &stats);
    ck_assert_uint_eq(stats.completed, 1);
    ck_assert_int_eq(async_executor_destroy(other), ASYNC_OK);
    ck_assert_int_eq(finish(late), ASYNC_CANCELLED);
}

TEST(shutdown_finishes_calls_that_wait_for_a_key_or_a_limit_and_ends_delayed_ones)
{
    begin(note);
    async_release(plain_async_with(&(async_options){.delay = 60000}, 0, 0));
    for (int i = 0; i < 3; i++) {
        in_order(1, i);
        two_a_second(2, i);
    }
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(history, "1.0 2.0 2.1 1.1 1.2 2.2 ");
    ck_assert_str_eq(errors, "plain: shut down before it was due\n");
}

TEST(shutdown_without_wait_cancels_held_calls)
{
    setenv("ASYNC_WORK_WAIT", "false", true);
    begin(note);
    async_future *futures[6];
    for (int i = 0; i < COUNT_OF(futures); i++)
        futures[i] = i % 2 ? in_order_async(1, i) : two_a_second_async(2, i);
    async_shutdown();
    for (int i = 0; i < COUNT_OF(futures); i++)
        ck_assert_int_eq(finish(futures[i]), ASYNC_CANCELLED);
    ck_assert_str_eq(history, "");
}

/* ---- Retries, timeouts and snoozes ---- */

TEST_LOOP(each_attempt_gets_the_copies_as_they_were_given, 3)
{
    begin(note);
    static char large[100000];
    size_t size = (size_t[]){sizeof "as given", 3000, sizeof large}[_i];
    memcpy(large + size - sizeof "as given", "as given", sizeof "as given");
    ck_assert_int_eq(finish(scribble_async((char[]){"as given"}, large, size)), ASYNC_OK);
}

TEST(a_timeout_interrupts_each_attempt_and_counts_as_a_failure)
{
    begin(sleep_for_number);
    ck_assert_int_eq(finish(timed_async(1, 49)), ASYNC_OK);
    ck_assert_int_eq(finish(timed_async(2, 5000)), ASYNC_TIMEOUT);
    ck_assert_int_eq(finish(timed_async_with(&(async_options){.timeout = 6000}, 3, 5000)),
                     ASYNC_OK);
    ck_assert_int_eq(
        finish(plain_async_with(&(async_options){.timeout = 1, .delay = 100}, 4, 5000)),
        ASYNC_TIMEOUT);
    assert_ran(0, "1.1 2.0 2.0 3.1 4.0 ");
}

static void wait_deafly(int key, int number)
{
    finish(plain_async_with(&(async_options){.delay = number}, key, 0));
}

static void ignore_the_timeout(int key, int number)
{
    if (number > 0)
        wait_deafly(key, number);
}

TEST(a_body_that_does_not_notice_succeeds_and_is_reported_if_it_goes_on)
{
    begin(ignore_the_timeout);
    ck_assert_int_eq(finish(timed_async(1, 500)), ASYNC_OK);
    ck_assert_str_eq(errors, "");
    ck_assert_int_eq(finish(timed_async(1, 5000)), ASYNC_OK);
    assert_contains(errors, "timed: it is still running");
}

TEST_LOOP(a_timeout_covers_the_future_that_the_body_returns_before_or_after_it, 2)
{
    begin(note);
    async_future *never;
    async_promise *promise = async_promise_new(&never);
    ck_assert_int_eq(finish(timed_future_async(never, _i * 60L)), ASYNC_TIMEOUT);
    ck_assert_int_eq(finish(never), ASYNC_CANCELLED);
    async_promise_release(promise);
}

static void snooze_five_times(int key, int number)
{
    static int snoozes;
    note(key, async_attempt());
    if (snoozes++ % 6 < 5)
        async_snooze(number);
}

TEST(a_snooze_uses_no_attempt)
{
    begin(snooze_five_times);
    retrying(1, 100);
    assert_ran(499, "1.1 1.1 1.1 1.1 1.1 ");
    assert_ran(1, "1.1 ");
    ck_assert_str_eq(errors, "");
    ck_assert_int_eq(finish(plain_async(1, 100)), ASYNC_FAILED);
}

/* ---- Keys and limits ---- */

TEST(a_key_keeps_the_order_across_functions_listeners_and_retries)
{
    begin(fail_number_1_once);
    in_order(1, 1);
    also_in_order(1, 2);
    publish(1, 3);
    in_order(2, 4);
    assert_ran(999, "1.1 2.4 ");
    assert_ran(1, "1.1 1.2 1.3 ");
}

TEST(a_held_call_can_be_cancelled_withdrawn_or_given_a_deadline)
{
    begin(fail_number_1_once);
    async_future *futures[5];
    for (int i = 0; i < COUNT_OF(futures); i++)
        futures[i] = in_order_async(1, i + 1);
    ck_assert(async_cancel(futures[1], false) && async_withdraw(futures[2]));
    async_set_deadline(futures[3], 10);
    assert_ran(10, "1.1 ");
    ck_assert(!async_withdraw(futures[0]) && async_cancel(futures[0], false));
    assert_ran(0, "1.5 ");
    const async_status expected[] = {ASYNC_CANCELLED, ASYNC_CANCELLED, ASYNC_CANCELLED,
                                     ASYNC_TIMEOUT, ASYNC_OK};
    for (int i = 0; i < COUNT_OF(futures); i++)
        ck_assert_int_eq(finish(futures[i]), expected[i]);

    async_future *queued = plain_async(1, 6);
    ck_assert(async_withdraw(queued) && !async_withdraw(queued));
    ck_assert_int_eq(finish(queued), ASYNC_CANCELLED);
}

TEST(held_calls_count_against_the_queue_and_delayed_ones_do_not)
{
    setenv("ASYNC_WORK_CORE", "1", true);
    setenv("ASYNC_WORK_QUEUE", "2", true);
    setenv("ASYNC_WORK_REJECT", "abort", true);
    begin(note);
    for (int i = 0; i < 9; i++)
        async_release(in_order_async_with(&(async_options){.delay = 5}, 2, i));
    for (int i = 0; i < 4; i++) {
        in_order(1, i);
        ck_assert_int_eq(async_last_status(), i < 3 ? ASYNC_OK : ASYNC_REJECTED);
    }
    assert_ran(5, "1.0 1.1 1.2 2.0 2.1 2.2 2.3 2.4 2.5 2.6 2.7 2.8 ");
}

TEST_LOOP(a_rate_holds_in_every_span_and_the_environment_can_change_it, 2)
{
    if (_i)
        setenv("ASYNC_TWO_A_SECOND_RATE", "3", true);
    begin(note);
    two_a_second(1, 1);
    assert_ran(600, "1.1 ");
    for (int i = 2; i <= 5; i++)
        two_a_second(1, i);
    assert_ran(399, _i ? "1.2 1.3 " : "1.2 ");
    assert_ran(1, _i ? "1.4 " : "1.3 ");
    assert_ran(600, _i ? "1.5 " : "1.4 ");
}

TEST(a_bad_variable_is_reported_and_the_annotation_holds)
{
    setenv("ASYNC_RETRYING_ATTEMPTS", "none", true);
    setenv("ASYNC_TWO_AT_ONCE_TIMEOUT", "1s", true);
    setenv("ASYNC_RETYRING_BACKOFF", "1s", true);
    begin(fail_number_1_once);
    ck_assert_int_eq(async_start(), ASYNC_INVALID);
    ck_assert_int_eq(finish(retrying_async(1, 1)), ASYNC_OK);
    async_shutdown();
    assert_contains(errors, "ASYNC_RETRYING_ATTEMPTS: 'attempts' must be");
    assert_contains(errors, "but not add one");
    assert_contains(errors, "ASYNC_RETYRING_BACKOFF names no");
}

TEST(equal_calls_merge_until_the_first_starts)
{
    begin(note);
    ticket tickets[3] = {0};
    async_future *first = merging_async(1, 10, &tickets[0]),
                 *second = merging_async(1, 20, &tickets[1]);
    ck_assert_int_eq(tickets[1].discards, 1);
    int result;
    ck_assert_int_eq(merging_await(second, &result), ASYNC_OK);
    ck_assert_int_eq(result, 10);
    async_future *third = merging_async(1, 30, &tickets[2]), *fourth = merging_async(1, 40, NULL);
    ck_assert(async_withdraw(fourth) && async_is_cancelled(third));
    async_release(merging_async(1, 50, NULL));
    assert_ran(0, "1.10 1.50 ");
    ck_assert(tickets[0].discards == 0 && tickets[2].discards == 1);
    async_future *const all[] = {first, second, third, fourth};
    for (int i = 0; i < COUNT_OF(all); i++)
        async_release(all[i]);
}

static void in_ms(async_future *(*function)(const async_options *, int, int), long delay, int key,
                  int number)
{
    async_release(function(&(async_options){.delay = delay}, key, number));
}

TEST(a_merge_never_makes_a_call_start_later)
{
    begin(note);
    const long delays[] = {1000, 1000, 2000, 500, 0, 0, 100};
    for (int i = 0; i < COUNT_OF(delays); i++)
        async_release(by_name_async_with(&(async_options){.delay = delays[i]}, "a", i));
    assert_ran(0, "97.4 ");
    assert_ran(500, "97.3 ");
    assert_ran(5000, "97.0 ");
}

TEST(a_time_on_the_wall_clock_counts_in_a_merge_as_a_delay_does)
{
    begin(note);
    const async_options tomorrow = {.at = time(NULL) + 86400};
    async_release(by_name_async_with(&tomorrow, "a", 0));
    async_release(by_name_async_with(&tomorrow, "a", 1));
    async_release(by_name_async_with(&(async_options){.delay = 1000}, "a", 2));
    async_release(by_name_async_with(&tomorrow, "a", 3));
    assert_ran(1000, "97.2 ");
    assert_ran(86400000, "97.0 ");
}

TEST(a_call_merges_only_into_the_last_of_its_own_line)
{
    begin(note);
    unique_in_order(1, 10);
    unique_in_order(1, 11);
    in_order(1, 2);
    unique_in_order(1, 12);
    unique_in_order(1, 13);
    assert_ran(0, "1.10 1.2 1.12 ");
    unique_in_order(1, 10);
    unique_in_order(2, 11);
    assert_ran(0, "1.10 2.11 ");
}

TEST(a_delayed_call_does_not_merge_past_a_delayed_call_of_its_line)
{
    begin(note);
    in_ms(unique_in_order_async_with, 100, 1, 10);
    in_order(1, 2);
    in_ms(unique_in_order_async_with, 200, 1, 11);
    assert_ran(1000, "1.2 1.10 ");

    in_ms(in_order_async_with, 150, 1, 2);
    in_ms(unique_in_order_async_with, 100, 1, 10);
    in_ms(unique_in_order_async_with, 200, 1, 11);
    assert_ran(1000, "1.10 1.2 1.11 ");

    unique_in_order(1, 10);
    async_future *between = in_order_async_with(&(async_options){.delay = 100}, 1, 2);
    unique_in_order(1, 11);
    ck_assert(async_withdraw(between));
    async_release(between);
    in_ms(unique_in_order_async_with, 200, 1, 12);
    assert_ran(1000, "1.10 ");
}

TEST(strings_are_keys_by_content_and_pointers_by_address)
{
    begin(note);
    const char *const names[] = {"ab", (char[]){"ab"}, "a", "", NULL, NULL};
    for (int i = 0; i < COUNT_OF(names); i++)
        by_name(names[i], i);
    by_member((account){{'a', 'b', 'c', 'd'}, 1}, 6);
    by_member((account){{'a', 'b', 'c', 'd'}, 2}, 7);
    static ticket tickets[2];
    for (int i = 0; i < 3; i++)
        by_address(&tickets[i % 2], 8 + i);
    assert_ran(0, "97.0 97.2 0.3 0.4 97.6 0.8 0.9 ");
}

static void wait_for_a_later_call(int key, int number)
{
    if (number > 0)
        note(key,
             (int)finish(key == 1 ? in_order_async(key, 0) : two_at_once_async(key, number - 1)));
    else
        note(key, -1);
}

TEST(a_wait_for_ones_own_key_or_limit_is_an_error)
{
    begin(wait_for_a_later_call);
    in_order(1, 1);
    assert_ran(0, "1.7 1.-1 ");
    two_at_once(2, 2);
    assert_ran(0, "2.7 2.0 2.-1 ");
    assert_contains(errors, "would never end");
    ck_assert_int_eq(finish(follow_own_key_async(3)), ASYNC_INVALID);
    ck_assert_int_eq(finish(follow_own_key_indirectly_async(4)), ASYNC_INVALID);
}

static async_future *handed_on;

static void hand_on_own_key(int key, int number)
{
    if (number == 1)
        handed_on = hand_on(key);
}

TEST(an_inline_call_may_return_a_future_that_is_held_for_its_callers_key)
{
    begin(hand_on_own_key);
    ck_assert_int_eq(finish(in_order_async(1, 1)), ASYNC_OK);
    ck_assert_int_eq(finish(handed_on), ASYNC_OK);
}

TEST(shutdown_stores_the_calls_behind_one_that_it_stores)
{
    begin(fail_number_1_once);
    async_future *first = kept_in_order_async(1, 1), *second = kept_in_order_async(1, 2);
    assert_ran(0, "1.1 ");
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert(finish(first) == ASYNC_STORED && finish(second) == ASYNC_STORED);
    ck_assert_str_eq(history, "");
}

TEST(the_dump_and_the_metrics_say_why_calls_are_held)
{
    begin(fail_number_1_once);
    in_order(1, 1);
    in_order(1, 2);
    for (int i = 0; i < 3; i++)
        two_a_second(2, 0);
    async_release(plain_async_with(&(async_options){.delay = 700}, 0, 0));
    async_test_run();
    FILE *file = fopen("dump", "w");
    async_dump(fileno(file));
    fclose(file);
    assert_contains(
        read_file("dump"),
        "  held: two_a_second for its limit\n  held: in_order for an earlier call with its key\n"
        "  held: plain for its delay, due in 700 ms\n  held: in_order for its next attempt, due in "
        "1000 ms\n");
    char *metrics = async_metrics();
    const char *const reasons[] = {"delay", "retry", "key", "limit"};
    for (int i = 0; i < COUNT_OF(reasons); i++)
        assert_contains(
            metrics,
            format_text("async_held_calls{executor=\"work\",reason=\"%s\"} 1\n", reasons[i]));
    free(metrics);
}

TEST(pending_calls_are_counted_wherever_they_wait)
{
    begin(fail_number_1_once);
    retrying(1, 1);
    async_test_run();
    plain(1, 2);
    in_order(1, 3);
    in_order(1, 4);
    async_release(plain_async_with(&(async_options){.delay = 10}, 1, 5));
    async_release(plain_async_with(&(async_options){.priority = ASYNC_LOW}, 1, 6));
    ck_assert(async_test_pending(NULL) == 6 && async_test_pending("plain") == 3);
    ck_assert(async_test_pending("in_order") == 2 && async_test_pending("unknown") == 0);
    async_test_advance(60000);
    ck_assert_uint_eq(async_test_pending(NULL), 0);
}

TEST(a_batch_is_refused_on_a_call_that_is_not_stored)
{
    begin(note);
    ck_assert_int_eq(finish(plain_async_with(&(async_options){.batch = "b"}, 1, 1)), ASYNC_INVALID);
    ck_assert_int_eq(finish(plain_async_with(&(async_options){.after = "b"}, 1, 1)), ASYNC_INVALID);
    assert_ran(0, "");
}
