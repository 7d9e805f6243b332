/* A full executor: each policy, and the waits that must not deadlock. */
#include "runtime/fixture.h"

static job holder;

/* Returns a pool whose one thread is held. */
static async_executor *busy_pool(async_executor_config config)
{
    record_errors();
    config.core = 1;
    async_executor *pool = create_with("p", config);
    async_release(occupy(pool, &holder));
    return pool;
}

static void let_go(void)
{
    gate_open(&holder.may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
}

TEST(r1_abort_tells_the_caller_and_reports_a_void_call)
{
    async_executor *pool = busy_pool(settings("queue=0 reject=abort"));
    static job story;
    assert_outcome(finish(async_submit(pool, note, &story, discard)), ASYNC_REJECTED);
    ck_assert_int_eq(error_count(), 0);
    assert_outcome(async_execute(pool, note, &story, discard), ASYNC_REJECTED);
    assert_outcome(async_last_status(), ASYNC_REJECTED);
    assert_outcome(error_number(0)->status, ASYNC_REJECTED);
    ck_assert(story.runs == 0 && story.discards == 2 && stats_of(pool).rejected == 2);
    let_go();
}

TEST(r2_caller_runs_returns_a_finished_future)
{
    async_executor *pool = busy_pool(settings("queue=0 reject=caller_runs"));
    static job story;
    async_future *future = async_submit(pool, note, &story, discard);
    ck_assert(async_is_done(future));
    assert_outcome(finish(future), ASYNC_OK);
    ck_assert_str_eq(story.thread, async_thread_name());
    let_go();
}

TEST(r3_r6_discard_is_silent_but_counted_and_the_future_ends)
{
    async_executor *pool = busy_pool(settings("queue=0 reject=discard"));
    static job story;
    assert_outcome(async_execute(pool, note, &story, discard), ASYNC_REJECTED);
    assert_outcome(finish(async_submit(pool, note, &story, discard)), ASYNC_REJECTED);
    let_go();
    ck_assert(story.discards == 2 && error_count() == 0 && stats_of(pool).rejected == 2);
}

TEST(r4_r6_discard_oldest_drops_the_head_of_the_queue)
{
    async_executor *pool = busy_pool(settings("queue=2 reject=discard_oldest"));
    static job jobs[3];
    async_future *oldest = async_submit(pool, note, &jobs[0], discard);
    assert_outcome(async_execute(pool, note, &jobs[1], discard), ASYNC_OK);
    assert_outcome(async_execute(pool, note, &jobs[2], discard), ASYNC_OK);
    assert_outcome(finish(oldest), ASYNC_REJECTED);
    let_go();
    ck_assert(jobs[0].discards == 1 && jobs[1].order < jobs[2].order && error_count() == 0);
}

static const char *const policies[] = {"block", "abort", "caller_runs", "discard",
                                       "discard_oldest"};

TEST_LOOP(r1_to_r4_after_shutdown_every_policy_rejects, COUNT_OF(policies))
{
    async_executor *pool = busy_pool(settings(format_text("queue=1 reject=%s", policies[_i])));
    let_go();
    static job story;
    assert_outcome(async_execute(pool, note, &story, discard), ASYNC_REJECTED);
    ck_assert_int_eq(story.discards, 1);
    ck_assert_int_eq(error_count(), _i >= ASYNC_DISCARD ? 0 : 1);
}

static async_reject_policy choose_policy(const async_error *rejection, void *chosen)
{
    assert_outcome(rejection->status, ASYNC_REJECTED);
    ck_assert_str_eq(rejection->executor, "p");
    return *(async_reject_policy *)chosen;
}

TEST(a_custom_handler_chooses_the_policy_for_each_call)
{
    async_reject_policy chosen = ASYNC_CALLER_RUNS;
    async_executor_config config = settings("queue=0");
    config.on_reject = choose_policy;
    config.context = &chosen;
    async_executor *pool = busy_pool(config);
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_OK);
    chosen = ASYNC_ABORT;
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_REJECTED);
    chosen = ASYNC_DISCARD_OLDEST; /* with no queue, there is nothing older */
    assert_outcome(finish(async_submit(pool, nothing, NULL, NULL)), ASYNC_REJECTED);
    let_go();
}

/* ---- Blocking ---- */

typedef struct {
    async_executor *pool;
    job job;
    atomic_int status;
    pthread_t thread;
} caller;

static void *call_once(void *argument)
{
    caller *self = argument;
    self->status = (int)async_execute(self->pool, note, &self->job, discard);
    return NULL;
}

static void start_blocked_caller(caller *self, async_executor *pool)
{
    unsigned long long before = stats_of(pool).submitted;
    self->pool = pool;
    self->status = -1;
    self->thread = start_thread(call_once, self);
    EVENTUALLY(stats_of(pool).submitted > before);
    ck_assert_int_eq(self->status, -1);
}

TEST(blocked_callers_go_on_in_order_when_there_is_room)
{
    async_executor *pool = busy_pool(settings("queue=0"));
    caller callers[3] = {0};
    for (int i = 0; i < 3; i++)
        start_blocked_caller(&callers[i], pool);
    gate_open(&holder.may_end);
    for (int i = 0; i < 3; i++)
        join_thread(callers[i].thread);
    let_go();
    for (int i = 0; i < 3; i++)
        ck_assert(callers[i].status == ASYNC_OK && callers[i].job.order == i + 2);
}

static void *shut_down(void *unused)
{
    assert_outcome(async_shutdown(), ASYNC_OK);
    return unused;
}

TEST(shutdown_wakes_a_blocked_caller)
{
    caller blocked = {0};
    start_blocked_caller(&blocked, busy_pool(settings("queue=0")));
    pthread_t closer = start_thread(shut_down, NULL);
    join_thread(blocked.thread);
    ck_assert(blocked.status == ASYNC_REJECTED && blocked.job.discards == 1);
    gate_open(&holder.may_end);
    join_thread(closer);
}

static async_executor *pools[2];
static job in_pool[2], crossing[2];

static void call_the_other_pool(void *own_job)
{
    ptrdiff_t own = (job *)own_job - in_pool;
    hold(own_job);
    assert_outcome(async_execute(pools[1 - own], note, &crossing[own], NULL), ASYNC_OK);
}

TEST(two_full_pools_that_call_each_other_end)
{
    for (int i = 0; i < 2; i++) {
        pools[i] = create(i ? "b" : "a", "core=1 queue=0");
        assert_outcome(async_execute(pools[i], call_the_other_pool, &in_pool[i], NULL), ASYNC_OK);
    }
    gate_open(&in_pool[0].may_end);
    EVENTUALLY(stats_of(pools[1]).submitted == 2);
    gate_open(&in_pool[1].may_end);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert(crossing[0].runs == 1 && crossing[1].runs == 1);
    ck_assert_uint_eq(stats_of(pools[0]).over_limit + stats_of(pools[1]).over_limit, 1);
}

static void wait_for_future(void *future)
{
    hold(&in_pool[0]);
    assert_outcome(finish(future), ASYNC_OK);
}

TEST_LOOP(a_cycle_through_a_wait_for_a_result_ends, 2)
{
    pools[0] = create("a", "core=1 queue=0");
    pools[1] = create("b", "core=1 queue=0");
    async_future *on_b = async_submit(pools[1], call_the_other_pool, &in_pool[1], NULL);
    async_future *on_a = async_submit(pools[0], wait_for_future, on_b, NULL);
    gate_open(&in_pool[_i].may_end);
    if (_i == 1)
        EVENTUALLY(stats_of(pools[0]).submitted == 2);
    gate_open(&in_pool[1 - _i].may_end);
    assert_outcome(finish(on_a), ASYNC_OK);
    ck_assert_uint_eq(stats_of(pools[0]).over_limit, 1);
}

static void call_own_pool(void *pool)
{
    for (int i = 0; i < 10; i++)
        assert_outcome(async_execute(pool, nothing, NULL, NULL), ASYNC_OK);
}

TEST(a_worker_never_waits_for_room_in_its_own_pool)
{
    async_executor *pool = create("p", "core=1 queue=2");
    assert_outcome(finish(async_submit(pool, call_own_pool, pool, NULL)), ASYNC_OK);
    ck_assert_uint_eq(stats_of(pool).over_limit, 8);
}

/* ---- Every future ends ---- */

enum { FLOODERS = 3, FLOOD = 1000 };

static job flood[FLOODERS][FLOOD];

static void *submit_flood(void *row)
{
    job *jobs = row;
    async_future *futures[FLOOD];
    for (int i = 0; i < FLOOD; i++)
        futures[i] = async_submit(pools[0], note, &jobs[i], discard);
    for (int i = 0; i < FLOOD; i++) {
        bool succeeded = finish(futures[i]) == ASYNC_OK;
        if (jobs[i].runs != succeeded || jobs[i].discards != !succeeded)
            ck_abort_msg("call %d: %d runs, %d discards", i, jobs[i].runs, jobs[i].discards);
    }
    return NULL;
}

TEST_LOOP(every_future_ends_under_every_policy_and_at_forced_shutdown, 3 * COUNT_OF(policies))
{
    int ending = _i / COUNT_OF(policies); /* no shutdown, a patient one, a forced one */
    pools[0] =
        create("p", format_text("core=1 max=2 queue=4 wait=%s reject=%s",
                                ending == 2 ? "false" : "true", policies[_i % COUNT_OF(policies)]));
    pthread_t threads[FLOODERS];
    for (int i = 0; i < FLOODERS; i++)
        threads[i] = start_thread(submit_flood, flood[i]);
    if (ending > 0) {
        EVENTUALLY(stats_of(pools[0]).submitted > FLOOD / 2);
        assert_outcome(async_shutdown(), ASYNC_OK);
    }
    for (int i = 0; i < FLOODERS; i++)
        join_thread(threads[i]);
    ck_assert_uint_le(stats_of(pools[0]).peak_threads, 2);
}

static void *open_once_blocked(void *pool)
{
    EVENTUALLY(stats_of(pool).submitted == 2);
    gate_open(&holder.may_end);
    return NULL;
}

TEST(a_thread_whose_loop_is_gone_waits_for_room_again)
{
    async_executor *loop = create("ui", "kind=loop");
    ck_assert_int_ge(async_executor_fd(loop), 0);
    assert_outcome(async_executor_destroy(loop), ASYNC_OK);
    async_executor *pool = busy_pool(settings("queue=0"));
    pthread_t opener = start_thread(open_once_blocked, pool);
    assert_outcome(async_execute(pool, nothing, NULL, NULL), ASYNC_OK);
    join_thread(opener);
    ck_assert_uint_eq(stats_of(pool).over_limit, 0);
}
