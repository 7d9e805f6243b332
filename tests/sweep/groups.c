/* Whichever request fails, a group ends only when its members have, and a loop that returns
 * ASYNC_OK has run each index once. */
#include "sweep/sweep.h"

#include <asyncrt_abi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* More than a roster keeps in itself. */
enum { MEMBERS = 8, INDEXES = 40 };

static async_group_options options;
static async_group *group;
static atomic_int made, ended, runs, collected;

static void add(void (*task)(void *));

static void count_discard(void *unused)
{
    (void)unused;
    ended++;
}

static void run_leaf(void *unused)
{
    runs++;
    count_discard(unused);
}

static void add_leaf(void *unused)
{
    add(run_leaf);
    run_leaf(unused);
}

static void add(void (*task)(void *))
{
    made++;
    succeeded(async_group_add(group, async_submit(NULL, task, NULL, count_discard)));
}

static void count_collected(async_future *done, void *unused)
{
    (void)unused;
    REQUIRE(async_is_done(done));
    collected++;
}

static void run_group(void)
{
    group = async_group_begin(&options);
    for (int i = 0; i < MEMBERS; i++)
        add(i % 2 ? add_leaf : run_leaf);
    async_status status = async_group_end(group);
    REQUIRE(ended == made);
    if (succeeded(status))
        REQUIRE(runs == MEMBERS + MEMBERS / 2 && collected == (options.each ? runs : 0));
}

static atomic_int visits[INDEXES];

static void add_up(const void *frame, unsigned long long first, unsigned long long end, void *sum,
                   const async_abi_signals *signals)
{
    (void)frame;
    *(int *)sum = 0;
    for (unsigned long long i = first; i < end && !async_abi_loop_stops(signals); i++) {
        REQUIRE(visits[i]++ == 0);
        *(int *)sum += 1;
        sched_yield(); /* so that helpers get to start */
    }
}

static void fold(void *sum, const void *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(int *)sum += ((const int *)parts)[i];
}

static void run_loop(void)
{
    static const async_abi_loop loop = {
        {ASYNC_ABI_HELPER("add_up")}, add_up, fold, sizeof(int), _Alignof(int)};
    int sum = 0;
    bool is_whole = succeeded(async_abi_run_loop(&loop, NULL, INDEXES, &sum, NULL));
    REQUIRE(is_whole ? sum == INDEXES : sum == 0 && errors_told() > 0);
}

TEST_LOOP(a_group_ends_after_its_members, 4 * WAYS)
{
    options = (async_group_options[]){
        {0}, {.keep_going = true}, {.window = 2}, {.each = count_collected}}[_i / WAYS];
    setenv("ASYNC_WORK_CORE", "2", true);
    sweep_in_every_way(_i % WAYS, (scenario){run_group, NULL, NULL});
}

TEST_LOOP(a_loop_is_whole_or_fails, 2 * WAYS)
{
    setenv("ASYNC_PARALLEL_CORE", _i / WAYS ? "10" : "2", true);
    sweep_in_every_way(_i % WAYS, (scenario){run_loop, NULL, NULL});
}
