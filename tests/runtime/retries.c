/* Calls that are run again, as generated code makes them. */
#include "runtime/fixture.h"

#include "call/alarm.h"

#include <stdlib.h>

typedef struct {
    void *saved;
    char *text;
    int succeeds_at; /* 0 never; -1 fails for good */
    int result;
} frame;

static atomic_int attempts, references;
static long starts[8];

static void run_flaky(void *data)
{
    frame *call = data;
    ck_assert_str_eq(call->text, "fresh");
    call->text[0] = '!';
    starts[attempts % COUNT_OF(starts)] = clock_elapsed();
    call->result = async_attempt();
    attempts++;
    if (call->succeeds_at < 0)
        async_fail_permanently(9, "hopeless");
    else if (call->result != call->succeeds_at)
        async_fail(call->result, "attempt %d", call->result);
}

static void release(void *data)
{
    (void)data;
    references--;
}

static async_abi_executor one = {.name = "one",
                                 .settings =
                                     (const async_abi_setting[]){{"core", "1"}, {"queue", "0"}},
                                 .setting_count = 2};
static async_abi_policies policy = {.name = "flaky",
                                    .retries = true,
                                    .numbers = {.attempts = 4, .backoff = 100, .max_backoff = 300}};
static const async_abi_function flaky = {
    .name = "flaky",
    .executor = &one,
    .frame_size = sizeof(frame),
    .frame_align = _Alignof(frame),
    .copies = true,
    .run = run_flaky,
    .release = release,
    .result = {offsetof(frame, result), sizeof(int), ASYNC_VALUE_INTEGER, NULL},
    .policies = &policy};

static void pack(async_abi_builder *builder, const char *text, int succeeds_at)
{
    frame *call = async_abi_begin(builder, &flaky, NULL);
    *call = (frame){NULL, async_abi_copy_string(builder, text), succeeds_at, 0};
    references++;
}

static async_future *flaky_async(int succeeds_at)
{
    async_abi_builder builder;
    pack(&builder, "fresh", succeeds_at);
    return async_abi_submit(&builder, NULL);
}

static async_executor *set_up(void)
{
    clock_freeze();
    record_errors();
    async_abi_add_executor(&one, one.settings, one.setting_count);
    return NULL; /* it is the only one, and so the default */
}

/* Returns when attempt `number` has failed, and its pause is timed. */
static void await_pause(int number)
{
    EVENTUALLY(attempts == number);
    assert_outcome(async_executor_drain(NULL, ASYNC_FOREVER), ASYNC_OK);
}

TEST(attempts_get_fresh_copies_and_back_off_exponentially_up_to_the_maximum)
{
    set_up();
    static const long least[] = {100, 200, 200}, most[] = {150, 300, 300};
    async_future *future = flaky_async(4);
    for (int i = 0; i < 3; i++) {
        await_pause(i + 1);
        long due = clock_await_timer();
        ck_assert_int_ge(due - starts[i], least[i]);
        ck_assert_int_le(due - starts[i], most[i]);
        clock_advance(due - clock_elapsed());
    }
    ck_assert_int_eq(finish_with_int(future), 4);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(error_count() == 0 && references == 0);
}

TEST(calls_that_fail_together_come_back_apart)
{
    set_up();
    policy.numbers = (async_abi_numbers){.attempts = 2, .backoff = 100000, .max_backoff = 1000000};
    for (int i = 1; i <= 20; i++) {
        async_release(flaky_async(2));
        await_pause(i);
    }
    long first = clock_await_timer();
    clock_advance(first);
    ck_assert_int_gt(clock_await_timer(), first);
}

TEST(only_the_last_failure_reaches_the_handler)
{
    set_up();
    policy.numbers.backoff = 0;
    async_abi_builder builder;
    pack(&builder, "fresh", 0);
    async_abi_submit(&builder, ASYNC_ABI_POST);
    assert_outcome(async_last_status(), ASYNC_OK);
    EVENTUALLY(error_count() > 0);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(error_count() == 1 && attempts == 4 && references == 0);
    ck_assert_str_eq(error_number(0)->message, "attempt 4");
}

TEST(a_permanent_failure_is_not_retried)
{
    set_up();
    assert_outcome(finish(flaky_async(-1)), ASYNC_FAILED);
    ck_assert_int_eq(attempts, 1);
}

TEST(a_pause_holds_no_worker_and_the_next_attempt_needs_no_room)
{
    async_executor *pool = set_up();
    async_future *future = flaky_async(2);
    await_pause(1);
    static job holder;
    async_release(occupy(pool, &holder));
    clock_advance(150);
    EVENTUALLY(stats_of(pool).over_limit == 1);
    gate_open(&holder.may_end);
    ck_assert_int_eq(finish_with_int(future), 2);
}

static async_future *fail_with_ballast(async_executor *executor, long long size)
{
    static const char ballast[20000];
    async_abi_builder builder;
    pack(&builder, "fresh", 0);
    async_abi_copy_chars(&builder, ballast, size);
    async_future *future = async_abi_submit(&builder, &(async_options){.executor = executor});
    async_executor_drain(executor, ASYNC_FOREVER);
    return future;
}

TEST_LOOP(calls_that_are_held_for_a_retry_count_against_queue_bytes, 6)
{
    enum { LIMIT = 64 << 10, SMALLEST_CALL = 64 };
    static async_future *held[LIMIT / SMALLEST_CALL];
    const int sizes[] = {0, 1000, 20000}, size = sizes[_i % 3];
    set_up();
    async_executor *executor =
        create("p", _i < 3 ? "core=2 reject=abort queue_bytes=64KiB"
                           : "core=1 queue=1 reject=abort queue_bytes=64KiB");
    int count = 0;
    while (!async_is_done(held[count] = fail_with_ballast(executor, size)))
        ck_assert_int_lt(++count, LIMIT / (size + SMALLEST_CALL) + (size > 0));
    assert_outcome(finish(held[count]), ASYNC_REJECTED);
    ck_assert_int_gt(count, 0);

    for (int i = 0; i < count; i++)
        ck_assert(async_cancel(held[i], false) && finish(held[i]) == ASYNC_CANCELLED);
    async_future *later = fail_with_ballast(executor, size);
    ck_assert(async_cancel(later, false) && finish(later) == ASYNC_CANCELLED);
}

TEST(a_cancel_ends_the_retries)
{
    set_up();
    async_future *future = flaky_async(2);
    await_pause(1);
    ck_assert(async_cancel(future, false));
    assert_outcome(finish(future), ASYNC_CANCELLED);
    clock_advance(1000);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(attempts == 1 && references == 0 && error_count() == 0);
}

TEST(a_deadline_ends_the_retries)
{
    set_up();
    async_future *future = flaky_async(2);
    await_pause(1);
    assert_outcome(async_set_deadline(future, 50), ASYNC_OK);
    clock_advance(50);
    assert_outcome(finish(future), ASYNC_TIMEOUT);
    EVENTUALLY(references == 0);
    ck_assert_int_eq(attempts, 1);
}

TEST(shutdown_ends_a_pending_retry_with_its_last_error)
{
    set_up();
    async_future *future = flaky_async(2);
    await_pause(1);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(async_error_of(future)->message, "attempt 1");
    async_release(future);
    assert_outcome(finish(flaky_async(1)), ASYNC_REJECTED);
    ck_assert_int_eq(references, 0);
}

/* An alarm that stalls between leaving the timer and ringing, until shutdown waits for it. */
static struct {
    void (*ring)(timer_alarm *alarm);
    gate is_due, may_ring;
} stalled;

static void ring_late(timer_alarm *alarm)
{
    gate_open(&stalled.is_due);
    gate_pass(&stalled.may_ring);
    stalled.ring(alarm);
}

void real_timer_catch_up(void) __asm__("__real_timer_catch_up");
void fake_timer_catch_up(void) __asm__("__wrap_timer_catch_up");

void fake_timer_catch_up(void)
{
    gate_open(&stalled.may_ring);
    real_timer_catch_up();
}

static void expect_last_error(void *unused)
{
    (void)unused;
    ck_assert_int_eq(error_count(), 1);
    ck_assert_str_eq(error_number(0)->message, "attempt 1");
}

/* The alarm has the call's last reference, and an unread error is told only when that goes. */
TEST(shutdown_tells_the_error_of_a_retry_whose_alarm_is_too_late_to_cancel)
{
    set_up();
    async_future *future = flaky_async(2);
    await_pause(1);
    timer_alarm *alarm = &call_policy_of(future)->release->alarm;
    stalled.ring = alarm->ring;
    alarm->ring = ring_late;
    async_release(future);
    clock_advance(150);
    gate_pass(&stalled.is_due);
    async_on_shutdown(expect_last_error, NULL);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(attempts == 1 && references == 0);
}

static async_future *wait_for_flaky(void *context)
{
    (void)context;
    return ASYNC_RESULT(finish_with_int(flaky_async(3)));
}

TEST(a_worker_that_waits_runs_every_attempt_on_its_own_pool)
{
    async_executor *pool = set_up();
    policy.numbers.backoff = 0;
    for (int i = 0; i < 300; i++) {
        async_future *waiting = async_supply(pool, wait_for_flaky, NULL, NULL);
        AS_TIME_PASSES(async_is_done(waiting)); /* an attempt that it misses takes a search */
        ck_assert_int_eq(finish_with_int(waiting), 3);
    }
}

TEST(cancels_that_race_with_attempts_leave_nothing_behind)
{
    set_up();
    policy.numbers.backoff = 0;
    for (int i = 0; i < 3000; i++) {
        async_future *future = flaky_async(4);
        for (int turn = 0; turn < i % 20; turn++)
            sched_yield();
        async_cancel(future, i % 2);
        finish(future);
    }
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(references == 0 && error_count() == 0);
}

TEST(each_attempt_has_one_arrow_in_the_trace)
{
    setenv("ASYNC_TRACE", "trace", true);
    policy.numbers.backoff = 0;
    set_up();
    ck_assert_int_eq(finish_with_int(flaky_async(3)), 3);
    ck_assert_str_eq(run_ok("grep -c flow_out trace; grep -c flow_in trace").out, "3\n3\n");
}

static gate may_return;
static async_future *returned;

static void return_a_future_late(void *data)
{
    attempts++;
    gate_pass(&may_return);
    *(async_future **)data = async_retain(returned);
}

static const async_abi_function late = {.name = "late",
                                        .executor = &one,
                                        .frame_size = sizeof(void *),
                                        .frame_align = _Alignof(void *),
                                        .returns_future = true,
                                        .run = return_a_future_late,
                                        .policies = &policy};

TEST(a_deadline_during_an_attempt_cancels_the_future_that_it_returns)
{
    set_up();
    async_promise *promise = async_promise_new(&returned);
    async_abi_builder builder;
    async_abi_begin(&builder, &late, NULL);
    async_future *future = async_abi_submit(&builder, NULL);
    EVENTUALLY(attempts == 1);
    assert_outcome(async_set_deadline(future, 50), ASYNC_OK);
    clock_advance(50);
    assert_outcome(finish(future), ASYNC_TIMEOUT);
    gate_open(&may_return);
    assert_outcome(finish(returned), ASYNC_CANCELLED);
    async_promise_release(promise);
}

/* ---- In a parallel loop ---- */

static gate helper_has_run[3];

static void run_part(const void *data, unsigned long long from, unsigned long long to, void *result,
                     const async_abi_signals *signals)
{
    (void)data, (void)from, (void)to, (void)result, (void)signals;
    gate *has_run = &helper_has_run[attempts];
    if (async_parallel_slot() == 0) {
        gate_pass(has_run);
        return;
    }
    if (attempts == 0)
        async_snooze(0);
    else if (async_attempt() == 1)
        async_fail(1, "not yet");
    gate_open(has_run);
}

static void run_loop(void *data)
{
    static const async_abi_loop loop = {{ASYNC_ABI_HELPER("loop")}, run_part, NULL, 0, 0};
    async_abi_run_loop(&loop, data, 2, NULL, NULL);
    attempts++;
}

TEST(a_loops_body_knows_the_attempt_of_its_caller_and_can_snooze_it)
{
    static const async_abi_function looping = {
        .name = "looping", .frame_align = 1, .run = run_loop, .policies = &policy};
    setenv("ASYNC_PARALLEL_CORE", "2", true);
    policy.numbers = (async_abi_numbers){.attempts = 2};
    async_abi_builder builder;
    async_abi_begin(&builder, &looping, NULL);
    assert_outcome(finish(async_abi_submit(&builder, NULL)), ASYNC_OK);
    ck_assert_int_eq(attempts, 3);
}
