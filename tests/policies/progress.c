/* Where policies meet waits, room and shutdown. What can be is tried in the test mode too. */
#include "calls.async.h"
#include "policies/program/calls.h"
#include "support/test.h"

#include <asyncrt_test.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t may_go;
static atomic_int runs, refusals;

static async_status finish(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status;
}

static void begin(void (*with)(int key, int number), bool in_test_mode)
{
    sem_init(&may_go, 0, 0);
    body = with;
    async_set_error_handler(ignore_error, NULL);
    if (in_test_mode)
        ck_assert_int_eq(async_test_begin(), ASYNC_OK);
}

static void set_number(const char *variable, int number)
{
    setenv(variable, format_text("%d", number), true);
}

static void count_run(int key, int number)
{
    (void)key, (void)number;
    runs++;
}

static void await_runs(int count)
{
    while (runs < count)
        sched_yield();
}

/* ---- Room ---- */

static void await_blocked_caller(void)
{
    for (bool is_blocked = false; !is_blocked; sched_yield()) {
        int file = open("dump", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        async_dump(file);
        close(file);
        is_blocked = strstr(read_file("dump"), "callers waiting for room 1");
    }
}

static void wait_for_an_equal_call(int key, int number)
{
    if (key != 0 || number != 0)
        return;
    sem_wait(&may_go);
    runs += finish(by_name_async("same", 1)) == ASYNC_OK;
}

static void *call_from_outside(void *unused)
{
    runs += finish(by_name_async("same", 1)) == ASYNC_OK;
    return unused;
}

TEST_LOOP(a_tasks_call_does_not_depend_on_an_equal_one_that_waits_for_room, 4)
{
    int workers = 1 + _i / 2, queue = _i % 2 * 3;
    set_number("ASYNC_WORK_CORE", workers);
    set_number("ASYNC_WORK_QUEUE", queue);
    begin(wait_for_an_equal_call, false);
    for (int i = 0; i < workers + queue; i++)
        plain(0, i >= workers);
    pthread_t caller;
    ck_assert_int_eq(pthread_create(&caller, NULL, call_from_outside, NULL), 0);
    await_blocked_caller();
    for (int i = 0; i < workers; i++)
        sem_post(&may_go);
    pthread_join(caller, NULL);
    await_runs(workers + 1);
}

enum { ENTRIES = 300 };

static async_options ledger;

/* Each call on the ledger keeps its key until a call on this worker's own pool has run. */
static void fill_the_ledger(int key, int number)
{
    runs += number;
    for (int i = 0; number == 0 && i < ENTRIES; i++)
        async_release(follow_plain_async_with(&ledger, i % key, 1));
}

static const struct {
    int core, queue, keys;
} ledgers[] = {{1, 0, 1}, {2, 8, 3}, {4, 50, 1}, {2, 20, ENTRIES}};

TEST_LOOP(a_wait_for_room_that_returned_futures_hold_ends, 2 * COUNT_OF(ledgers))
{
    setenv("ASYNC_WORK_CORE", "1", true);
    begin(fill_the_ledger, _i % 2);
    async_executor_config config = async_executor_defaults();
    config.core = ledgers[_i / 2].core;
    config.queue = ledgers[_i / 2].queue;
    ck_assert_int_eq(async_executor_create("ledger", &config, &ledger.executor), ASYNC_OK);
    ck_assert_int_eq(finish(plain_async(ledgers[_i / 2].keys, 0)), ASYNC_OK);
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(runs, ENTRIES);
}

static void call_at_a_rate(async_future *ended, void *context)
{
    (void)context;
    if (async_wait(ended) == ASYNC_TIMEOUT)
        two_a_second(0, 0);
}

TEST_LOOP(callbacks_of_deadlines_that_wait_for_room_do_not_hold_up_the_rate_that_makes_it, 2)
{
    enum { DEADLINES = 150 };
    setenv("ASYNC_WORK_CORE", "1", true);
    setenv("ASYNC_WORK_QUEUE", "2", true);
    setenv("ASYNC_TWO_A_SECOND_PER", "1ms", true);
    begin(count_run, _i);
    async_promise *promises[DEADLINES];
    for (int i = 0; i < DEADLINES; i++) {
        async_future *future;
        promises[i] = async_promise_new(&future);
        async_on_done(future, call_at_a_rate, NULL);
        ck_assert_int_eq(async_set_deadline(future, 2), ASYNC_OK);
        async_release(future);
    }
    if (_i)
        async_test_advance(1000);
    await_runs(DEADLINES);
    for (int i = 0; i < DEADLINES; i++)
        async_promise_release(promises[i]);
}

static void fail_at_first(int key, int number)
{
    if (async_attempt() == 1)
        async_fail(1, "not yet");
    else
        count_run(key, number);
}

static void make_failing_calls(void *count)
{
    for (int i = 0; i < *(int *)count; i++)
        retrying(0, i);
}

/* The caller is main, or a task on another executor. */
TEST_LOOP(a_caller_that_waits_for_the_bytes_of_retries_goes_on_as_they_end, 2 * 2)
{
    static int count = 100;
    setenv("ASYNC_WORK_QUEUE", "2", true);
    setenv("ASYNC_WORK_QUEUE_BYTES", "2KiB", true);
    setenv("ASYNC_RETRYING_BACKOFF", "1ms", true);
    begin(fail_at_first, _i % 2);
    async_executor *other;
    ck_assert_int_eq(async_executor_create("other", NULL, &other), ASYNC_OK);
    if (_i < 2)
        make_failing_calls(&count);
    else
        ck_assert_int_eq(finish(async_submit(other, make_failing_calls, &count, NULL)), ASYNC_OK);
    if (_i % 2)
        async_test_advance(1000);
    await_runs(count);
}

/* ---- Waits ---- */

static void descend_until_refused(int key, int number)
{
    runs++;
    if (number > 0)
        refusals += finish(two_at_once_async(key, number - 1)) == ASYNC_INVALID;
}

TEST_LOOP(a_wait_for_ones_own_limit_is_an_error_however_high_that_is, 2 * 4)
{
    const int limits[] = {1, 33, 129, 1025}, limit = limits[_i / 2];
    set_number("ASYNC_TWO_AT_ONCE_RUNNING", limit);
    setenv("ASYNC_WORK_STACK", "32MiB", true);
    begin(descend_until_refused, _i % 2);
    ck_assert_int_eq(finish(two_at_once_async(0, limit - 1)), ASYNC_OK);
    ck_assert(runs == limit && refusals == 0);
    ck_assert_int_eq(finish(two_at_once_async(0, limit)), ASYNC_OK);
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    ck_assert(runs == 2 * limit + 1 && refusals == 1);
}

enum { HOLDER, SLOW, BYSTANDER, LAST };
typedef enum { BY_RETRY, BY_DELAY, BY_SLEEP, SLOWNESSES } slowness;

static slowness slow_by;

/* The holder has the key while it waits for a slow call, and a bystander waits for that key. */
static void play_part(int key, int part)
{
    if (part == HOLDER) {
        async_options options = {.delay = slow_by == BY_DELAY ? 5 : 0};
        refusals += finish(retrying_async_with(&options, key, SLOW)) != ASYNC_OK;
    } else if (part == SLOW && slow_by == BY_RETRY && async_attempt() == 1) {
        async_fail(1, "not yet");
    } else if (part == SLOW && slow_by == BY_SLEEP) {
        async_sleep(5);
    } else if (part == BYSTANDER) {
        refusals += finish(also_in_order_async(key, LAST)) != ASYNC_OK;
    }
}

TEST_LOOP(an_unrelated_task_that_needs_a_waiters_key_is_no_deadlock, 2 * 2 * SLOWNESSES)
{
    slow_by = (slowness)(_i / 4);
    set_number("ASYNC_WORK_CORE", _i / 2 % 2 ? 1 : 4);
    setenv("ASYNC_RETRYING_BACKOFF", "5ms", true);
    begin(play_part, _i % 2);
    async_future *calls[] = {also_in_order_async(1, HOLDER), plain_async(1, BYSTANDER),
                             plain_async(1, BYSTANDER)};
    for (int i = 0; i < COUNT_OF(calls); i++)
        ck_assert_int_eq(finish(calls[i]), ASYNC_OK);
    ck_assert_int_eq(refusals, 0);
}

static async_options on_loop;
static async_future *first_on_loop;

static void wait_on_loop(int key, int number)
{
    (void)key;
    if (number == 0)
        runs += finish(paced_async_with(&on_loop, 0, 2)) == ASYNC_OK;
    else if (number == 1)
        runs += async_wait(first_on_loop) == ASYNC_OK;
}

/* The second call has the rate's permit, which the first needs for its own. */
TEST(a_queued_call_gives_its_permit_to_one_that_its_loop_waits_for)
{
    begin(wait_on_loop, false);
    async_executor_config config = async_executor_defaults();
    config.kind = ASYNC_LOOP;
    ck_assert_int_eq(async_executor_create("ui", &config, &on_loop.executor), ASYNC_OK);
    first_on_loop = plain_async_with(&on_loop, 0, 0);
    async_future *second = paced_async_with(&on_loop, 0, 1);
    while (!async_is_done(second))
        async_executor_run_pending(on_loop.executor);
    ck_assert_int_eq(finish(second), ASYNC_OK);
    ck_assert_int_eq(finish(first_on_loop), ASYNC_OK);
    ck_assert_int_eq(runs, 2);
}

/* ---- Shutting down and destroying ---- */

static async_options create_hasty(void)
{
    async_executor_config config = async_executor_defaults();
    config.await = 10;
    async_options hasty = {0};
    ck_assert_int_eq(async_executor_create("hasty", &config, &hasty.executor), ASYNC_OK);
    return hasty;
}

TEST_LOOP(await_runs_out_on_calls_that_are_held_for_a_rate, 2 * 2)
{
    setenv("ASYNC_TWO_A_SECOND_PER", "1h", true);
    begin(count_run, _i % 2);
    async_options hasty = create_hasty();
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(finish(two_a_second_async_with(&hasty, 0, 0)), ASYNC_OK);
    async_future *held = two_a_second_async_with(&hasty, 0, 0);
    ck_assert_int_eq(_i < 2 ? async_shutdown() : async_executor_destroy(hasty.executor),
                     ASYNC_TIMEOUT);
    ck_assert_int_eq(runs, 2);
    async_cancel(held, false);
    async_release(held);
}

static void hold_up(int key, int number)
{
    count_run(key, number);
    sem_wait(&may_go);
}

/* The call in the way runs on another executor, so this one has nothing running or queued. */
TEST(await_runs_out_on_a_call_that_is_held_for_a_limit)
{
    setenv("ASYNC_TWO_AT_ONCE_RUNNING", "1", true);
    begin(hold_up, false);
    async_options hasty = create_hasty();
    async_future *in_the_way = two_at_once_async(0, 0);
    async_future *held = two_at_once_async_with(&hasty, 0, 0);
    ck_assert_int_eq(async_executor_destroy(hasty.executor), ASYNC_TIMEOUT);
    async_cancel(held, false);
    sem_post(&may_go);
    ck_assert(finish(in_the_way) == ASYNC_OK && finish(held) == ASYNC_CANCELLED && runs == 1);
    ck_assert_int_eq(async_executor_destroy(hasty.executor), ASYNC_OK);
}

static void *capture(void *count)
{
    ++*(atomic_int *)count;
    return NULL;
}

static void release(void *captured, void *count)
{
    (void)captured;
    --*(atomic_int *)count;
}

static void always_fail(int key, int number)
{
    count_run(key, number);
    async_fail(1, "always");
}

static void run_job(void *unused)
{
    (void)unused;
    runs += 100;
}

static const async_executor_kind kinds[] = {ASYNC_POOL, ASYNC_THREAD_PER_TASK, ASYNC_LOOP,
                                            ASYNC_INLINE};

TEST_LOOP(destroy_ends_the_delayed_calls_retries_and_jobs_of_its_executor_alone,
          2 * COUNT_OF(kinds))
{
    static atomic_int captures;
    setenv("ASYNC_RETRYING_BACKOFF", "1h", true);
    setenv("ASYNC_RETRYING_MAX_BACKOFF", "1h", true);
    begin(always_fail, _i % 2);
    ck_assert_int_eq(async_start(), ASYNC_OK);
    async_executor_config config = async_executor_defaults();
    config.kind = kinds[_i / 2];
    config.context = &captures;
    config.decorator.capture = capture;
    config.decorator.release = release;
    async_executor *doomed;
    ck_assert_int_eq(async_executor_create("doomed", &config, &doomed), ASYNC_OK);

    async_future *futures[2][3];
    for (int i = 0; i < 2; i++) {
        async_executor *executor = i == 0 ? doomed : NULL;
        async_timing hourly = {
            .fixed_rate = 3600000, .initial_delay = 3600000, .executor = executor};
        futures[i][0] =
            plain_async_with(&(async_options){.delay = 3600000, .executor = executor}, 0, 0);
        futures[i][1] = retrying_async_with(&(async_options){.executor = executor}, 0, 0);
        futures[i][2] = async_schedule("hourly", &hourly, run_job, NULL);
        ck_assert_int_eq(async_executor_drain(executor, ASYNC_FOREVER), ASYNC_OK);
    }
    ck_assert_int_eq(async_executor_destroy(doomed), ASYNC_OK);
    ck_assert(captures == 0 && runs == 2);
    const async_status outcomes[] = {ASYNC_CANCELLED, ASYNC_FAILED, ASYNC_CANCELLED};
    for (int i = 0; i < COUNT_OF(outcomes); i++) {
        ck_assert(async_is_done(futures[0][i]) && async_cancel(futures[1][i], false));
        ck_assert_int_eq(finish(futures[0][i]), outcomes[i]);
        finish(futures[1][i]);
    }
}
