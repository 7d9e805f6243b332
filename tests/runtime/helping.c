/* A worker that waits for a call on its own pool. */
#include "runtime/fixture.h"

static async_executor *pool;

static async_future *fibonacci(void *argument)
{
    int n = *(int *)argument;
    if (n < 2)
        return ASYNC_RESULT(n);
    int smaller[] = {n - 1, n - 2};
    async_future *a = async_supply(pool, fibonacci, &smaller[0], NULL);
    async_future *b = async_supply(pool, fibonacci, &smaller[1], NULL);
    return ASYNC_RESULT(finish_with_int(b) + finish_with_int(a));
}

static const char *const shapes[] = {
    "core=1",   "core=1 queue=0", "core=3", "core=2 max=3 queue=1", "kind=thread_per_task max=2",
    "kind=loop"};

TEST_LOOP(recursion_through_futures_ends, COUNT_OF(shapes))
{
    pool = create("p", shapes[_i]);
    serve_if_loop(pool);
    ck_assert_int_eq(finish_with_int(async_supply(pool, fibonacci, &(int){11}, NULL)), 89);
}

static async_future *supply_by_another_call(void *context)
{
    return async_supply(pool, supply_42, context, NULL);
}

static async_future *pass_on(async_future *source, void *context)
{
    (void)context;
    return async_retain(source);
}

static async_future *wait_through_chains(void *other_pool)
{
    async_future *forwarded = async_supply(other_pool, supply_by_another_call, NULL, NULL);
    async_future *staged = async_then_in(forwarded, pool, pass_on, NULL);
    async_future *inputs[] = {staged, async_supply(pool, supply_42, NULL, NULL)};
    assert_outcome(finish(async_all(inputs, 2)), ASYNC_OK);

    async_future *racer = async_supply(pool, supply_42, NULL, NULL);
    int sum = finish_with_int(async_any(&racer, 1)) + finish_with_int(racer);
    sum += finish_with_int(forwarded) + finish_with_int(inputs[0]) + finish_with_int(inputs[1]);
    return ASYNC_RESULT(sum);
}

TEST_LOOP(a_wait_finds_the_call_behind_returned_futures_stages_all_and_any, 2)
{
    pool = create("p", "core=1");
    async_executor *other = _i ? create("other", "core=1") : pool;
    for (int i = 0; i < 200; i++)
        ck_assert_int_eq(finish_with_int(async_supply(pool, wait_through_chains, other, NULL)),
                         210);
}

static void complete(void *promise)
{
    async_promise_complete(promise, NULL);
    async_promise_release(promise);
}

/* All inputs but one are a promise, which that one completes. */
static void wait_for_all_around(void *place)
{
    enum { INPUTS = 3 };
    int at = *(int *)place;
    async_future *inputs[INPUTS], *first;
    async_promise *promise = async_promise_new(&first);
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = i == at ? async_submit(pool, complete, promise, NULL) : async_retain(first);
    async_future *inner = async_all(inputs, INPUTS);
    assert_outcome(finish(async_all((async_future *[]){first, inner}, 2)), ASYNC_OK);
    for (int i = 0; i < INPUTS; i++)
        async_release(inputs[i]);
    async_release(first);
    async_release(inner);
}

TEST_LOOP(a_waiter_runs_any_input_of_all, COUNT_OF(shapes))
{
    clock_freeze(); /* so that no search comes to its help */
    pool = create("p", shapes[_i]);
    serve_if_loop(pool);
    for (int place = 0; place < 3; place++)
        assert_outcome(finish(async_submit(pool, wait_for_all_around, &place, NULL)), ASYNC_OK);
}

static void sleep_for_ever(void *unused)
{
    (void)unused;
    async_sleep(ASYNC_FOREVER);
}

static async_future *race_a_sleeper(void *place)
{
    int at = *(int *)place;
    async_future *inputs[2];
    for (int i = 0; i < 2; i++)
        inputs[i] = i == at ? async_submit(pool, sleep_for_ever, NULL, NULL)
                            : async_supply(pool, supply_42, NULL, NULL);
    int winner = finish_with_int(async_any(inputs, 2));
    async_cancel(inputs[at], true);
    finish(inputs[0]), finish(inputs[1]);
    return ASYNC_RESULT(winner);
}

static const char *const roomy_shapes[] = {"core=3", "core=3 prestart=true", "core=16",
                                           "core=1 max=8 queue=0", "kind=thread_per_task"};

TEST_LOOP(a_waiter_runs_no_input_of_any_that_another_thread_could_take, COUNT_OF(roomy_shapes))
{
    pool = create("p", roomy_shapes[_i]);
    for (int round = 0; round < 40; round++)
        ck_assert_int_eq(
            finish_with_int(async_supply(pool, race_a_sleeper, &(int){round % 2}, NULL)), 42);
}

static void wait_with_a_limit(void *story)
{
    async_future *future = async_submit(pool, note, story, NULL);
    assert_outcome(async_wait_for(future, 1), ASYNC_TIMEOUT);
    async_release(future);
}

TEST(a_timed_wait_runs_nothing)
{
    pool = create("p", "core=1");
    static job story;
    assert_outcome(finish(async_submit(pool, wait_with_a_limit, &story, NULL)), ASYNC_OK);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(story.runs, 1);
}

static job outer;

static void wait_for_a_call(void *story)
{
    note(&outer);
    assert_outcome(finish(async_submit(pool, note, story, NULL)), ASYNC_OK);
}

/* Such a pool has no deques. */
TEST(a_free_worker_gets_a_call_from_the_shared_queue)
{
    pool = create("p", "core=2 prestart=true reject=discard_oldest");
    static job story;
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    assert_outcome(finish(async_submit(pool, wait_for_a_call, &story, NULL)), ASYNC_OK);
    ck_assert_str_ne(story.thread, outer.thread);
}

static async_future *descend(void *argument)
{
    int *levels = argument;
    if (--*levels == 0)
        return ASYNC_RESULT(0);
    return ASYNC_RESULT(1 + finish_with_int(async_supply(pool, descend, levels, NULL)));
}

TEST(a_call_that_its_waiter_runs_frees_its_slot)
{
    pool = create("p", "core=1 queue=1 reject=abort");
    ck_assert_int_eq(finish_with_int(async_supply(pool, descend, &(int){10}, NULL)), 9);
}

static async_future *wait_for_value(void *future)
{
    note(&outer);
    return ASYNC_RESULT(finish_with_int(future));
}

static async_future *hold_then_supply(void *holder)
{
    hold(holder);
    return ASYNC_RESULT(42);
}

TEST_LOOP(a_stage_gets_into_the_full_pool_whose_worker_waits_for_it, 2)
{
    pool = create("p", "core=1 queue=0");
    static job holder;
    async_future *inputs[2];
    async_promise *never = async_promise_new(&inputs[0]);
    inputs[1] = async_supply(create("other", "core=1"), hold_then_supply, &holder, NULL);
    /* The second time, it is the middle of a longer chain that changes. */
    async_future *source = _i ? async_any(inputs, 2) : async_retain(inputs[1]);
    async_future *staged = async_then_in(source, pool, pass_on, NULL);
    async_future *last = _i ? async_then(staged, pass_on, NULL) : async_retain(staged);
    async_future *waiting = async_supply(pool, wait_for_value, last, NULL);
    gate_pass(&outer.started);
    gate_open(&holder.may_end);
    ck_assert_int_eq(finish_with_int(waiting), 42);

    ck_assert(async_promise_complete(never, NULL));
    async_promise_release(never);
    async_future *held[] = {inputs[0], inputs[1], source, staged};
    for (int i = 0; i < COUNT_OF(held); i++)
        async_release(held[i]);
}

static void wait_behind_a_deadline(void *story)
{
    async_future *future = async_submit(pool, note, story, discard);
    assert_outcome(async_set_deadline(future, 1), ASYNC_OK);
    assert_outcome(finish(future), ASYNC_TIMEOUT);
}

TEST(a_wait_behind_a_deadline_runs_nothing)
{
    pool = create("p", "core=1");
    static job story;
    assert_outcome(finish(async_submit(pool, wait_behind_a_deadline, &story, NULL)), ASYNC_OK);
    ck_assert_int_eq(story.runs, 0);
}
