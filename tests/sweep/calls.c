/* Whichever request for memory, a thread or a descriptor fails, every call runs or is refused with
 * a status, what it owns is disposed of once, and every wait ends. */
#include "sweep/program/calls.h"
#include "calls.async.h"
#include "sweep/sweep.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static void count_run(void *own)
{
    ((ticket *)own)->runs++;
}

static void count_discard(void *own)
{
    ((ticket *)own)->discards++;
}

/* ---- Arguments and results ---- */

static void deliver_letters(void)
{
    for (int number = 0; number < TICKETS; number++) {
        ticket *own = &tickets[number];
        if (number % 2 == 0)
            deliver(&sample_letter, own, own);
        own->was_accepted = number % 2 == 0
                                ? was_accepted()
                                : succeeded(finish(deliver_async(&sample_letter, own, own)));
    }
}

/* The first queued call of a priority makes its deque. */
static void deliver_by_priority(void)
{
    for (int number = 0; number < TICKETS; number++) {
        ticket *own = &tickets[number];
        async_options options = {.priority = number % 2 ? ASYNC_HIGH : ASYNC_LOW};
        own->was_accepted =
            succeeded(finish(deliver_async_with(&options, &sample_letter, own, own)));
    }
}

static void check_ran_if_accepted(void)
{
    for (int number = 0; number < TICKETS; number++) {
        const ticket *own = &tickets[number];
        REQUIRE(own->runs == own->was_accepted && own->discards == !own->was_accepted);
        REQUIRE(own->references == 0);
    }
}

static void take_some_results(void)
{
    async_future *(*const calls[])(int) = {issue_async, issue_boxed, issue_through_another_call};
    for (int number = 0; number < COUNT_OF(calls); number++) {
        async_future *taken = calls[number](number);
        ticket *result;
        if (succeeded(async_get(taken, &result))) {
            REQUIRE(result == &tickets[number]);
            result->results--;
        }
        async_release(taken);
        async_release(calls[number](number));
    }
}

static void check_the_others_were_dropped(void)
{
    for (int number = 0; number < TICKETS; number++)
        REQUIRE(tickets[number].drops == tickets[number].results);
}

/* ---- Chains and promises ---- */

static async_future *pass_on(async_future *source, void *context)
{
    (void)context;
    return async_retain(source);
}

static void chain_calls(void)
{
    async_future *stages[2];
    for (int i = 0; i < COUNT_OF(stages); i++) {
        async_future *call = async_submit(NULL, count_run, &tickets[i], count_discard);
        succeeded(async_set_deadline(call, 3600000));
        stages[i] = async_then_in(call, NULL, pass_on, NULL);
        async_release(call);
    }
    succeeded(finish(async_any(stages, COUNT_OF(stages))));
    succeeded(finish(async_all(stages, COUNT_OF(stages))));
    for (int i = 0; i < COUNT_OF(stages); i++)
        REQUIRE(!succeeded(finish(stages[i])) || tickets[i].runs == 1);
}

static void check_chained_calls_ended(void)
{
    for (int i = 0; i < 2; i++)
        REQUIRE(tickets[i].runs + tickets[i].discards == 1);
}

static void count_callback(async_future *future, void *own)
{
    REQUIRE(async_is_done(future));
    count_run(own);
}

static void let_a_deadline_pass(void)
{
    async_future *future;
    async_promise *promise = async_promise_new(&future);
    int errors_before = errors_told();
    async_on_done_in(future, NULL, count_callback, &tickets[0]);
    tickets[0].was_accepted = errors_told() == errors_before;
    if (succeeded(async_set_deadline(future, 0)) && async_wait(future) != ASYNC_TIMEOUT)
        REQUIRE(!succeeded(async_wait(future)));
    async_promise_release(promise);
    async_release(future);
}

static void check_callback_ran(void)
{
    REQUIRE(tickets[0].runs == 1 || (tickets[0].runs == 0 && !tickets[0].was_accepted));
}

/* ---- Retries, events and jobs ---- */

static void retry_calls(void)
{
    async_status status = finish(insist_async(long_text(), &tickets[0]));
    REQUIRE(status == ASYNC_OK ? tickets[0].runs == 3 : faults_have_struck());
    insist(long_text(), &tickets[1]);
    was_accepted();
}

static void check_retries_ended(void)
{
    REQUIRE(tickets[0].references == 0 && tickets[1].references == 0);
    REQUIRE(tickets[1].runs == 3 || errors_told() > 0);
}

static void call_guarded(__typeof__(guarded_async_with) *call)
{
    async_future *futures[TICKETS];
    for (int i = 0; i < TICKETS; i++)
        futures[i] = call(&(async_options){.delay = i == 0}, i, long_text(), &tickets[i]);
    async_cancel(futures[2], false);
    for (int i = 0; i < TICKETS; i++) {
        async_status status = finish(futures[i]);
        REQUIRE(i == 2 || (status == ASYNC_OK ? tickets[i].runs == 1 : faults_have_struck()));
    }
}

static void use_every_policy(void)
{
    call_guarded(guarded_async_with);
}

static void use_every_policy_but_a_rate(void)
{
    call_guarded(guarded_without_rate_async_with);
}

static void check_guarded_calls_ended(void)
{
    for (int i = 0; i < TICKETS; i++)
        REQUIRE(tickets[i].references == 0 && tickets[i].runs <= 1);
}

static void publish(void)
{
    announce(long_text());
    tickets[0].was_accepted = was_accepted();
}

static void check_listeners_ran_or_were_reported(void)
{
    int missed = 2 - tickets[0].runs - tickets[1].runs;
    REQUIRE(tickets[2].runs == 1 && errors_told() == missed);
    REQUIRE(tickets[0].was_accepted == (missed == 0));
}

static void run_jobs(void)
{
    succeeded(async_start());
    async_future *nightly = async_schedule(
        "nightly", &(async_timing){.cron = "0 0 0 30 2 *", .zone = "UTC"}, count_run, &tickets[2]);
    async_status status =
        finish(async_schedule("once", &(async_timing){0}, count_run, &tickets[1]));
    REQUIRE(tickets[1].runs == succeeded(status));
    succeeded(finish(nightly));
    while (tickets[0].runs < 2 && errors_told() == 0) /* the annotated one */
        sched_yield();
}

static void start_until_it_works(void)
{
    for (int attempt = 0; attempt < 2; attempt++)
        REQUIRE(!succeeded(async_start()) || async_job_snapshot("tick", &(async_job_stats){0}));
}

/* ---- Executors made by hand, and watching ---- */

static void use_a_created_loop(void)
{
    async_executor_config config = async_executor_defaults();
    config.kind = ASYNC_LOOP;
    async_executor *loop;
    bool exists = succeeded(async_executor_create("loop", &config, &loop));
    for (int number = 0; number < TICKETS; number++) {
        ticket *own = &tickets[number];
        if (exists)
            own->was_accepted = succeeded(async_execute(loop, count_run, own, count_discard));
        else
            count_discard(own);
    }
    REQUIRE(!exists || async_executor_destroy(loop) == ASYNC_OK);
}

static char *metrics_under_faults;

static void watch_calls(void)
{
    async_executor *executor;
    succeeded(async_executor_create(long_text(), NULL, &executor));
    deliver_letters();
    async_shutdown();
    metrics_under_faults = async_metrics();
}

static void check_metrics_are_whole(void)
{
    check_ran_if_accepted();
    char *metrics = async_metrics();
    REQUIRE(metrics_under_faults ? strcmp(metrics_under_faults, metrics) == 0
                                 : faults_have_struck());
    free(metrics);
    free(metrics_under_faults);
}

/* ---- The sweeps ---- */

void sweep_in_every_way(int way, scenario swept)
{
    static ticket fresh[TICKETS];
    tickets = fresh;
    long_text();
    setenv("ASYNC_STORE_CONSUME", "false", true);
    sweep(swept,
          (fault){.kinds = way / 2 == 2 ? REQUEST_THREAD
                                        : REQUEST_MEMORY | REQUEST_THREAD | REQUEST_DESCRIPTOR,
                  .lasts = way % 2,
                  .keeps_records = way / 2 == 1});
}

TEST_LOOP(arguments_are_copied_whole_and_disposed_of_once, 4 * WAYS)
{
    static const char *const settings[][3][2] = {
        {{"CORE", "2"}},
        {{"CORE", "1"}, {"MAX", "2"}, {"QUEUE", "0"}},
        {{"CORE", "1"}, {"QUEUE", "1"}, {"REJECT", "abort"}},
        {{"KIND", "thread_per_task"}}};
    const char *const(*chosen)[2] = settings[_i / WAYS];
    for (int i = 0; i < COUNT_OF(*settings) && chosen[i][0]; i++)
        setenv(format_text("ASYNC_WORK_%s", chosen[i][0]), chosen[i][1], true);
    sweep_in_every_way(_i % WAYS, (scenario){deliver_letters, check_ran_if_accepted, NULL});
}

TEST_LOOP(a_result_is_taken_or_dropped, WAYS)
{
    sweep_in_every_way(_i, (scenario){take_some_results, check_the_others_were_dropped, NULL});
}

TEST_LOOP(chains_end, WAYS)
{
    sweep_in_every_way(_i, (scenario){chain_calls, check_chained_calls_ended, NULL});
}

TEST_LOOP(a_deadline_that_was_set_passes, WAYS)
{
    sweep_in_every_way(_i, (scenario){let_a_deadline_pass, check_callback_ran, NULL});
}

TEST_LOOP(retries_end, WAYS)
{
    sweep_in_every_way(_i, (scenario){retry_calls, check_retries_ended, NULL});
}

TEST_LOOP(calls_with_every_policy_end, WAYS)
{
    sweep_in_every_way(_i, (scenario){use_every_policy, check_guarded_calls_ended, NULL});
}

TEST_LOOP(calls_that_join_their_line_from_the_queue_end, WAYS)
{
    sweep_in_every_way(_i,
                       (scenario){use_every_policy_but_a_rate, check_guarded_calls_ended, NULL});
}

TEST_LOOP(each_listener_runs_or_is_reported, WAYS)
{
    sweep_in_every_way(_i, (scenario){publish, check_listeners_ran_or_were_reported, NULL});
}

TEST_LOOP(a_job_runs_or_is_reported, WAYS)
{
    setenv("ASYNC_TICK_FIXED_DELAY", "1ms", true);
    sweep_in_every_way(_i, (scenario){run_jobs, NULL, NULL});
}

TEST_LOOP(a_start_that_succeeds_has_every_job, WAYS)
{
    setenv("ASYNC_TICK_INITIAL_DELAY", "1h", true);
    setenv("ASYNC_TICK_FIXED_DELAY", "1h", true);
    sweep_in_every_way(_i, (scenario){start_until_it_works, NULL, NULL});
}

TEST_LOOP(calls_with_priorities_run_or_are_refused, WAYS)
{
    setenv("ASYNC_WORK_CORE", "1", true); /* or each call might get a new thread */
    sweep_in_every_way(_i, (scenario){deliver_by_priority, check_ran_if_accepted, NULL});
}

TEST_LOOP(a_loop_runs_what_it_accepted, WAYS_WITHOUT_THREADS)
{
    sweep_in_every_way(_i, (scenario){use_a_created_loop, check_ran_if_accepted, NULL});
}

TEST_LOOP(metrics_are_whole_or_missing, WAYS)
{
    setenv("ASYNC_TRACE", "trace.json", true);
    sweep_in_every_way(_i, (scenario){watch_calls, check_metrics_are_whole, NULL});
}

/* More than fit one chunk of the queue through which they pass. */
TEST(deadlines_that_were_set_pass_without_memory_or_threads)
{
    enum { MANY = 1000 };
    static async_future *futures[MANY];
    static async_promise *promises[MANY];
    for (int i = 0; i < MANY; i++) {
        promises[i] = async_promise_new(&futures[i]);
        REQUIRE(async_set_deadline(futures[i], 50) == ASYNC_OK);
    }
    faults_begin((fault){.kinds = REQUEST_MEMORY | REQUEST_THREAD, .lasts = true});
    for (int i = 0; i < MANY; i++) {
        REQUIRE(finish(futures[i]) == ASYNC_TIMEOUT);
        async_promise_release(promises[i]);
    }
    faults_end();
}
