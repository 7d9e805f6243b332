/* A seeded mix of every policy. Each caller has its own keys, so it knows their order. */
#include "calls.async.h"
#include "policies/program/calls.h"
#include "support/test.h"

#include <pthread.h>
#include <stdlib.h>

enum { CALLERS = 3, KEYS = 4, CALLS = 1500 };

static struct {
    ticket own;
    atomic_int endings, runs;
} calls[CALLERS * CALLS];

static struct {
    atomic_int inside;
    int last; /* the key is its lock */
} keys[CALLERS * KEYS];

static atomic_int running[2], made;
static atomic_int overlaps, excesses, overtakes, late_withdrawals;
static unsigned long seed;

static unsigned long roll(unsigned long *dice, unsigned long sides)
{
    *dice = *dice * 6364136223846793005UL + 1442695040888963407UL;
    return (*dice >> 33) % sides;
}

static bool is_delayed(int number)
{
    return number % 50 == 0;
}

/* A call without one is screened in the queue. They come in runs, and share their keys. */
static bool has_rate(int number)
{
    return number / 40 % 4 == 0;
}

static void check_rules(int key, int number)
{
    overlaps += keys[key].inside++ != 0;
    excesses += ++running[has_rate(number)] > (has_rate(number) ? 3 : 2);
    overtakes += !is_delayed(number) && number < keys[key].last;
    keys[key].last = is_delayed(number) ? keys[key].last : number;
    unsigned long dice = seed + (unsigned long)number * 8 + (unsigned long)calls[number].runs++;
    roll(&dice, 2);
    unsigned long choice = roll(&dice, 400);
    if (choice < 40)
        async_fail(1, "on purpose");
    else if (choice < 50)
        async_snooze(0);
    else if (choice == 50 && has_rate(number)) /* and so a timeout */
        async_sleep(60000);
    running[has_rate(number)]--;
    keys[key].inside--;
}

static void count_ending(async_future *future, void *endings)
{
    (void)future;
    (*(atomic_int *)endings)++;
}

static void *be_a_caller(void *first)
{
    int caller = *(int *)first;
    unsigned long dice = seed + (unsigned long)caller;
    for (int number = caller * CALLS; number < (caller + 1) * CALLS; number++, made++) {
        int key = caller * KEYS + (int)roll(&dice, KEYS);
        if (!has_rate(number) && !is_delayed(number) && roll(&dice, 2)) { /* it has no future */
            without_a_rate(key, number, &calls[number].own);
            calls[number].endings++;
            continue;
        }
        async_future *future = (has_rate(number) ? with_all_async_with : without_a_rate_async_with)(
            &(async_options){.delay = is_delayed(number)}, key, number, &calls[number].own);
        async_on_done(future, count_ending, &calls[number].endings);
        unsigned long choice = roll(&dice, 32);
        if (choice < 2)
            async_cancel(future, choice);
        else if (choice == 2 && async_withdraw(future))
            late_withdrawals += async_wait(future) == ASYNC_OK || calls[number].runs != 0;
        else if (choice == 3)
            async_set_deadline(future, 0);
        else if (choice == 4)
            async_wait(future);
        async_release(future);
    }
    return NULL;
}

static const char *const executors[][3][2] = {
    {{"CORE", "4"}},
    {{"CORE", "1"}, {"MAX", "4"}, {"QUEUE", "2"}},
    {{"QUEUE", "8"}, {"REJECT", "discard_oldest"}},
    {{"QUEUE", "8"}, {"REJECT", "caller_runs"}},
    {{"QUEUE", "8"}, {"REJECT", "abort"}, {"WAIT", "false"}},
    {{"WAIT", "false"}},
    {{"KIND", "thread_per_task"}},
    {{"KIND", "inline"}},
};

/* SOAK_SEED chooses other rounds. In every second one, shutdown comes in the middle. */
TEST_LOOP(all_policies_keep_their_rules_under_cancels_retries_and_shutdown, 2 * COUNT_OF(executors))
{
    const char *given = getenv("SOAK_SEED");
    seed = (given ? strtoul(given, NULL, 10) : 1) * 1000 + (unsigned long)_i;
    for (int i = 0; i < COUNT_OF(*executors) && executors[_i / 2][i][0]; i++)
        setenv(format_text("ASYNC_WORK_%s", executors[_i / 2][i][0]), executors[_i / 2][i][1],
               true);
    async_set_error_handler(ignore_error, NULL);
    body = check_rules;
    pthread_t callers[CALLERS];
    int firsts[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        firsts[i] = i;
        ck_assert_int_eq(pthread_create(&callers[i], NULL, be_a_caller, &firsts[i]), 0);
    }
    while (made < (_i % 2 ? CALLS : CALLERS * CALLS))
        sched_yield();
    ck_assert_int_eq(async_shutdown(), ASYNC_OK);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    for (int i = 0; i < COUNT_OF(calls); i++) {
        while (calls[i].endings == 0) /* a deadline's callbacks are on a thread of the runtime's */
            sched_yield();
        ck_assert(calls[i].endings == 1 && calls[i].own.references == 0);
    }
    ck_assert_int_eq(overlaps, 0);
    ck_assert_int_eq(excesses, 0);
    ck_assert_int_eq(overtakes, 0);
    ck_assert_int_eq(late_withdrawals, 0);
    async_executor_stats stats;
    async_executor_snapshot(NULL, &stats);
    ck_assert_uint_eq(stats.submitted,
                      stats.completed + stats.failed + stats.cancelled + stats.rejected);
}
