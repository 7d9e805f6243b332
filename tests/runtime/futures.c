/* One future: waiting, values, failure and cancelling. */
#include "runtime/fixture.h"

TEST(f1_a_pending_future_times_out_and_is_unchanged)
{
    static job holder;
    async_future *future = occupy(NULL, &holder);
    ck_assert(!async_is_done(future) && !async_is_cancelled(future));
    ck_assert_ptr_null(async_error_of(future));
    assert_outcome(async_wait_for(future, 0), ASYNC_TIMEOUT);
    assert_outcome(async_wait_for(future, 1), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(finish(future), ASYNC_OK);
}

TEST(f2_a_value_can_be_read_again_and_not_cancelled)
{
    async_future *future = async_supply(NULL, supply_42, NULL, NULL);
    ck_assert_int_eq(finish_with_int(async_retain(future)), 42);
    ck_assert(async_is_done(future) && !async_cancel(future, true) && !async_is_cancelled(future));
    ck_assert_int_eq(finish_with_int(future), 42);
}

TEST(f3_u2_a_failure_that_is_read_goes_only_to_the_future)
{
    record_errors();
    async_future *future = async_submit(NULL, fail_with_7, NULL, NULL);
    assert_outcome(async_wait(future), ASYNC_FAILED);
    ck_assert_int_eq(async_error_of(future)->code, 7);
    ck_assert_str_eq(async_error_of(future)->message, "no luck");
    ck_assert(!async_cancel(future, true) && !async_is_cancelled(future));
    async_release(future);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(error_count(), 0);
}

TEST(u2_a_failure_that_nobody_reads_is_reported_at_release)
{
    record_errors();
    async_future *future = async_submit(NULL, fail_with_7, NULL, NULL);
    assert_outcome(async_executor_drain(NULL, ASYNC_FOREVER), ASYNC_OK);
    ck_assert_int_eq(error_count(), 0);
    async_release(future);
    ck_assert_int_eq(error_number(0)->code, 7);
}

static void failing_handler(const async_error *error, void *context)
{
    (void)context;
    async_fail(1, "handler broke on %d", error->code);
}

TEST(u3_u4_a_worker_survives_a_failing_task_and_a_failing_handler)
{
    capture_stderr();
    async_set_error_handler(failing_handler, NULL);
    async_executor *pool = create("p", "core=1");
    static job next;
    assert_outcome(async_execute(pool, fail_with_7, NULL, NULL), ASYNC_OK);
    assert_outcome(finish(async_submit(pool, note, &next, NULL)), ASYNC_OK);
    ck_assert_str_eq(next.thread, "p-1");
    ck_assert_str_eq(captured_stderr(), "asyncrt: failed (code 1): handler broke on 7\n");
}

TEST(get_refuses_another_size_or_kind)
{
    typedef struct {
        int only;
    } wrapped;
    async_future *future = ASYNC_RESULT(42);
    long long wider = -1;
    float real = -1;
    wrapped aggregate = {-1};
    assert_outcome(async_get(future, &wider), ASYNC_WRONG_TYPE);
    assert_outcome(async_get(future, &real), ASYNC_WRONG_TYPE);
    assert_outcome(async_get(future, &aggregate), ASYNC_WRONG_TYPE);
    ck_assert(wider == -1 && aggregate.only == -1);
    ck_assert_int_eq(finish_with_int(future), 42);

    future = ASYNC_RESULT((wrapped){5});
    assert_outcome(async_get(future, &aggregate), ASYNC_OK);
    ck_assert_int_eq(aggregate.only, 5);
    async_release(future);
}

static void fail_twice_and_catch(void *context)
{
    (void)context;
    ck_assert_ptr_null(async_catch());
    async_fail(1, "first");
    async_fail(2, "second");
    ck_assert_str_eq(async_catch()->message, "first");
    ck_assert_ptr_null(async_catch());
}

TEST(the_first_failure_sticks_until_it_is_caught)
{
    assert_outcome(finish(async_submit(NULL, fail_twice_and_catch, NULL, NULL)), ASYNC_OK);
}

static void run_failure_inline(void *executor)
{
    assert_outcome(finish(async_submit(executor, fail_with_7, NULL, NULL)), ASYNC_FAILED);
}

TEST(a_call_on_a_borrowed_thread_has_its_own_failure)
{
    async_executor *here = create("here", "kind=inline");
    assert_outcome(finish(async_submit(NULL, run_failure_inline, here, NULL)), ASYNC_OK);
}

/* ---- Cancelling ---- */

TEST(f4_f6_a_cancelled_call_never_runs_and_frees_its_slot)
{
    record_errors();
    async_executor *pool = create("p", "core=1 queue=1 reject=abort");
    static job holder, cancelled, next;
    async_future *busy = occupy(pool, &holder);
    async_future *future = async_submit(pool, note, &cancelled, discard);
    ck_assert(async_cancel(future, false));
    ck_assert(!async_cancel(future, false));
    ck_assert(async_is_done(future) && async_is_cancelled(future));
    ck_assert_int_eq(cancelled.discards, 1);
    async_release(future);

    future = async_submit(pool, note, &next, NULL);
    gate_open(&holder.may_end);
    assert_outcome(finish(future), ASYNC_OK);
    ck_assert(cancelled.runs == 0 && error_count() == 0);
    async_release(busy);
}

TEST(f5_a_running_call_is_interrupted_and_ends_when_its_body_returns)
{
    static job sleeper;
    async_future *future = async_submit(NULL, sleep_then_hold, &sleeper, NULL);
    gate_pass(&sleeper.started);
    ck_assert(async_cancel(future, true));
    ck_assert(async_is_cancelled(future) && !async_is_done(future));
    assert_outcome(async_wait_for(future, 0), ASYNC_TIMEOUT);
    gate_open(&sleeper.may_end);
    assert_outcome(finish(future), ASYNC_CANCELLED);
}

static async_future *hold_uninterrupted(void *context)
{
    hold(context);
    ck_assert(!async_interrupted());
    return ASYNC_RESULT(1);
}

TEST(f5_a_plain_cancel_does_not_interrupt_but_discards_the_result)
{
    static job holder;
    async_future *future = async_supply(NULL, hold_uninterrupted, &holder, NULL);
    gate_pass(&holder.started);
    ck_assert(async_cancel(future, false));
    gate_open(&holder.may_end);
    int value = 0;
    assert_outcome(async_get(future, &value), ASYNC_CANCELLED);
    ck_assert_int_eq(value, 0);
    async_release(future);
}

static void sleep_5s(void *context)
{
    (void)context;
    assert_outcome(async_sleep(5000), ASYNC_OK);
}

TEST(a_sleep_lasts_its_time)
{
    clock_freeze();
    async_future *future = async_submit(NULL, sleep_5s, NULL, NULL);
    clock_await_sleeper(5000);
    clock_advance(5000);
    assert_outcome(finish(future), ASYNC_OK);
}

TEST(a_cancel_and_a_worker_never_both_get_a_call)
{
    enum { CALLS = 20000 };
    static job jobs[CALLS];
    async_executor *pool = create("p", "core=2");
    for (int i = 0; i < CALLS; i++) {
        async_future *future = async_submit(pool, note, &jobs[i], discard);
        bool cancelled = async_cancel(future, i % 2);
        if (cancelled != (finish(future) == ASYNC_CANCELLED) ||
            jobs[i].runs + jobs[i].discards != 1)
            ck_abort_msg("call %d: %d runs, %d discards", i, jobs[i].runs, jobs[i].discards);
    }
    assert_outcome(async_executor_destroy(pool), ASYNC_OK);
}

/* ---- A body that returns a future ---- */

static async_future *return_context(void *inner)
{
    return inner;
}

TEST(a6_the_outer_future_follows_the_inner_without_holding_the_worker)
{
    async_executor *pool = create("p", "core=1");
    async_future *inner;
    async_promise *promise = async_promise_new(&inner);
    async_future *outer = async_supply(pool, return_context, inner, NULL);
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_OK);
    ck_assert(!async_is_done(outer));
    ck_assert(async_promise_complete(promise, ASYNC_RESULT(5)));
    async_promise_release(promise);
    ck_assert_int_eq(finish_with_int(outer), 5);
}

TEST(a6_a_null_future_is_success_with_a_null_value)
{
    async_future *outer = async_supply(NULL, return_context, NULL, NULL);
    const char *text = "unset";
    assert_outcome(async_get(outer, &text), ASYNC_OK);
    ck_assert_ptr_null(text);
    async_release(outer);
}

TEST(a_returned_failure_names_the_outer_call_and_is_reported_once)
{
    record_errors();
    async_executor *pool = create("p", "core=1");
    async_release(async_supply(pool, return_context, async_failed(3, "bad %d", 1), NULL));
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(error_count(), 1);
    ck_assert_str_eq(error_number(0)->message, "bad 1");
    ck_assert_str_eq(error_number(0)->function, "task");
    ck_assert_str_eq(error_number(0)->executor, "p");
}

static job outer_job;

static async_future *hold_then_return(void *inner)
{
    hold(&outer_job);
    (void)async_interrupted(); /* noticing the cancel must not keep it from the inner call */
    return inner;
}

TEST_LOOP(a_cancel_passes_to_the_inner_future_before_or_after_the_body_returns, 2)
{
    async_executor *pool = create("p", "core=1");
    static job sleeper;
    gate_open(&sleeper.may_end);
    async_future *inner = async_submit(NULL, sleep_then_hold, &sleeper, NULL);
    async_future *outer = async_supply(pool, hold_then_return, async_retain(inner), NULL);
    gate_pass(&sleeper.started);
    gate_pass(&outer_job.started);
    if (_i == 1) {
        gate_open(&outer_job.may_end);
        assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    }
    ck_assert(async_cancel(outer, true));
    gate_open(&outer_job.may_end);
    assert_outcome(finish(outer), ASYNC_CANCELLED);
    assert_outcome(finish(inner), ASYNC_CANCELLED);
}

static async_future *count_down(void *context)
{
    int *left = context;
    return --*left == 0 ? ASYNC_RESULT(99) : async_supply(NULL, count_down, left, NULL);
}

TEST(a_very_long_chain_of_returned_futures_needs_no_deep_stack)
{
    int left = 200000;
    ck_assert_int_eq(finish_with_int(async_supply(NULL, count_down, &left, NULL)), 99);
}

/* ---- Promises ---- */

TEST(f7_the_first_completion_of_a_promise_wins)
{
    async_future *future;
    async_promise *promise = async_promise_new(&future);
    ck_assert(async_promise_complete(promise, ASYNC_RESULT(1)));
    ck_assert(!async_promise_complete(promise, ASYNC_RESULT(2)));
    ck_assert(!async_cancel(future, true));
    ck_assert_int_eq(finish_with_int(future), 1);
    async_promise_release(promise);

    promise = async_promise_new(&future);
    ck_assert(async_cancel(future, false));
    ck_assert(!async_promise_complete(promise, NULL));
    assert_outcome(finish(future), ASYNC_CANCELLED);
    async_promise_release(promise);
}

TEST(a_promise_that_is_given_up_fails_its_future)
{
    async_future *future;
    async_promise_release(async_promise_new(&future));
    assert_contains(async_error_of(future)->message, "promise was released");
    async_release(future);
}

static void wait_for_promise(void *future)
{
    note(&outer_job);
    assert_outcome(async_wait(future), ASYNC_INTERRUPTED);
}

TEST(an_interrupt_ends_a_wait_for_a_promise)
{
    async_future *never;
    async_promise *promise = async_promise_new(&never);
    async_future *waiter = async_submit(NULL, wait_for_promise, never, NULL);
    gate_pass(&outer_job.started);
    ck_assert(async_cancel(waiter, true));
    assert_outcome(finish(waiter), ASYNC_CANCELLED);
    ck_assert(async_promise_complete(promise, NULL));
    async_promise_release(promise);
    async_release(never);
}

static async_future *cancel_it(void *future)
{
    return ASYNC_RESULT((int)async_cancel(future, false));
}

TEST(a_completion_and_a_cancel_never_both_win)
{
    async_executor *pool = create("p", "core=1");
    int winners = 0;
    for (int i = 0; i < 20000; i++) {
        async_future *future;
        async_promise *promise = async_promise_new(&future);
        async_future *cancelling = async_supply(pool, cancel_it, future, NULL);
        for (volatile int spin = 0; spin < i % 500; spin++)
            continue;
        bool completed = async_promise_complete(promise, ASYNC_RESULT(1));
        winners +=
            completed != finish_with_int(cancelling) && completed == (finish(future) == ASYNC_OK);
        async_promise_release(promise);
    }
    ck_assert_int_eq(winners, 20000);
}
