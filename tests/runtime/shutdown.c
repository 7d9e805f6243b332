/* Shutting down, destroying and draining. */
#include "runtime/fixture.h"

#include <string.h>

static atomic_int shutdown_status = -1;

static void *shut_down(void *unused)
{
    shutdown_status = (int)async_shutdown();
    return unused;
}

/* Returns once outside callers are refused. */
static pthread_t begin_shutdown(void)
{
    async_executor *probe = create("probe", "kind=inline");
    pthread_t closer = start_thread(shut_down, NULL);
    EVENTUALLY(finish(async_submit(probe, nothing, NULL, NULL)) == ASYNC_REJECTED);
    return closer;
}

TEST(d1_d4_without_wait_running_calls_are_interrupted_and_queued_ones_cancelled)
{
    record_errors();
    async_executor *pool = create("p", "core=1 wait=false");
    static job running, queued;
    gate_open(&running.may_end);
    assert_outcome(async_execute(pool, sleep_then_hold, &running, NULL), ASYNC_OK);
    assert_outcome(async_execute(pool, note, &queued, discard), ASYNC_OK);
    async_future *future = async_submit(pool, note, &queued, discard);
    gate_pass(&running.started);
    assert_outcome(async_shutdown(), ASYNC_OK);

    ck_assert(async_is_cancelled(future));
    assert_outcome(finish(future), ASYNC_CANCELLED);
    ck_assert(queued.runs == 0 && queued.discards == 2 && error_count() == 2);
    ck_assert_uint_eq(1U << error_number(0)->status | 1U << error_number(1)->status,
                      1U << ASYNC_INTERRUPTED | 1U << ASYNC_CANCELLED);
}

TEST(d2_with_wait_calls_finish_and_then_the_hooks_run_newest_first)
{
    async_executor *pool = create("p", "core=1");
    static job running, queued, hooks[3];
    async_future *first = occupy(pool, &running);
    assert_outcome(async_execute(pool, note, &queued, NULL), ASYNC_OK);
    async_on_shutdown(note, &hooks[0]);
    async_on_shutdown(note, &hooks[1]);
    pthread_t closer = begin_shutdown();
    ck_assert_int_eq(shutdown_status, -1);
    gate_open(&running.may_end);
    join_thread(closer);

    assert_outcome(finish(first), ASYNC_OK);
    async_on_shutdown(note, &hooks[2]);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(queued.order == 2 && hooks[1].order == 3 && hooks[0].order == 4);
    ck_assert(hooks[2].order == 5 && hooks[0].runs == 1 && stats_of(pool).threads == 0);
}

TEST(d3_when_await_runs_out_shutdown_names_what_is_left_and_touches_nothing)
{
    clock_freeze();
    record_errors();
    async_executor *pool = create("p", "core=1 await=2s");
    static job running, queued, hook;
    async_future *first = occupy(pool, &running);
    async_future *second = async_submit(pool, note, &queued, NULL);
    async_on_shutdown(note, &hook);
    pthread_t closer = start_thread(shut_down, NULL);
    clock_await_sleeper(2000);
    clock_advance(2000);
    join_thread(closer);
    assert_outcome((async_status)shutdown_status, ASYNC_TIMEOUT);
    ck_assert_str_eq(error_number(0)->message, "'await' ran out with 1 running (task), 1 queued");
    ck_assert_int_eq(hook.runs, 0);

    gate_open(&running.may_end);
    assert_outcome(finish(first), ASYNC_OK);
    assert_outcome(finish(second), ASYNC_OK);
    EVENTUALLY(async_shutdown() == ASYNC_OK);
    ck_assert(hook.runs == 1 && error_count() == 1);
}

TEST(await_has_run_out_although_the_call_ends_while_another_executor_drains)
{
    clock_freeze();
    record_errors();
    static job late, slow;
    async_executor *hasty = create("hasty", "core=1 await=1s");
    async_release(occupy(hasty, &late));
    async_release(occupy(create("patient", "core=1"), &slow));
    pthread_t closer = start_thread(shut_down, NULL);
    clock_await_sleeper(1000);
    clock_advance(1000);
    EVENTUALLY(error_count() == 1);
    gate_open(&late.may_end);
    assert_outcome(async_executor_drain(hasty, ASYNC_FOREVER), ASYNC_OK);
    gate_open(&slow.may_end);
    join_thread(closer);
    assert_outcome((async_status)shutdown_status, ASYNC_TIMEOUT);
}

TEST(a_long_drain_says_once_what_it_waits_for)
{
    clock_freeze();
    capture_stderr();
    static job running;
    async_release(occupy(create("p", "core=1"), &running));
    pthread_t closer = start_thread(shut_down, NULL);
    clock_await_sleeper(3000);
    clock_advance(3000);
    EVENTUALLY(strchr(captured_stderr(), '\n'));
    clock_advance(60000);
    gate_open(&running.may_end);
    join_thread(closer);
    ck_assert_str_eq(captured_stderr(),
                     "asyncrt: waiting for executor 'p': 1 running (task), 0 queued\n");
}

static async_executor *ring[3];
static atomic_int hops_left = 3000;

static void hop(void *context)
{
    int left = --hops_left;
    if (left > 0)
        async_execute(ring[left % 3], hop, context, NULL);
}

TEST(calls_may_still_make_calls_while_all_executors_drain)
{
    for (int i = 0; i < 3; i++)
        ring[i] = create(format_text("p%d", i), i ? "core=1" : "kind=thread_per_task");
    assert_outcome(async_execute(ring[0], hop, NULL, NULL), ASYNC_OK);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(hops_left, 0);
}

static job behind;

static void shut_down_from_task(void *holder)
{
    hold(holder);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(behind.runs, 1);
}

static void wait_for(void *future)
{
    assert_outcome(finish(future), ASYNC_OK);
}

TEST(shutdown_from_a_task_waits_neither_for_it_nor_for_those_that_wait_for_it)
{
    async_executor *pool = create("p", "core=1");
    async_executor *other = create("other", "core=1");
    static job holder;
    async_future *closing = async_submit(pool, shut_down_from_task, &holder, NULL);
    async_future *waiting = async_submit(other, wait_for, closing, NULL);
    assert_outcome(async_execute(pool, note, &behind, NULL), ASYNC_OK);
    gate_open(&holder.may_end);
    assert_outcome(finish(waiting), ASYNC_OK);
}

TEST(destroying_one_pool_finishes_its_calls_and_leaves_another_working)
{
    async_executor *doomed = create("doomed", "core=2");
    async_executor *other = create("other", "core=1");
    static job holder;
    async_future *busy = occupy(other, &holder);
    async_future *futures[100];
    for (int i = 0; i < 100; i++)
        futures[i] = async_supply(doomed, supply_42, NULL, NULL);
    assert_outcome(async_executor_destroy(doomed), ASYNC_OK);
    for (int i = 0; i < 100; i++) {
        ck_assert(async_is_done(futures[i]) && !async_cancel(futures[i], true));
        ck_assert_int_eq(finish_with_int(futures[i]), 42);
    }
    gate_open(&holder.may_end);
    assert_outcome(finish(busy), ASYNC_OK);
    ck_assert_int_eq(finish_with_int(async_supply(other, supply_42, NULL, NULL)), 42);
}

TEST(a_destroy_that_times_out_can_be_repeated)
{
    record_errors();
    async_executor *pool = create("p", "core=1 await=0s");
    static job holder;
    async_release(occupy(pool, &holder));
    assert_outcome(async_executor_destroy(pool), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    assert_outcome(async_executor_destroy(pool), ASYNC_OK);
}

static void wait_for_own_pool(void *pool)
{
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_INVALID);
    assert_outcome(async_executor_destroy(pool), ASYNC_INVALID);
}

TEST(a_drain_waits_until_idle_and_the_executor_goes_on)
{
    record_errors();
    async_executor *pool = create("p", "core=1");
    static job holder, queued;
    async_release(occupy(pool, &holder));
    assert_outcome(async_execute(pool, note, &queued, NULL), ASYNC_OK);
    assert_outcome(async_executor_drain(pool, 1), ASYNC_TIMEOUT);
    gate_open(&holder.may_end);
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    ck_assert_int_eq(queued.runs, 1);
    assert_outcome(finish(async_submit(pool, wait_for_own_pool, pool, NULL)), ASYNC_OK);
}

TEST(stop_hooks_get_their_time_although_another_executor_drained_for_long)
{
    clock_freeze();
    static job stop_hook, slow;
    async_executor_config config = settings("core=1 prestart=true await=100ms");
    config.on_thread_stop = hold;
    config.context = &stop_hook;
    assert_outcome(async_executor_drain(create_with("quick", config), ASYNC_FOREVER), ASYNC_OK);
    async_release(occupy(create("slow", "core=1"), &slow));
    pthread_t closer = start_thread(shut_down, NULL);
    clock_await_sleeper(3000);
    clock_advance(1000);
    gate_open(&slow.may_end);
    gate_pass(&stop_hook.started);
    clock_await_sleeper(3000);
    gate_open(&stop_hook.may_end);
    join_thread(closer);
    assert_outcome((async_status)shutdown_status, ASYNC_OK);
}
