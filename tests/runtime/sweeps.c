/* Each scenario runs once for every request for memory or a thread that it makes, with that request
 * failing, and again with all from there on failing. No call may hang or vanish. */
#include "runtime/faults.h"
#include "runtime/fixture.h"

#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 4, NOTHING_FAILED = 7 };

static job jobs[CALLS];

static struct {
    int scenario, executor;
    long skipped;
    bool lasts;
} trial;

/* Check's own assertions need memory. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

static void give_up(const char *condition)
{
    fprintf(stderr, "not true: %s\n", condition);
    _Exit(1);
}

static void assert_documented(async_status status)
{
    REQUIRE(status == ASYNC_OK || status == ASYNC_NO_MEMORY || status == ASYNC_REJECTED);
}

/* ---- Scenarios. Each hands every job to the runtime. ---- */

static void plain_calls(async_executor *executor)
{
    for (int i = 0; i < CALLS; i++)
        assert_documented(async_execute(executor, note, &jobs[i], discard));
}

static void awaited_calls(async_executor *executor)
{
    for (int i = 0; i < CALLS; i++) {
        async_status status = finish(async_submit(executor, note, &jobs[i], discard));
        assert_documented(status);
        REQUIRE(jobs[i].runs == (status == ASYNC_OK));
    }
}

static async_future *pass_on(async_future *source, void *context)
{
    (void)context;
    return async_retain(source);
}

static void chained_calls(async_executor *executor)
{
    async_future *stages[CALLS];
    for (int i = 0; i < CALLS; i++) {
        async_future *call = async_submit(executor, note, &jobs[i], discard);
        assert_documented(async_set_deadline(call, 3600000));
        stages[i] = async_then_in(call, executor, pass_on, NULL);
        async_release(call);
    }
    assert_documented(finish(async_any(stages, CALLS)));
    assert_documented(finish(async_all(stages, CALLS)));
    for (int i = 0; i < CALLS; i++)
        assert_documented(finish(stages[i]));
}

static void failing_and_scheduled_calls(async_executor *executor)
{
    REQUIRE(finish(async_submit(executor, fail_with_7, NULL, NULL)) != ASYNC_OK);
    assert_documented(async_start());
    const async_timing once = {.initial_delay = 1, .executor = executor};
    async_future *scheduled = async_schedule("once", &once, nothing, NULL);
    /* A job that is due waits for as long as there is no thread for it. */
    if (trial.lasts && async_wait_for(scheduled, 20) == ASYNC_TIMEOUT)
        async_cancel(scheduled, false);
    async_status status = finish(scheduled);
    assert_documented(status == ASYNC_CANCELLED && trial.lasts ? ASYNC_OK : status);
    plain_calls(executor);
}

/* ---- The sweep ---- */

static void (*const scenarios[])(async_executor *) = {plain_calls, awaited_calls, chained_calls,
                                                      failing_and_scheduled_calls};
static const char *const executors[] = {"core=2", "core=1 max=2 queue=0",
                                        "core=1 queue=1 reject=abort", "kind=thread_per_task"};

static void run_trial(void)
{
    async_executor_config config = settings(executors[trial.executor]);
    async_executor *executor;
    record_errors();
    fail_request(trial.skipped, trial.lasts);
    async_status created = async_executor_create("swept", &config, &executor);
    assert_documented(created);
    if (created == ASYNC_OK) {
        scenarios[trial.scenario](executor);
        REQUIRE(async_executor_destroy(executor) == ASYNC_OK);
        for (int i = 0; i < CALLS; i++)
            REQUIRE(jobs[i].runs + jobs[i].discards == 1);
    }
    REQUIRE(async_shutdown() == ASYNC_OK);
    exit(stop_failing() ? 0 : NOTHING_FAILED);
}

TEST_LOOP(no_call_is_lost_whichever_request_fails, COUNT_OF(scenarios) * COUNT_OF(executors) * 2)
{
    trial.lasts = _i % 2;
    trial.executor = _i / 2 % COUNT_OF(executors);
    trial.scenario = _i / 2 / COUNT_OF(executors);
    int status;
    while ((status = exit_status_of(run_trial)) == 0)
        trial.skipped++;
    ck_assert_msg(status == NOTHING_FAILED, "status %d when request %ld failed", status,
                  trial.skipped);
    ck_assert_int_gt(trial.skipped, 0);
}
