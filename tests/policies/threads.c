/* Policies on real threads. */
#include "calls.async.h"
#include "policies/program/calls.h"
#include "support/test.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t may_go;
static atomic_int runs, outcome;

static async_status finish(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status;
}

/* Key 0 makes three calls with key 1, and waits for the last. */
static void wait_for_a_held_call(int key, int number)
{
    runs++;
    for (int i = 0; i < 2 && key == 0; i++)
        (number ? two_at_once : in_order)(1, 0);
    if (key == 0)
        outcome = finish((number ? two_at_once_async : in_order_async)(1, 0));
}

TEST_LOOP(the_only_worker_can_wait_for_a_held_call, 2)
{
    setenv("ASYNC_WORK_CORE", "1", true);
    body = wait_for_a_held_call;
    ck_assert_int_eq(finish(plain_async(0, _i)), ASYNC_OK);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 4 && outcome == ASYNC_OK);
}

static void wait_for_the_rate(int key, int number)
{
    if (key != 0)
        return;
    for (int i = 0; i < 2; i++)
        finish(two_a_second_async(1, number));
    for (int i = 0; i < 2; i++)
        two_a_second(1, number);
    outcome = finish(two_a_second_async(1, number));
}

TEST(the_only_worker_can_wait_for_a_rate)
{
    setenv("ASYNC_WORK_CORE", "1", true);
    setenv("ASYNC_TWO_A_SECOND_PER", "20ms", true);
    body = wait_for_the_rate;
    ck_assert(finish(plain_async(0, 0)) == ASYNC_OK && outcome == ASYNC_OK);
}

static void wait_behind_a_deadline(int key, int number)
{
    if (key != 0)
        return;
    async_future *first = in_order_async(1, number), *second = in_order_async(1, number);
    async_set_deadline(first, 3600000);
    finish(second);
    outcome = finish(first);
}

TEST(the_only_worker_runs_the_call_in_its_way_although_that_has_a_deadline)
{
    setenv("ASYNC_WORK_CORE", "1", true);
    body = wait_behind_a_deadline;
    ck_assert(finish(plain_async(0, 0)) == ASYNC_OK && outcome == ASYNC_OK);
}

/* The first has the key and waits for the second, on another thread, which waits for the third. */
static void wait_through_another_thread(int key, int number)
{
    if (number == 1) {
        async_future *second = plain_async(key, 2);
        sem_wait(&may_go);
        finish(second);
    } else if (number == 2) {
        sem_post(&may_go);
        outcome = finish(in_order_async(key, 3));
    }
}

TEST(a_wait_for_ones_own_key_through_another_call_is_an_error)
{
    sem_init(&may_go, 0, 0);
    async_set_error_handler(ignore_error, NULL);
    body = wait_through_another_thread;
    ck_assert_int_eq(finish(in_order_async(1, 1)), ASYNC_OK);
    ck_assert_int_eq(outcome, ASYNC_INVALID);
}

static void hold_up_number_0(int key, int number)
{
    (void)key;
    if (number == 0)
        sem_wait(&may_go);
    runs++;
}

TEST(a_long_line_needs_no_deep_stack_and_a_child_has_no_part_in_it)
{
    enum { CALLS = 60000 };
    sem_init(&may_go, 0, 0);
    setenv("ASYNC_WORK_STACK", "256KiB", true);
    async_set_error_handler(ignore_error, NULL);
    body = hold_up_number_0;
    async_future *first = in_order_async(1, 0);
    for (int i = 1; i < CALLS; i++)
        in_order(1, i);
    if (!*sanitizer_flags) {
        pid_t child = fork();
        if (child == 0)
            _exit((int)finish(in_order_async(1, 1)));
        int status;
        ck_assert(waitpid(child, &status, 0) == child && status == 0);
    }
    sem_post(&may_go);
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert(finish(first) == ASYNC_OK && runs == CALLS);
}

TEST(a_child_has_all_the_permits_of_a_limit_that_its_parent_has_used_up)
{
    sem_init(&may_go, 0, 0);
    body = hold_up_number_0;
    two_at_once(1, 0);
    two_at_once(1, 0);
    two_at_once(1, 1);
    if (!*sanitizer_flags) {
        pid_t child = fork();
        if (child == 0)
            _exit((int)finish(two_at_once_async(1, 1)));
        int status;
        ck_assert(waitpid(child, &status, 0) == child && status == 0);
    }
    sem_post(&may_go);
    sem_post(&may_go);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 3);
}

/* Takes the pool's one thread until `may_go`. */
static void occupy_the_pool(void (*holds_up_number_0)(int key, int number))
{
    sem_init(&may_go, 0, 0);
    setenv("ASYNC_WORK_CORE", "1", true);
    body = holds_up_number_0;
    plain(0, 0);
}

static size_t count_queued(void)
{
    async_executor_stats stats;
    async_executor_snapshot(NULL, &stats);
    return stats.queued;
}

static char order[16];

static void note_order(int key, int number)
{
    hold_up_number_0(key, number);
    order[strlen(order)] = (char)('0' + number);
}

TEST(a_call_with_a_rate_or_a_delay_joins_its_line_behind_those_still_in_the_queue)
{
    ticket own = {0};
    setenv("ASYNC_WITH_ALL_TIMEOUT", "1h", true);
    occupy_the_pool(note_order);
    in_order(1, 1);
    also_in_order(1, 2);
    with_all(1, 3, &own);
    in_order(1, 4);
    async_future *last = in_order_async_with(&(async_options){.delay = 1}, 1, 5);
    sem_post(&may_go);
    ck_assert_int_eq(finish(last), ASYNC_OK);
    ck_assert_str_eq(order, "012345");
}

TEST_LOOP(calls_that_no_worker_has_reached_show_as_held, 2)
{
    occupy_the_pool(hold_up_number_0);
    for (int i = 1; i <= 4; i++) {
        in_order(1, i);
        two_at_once(0, i);
    }
    if (_i == 0) {
        char *metrics = async_metrics();
        assert_contains(metrics, "{executor=\"work\",reason=\"key\"} 3\n");
        assert_contains(metrics, "{executor=\"work\",reason=\"limit\"} 2\n");
        free(metrics);
    } else {
        int file = open("dump", O_WRONLY | O_CREAT, 0600);
        async_dump(file);
        close(file);
        ck_assert_str_eq(run("grep -c held: dump").out, "5\n");
    }
    ck_assert_uint_eq(count_queued(), 3);
    sem_post(&may_go);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 9);
}

TEST_LOOP(a_returned_future_that_is_queued_behind_the_calls_own_key_is_an_error, 2)
{
    async_set_error_handler(ignore_error, NULL);
    occupy_the_pool(hold_up_number_0);
    async_future *stuck = (_i ? follow_own_key_indirectly : follow_own_key)(1);
    sem_post(&may_go);
    ck_assert_int_eq(finish(stuck), ASYNC_INVALID);
    sem_post(&may_go); /* the held call still runs */
    ck_assert(async_shutdown() == ASYNC_OK && runs == 2);
}

TEST(discard_oldest_passes_over_calls_that_wait_for_their_key)
{
    setenv("ASYNC_WORK_QUEUE", "2", true);
    setenv("ASYNC_WORK_REJECT", "discard_oldest", true);
    setenv("ASYNC_WORK_CORE", "1", true);
    sem_init(&may_go, 0, 0);
    body = note_order;
    also_in_order(1, 0);
    while (count_queued() > 0)
        sched_yield();
    for (int i = 1; i <= 5; i++)
        also_in_order(1, i);
    sem_post(&may_go);
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(order, "012");
}

TEST(a_limit_gives_turns_in_the_order_of_the_calls_across_executors)
{
    setenv("ASYNC_TWO_AT_ONCE_RUNNING", "1", true);
    occupy_the_pool(hold_up_number_0);
    async_future *warming = two_at_once_async(0, 1); /* the very first is screened at once */
    ck_assert(async_withdraw(warming) && finish(warming) == ASYNC_CANCELLED);
    async_options elsewhere = {0};
    ck_assert_int_eq(async_executor_find("here", &elsewhere.executor), ASYNC_OK);
    two_at_once(0, 1);
    async_future *second = two_at_once_async_with(&elsewhere, 0, 2);
    ck_assert(!async_is_done(second));
    sem_post(&may_go);
    ck_assert(finish(second) == ASYNC_OK && runs == 3);
}

static void sleep_then_fail(int key, int number)
{
    (void)key, (void)number;
    sem_post(&may_go);
    async_sleep(60000);
    async_fail_permanently(1, "stopped");
}

TEST_LOOP(shutdown_without_wait_stores_a_line_in_its_order_and_at_once, 2)
{
    setenv("ASYNC_STORE", "sqlite:calls.db", true);
    setenv("ASYNC_STORE_CONSUME", "false", true);
    setenv("ASYNC_KEPT_WAIT", "false", true);
    async_set_error_handler(ignore_error, NULL);
    sem_init(&may_go, 0, 0);
    body = sleep_then_fail;
    (_i ? kept_hourly : kept_in_order)(1, 0);
    sem_wait(&may_go);
    for (int i = 1; i <= 9; i++)
        (_i ? kept_hourly : kept_in_order)(1, i);
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(run_ok("sqlite3 calls.db \"SELECT group_concat(arguments ->> 'number', '') "
                            "FROM (SELECT * FROM async_calls ORDER BY id)\"")
                         .out,
                     "123456789\n");
}

static void exit_in_number_0(int key, int number)
{
    hold_up_number_0(key, number);
    exit(number == 0 ? 3 : 4);
}

/* The calls wait in the queue, or for the key of the one that exits and then in order. */
TEST_LOOP(a_fatal_exit_stores_what_an_executor_that_persists_has_left, 2)
{
    setenv("ASYNC_STORE", "sqlite:calls.db", true);
    setenv("ASYNC_STORE_CONSUME", "false", true);
    setenv("ASYNC_KEPT_CORE", "1", true);
    pid_t child = fork();
    if (child == 0) {
        sem_init(&may_go, 0, 0);
        body = exit_in_number_0;
        for (int i = 0; i <= 9; i++)
            kept_in_order(_i ? 0 : i, i);
        sem_post(&may_go);
        for (;;)
            pause();
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
    ck_assert_str_eq(run_ok("sqlite3 calls.db \"SELECT group_concat(arguments ->> 'number', '') "
                            "FROM (SELECT * FROM async_calls ORDER BY %s)\"",
                            _i ? "id" : "arguments ->> 'number'")
                         .out,
                     "123456789\n");
}

static async_future *next_stage;

static void note_whether_the_stage_is_done(int key, int number)
{
    hold_up_number_0(key, number);
    outcome = async_is_done(next_stage) ? ASYNC_INVALID : ASYNC_OK;
}

static async_future *do_nothing(async_future *source, void *context)
{
    (void)source, (void)context;
    return NULL;
}

TEST(a_stages_source_drops_its_result_before_the_stage_ends)
{
    occupy_the_pool(note_whether_the_stage_is_done);
    async_future *source = dropping_async(7);
    next_stage = async_then_in(source, NULL, do_nothing, NULL);
    async_release(source);
    sem_post(&may_go);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 2 && outcome == ASYNC_OK);
    ck_assert_int_eq(finish(next_stage), ASYNC_OK);
}

TEST(a_delayed_call_that_is_cancelled_in_the_queue_is_disposed_of_once)
{
    ticket moved = {0};
    occupy_the_pool(hold_up_number_0);
    async_future *delayed = merging_async_with(&(async_options){.delay = 1}, 1, 1, &moved);
    while (count_queued() == 0)
        sched_yield();
    ck_assert(async_cancel(delayed, false));
    ck_assert(finish(delayed) == ASYNC_CANCELLED && moved.discards == 1);
    sem_post(&may_go);
}

TEST(a_deadline_takes_a_call_that_retries_out_of_the_queue)
{
    occupy_the_pool(hold_up_number_0);
    async_future *late = retrying_async(1, 1);
    async_set_deadline(late, 0);
    ck_assert(finish(late) == ASYNC_TIMEOUT && count_queued() == 0);
    sem_post(&may_go);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 1);
}

static async_reject_policy call_again_and_reject(const async_error *rejection, void *context)
{
    (void)rejection, (void)context;
    by_name("a", 2);
    outcome = async_last_status();
    return ASYNC_ABORT;
}

TEST(no_call_merges_into_one_that_its_executor_has_not_accepted)
{
    sem_init(&may_go, 0, 0);
    body = hold_up_number_0;
    async_executor_config config = async_executor_defaults();
    config.core = 1;
    config.queue = 0;
    config.on_reject = call_again_and_reject;
    async_options full = {0};
    ck_assert_int_eq(async_executor_create("full", &config, &full.executor), ASYNC_OK);
    async_release(plain_async_with(&full, 0, 0));
    async_future *first = by_name_async_with(&full, "a", 1);
    sem_post(&may_go);
    ck_assert(outcome == ASYNC_OK && finish(first) == ASYNC_REJECTED);
    ck_assert(async_shutdown() == ASYNC_OK && runs == 2);
}

static void exit_with_runs(void)
{
    _exit(runs);
}

static void exit_on_error(const async_error *error, void *context)
{
    (void)error, (void)context;
    exit(0);
}

/* Number 0 fails, and number 1 exits. */
static void end_badly(int key, int number)
{
    (void)key;
    if (number < 2)
        sem_wait(&may_go);
    runs++;
    if (number == 0)
        async_fail(1, "badly");
    if (number == 1)
        exit(0);
}

TEST_LOOP(an_exit_by_a_handler_or_a_followed_call_finishes_the_calls_behind_it, 2)
{
    pid_t child = fork();
    if (child == 0) {
        sem_init(&may_go, 0, 0);
        atexit(exit_with_runs);
        async_set_error_handler(exit_on_error, NULL);
        body = end_badly;
        if (_i == 0)
            also_in_order(1, 0);
        else
            async_release(follow_plain(1, 1));
        in_order(1, 2);
        sem_post(&may_go);
        for (;;)
            pause();
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 2);
}

static void shut_down_in_number_0(int key, int number)
{
    hold_up_number_0(key, number);
    if (number == 0)
        outcome = async_shutdown();
}

TEST(shutdown_from_a_body_finishes_the_calls_behind_it)
{
    sem_init(&may_go, 0, 0);
    body = shut_down_in_number_0;
    async_future *first = in_order_async(1, 0);
    in_order(1, 1);
    sem_post(&may_go);
    ck_assert(finish(first) == ASYNC_OK && outcome == ASYNC_OK && runs == 2);
}
