/* Calls that a worker makes on its own pool, which go to its deque. */
#include "executor/room.h"
#include "runtime/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHILDREN = 5 };

static async_executor *pool;
static job parent, other, children[CHILDREN];
static async_future *futures[CHILDREN];

/* Leaves one of two workers free. */
static void begin_with_one_busy(const char *text)
{
    pool = create("p", format_text("core=2 prestart=true %s", text));
    async_release(occupy(pool, &other));
}

static void make_children(void *then_hold)
{
    for (int i = 0; i < CHILDREN; i++)
        futures[i] = async_submit(pool, note, &children[i], discard);
    (then_hold ? hold : note)(&parent);
}

/* Both workers are then held, and the children lie in one's deque. */
static void begin_with_children(const char *text)
{
    begin_with_one_busy(text);
    async_execute(pool, make_children, &parent, NULL);
    gate_pass(&parent.started);
}

static void end_holds(void)
{
    gate_open(&parent.may_end);
    gate_open(&other.may_end);
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    for (int i = 0; i < CHILDREN; i++)
        async_release(futures[i]);
}

TEST(calls_that_make_no_more_start_in_order)
{
    begin_with_one_busy("");
    assert_outcome(finish(async_submit(pool, make_children, NULL, NULL)), ASYNC_OK);
    for (int i = 0; i < CHILDREN; i++) {
        assert_outcome(async_wait(futures[i]), ASYNC_OK);
        ck_assert_int_eq(children[i].order, parent.order + 1 + i);
    }
    end_holds();
}

TEST(another_worker_takes_the_calls_of_one_that_is_blocked)
{
    begin_with_children("");
    gate_open(&other.may_end);
    for (int i = 0; i < CHILDREN; i++) {
        assert_outcome(async_wait(futures[i]), ASYNC_OK);
        ck_assert_str_eq(children[i].thread, other.thread);
    }
    end_holds();
}

TEST(the_counters_the_dump_and_a_cancel_see_them)
{
    begin_with_children("");
    ck_assert(stats_of(pool).queued == CHILDREN && stats_of(pool).submitted == CHILDREN + 2);
    capture_stderr();
    async_dump(STDERR_FILENO);
    assert_contains(captured_stderr(), "queued 5,");
    assert_contains(captured_stderr(), "  queued: task for");

    ck_assert(async_cancel(futures[2], false) && async_withdraw(futures[0]));
    assert_outcome(async_set_deadline(futures[4], 0), ASYNC_OK);
    assert_outcome(async_wait(futures[4]), ASYNC_TIMEOUT);
    ck_assert_uint_eq(stats_of(pool).queued, 2);
    end_holds();
    for (int i = 0; i < CHILDREN; i++)
        ck_assert(children[i].runs == i % 2 && children[i].discards == 1 - i % 2);
    ck_assert(stats_of(pool).cancelled == 3 && stats_of(pool).completed == 4);
}

TEST(the_limit_is_exact_although_a_deque_has_borrowed_places)
{
    record_errors();
    begin_with_children("queue=100 reject=abort");
    int accepted = 0;
    while (async_execute(pool, nothing, NULL, NULL) == ASYNC_OK)
        accepted++;
    ck_assert_int_eq(accepted, 100 - CHILDREN);
    end_holds();
}

static void fill_the_queue(void *accepted)
{
    while (async_execute(pool, nothing, NULL, NULL) == ASYNC_OK)
        ++*(int *)accepted;
}

TEST(a_worker_meets_the_limit_and_the_policy_too)
{
    record_errors();
    begin_with_one_busy("queue=1000 reject=abort");
    int accepted = 0;
    assert_outcome(finish(async_submit(pool, fill_the_queue, &accepted, NULL)), ASYNC_OK);
    ck_assert(accepted == 1000 && stats_of(pool).rejected == 1);
    end_holds();
}

static void *shut_down(void *unused)
{
    assert_outcome(async_shutdown(), ASYNC_OK);
    return unused;
}

TEST(shutdown_without_wait_cancels_them)
{
    record_errors();
    begin_with_children("wait=false");
    pthread_t closer = start_thread(shut_down, NULL);
    for (int i = 0; i < CHILDREN; i++)
        assert_outcome(async_wait(futures[i]), ASYNC_CANCELLED);
    end_holds();
    join_thread(closer);
}

static void make_children_and_exit(void *unused)
{
    make_children(unused);
    pthread_exit(NULL);
}

TEST(they_outlast_the_worker_that_made_them)
{
    record_errors();
    begin_with_one_busy("");
    assert_outcome(finish(async_submit(pool, make_children_and_exit, NULL, NULL)), ASYNC_FAILED);
    for (int i = 0; i < CHILDREN; i++)
        assert_outcome(async_wait(futures[i]), ASYNC_OK);
    end_holds();
}

/* ---- Fairness ---- */

static atomic_bool may_stop;

/* Makes as many more as `copies` points to, until it may stop. */
static void go_on(void *copies)
{
    for (int i = 0; i < *(int *)copies && !may_stop && stats_of(pool).queued < 1000; i++)
        async_execute(pool, go_on, copies, NULL);
}

static void bury_children(void *copies)
{
    make_children(NULL);
    go_on(copies);
}

TEST_LOOP(calls_that_go_on_for_ever_starve_no_older_outside_or_blocked_workers_call, 2)
{
    static int copies;
    static job outside;
    copies = 1 + _i;
    begin_with_one_busy("");
    assert_outcome(finish(async_submit(pool, bury_children, &copies, NULL)), ASYNC_OK);
    for (int i = 0; i < CHILDREN; i++)
        assert_outcome(finish(futures[i]), ASYNC_OK);
    assert_outcome(finish(async_submit(pool, note, &outside, NULL)), ASYNC_OK);

    gate_open(&other.may_end);
    parent = (job){0};
    async_execute(pool, make_children, &parent, NULL);
    gate_pass(&parent.started);
    for (int i = 0; i < CHILDREN; i++)
        assert_outcome(async_wait(futures[i]), ASYNC_OK);
    may_stop = true;
    end_holds();
}

static void poll_again(void *unused)
{
    if (!may_stop)
        async_execute(pool, poll_again, unused, NULL);
}

static void begin_polling(void *unused)
{
    for (int i = 0; i < 12; i++)
        poll_again(unused);
    note(&parent);
}

static const char *const tight_pools[] = {"core=1 queue=0", "core=1 queue=3", "core=3 queue=2",
                                          "core=1 max=4 queue=1", "kind=thread_per_task max=2"};

TEST_LOOP(calls_that_keep_a_pool_over_its_limit_keep_no_caller_out, COUNT_OF(tight_pools))
{
    pool = create("p", tight_pools[_i]);
    async_execute(pool, begin_polling, NULL, NULL);
    gate_pass(&parent.started);
    for (int i = 0; i < 20; i++)
        assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_OK);
    may_stop = true;
}

enum { BATCH = 5000 };

static atomic_long steps, steps_at_first, steps_at_last;
static char endless[64];

static void explore(void *level)
{
    if (++steps == 1000) /* while the batch is made */
        hold(&other);
    for (int i = 0; i < 2 && level != &endless[sizeof endless - 1] && !may_stop; i++)
        async_execute(pool, explore, (char *)level + 1, NULL);
}

static void note_steps(void *unused)
{
    static int count; /* one worker runs them all */
    if (++count == 1)
        steps_at_first = steps;
    if (count == BATCH)
        steps_at_last = steps;
    (void)unused;
}

static void make_a_batch(void)
{
    gate_pass(&other.started);
    for (int i = 0; i < BATCH; i++)
        async_execute(pool, note_steps, NULL, NULL);
    gate_open(&other.may_end);
}

static void block_after_a_batch(void *makes_it)
{
    note(&parent);
    if (makes_it)
        make_a_batch();
    gate_pass(&parent.may_end);
}

/* They are a blocked worker's, or come from outside. */
TEST_LOOP(small_calls_keep_their_share_beside_an_endless_tree, 2)
{
    pool = create("p", "core=2");
    async_execute(pool, block_after_a_batch, _i == 0 ? &parent : NULL, NULL);
    gate_pass(&parent.started);
    async_execute(pool, explore, endless, NULL);
    if (_i == 1)
        make_a_batch();
    EVENTUALLY(steps_at_last > 0);
    may_stop = true;
    ck_assert_int_le(steps_at_last - steps_at_first, 50L * BATCH);
    end_holds();
}

static atomic_int starts;

static void go_round(void *own_starts)
{
    ++*(int *)own_starts;
    if (++starts < 20 * 100)
        async_execute(pool, go_round, own_starts, NULL);
}

static void begin_rounds(void *all_starts)
{
    for (int i = 0; i < 100; i++)
        async_execute(pool, go_round, (int *)all_starts + i, NULL);
}

TEST(calls_that_each_make_one_more_take_turns)
{
    static int all_starts[100];
    clock_freeze();
    begin_with_one_busy("");
    async_execute(pool, begin_rounds, all_starts, NULL);
    EVENTUALLY(stats_of(pool).completed == 1 + 20 * 100 + 99);
    for (int i = 0; i < 100; i++)
        ck_assert_int_ge(all_starts[i], 20);
    end_holds();
}

static void wait_for(void *earlier)
{
    assert_outcome(finish(earlier), ASYNC_OK);
}

static void make_a_chain(void *last)
{
    async_future *link = async_submit(pool, nothing, NULL, NULL);
    for (int i = 0; i < 5000; i++)
        link = async_submit(pool, wait_for, link, NULL);
    *(async_future **)last = link;
}

static void make_a_chain_before_others(void *last)
{
    async_execute(pool, make_a_chain, last, NULL);
    make_children(NULL);
}

TEST(calls_that_each_wait_for_the_one_before_need_no_deep_stack)
{
    static async_future *last;
    begin_with_one_busy("stack=256KiB");
    async_execute(pool, make_a_chain_before_others, &last, NULL);
    EVENTUALLY(stats_of(pool).completed == 2 + CHILDREN + 5001);
    assert_outcome(finish(last), ASYNC_OK);
    end_holds();
}

static atomic_size_t most_queued;

static void branch(void *depth)
{
    size_t queued = stats_of(pool).queued;
    most_queued = queued > most_queued ? queued : most_queued;
    for (int i = 0; i < 2 && *(char *)depth; i++)
        async_execute(pool, branch, (char *)depth + 1, NULL);
}

TEST(a_tree_of_calls_keeps_only_a_path_queued)
{
    static char levels[] = "............";
    clock_freeze();
    begin_with_one_busy("");
    async_execute(pool, branch, levels, NULL);
    EVENTUALLY(stats_of(pool).completed == (2U << strlen(levels)) - 1);
    ck_assert_uint_le(most_queued, 2 * strlen(levels));
    end_holds();
}

/* ---- Waiting ---- */

static void wait_for_the_middle_child(void *unused)
{
    make_children(unused);
    assert_outcome(async_wait(futures[2]), ASYNC_OK);
    for (int i = 0; i < CHILDREN; i++)
        ck_assert_int_eq(children[i].runs, i == 2);
}

TEST(a_waiter_takes_back_the_call_that_it_waits_for_and_no_other)
{
    begin_with_one_busy("");
    assert_outcome(finish(async_submit(pool, wait_for_the_middle_child, NULL, NULL)), ASYNC_OK);
    ck_assert_str_eq(children[2].thread, parent.thread);
    end_holds();
}

static job needed, unrelated;

static void divide_again(void *unused)
{
    (void)unused;
    note(&other);
    async_future *unawaited = async_submit(pool, note, &unrelated, NULL);
    async_group *parts = async_group_begin(NULL);
    async_group_add(parts, async_submit(pool, note, &needed, NULL));
    gate_pass(&needed.started); /* only the waiter can run it */
    ck_assert_int_eq(unrelated.runs, 0);
    async_release(unawaited);
    ck_assert_int_eq(async_group_end(parts), ASYNC_OK);
}

static void divide(void *unused)
{
    (void)unused;
    note(&parent);
    async_future *half = async_submit(pool, divide_again, NULL, NULL);
    gate_pass(&other.started);
    assert_outcome(finish(half), ASYNC_OK);
}

TEST(a_waiter_runs_only_the_members_of_the_awaited_calls_groups)
{
    setenv("ASYNC_TASK_CORE", "2", true);
    setenv("ASYNC_TASK_PRESTART", "true", true);
    assert_outcome(finish(async_submit(pool, divide, NULL, NULL)), ASYNC_OK);
    ck_assert_str_eq(needed.thread, parent.thread);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(unrelated.runs, 1);
}
