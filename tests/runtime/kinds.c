/* Executors that are not pools, and the hooks that any executor can have. */
#include "runtime/fixture.h"

#include <poll.h>

TEST(t1_thread_per_task_gives_each_call_a_new_thread)
{
    async_executor *executor = create("t", "kind=thread_per_task");
    static job jobs[20];
    for (int i = 0; i < 20; i++)
        async_release(occupy(executor, &jobs[i]));
    ck_assert_str_eq(jobs[19].thread, "t-20");
    for (int i = 0; i < 20; i++)
        gate_open(&jobs[i].may_end);
    EVENTUALLY(stats_of(executor).threads == 0);
    assert_outcome(async_shutdown(), ASYNC_OK);
    assert_outcome(finish(async_submit(executor, nothing, NULL, NULL)), ASYNC_REJECTED);
}

static void *open_once_blocked(void *holder)
{
    async_executor *executor;
    assert_outcome(async_executor_find("t", &executor), ASYNC_OK);
    EVENTUALLY(stats_of(executor).submitted == 2);
    gate_open(&((job *)holder)->may_end);
    return NULL;
}

TEST(t2_at_its_limit_thread_per_task_blocks_the_caller)
{
    async_executor *executor = create("t", "kind=thread_per_task max=1");
    static job holder;
    async_future *first = occupy(executor, &holder);
    pthread_t opener = start_thread(open_once_blocked, &holder);
    async_future *second = async_submit(executor, nothing, NULL, NULL);
    ck_assert(holder.may_end.is_open);
    assert_outcome(finish(second), ASYNC_OK);
    assert_outcome(finish(first), ASYNC_OK);
    join_thread(opener);
}

TEST(t2_it_can_reject_instead_and_a_limit_of_0_rejects_everything)
{
    async_executor *executor = create("t", "kind=thread_per_task max=1 reject=abort");
    static job holder;
    async_future *first = occupy(executor, &holder);
    assert_outcome(finish(async_submit(executor, nothing, NULL, NULL)), ASYNC_REJECTED);
    gate_open(&holder.may_end);
    assert_outcome(finish(first), ASYNC_OK);
    executor = create("none", "kind=thread_per_task max=0");
    assert_outcome(finish(async_submit(executor, nothing, NULL, NULL)), ASYNC_REJECTED);
}

TEST(inline_runs_the_call_before_it_returns)
{
    static job story;
    assert_outcome(async_execute(create("here", "kind=inline"), note, &story, NULL), ASYNC_OK);
    ck_assert_str_eq(story.thread, async_thread_name());
}

/* ---- Loops ---- */

static bool is_readable(async_executor *loop, int ms)
{
    return poll(&(struct pollfd){async_executor_fd(loop), POLLIN, 0}, 1, ms) == 1;
}

static async_executor *loop;

static void post_to_loop(void *story)
{
    assert_outcome(async_execute(loop, note, story, NULL), ASYNC_OK);
}

TEST(a_loop_is_readable_while_calls_are_queued_and_runs_them_on_its_thread)
{
    loop = create("ui", "kind=loop");
    static job story;
    ck_assert(!is_readable(loop, 0));
    assert_outcome(async_execute(NULL, post_to_loop, &story, NULL), ASYNC_OK);
    ck_assert(is_readable(loop, -1));
    ck_assert_int_eq(story.runs, 0);
    ck_assert_uint_eq(async_executor_run_pending(loop), 1);
    ck_assert_str_eq(story.thread, async_thread_name());
    ck_assert(!is_readable(loop, 0));
}

TEST(calls_that_a_loop_queues_wait_for_its_next_turn)
{
    loop = create("ui", "kind=loop");
    static job story;
    assert_outcome(async_execute(loop, post_to_loop, &story, NULL), ASYNC_OK);
    ck_assert_uint_eq(async_executor_run_pending(loop), 1);
    ck_assert(story.runs == 0 && is_readable(loop, 0));
    ck_assert_uint_eq(async_executor_run_pending(loop), 1);
}

TEST(a_loops_thread_never_waits_for_room)
{
    loop = create("ui", "kind=loop queue=1");
    async_executor *pool = create("p", "core=1 queue=0");
    static job holder;
    async_release(occupy(pool, &holder));
    ck_assert(!is_readable(loop, 0));
    for (int i = 0; i < 3; i++) {
        assert_outcome(async_execute(loop, nothing, NULL, NULL), ASYNC_OK);
        assert_outcome(async_execute(pool, nothing, NULL, NULL), ASYNC_OK);
    }
    ck_assert(stats_of(loop).over_limit == 2 && stats_of(pool).over_limit == 3);
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
}

static void *take_on_loop_and_end(void *unused)
{
    ck_assert(!is_readable(loop, 0));
    return unused;
}

TEST_LOOP(shutdown_runs_a_loops_calls_when_its_thread_cannot, 2)
{
    loop = create("ui", "kind=loop");
    if (_i)
        join_thread(start_thread(take_on_loop_and_end, NULL));
    static job story;
    assert_outcome(async_execute(NULL, post_to_loop, &story, NULL), ASYNC_OK);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(story.runs, 1);
}

/* ---- Hooks ---- */

static _Thread_local bool connected;
static atomic_int connections;

static void connect_worker(void *context)
{
    connected = true;
    ++*(atomic_int *)context;
}

static void disconnect_worker(void *context)
{
    ck_assert(connected);
    --*(atomic_int *)context;
}

static void use_connection(void *context)
{
    (void)context;
    ck_assert(connected);
}

TEST(each_worker_runs_the_start_and_stop_hooks)
{
    async_executor_config config = settings("core=3");
    config.on_thread_start = connect_worker;
    config.on_thread_stop = disconnect_worker;
    config.context = &connections;
    async_executor *pool = create_with("p", config);
    for (int i = 0; i < 6; i++)
        assert_outcome(finish(async_submit(pool, use_connection, NULL, NULL)), ASYNC_OK);
    ck_assert_int_eq(connections, 3);
    assert_outcome(async_executor_destroy(pool), ASYNC_OK);
    ck_assert_int_eq(connections, 0);
}

static _Thread_local void *request;
static atomic_int captures, releases;

static void *capture_request(void *context)
{
    (void)context;
    captures++;
    return request;
}

static void *install_request(void *captured, void *context)
{
    (void)context;
    void *previous = request;
    request = captured;
    return previous;
}

static void restore_request(void *previous, void *context)
{
    (void)context;
    request = previous;
}

static void release_request(void *captured, void *context)
{
    (void)captured;
    (void)context;
    releases++;
}

static async_executor *decorated(const char *text)
{
    async_executor_config config = settings(text);
    config.decorator.capture = capture_request;
    config.decorator.install = install_request;
    config.decorator.restore = restore_request;
    config.decorator.release = release_request;
    return create_with("p", config);
}

static void expect_request(void *expected)
{
    ck_assert_ptr_eq(request, expected);
    request = &connections; /* which must not outlive this call */
}

TEST_LOOP(t3_t4_the_decorator_carries_a_context_and_restores_the_previous_one, 2)
{
    async_executor *executor = decorated(_i ? "kind=inline" : "core=1");
    int own;
    request = &own;
    assert_outcome(finish(async_submit(executor, expect_request, &own, NULL)), ASYNC_OK);
    ck_assert_ptr_eq(request, &own);
    ck_assert_int_eq(releases, 1); /* before any waiter woke */
}

TEST(t3_what_is_captured_is_released_for_rejected_and_cancelled_calls)
{
    async_executor *pool = decorated("core=1 queue=1 reject=abort");
    static job holder;
    async_future *busy = occupy(pool, &holder);
    async_future *queued = async_submit(pool, nothing, NULL, NULL);
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_REJECTED);
    ck_assert(async_cancel(queued, false));
    ck_assert(captures == 3 && releases == 2);
    gate_open(&holder.may_end);
    assert_outcome(finish(busy), ASYNC_OK);
    async_release(queued);
}
