/* Callbacks, stages, all, any and deadlines. */
#include "runtime/fixture.h"

#include <errno.h>
#include <stdlib.h>

static void note_callback(async_future *future, void *context)
{
    ck_assert(async_is_done(future));
    note(context);
}

static async_future *add_one(async_future *source, void *context)
{
    if (context)
        note(context);
    return ASYNC_RESULT(finish_with_int(async_retain(source)) + 1);
}

static async_future *failing_stage(async_future *source, void *context)
{
    (void)source;
    fail_with_7(context);
    return NULL;
}

typedef struct {
    async_promise *promise;
    async_future *future;
} pending;

static pending new_pending(void)
{
    pending made;
    made.promise = async_promise_new(&made.future);
    return made;
}

/* Completes it and lets go of both ends. */
static void settle(pending which, async_future *outcome)
{
    ck_assert(async_promise_complete(which.promise, outcome));
    async_promise_release(which.promise);
    async_release(which.future);
}

TEST(c1_a_callback_runs_on_the_thread_that_ends_the_call_and_holds_a_reference)
{
    static job holder, callback;
    async_future *future = occupy(create("p", "core=1"), &holder);
    async_on_done(future, note_callback, &callback);
    async_release(future);
    ck_assert_int_eq(callback.runs, 0);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(callback.thread, "p-1");
}

TEST(c1_c2_a_callback_runs_on_the_canceller_or_at_once)
{
    static job before, after;
    pending source = new_pending();
    async_on_done(source.future, note_callback, &before);
    ck_assert(async_cancel(source.future, false));
    async_on_done(source.future, note_callback, &after);
    ck_assert_str_eq(before.thread, async_thread_name());
    ck_assert_str_eq(after.thread, async_thread_name());
    async_promise_release(source.promise);
    async_release(source.future);
}

TEST(c3_a_callback_runs_on_the_chosen_executor_even_if_it_is_full)
{
    async_executor *pool = create("chosen", "core=1 queue=0 reject=abort");
    static job holder, chosen, on_default;
    async_future *busy = occupy(pool, &holder);
    async_future *done = ASYNC_RESULT(1);
    async_on_done_in(done, pool, note_callback, &chosen);
    async_on_done_in(done, NULL, note_callback, &on_default);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_str_eq(chosen.thread, "chosen-1");
    ck_assert_str_eq(on_default.thread, "task-1");
    async_release(done);
    async_release(busy);
}

TEST(a_callback_runs_once_although_its_executor_is_gone)
{
    record_errors();
    async_executor *pool = create("p", "");
    static job callback;
    pending source = new_pending();
    async_on_done_in(source.future, pool, note_callback, &callback);
    assert_outcome(async_executor_destroy(pool), ASYNC_OK);
    settle(source, NULL);
    ck_assert(callback.runs == 1 && error_count() == 0);
}

static void failing_callback(async_future *future, void *context)
{
    (void)future;
    fail_with_7(context);
}

TEST(a_failing_callback_is_reported_and_leaves_the_future_alone)
{
    record_errors();
    async_future *done = ASYNC_RESULT(1);
    async_on_done(done, failing_callback, NULL);
    ck_assert_int_eq(error_number(0)->code, 7);
    ck_assert_int_eq(finish_with_int(done), 1);
}

TEST(c4_values_flow_through_stages_on_their_executors)
{
    static job stage;
    pending source = new_pending();
    async_future *first = async_then(source.future, add_one, NULL);
    async_future *second = async_then_in(first, create("p", "core=1"), add_one, &stage);
    settle(source, ASYNC_RESULT(1));
    ck_assert_int_eq(finish_with_int(second), 3);
    ck_assert_int_eq(finish_with_int(first), 2);
    ck_assert_str_eq(stage.thread, "p-1");
}

TEST(c4_a_failure_skips_later_stages_and_leaves_earlier_ones_alone)
{
    record_errors();
    static job skipped;
    async_future *source = ASYNC_RESULT(1);
    async_future *failing = async_then(source, failing_stage, NULL);
    async_future *last = async_then(failing, add_one, &skipped);
    async_release(failing);
    ck_assert_int_eq(async_error_of(last)->code, 7);
    async_release(last);
    ck_assert_int_eq(finish_with_int(source), 1);
    ck_assert(skipped.runs == 0 && error_count() == 0);
}

TEST(c4_cancelling_fails_dependents_and_spares_the_source)
{
    static job skipped;
    pending source = new_pending();
    async_future *middle = async_then(source.future, add_one, &skipped);
    async_future *last = async_then(middle, add_one, &skipped);
    ck_assert(async_cancel(middle, true));
    ck_assert(!async_is_cancelled(last) && !async_is_done(source.future));
    ck_assert_int_eq(async_error_of(last)->code, ECANCELED);
    settle(source, ASYNC_RESULT(1));
    assert_outcome(finish(last), ASYNC_FAILED);
    assert_outcome(finish(middle), ASYNC_CANCELLED);
    ck_assert_int_eq(skipped.runs, 0);
}

TEST(a_very_long_chain_of_stages_needs_no_deep_stack)
{
    pending source = new_pending();
    async_future *last = async_retain(source.future);
    for (int i = 0; i < 200000; i++) {
        async_future *next = async_then(last, add_one, NULL);
        async_release(last);
        last = next;
    }
    settle(source, ASYNC_RESULT(0));
    ck_assert_int_eq(finish_with_int(last), 200000);
}

TEST(c5_all_waits_for_every_input_and_takes_the_first_error_in_order)
{
    record_errors();
    pending a = new_pending(), b = new_pending(), c = new_pending();
    async_future *all = async_all((async_future *[]){a.future, b.future, c.future}, 3);
    settle(b, async_failed(2, "earlier in time"));
    settle(a, async_failed(1, "earlier in order"));
    ck_assert(!async_is_done(all));
    settle(c, NULL);
    ck_assert_int_eq(async_error_of(all)->code, 1);
    async_release(all);
    ck_assert_int_eq(error_count(), 1); /* the other failure is not lost */
    ck_assert_int_eq(error_number(0)->code, 2);
}

TEST(c5_all_has_no_value_and_cancels_no_input)
{
    assert_outcome(finish(async_all(NULL, 0)), ASYNC_OK);
    pending input = new_pending();
    async_future *cancelled = async_all(&input.future, 1);
    async_future *all = async_all(&input.future, 1);
    ck_assert(async_cancel(cancelled, true));
    assert_outcome(finish(cancelled), ASYNC_CANCELLED);
    settle(input, ASYNC_RESULT(1));
    int value;
    assert_outcome(async_get(all, &value), ASYNC_WRONG_TYPE);
    assert_outcome(finish(all), ASYNC_OK);
}

TEST_LOOP(c6_any_takes_the_first_outcome_and_the_others_go_on, 2)
{
    pending slow = new_pending(), fast = new_pending();
    async_future *any = async_any((async_future *[]){slow.future, fast.future}, 2);
    settle(fast, _i ? async_failed(1, "first") : ASYNC_RESULT(5));
    if (_i)
        assert_outcome(finish(any), ASYNC_FAILED);
    else
        ck_assert_int_eq(finish_with_int(any), 5);
    settle(slow, NULL);
}

TEST(c6_any_of_nothing_is_refused)
{
    assert_outcome(finish(async_any(NULL, 0)), ASYNC_INVALID);
}

TEST(races_between_inputs_end_once)
{
    async_executor *pool = create("p", "core=2");
    int sum = 0;
    for (int i = 0; i < 5000; i++) {
        async_future *inputs[3];
        for (int k = 0; k < 3; k++)
            inputs[k] = async_supply(pool, supply_42, NULL, NULL);
        async_future *any = async_any(inputs, 3);
        async_future *all = async_all(inputs, 3);
        for (int k = 0; k < 3; k++)
            async_release(inputs[k]);
        sum += finish_with_int(any) + (int)finish(all);
    }
    ck_assert_int_eq(sum, 5000 * 42);
}

/* ---- Deadlines ---- */

TEST(c7_a_deadline_ends_the_future_skips_a_queued_body_and_spares_a_running_one)
{
    clock_freeze();
    async_executor *pool = create("p", "core=1");
    static job holder, queued, callback;
    async_future *running = occupy(pool, &holder);
    async_future *waiting = async_submit(pool, note, &queued, discard);
    async_on_done(running, note_callback, &callback);
    assert_outcome(async_set_deadline(running, 200), ASYNC_OK);
    assert_outcome(async_set_deadline(waiting, 100), ASYNC_OK);

    clock_advance(100);
    assert_outcome(finish(waiting), ASYNC_TIMEOUT);
    clock_await_sleeper(200);
    ck_assert(!async_is_done(running));
    clock_advance(100);
    assert_outcome(finish(running), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(queued.runs == 0 && queued.discards == 1);
    assert_contains(callback.thread, "async-timeout-");
}

TEST(a_deadline_that_is_met_changes_nothing)
{
    clock_freeze();
    pending source = new_pending();
    async_future *future = async_retain(source.future);
    assert_outcome(async_set_deadline(future, 100), ASYNC_OK);
    settle(source, ASYNC_RESULT(1));
    clock_advance(100);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(finish_with_int(future), 1);
}

static void blocking_callback(async_future *future, void *context)
{
    assert_outcome(async_wait(future), ASYNC_TIMEOUT);
    hold(context);
}

TEST(a_blocked_callback_delays_no_other_deadline)
{
    static job blocked;
    pending first = new_pending(), second = new_pending();
    async_on_done(first.future, blocking_callback, &blocked);
    assert_outcome(async_set_deadline(first.future, 0), ASYNC_OK);
    gate_pass(&blocked.started);
    assert_outcome(async_set_deadline(second.future, 0), ASYNC_OK);
    assert_outcome(finish(second.future), ASYNC_TIMEOUT);
    gate_open(&blocked.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    async_release(first.future);
    async_promise_release(first.promise);
    async_promise_release(second.promise);
}

TEST(a_deadline_does_not_pass_for_a_cancel_while_the_body_runs)
{
    static job holder;
    async_future *future = occupy(NULL, &holder);
    ck_assert(async_cancel(future, false));
    assert_outcome(async_set_deadline(future, 0), ASYNC_OK);
    assert_outcome(finish(future), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
}

TEST(c7_a_deadline_skips_a_queued_stage)
{
    async_executor *pool = create("p", "core=1");
    static job holder, stage;
    async_release(occupy(pool, &holder));
    async_future *source = ASYNC_RESULT(1);
    async_future *staged = async_then_in(source, pool, add_one, &stage);
    assert_outcome(async_set_deadline(staged, 0), ASYNC_OK);
    assert_outcome(finish(staged), ASYNC_TIMEOUT);
    EVENTUALLY(stats_of(pool).queued == 0);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(stage.runs, 0);
    async_release(source);
}

static void hold_callback(async_future *future, void *context)
{
    (void)future;
    hold(context);
}

static async_future *stage_at_the_door;

static async_reject_policy call_off_the_stage(const async_error *rejection, void *by_deadline)
{
    (void)rejection;
    if (by_deadline)
        ck_assert(async_set_deadline(stage_at_the_door, 0) == ASYNC_OK &&
                  async_wait(stage_at_the_door) == ASYNC_TIMEOUT);
    else
        ck_assert(async_cancel(stage_at_the_door, false));
    return ASYNC_BLOCK;
}

TEST_LOOP(a_stage_can_be_called_off_while_it_is_being_admitted, 2)
{
    static job holder, stage;
    async_executor_config config = settings("core=1 queue=0");
    config.on_reject = call_off_the_stage;
    config.context = _i ? &stage : NULL;
    async_executor *pool = create_with("p", config);
    async_future *busy = occupy(pool, &holder);
    pending source = new_pending();
    stage_at_the_door = async_then_in(source.future, pool, add_one, &stage);
    settle(source, ASYNC_RESULT(1));
    ck_assert_uint_eq(stats_of(pool).queued, 0);
    assert_outcome(finish(stage_at_the_door), _i ? ASYNC_TIMEOUT : ASYNC_CANCELLED);
    gate_open(&holder.may_end);
    ck_assert(finish(busy) == ASYNC_OK && async_shutdown() == ASYNC_OK && stage.runs == 0);
}

static pending returned_late;

static async_future *hold_then_return(async_future *source, void *holder)
{
    (void)source;
    hold(holder);
    return async_retain(returned_late.future);
}

TEST(a_deadline_cancels_what_a_running_stage_returns_afterwards)
{
    static job holder;
    returned_late = new_pending();
    async_future *done = ASYNC_RESULT(1);
    async_future *stage = async_then_in(done, NULL, hold_then_return, &holder);
    gate_pass(&holder.started);
    async_set_deadline(stage, 0);
    assert_outcome(finish(stage), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(finish(returned_late.future), ASYNC_CANCELLED);
    async_promise_release(returned_late.promise);
    async_release(done);
}

static async_future *race_a_stage(void *pool)
{
    pending never = new_pending();
    async_future *inputs[] = {async_then_in(never.future, pool, add_one, NULL),
                              async_supply(pool, supply_42, NULL, NULL)};
    int first = finish_with_int(async_any(inputs, 2));
    async_cancel(inputs[0], false);
    settle(never, ASYNC_RESULT(0));
    async_release(inputs[0]);
    async_release(inputs[1]);
    return ASYNC_RESULT(first);
}

TEST(the_only_worker_can_wait_for_a_race_with_a_stage_that_has_not_begun)
{
    async_executor *pool = create("p", "core=1");
    ck_assert_int_eq(finish_with_int(async_supply(pool, race_a_stage, pool, NULL)), 42);
}

static void exit_with_5(const async_error *error, void *context)
{
    (void)error, (void)context;
    exit(5);
}

static void fail_unread_in_a_chain(void)
{
    async_set_error_handler(exit_with_5, NULL);
    finish(async_submit(NULL, nothing, NULL, NULL));
    pending source = new_pending();
    async_future *first = async_then(source.future, failing_stage, NULL);
    async_release(async_then(first, add_one, NULL));
    async_release(first);
    settle(source, NULL);
}

TEST(the_handler_may_exit_for_a_stage_that_is_gone_by_then)
{
    ck_assert_int_eq(exit_status_of(fail_unread_in_a_chain), 5);
}

TEST(a_pool_grows_rather_than_hand_a_call_to_a_worker_that_is_in_a_callback)
{
    async_executor *pool = create("p", "core=1 max=2 queue=0");
    static job holder, callback;
    async_future *first = occupy(pool, &holder);
    async_on_done(first, hold_callback, &callback);
    gate_open(&holder.may_end);
    gate_pass(&callback.started);
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_OK);
    gate_open(&callback.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    async_release(first);
}
