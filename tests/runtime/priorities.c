/* The order in which queued and held calls start. A call's name is a letter, and its priority is in
 * that: high for a capital, low for a digit. */
#include "runtime/fixture.h"

#include <ctype.h>

static async_executor *executor;
static char started[16];
static atomic_int start_count;
static job holder;

static void run_named(void *frame);

static void one_key(async_abi_key *key, void *frame)
{
    (void)frame;
    async_abi_key_number(key, 1);
}

static async_abi_policies limit = {.name = "limited", .numbers = {.running = 1}},
                          line = {.name = "serial", .serial_key = one_key},
                          merging = {.name = "unique", .unique_key = one_key};

#define FUNCTION(rules)                                                                            \
    {                                                                                              \
        .name = "named", .frame_size = 1, .frame_align = 1, .run = run_named, .policies = (rules)  \
    }

static const async_abi_function plain = FUNCTION(NULL), limited = FUNCTION(&limit),
                                serial = FUNCTION(&line), unique = FUNCTION(&merging);

static async_future *make(const async_abi_function *function, char name, long delay)
{
    async_options options = {.executor = executor,
                             .delay = delay,
                             .priority = isupper(name)   ? ASYNC_HIGH
                                         : isdigit(name) ? ASYNC_LOW
                                                         : 0};
    async_abi_builder builder;
    *(char *)async_abi_begin(&builder, function, NULL) = name;
    return async_abi_submit(&builder, &options);
}

/* '.' stops until it is let go, and '?' waits for a low call that it makes after a high one. */
static void run_named(void *frame)
{
    char name = *(char *)frame;
    started[start_count++] = name;
    if (name == '.')
        hold(&holder);
    if (name == '?') {
        async_release(make(&plain, 'A', 0));
        assert_outcome(finish(make(&plain, '1', 0)), ASYNC_OK);
    }
}

static void make_all(const async_abi_function *function, const char *names)
{
    for (; *names; names++)
        async_release(make(function, *names, 0));
}

static void begin_held(const char *text, const async_abi_function *function)
{
    executor = create("p", text);
    make_all(function, ".");
    gate_pass(&holder.started);
}

static void expect_order(const char *expected)
{
    gate_open(&holder.may_end);
    assert_outcome(async_executor_drain(executor, ASYNC_FOREVER), ASYNC_OK);
    ck_assert_str_eq(started, expected);
}

TEST(a_pool_starts_higher_calls_first)
{
    begin_held("core=1", &plain);
    make_all(&plain, "1aA2bB");
    expect_order(".ABab12");
}

TEST(a_loop_starts_higher_calls_first)
{
    executor = create("p", "kind=loop");
    make_all(&plain, "1aA2bB");
    ck_assert_uint_eq(async_executor_run_pending(executor), 6);
    ck_assert_str_eq(started, "ABab12");
}

TEST(a_delayed_call_keeps_its_priority)
{
    clock_freeze();
    begin_held("core=1", &plain);
    async_release(make(&plain, 'A', 100));
    make_all(&plain, "a");
    AS_TIME_PASSES(stats_of(executor).queued == 2);
    expect_order(".Aa");
}

TEST(a_thread_above_core_starts_with_the_highest_call)
{
    begin_held("core=1 max=2 queue=2", &plain);
    make_all(&plain, "aA1");
    EVENTUALLY(start_count == 4);
    expect_order(".Aa1");
}

TEST_LOOP(a_limit_goes_to_higher_calls_first, 2)
{
    begin_held("core=2", &limited);
    make_all(&limited, _i ? "12ab" : "a1A2bB");
    expect_order(_i ? ".ab12" : ".ABab12");
}

TEST(no_call_passes_an_earlier_one_of_its_line)
{
    begin_held("core=2", &serial);
    make_all(&serial, "1aA");
    expect_order(".1aA");
}

TEST(only_equal_priorities_merge)
{
    begin_held("core=1", &plain);
    make_all(&unique, "1aA2bB");
    expect_order(".Aa1");
}

TEST(discard_oldest_drops_the_lowest_call_even_if_that_is_the_new_one)
{
    begin_held("core=1 queue=3 reject=discard_oldest", &plain);
    make_all(&plain, "Aa1bB");
    assert_outcome(finish(make(&plain, '2', 0)), ASYNC_REJECTED);
    expect_order(".ABb");
}

TEST(a_waiting_task_runs_the_low_call_that_it_needs)
{
    executor = create("p", "core=1");
    make_all(&plain, "?");
    expect_order("?1A");
}

TEST(cancel_and_shutdown_find_calls_of_every_priority)
{
    begin_held("core=1", &plain);
    async_future *high = make(&plain, 'A', 0), *low = make(&plain, '1', 0);
    make_all(&plain, "2B");
    ck_assert(async_withdraw(high) && async_withdraw(low));
    async_release(high);
    async_release(low);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(started, ".B2");
}

static void queue_in_child(void)
{
    make_all(&plain, "2B");
    ck_assert_uint_eq(async_executor_run_pending(executor), 2);
    ck_assert_str_eq(started, "B2");
}

TEST(a_forked_child_starts_without_its_parents_calls)
{
    executor = create("p", "kind=loop");
    make_all(&plain, "1A");
    ck_assert_int_eq(exit_status_of(queue_in_child), 0);
    expect_order("A1");
}

static atomic_int flood_runs;

static void count_run(void *frame)
{
    (void)frame;
    flood_runs++;
}

/* Enough calls to make each ring large, so that idle workers shrink it. */
TEST(floods_of_every_priority_end_while_the_pool_is_resized)
{
    enum { FLOOD = 15000 };
    static const async_abi_function counted = {
        .name = "counted", .frame_size = 1, .frame_align = 1, .run = count_run};
    clock_freeze();
    begin_held("core=1 queue=20000", &plain);
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < FLOOD; i++)
            async_release(make(&counted, "1aA"[i % 3], 0));
        assert_outcome(async_executor_resize(executor, 5 - round, 5 - round), ASYNC_OK);
        EVENTUALLY(flood_runs == round * FLOOD);
        clock_advance(1000);
    }
    expect_order(".");
}
