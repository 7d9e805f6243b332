/* Memory follows the calls that are alive, and a chain costs linear time. */
#include "runtime/fixture.h"

#include <string.h>
#include <sys/resource.h>

static async_executor *pool;

/* ---- Trees ---- */

enum { QUEUE = 200, DEPTH = 7 };

static async_abi_function visit;
static atomic_int alive, most_alive;
static gate queue_is_full;

static void make_visit(int depth)
{
    int now = ++alive;
    if (now > most_alive)
        most_alive = now;
    async_abi_builder builder;
    memcpy(async_abi_begin(&builder, &visit, NULL), &depth, sizeof depth);
    async_release(async_abi_submit(&builder, &(async_options){.executor = pool}));
}

static void run_visit(void *frame)
{
    gate_pass(&queue_is_full);
    for (int i = 0; i < 2 && *(int *)frame > 0; i++)
        make_visit(*(int *)frame - 1);
    alive--;
}

/* A pool of one thread is left out, since it keeps the order of its calls. */
TEST_LOOP(trees_go_depth_first_in_a_full_pool_whatever_the_size_of_their_arguments, 2 * 3)
{
    const int sizes[] = {2, 3, 8}, workers = sizes[_i % 3];
    visit = (async_abi_function){.name = "visit",
                                 .frame_size = _i < 3 ? sizeof(int) : 6000,
                                 .frame_align = _Alignof(int),
                                 .run = run_visit};
    pool = create("p", format_text("core=%d queue=%d", workers, QUEUE));
    for (int i = 0; i < 2 * QUEUE; i++) {
        if (i == QUEUE)
            gate_open(&queue_is_full);
        make_visit(DEPTH);
    }
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    ck_assert_int_eq(alive, 0);
    ck_assert_int_le(most_alive, QUEUE + workers * DEPTH * 16);
}

/* ---- Calls that leave a queue from its middle ---- */

static bool withdraws;

static void make_and_remove(int count)
{
    for (int i = 0; i < count; i++) {
        async_future *future = async_submit(pool, nothing, NULL, NULL);
        if (withdraws)
            async_withdraw(future);
        finish(future);
    }
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void churn_behind_a_call(void *unused)
{
    async_execute(pool, nothing, unused, NULL);
    make_and_remove(2000);
    if (!RECORDS_ARE_RECYCLED)
        return;
    long before = peak_kib();
    make_and_remove(300000);
    ck_assert_int_lt(peak_kib() - before, 1024);
}

/* A pool that discards its oldest call has no deques. */
static const char *const single_threads[] = {"core=1", "core=1 reject=discard_oldest", "kind=loop"};

TEST_LOOP(calls_that_a_task_takes_back_leave_no_holes, 2 * COUNT_OF(single_threads))
{
    clock_freeze();
    withdraws = _i % 2;
    pool = create("p", single_threads[_i / 2]);
    serve_if_loop(pool);
    assert_outcome(finish(async_submit(pool, churn_behind_a_call, NULL, NULL)), ASYNC_OK);
}

TEST(calls_that_are_withdrawn_from_outside_leave_no_holes)
{
    static job holder;
    clock_freeze();
    withdraws = true;
    pool = create("p", "core=1");
    async_release(occupy(pool, &holder));
    churn_behind_a_call(NULL);
    gate_open(&holder.may_end);
}

static void note_callback(async_future *ended, void *its_job)
{
    (void)ended;
    note(its_job);
}

/* If each eviction scanned the holes that the others have left, this would run into the time limit.
 */
TEST(calls_that_are_evicted_from_behind_callbacks_leave_no_holes)
{
    enum { SLOTS = RECORDS_ARE_RECYCLED ? 300000 : 3000 };
    static job holder, first, second, last;
    pool = create("p", format_text("core=1 queue=%d reject=discard_oldest", SLOTS));
    async_release(occupy(pool, &holder));
    async_future *ended = ASYNC_RESULT(0);
    async_on_done_in(ended, pool, note_callback, &first);
    async_future *oldest = async_submit(pool, nothing, NULL, NULL);
    async_on_done_in(ended, pool, note_callback, &second);
    async_release(ended);
    for (int i = 0; i < 3 * SLOTS; i++)
        async_execute(pool, nothing, NULL, NULL);
    async_execute(pool, note, &last, NULL);
    assert_outcome(finish(oldest), ASYNC_REJECTED);
    ck_assert_uint_eq(stats_of(pool).queued, SLOTS);
    gate_open(&holder.may_end);
    assert_outcome(async_executor_drain(pool, ASYNC_FOREVER), ASYNC_OK);
    ck_assert(first.order == 2 && second.order == 3 && last.order == 4);
    ck_assert_uint_eq(stats_of(pool).completed, SLOTS + 1);
}

/* ---- Chains ---- */

static async_future *read_and_pass_on(async_future *source, void *context)
{
    (void)context;
    int value = 0;
    async_get(source, &value);
    return value == 42 ? async_retain(source) : async_failed(1, "it is %d", value);
}

/* If each stage walked the chain before it, this would run into the test's time limit. */
TEST_LOOP(a_value_that_is_passed_down_a_long_chain_is_as_near_as_at_its_start, 2)
{
    async_future *last;
    async_promise *start = async_promise_new(&last);
    if (_i == 0)
        async_promise_complete(start, ASYNC_RESULT(42));
    for (int i = 0; i < (RECORDS_ARE_RECYCLED ? 400000 : 20000); i++) {
        async_future *next = async_then(last, read_and_pass_on, NULL);
        async_release(last);
        last = next;
    }
    if (_i == 1)
        async_promise_complete(start, ASYNC_RESULT(42));
    async_promise_release(start);
    ck_assert_int_eq(finish_with_int(last), 42);
}
