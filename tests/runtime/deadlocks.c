/* Waits that cross executors, promises and callbacks: all end, and only a true circle fails. */
#include "runtime/fixture.h"

#include <asyncrt_test.h>

static async_executor *near, *far;

static void wait_for(void *future)
{
    assert_outcome(async_wait(future), ASYNC_OK);
}

/* For a test that runs `count` times on threads, and then as often in the test mode. */
static int choose_mode(int round, int count)
{
    if (round >= count)
        assert_outcome(async_test_begin(), ASYNC_OK);
    return round % count;
}

static async_future *pass_on(async_future *source, void *context)
{
    (void)context;
    return async_retain(source);
}

/* ---- There and back ---- */

static const char *const pairs[][2] = {
    {"core=1", "core=1"},
    {"core=1", "core=5"},
    {"core=1", "core=3 prestart=true"},
    {"core=2", "core=2"},
    {"core=1 queue=0", "core=1 queue=0"},
    {"core=1 max=2 queue=1", "core=2 queue=1"},
    {"core=1", "kind=thread_per_task"},
    {"kind=thread_per_task max=1", "core=2"},
    {"kind=loop", "core=2"},
};

static void create_pair(int number)
{
    near = create("near", pairs[number][0]);
    far = create("far", pairs[number][1]);
    serve_if_loop(near);
}

typedef enum { DIRECTLY, THROUGH_A_STAGE, THROUGH_ALL, THROUGH_ANY, IN_A_CALLBACK, WAYS } way;

static way chosen_way;

static void wait_in_callback(async_future *ended, void *future)
{
    (void)ended;
    wait_for(future);
}

static int wait_in_the_chosen_way(async_future *future)
{
    if (chosen_way == THROUGH_A_STAGE)
        assert_outcome(finish(async_then(future, pass_on, NULL)), ASYNC_OK);
    if (chosen_way == THROUGH_ALL || chosen_way == THROUGH_ANY)
        assert_outcome(finish((chosen_way == THROUGH_ALL ? async_all : async_any)(&future, 1)),
                       ASYNC_OK);
    if (chosen_way == IN_A_CALLBACK) {
        async_future *trigger;
        async_promise *promise = async_promise_new(&trigger);
        async_on_done(trigger, wait_in_callback, future);
        async_promise_complete(promise, NULL);
        async_promise_release(promise);
        async_release(trigger);
    }
    return finish_with_int(future);
}

/* Each letter is a hop: 'n' and 'f' wait for a call on that executor, and 'N' and 'F' return it. */
static async_future *follow_route(void *route)
{
    char *hop = route;
    if (!*hop)
        return ASYNC_RESULT(0);
    async_future *rest =
        async_supply(*hop == 'n' || *hop == 'N' ? near : far, follow_route, hop + 1, NULL);
    return *hop == 'N' || *hop == 'F' ? rest : ASYNC_RESULT(1 + wait_in_the_chosen_way(rest));
}

TEST_LOOP(calls_that_go_to_another_executor_and_back_end_every_time, 2 * COUNT_OF(pairs))
{
    static struct {
        char hops[8];
        int waits;
    } routes[] = {{"fn", 2}, {"fN", 1}, {"fnfn", 4}, {"fFnFn", 3}};
    create_pair(choose_mode(_i, COUNT_OF(pairs)));
    for (chosen_way = 0; chosen_way < WAYS; chosen_way++) {
        async_future *requests[COUNT_OF(routes)];
        for (int i = 0; i < COUNT_OF(routes); i++) /* alone, and then all at once */
            ck_assert_int_eq(
                finish_with_int(async_supply(near, follow_route, routes[i].hops, NULL)),
                routes[i].waits);
        for (int i = 0; i < COUNT_OF(routes); i++)
            requests[i] = async_supply(near, follow_route, routes[i].hops, NULL);
        for (int i = 0; i < COUNT_OF(routes); i++)
            ck_assert_int_eq(finish_with_int(requests[i]), routes[i].waits);
    }
}

static async_executor *tiers[3];

static void ask_next_tier(void *tier)
{
    async_executor **next = (async_executor **)tier + 1;
    if (next < tiers + COUNT_OF(tiers) &&
        finish(async_submit(*next, ask_next_tier, next, NULL)) != ASYNC_OK)
        async_fail(1, "the wait failed");
}

/* The search runs on the timer, so it cannot while the clock stands still. */
TEST(many_threads_that_wait_in_one_direction_need_no_search)
{
    clock_freeze();
    for (int i = 0; i < COUNT_OF(tiers); i++)
        tiers[i] = create(format_text("tier%d", i), i < 2 ? "core=64 stack=256KiB" : "core=2");
    for (int i = 0; i < 500; i++)
        async_execute(tiers[0], ask_next_tier, tiers, NULL);
    assert_outcome(async_executor_drain(tiers[0], ASYNC_FOREVER), ASYNC_OK);
    ck_assert_uint_eq(stats_of(tiers[0]).completed, 500);
}

/* ---- Which thread runs the call that is needed ---- */

enum { MOST_FRONTS = 4 };

static async_future *fronts[MOST_FRONTS];
static job front_jobs[MOST_FRONTS], back_jobs[MOST_FRONTS];

/* On top of an earlier front, this could never end. */
static void wait_for_earlier_front(void *front)
{
    if (front != fronts)
        wait_for(((async_future **)front)[-1]);
}

static void go_back(void *front)
{
    hold(&back_jobs[(async_future **)front - fronts]);
    assert_outcome(finish(async_submit(near, wait_for_earlier_front, front, NULL)), ASYNC_OK);
}

static void go_far(void *front)
{
    hold(&front_jobs[(async_future **)front - fronts]);
    assert_outcome(finish(async_submit(far, go_back, front, NULL)), ASYNC_OK);
}

TEST_LOOP(no_call_runs_on_top_of_one_that_it_will_wait_for, 2 * (MOST_FRONTS - 1))
{
    int count = 2 + _i / 2;
    clock_freeze(); /* so that the search sees them all at once */
    near = create("near", format_text("core=%d", count));
    far = create("far", format_text("core=%d", count));
    for (int i = 0; i < count; i++) {
        fronts[i] = async_submit(near, go_far, &fronts[i], NULL);
        gate_open(&front_jobs[i].may_end);
        gate_pass(&back_jobs[i].started);
    }
    for (int i = 0; i < count; i++) {
        gate_open(&back_jobs[_i % 2 ? count - 1 - i : i].may_end);
        EVENTUALLY(waiting_tasks() == count + i + 1);
    }
    AS_TIME_PASSES(stats_of(near).completed == 2U * (unsigned)count);
    for (int i = 0; i < count; i++)
        assert_outcome(finish(fronts[i]), ASYNC_OK);
}

static void complete(void *promise)
{
    async_promise_complete(promise, NULL);
    async_promise_release(promise);
}

static void load_then_complete(void *promise)
{
    static char route[] = "fn";
    ck_assert_int_eq(finish_with_int(follow_route(route)), 2);
    complete(promise);
}

TEST_LOOP(threads_that_wait_for_a_promise_count_as_waiting, 2 * 3)
{
    const int sizes[] = {1, 2, 9}, others = sizes[choose_mode(_i, 3)];
    near = create("near", format_text("core=%d", others + 1));
    far = create("far", "core=1");
    async_future *loaded;
    async_promise *promise = async_promise_new(&loaded);
    for (int i = 0; i < others; i++)
        async_execute(near, wait_for, loaded, NULL);
    assert_outcome(finish(async_submit(near, load_then_complete, promise, NULL)), ASYNC_OK);
    assert_outcome(async_executor_drain(near, ASYNC_FOREVER), ASYNC_OK);
    async_release(loaded);
}

static void wait_for_queued_completer(void *unused)
{
    (void)unused;
    async_future *reply;
    async_promise *promise = async_promise_new(&reply);
    async_future *inputs[] = {reply, async_submit(near, complete, promise, NULL)};
    assert_outcome(finish(async_any(inputs, 2)), ASYNC_OK);
    ck_assert(finish(inputs[0]) == ASYNC_OK && finish(inputs[1]) == ASYNC_OK);
}

static void race_on_the_far_side(void *unused)
{
    assert_outcome(finish(async_submit(far, wait_for_queued_completer, unused, NULL)), ASYNC_OK);
}

TEST_LOOP(a_race_whose_only_runner_is_queued_behind_a_waiter_ends, 2 * COUNT_OF(pairs))
{
    create_pair(choose_mode(_i, COUNT_OF(pairs)));
    assert_outcome(finish(async_submit(near, wait_for_queued_completer, NULL, NULL)), ASYNC_OK);
    assert_outcome(finish(async_submit(near, race_on_the_far_side, NULL, NULL)), ASYNC_OK);
}

/* ---- Spare threads ---- */

static atomic_int progressing;
static atomic_bool have_overlapped;

static void make_progress(void)
{
    have_overlapped |= ++progressing > 1;
    for (int i = 0; i < 20; i++)
        sched_yield();
    progressing--;
}

static void wait_then_progress(void *future)
{
    make_progress();
    wait_for(future);
    make_progress();
}

/* The waiters could go on from the moment that the promise is complete. */
static void complete_in_the_middle(void *promise)
{
    have_overlapped |= ++progressing > 1;
    complete(promise);
    for (int i = 0; i < 2000; i++)
        sched_yield();
    progressing--;
}

static void wait_through_far(void *future)
{
    assert_outcome(finish(async_submit(far, wait_for, future, NULL)), ASYNC_OK);
}

TEST_LOOP(a_spare_thread_never_lets_a_pool_of_one_run_two_bodies_at_once, 3)
{
    const int waiters = 1 + _i;
    clock_freeze();
    near = create("near", "core=1");
    far = create("far", "core=1");
    async_future *awaited, *calls[4];
    async_promise *promise = async_promise_new(&awaited);
    for (int i = 0; i < waiters; i++)
        calls[i] = async_submit(near, wait_then_progress, awaited, NULL);
    calls[waiters] = async_submit(near, complete_in_the_middle, promise, NULL);
    async_future *all = async_all(calls, (size_t)waiters + 1);
    async_future *needing = async_submit(create("third", "core=1"), wait_through_far, all, NULL);
    AS_TIME_PASSES(async_is_done(needing));
    assert_outcome(finish(needing), ASYNC_OK);
    ck_assert(!have_overlapped);
    ck_assert_uint_eq(stats_of(near).peak_threads, 1);
    for (int i = 0; i <= waiters; i++)
        async_release(calls[i]);
    async_release(all);
    async_release(awaited);
}

/* ---- Callbacks ---- */

static gate has_reported;

static void wait_then_report(async_future *source, void *last)
{
    wait_in_callback(source, last);
    gate_open(&has_reported);
}

/* The source is a call or a promise; the callback comes before or after the stages. */
TEST_LOOP(a_callback_may_wait_for_a_chain_that_starts_at_the_same_future, 2 * 2 * 3)
{
    const int lengths[] = {1, 2, 50}, length = lengths[_i % 3];
    bool is_promise = _i / 3 % 2, comes_first = _i / 6;
    static job holder;
    async_future *source, *last, *end_of_chain;
    async_promise *promise = is_promise ? async_promise_new(&source) : NULL;
    if (!is_promise)
        source = occupy(create("p", "core=1"), &holder);
    async_promise *link = async_promise_new(&end_of_chain);
    if (comes_first)
        async_on_done(source, wait_then_report, end_of_chain);
    last = async_retain(source);
    for (int i = 0; i < length; i++) {
        async_future *next = async_then(last, pass_on, NULL);
        async_release(last);
        last = next;
    }
    async_promise_complete(link, async_retain(last));
    async_promise_release(link);
    if (!comes_first)
        async_on_done(source, wait_then_report, last);

    if (is_promise)
        complete(promise);
    gate_open(&holder.may_end);
    gate_pass(&has_reported);
    async_release(source);
    async_release(last);
    async_release(end_of_chain);
}

static gate callbacks_may_end;
static atomic_int callbacks_begun;

static void block_in_callback(async_future *ended, void *context)
{
    (void)context;
    async_wait(ended);
    callbacks_begun++;
    gate_pass(&callbacks_may_end);
}

TEST(no_number_of_blocked_callbacks_holds_up_a_deadline)
{
    enum { BLOCKED = 150 };
    async_promise *promises[BLOCKED + 1];
    async_future *futures[BLOCKED + 1];
    for (int i = 0; i <= BLOCKED; i++) {
        promises[i] = async_promise_new(&futures[i]);
        if (i < BLOCKED)
            async_on_done(futures[i], block_in_callback, NULL);
        assert_outcome(async_set_deadline(futures[i], 1), ASYNC_OK);
    }
    for (int i = 0; i <= BLOCKED; i++)
        assert_outcome(finish(futures[i]), ASYNC_TIMEOUT);
    gate_open(&callbacks_may_end);
    EVENTUALLY(callbacks_begun == BLOCKED);
    for (int i = 0; i <= BLOCKED; i++)
        async_promise_release(promises[i]);
}

/* ---- True circles ---- */

enum { LONGEST_CIRCLE = 70 };

static async_future *members[LONGEST_CIRCLE];
static gate circle_is_made;
static atomic_int refusals;

static void wait_for_member(void *member)
{
    gate_pass(&circle_is_made);
    refusals += async_wait(*(async_future **)member) == ASYNC_INVALID;
}

TEST_LOOP(a_circle_of_any_length_fails_one_wait, 2 * 2 * 3)
{
    bool is_narrow = choose_mode(_i, 2 * 3) < 3;
    const int lengths[] = {1, 2, LONGEST_CIRCLE}, length = lengths[_i % 3];
    record_errors();
    near = create("near", is_narrow ? "core=1" : "core=40");
    far = create("far", is_narrow ? "core=1" : "kind=thread_per_task");
    for (int i = 0; i < length; i++)
        members[i] =
            async_submit(i % 2 ? far : near, wait_for_member, &members[(i + 1) % length], NULL);
    gate_open(&circle_is_made);
    for (int i = 0; i < length; i++)
        wait_for(members[i]);
    ck_assert_int_eq(refusals, 1);
}

static void drain(void *executor)
{
    gate_pass(&circle_is_made);
    async_status status = async_executor_drain(executor, ASYNC_FOREVER);
    ck_assert(status == ASYNC_OK || status == ASYNC_INVALID);
    refusals += status == ASYNC_INVALID;
}

TEST_LOOP(of_two_tasks_that_drain_each_others_executor_one_is_refused, 2 * COUNT_OF(pairs))
{
    record_errors();
    create_pair(choose_mode(_i, COUNT_OF(pairs)));
    async_future *first = async_submit(near, drain, far, NULL);
    async_future *second = async_submit(far, drain, near, NULL);
    gate_open(&circle_is_made);
    ck_assert(finish(first) == ASYNC_OK && finish(second) == ASYNC_OK);
    ck_assert_int_eq(refusals, 1);
}
