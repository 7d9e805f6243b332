/* Members of groups and helpers of loops that meet a deadline, a fork, shutdown or exit(). */
#include "runtime/fixture.h"

#include <stdlib.h>

static async_executor *pool;
static async_group *group;
static job first, second;

/* ---- Deadlines ---- */

static void add_overdue(void (*task)(void *))
{
    async_future *member = async_submit(create("other", "core=1"), task, &first, NULL);
    gate_pass(&first.started);
    async_set_deadline(member, 0);
    assert_outcome(async_wait(member), ASYNC_TIMEOUT);
    async_group_add(group, member);
}

TEST_LOOP(a_stop_interrupts_a_body_that_is_past_its_deadline, 3)
{
    record_errors();
    static const async_group_options options[] = {{0}, {.window = 1}, {.keep_going = true}};
    group = async_group_begin(&options[_i]);
    gate_open(&first.may_end);
    add_overdue(sleep_then_hold);
    if (options[_i].keep_going)
        async_group_cancel(group);
    assert_outcome(async_group_end(group), ASYNC_TIMEOUT);
}

static void hold_then_need_pool(void *context)
{
    hold(context);
    finish(async_submit(pool, note, &second, NULL));
}

static void own_overdue(void *unused)
{
    (void)unused;
    group = async_group_begin(NULL);
    add_overdue(hold_then_need_pool);
    gate_open(&first.may_end);
    assert_outcome(async_group_end(group), ASYNC_TIMEOUT);
    ck_assert_int_eq(second.runs, 1);
}

TEST(a_body_that_is_past_its_deadline_may_need_the_owners_thread)
{
    record_errors();
    pool = create("p", "core=1");
    assert_outcome(finish(async_submit(pool, own_overdue, NULL, NULL)), ASYNC_OK);
}

/* ---- Circles ---- */

static async_future *owner;

static void add_own_future(void *unused)
{
    (void)unused;
    gate_pass(&first.may_end);
    group = async_group_begin(NULL);
    async_group_add(group, async_retain(owner));
    ck_assert(async_group_end(group) != ASYNC_OK);
    ck_assert(async_interrupted());
    async_release(async_submit(pool, note, &second, NULL));
}

TEST(a_group_that_contains_its_owner_ends)
{
    record_errors();
    pool = create("p", "core=1");
    owner = async_submit(pool, add_own_future, NULL, NULL);
    gate_open(&first.may_end);
    gate_pass(&second.started);
    assert_outcome(finish(owner), ASYNC_CANCELLED);
}

/* ---- The process ---- */

static void end_inherited_group(void)
{
    _Exit(async_group_end(group) == ASYNC_OK || second.runs > 0);
}

static void fork_with_queued_member(void *unused)
{
    (void)unused;
    group = async_group_begin(NULL);
    async_group_add(group, async_submit(pool, note, &second, NULL));
    ck_assert_int_eq(exit_status_of(end_inherited_group), 0);
    assert_outcome(async_group_end(group), ASYNC_OK);
}

TEST(a_forked_child_runs_none_of_its_parents_members)
{
    pool = create("p", "core=1");
    assert_outcome(finish(async_submit(pool, fork_with_queued_member, NULL, NULL)), ASYNC_OK);
}

TEST(a_forked_child_does_not_wait_for_a_body_that_is_past_its_deadline)
{
    record_errors();
    group = async_group_begin(NULL);
    add_overdue(hold);
    ck_assert_int_eq(exit_status_of(end_inherited_group), 0);
    gate_open(&first.may_end);
    assert_outcome(async_group_end(group), ASYNC_TIMEOUT);
}

static void own_sleeper(void *unused)
{
    (void)unused;
    group = async_group_begin(NULL);
    async_group_add(group, async_submit(pool, sleep_then_hold, &first, NULL));
    async_group_add(group, async_submit(pool, nothing, NULL, NULL));
    ck_assert(async_group_end(group) != ASYNC_OK);
}

TEST_LOOP(a_shutdown_that_does_not_wait_ends_a_group, 2)
{
    record_errors();
    pool = create("p", _i ? "core=2 wait=false" : "core=1 wait=false");
    gate_open(&first.may_end);
    async_future *task = async_submit(pool, own_sleeper, NULL, NULL);
    gate_pass(&first.started);
    assert_outcome(async_shutdown(), ASYNC_OK);
    finish(task);
}

static int exit_status;

static void call_exit(void *unused)
{
    (void)unused;
    exit(exit_status);
}

static void own_exiting_member(void *executor)
{
    group = async_group_begin(NULL);
    async_group_add(group, async_submit(executor, call_exit, NULL, NULL));
    async_group_add(group, async_submit(executor, nothing, NULL, NULL));
    async_group_end(group);
}

static void exit_in_member(void)
{
    pool = create("p", "core=2");
    finish(async_submit(create("owner", "core=1"), own_exiting_member, pool, NULL));
}

TEST_LOOP(exit_in_a_member_ends_the_process, 2)
{
    exit_status = 3 * _i;
    ck_assert_int_eq(exit_status_of(exit_in_member), exit_status);
}

/* ---- Loops ---- */

static void (*in_helper)(void *), (*in_caller)(void *) = nothing;

static void run_part(const void *frame, unsigned long long from, unsigned long long to,
                     void *result, const async_abi_signals *signals)
{
    (void)frame, (void)from, (void)to, (void)result, (void)signals;
    if (async_parallel_slot() == 0) {
        gate_pass(&first.started);
        in_caller(NULL);
    } else {
        gate_open(&first.started);
        in_helper(NULL);
    }
}

static async_status run_loop(void (*helper)(void *))
{
    static const async_abi_loop loop = {{ASYNC_ABI_HELPER("loop")}, run_part, NULL, 0, 0};
    setenv("ASYNC_PARALLEL_CORE", "2", true);
    in_helper = helper;
    return async_abi_run_loop(&loop, NULL, 2, NULL, NULL);
}

static void exit_in_helper(void)
{
    run_loop(call_exit);
    _Exit(1);
}

TEST_LOOP(exit_in_a_helper_ends_the_process, 2)
{
    exit_status = 3 * _i;
    ck_assert_int_eq(exit_status_of(exit_in_helper), exit_status);
}

static void end_thread(void *unused)
{
    pthread_exit(unused);
}

TEST(a_loop_fails_if_a_body_ends_a_helpers_thread)
{
    record_errors();
    assert_outcome(run_loop(end_thread), ASYNC_FAILED);
}

static void sleep_until_stopped(void *unused)
{
    (void)unused;
    async_sleep(ASYNC_FOREVER);
    note(&second);
}

static void *call_loop(void *unused)
{
    run_loop(sleep_until_stopped);
    return unused;
}

TEST(a_thread_that_ends_in_its_own_loop_stops_the_helpers_and_waits_for_them)
{
    in_caller = end_thread;
    join_thread(start_thread(call_loop, NULL));
    ck_assert_int_eq(second.runs, 1);
}

static async_future *helper_has_stopped;

static void wait_for_helper(void *unused)
{
    (void)unused;
    async_wait(helper_has_stopped);
}

static void sleep_then_open(void *unused)
{
    sleep_until_stopped(unused);
    gate_open(&second.may_end);
}

static void run_waiting_loop(void *unused)
{
    (void)unused;
    assert_outcome(run_loop(sleep_then_open), ASYNC_INTERRUPTED);
}

TEST(an_interrupt_reaches_the_helpers_while_the_callers_part_waits)
{
    helper_has_stopped = occupy(create("other", "core=1"), &second);
    in_caller = wait_for_helper;
    owner = async_submit(create("p", "core=1"), run_waiting_loop, NULL, NULL);
    gate_pass(&first.started);
    async_cancel(owner, true);
    assert_outcome(finish(owner), ASYNC_CANCELLED);
    finish(helper_has_stopped);
}

/* ---- Real threads, for the sanitizers ---- */

enum { ROUNDS = 300, TREE = 31 };

typedef struct node {
    struct node *root;
    async_group *group;
    int round, visits; /* not atomic: the group's end must order them */
} node;

static void visit(void *context);

static void add_node(node *added)
{
    node *root = added->root;
    async_future *member = async_submit(pool, visit, added, NULL);
    if (root->round % 5 == 1)
        async_set_deadline(member, 0);
    async_group_add(root->group, member);
}

static void visit(void *context)
{
    node *self = context, *root = self->root;
    ptrdiff_t number = self - root;
    self->visits++;
    for (ptrdiff_t child = 2 * number + 1; child < TREE && child <= 2 * number + 2; child++)
        add_node(root + child);
    if (number == root->round % TREE && root->round % 5 == 2)
        async_group_cancel(root->group);
    if (number == root->round % TREE && root->round % 5 == 3)
        async_fail(1, "no");
}

static void ignore_member(async_future *done, void *unused)
{
    (void)done, (void)unused;
}

static void ignore_error(const async_error *error, void *unused)
{
    (void)error, (void)unused;
}

static void walk_trees(void *unused)
{
    (void)unused;
    static const async_group_options options[] = {{0}, {.window = 1}, {.each = ignore_member}};
    for (int round = 0; round < ROUNDS; round++) {
        node tree[TREE];
        async_group *all = async_group_begin(&options[round % 3]);
        for (int i = 0; i < TREE; i++)
            tree[i] = (node){tree, all, round, 0};
        add_node(tree);
        bool is_whole = async_group_end(all) == ASYNC_OK;
        for (int i = 0; i < TREE; i++)
            ck_assert(tree[i].visits == 1 || (tree[i].visits == 0 && !is_whole));
    }
}

TEST(members_that_stop_in_any_way_leave_the_owners_locals_alone)
{
    async_set_error_handler(ignore_error, NULL);
    pool = create("p", "core=3");
    async_future *task = async_submit(pool, walk_trees, NULL, NULL);
    walk_trees(NULL);
    assert_outcome(finish(task), ASYNC_OK);
}

/* ---- An owner that is under another call ---- */

static async_future *return_sleeper(void *context)
{
    return async_submit(pool, sleep_then_hold, context, NULL);
}

static void own_sleeper_for_thief(void *context)
{
    async_group *inner = async_group_begin(NULL);
    async_group_add(inner, async_submit(pool, sleep_then_hold, context, NULL));
    gate_open(&second.started);
    gate_pass(&first.started);
    async_group_end(inner);
}

static void own_indirect_sleeper(void *is_stolen)
{
    group = async_group_begin(NULL);
    async_group_add(group, is_stolen ? async_submit(pool, own_sleeper_for_thief, &first, NULL)
                                     : async_supply(pool, return_sleeper, &first, NULL));
    if (is_stolen)
        gate_pass(&second.started);
    assert_outcome(async_group_end(group), ASYNC_CANCELLED);
}

TEST_LOOP(an_interrupt_reaches_the_members_while_the_owner_runs_what_they_wait_for, 2)
{
    pool = create("p", _i ? "core=2" : "core=1");
    gate_open(&first.may_end);
    owner = async_submit(pool, own_indirect_sleeper, _i ? &second : NULL, NULL);
    gate_pass(&first.started);
    async_cancel(owner, true);
    assert_outcome(finish(owner), ASYNC_CANCELLED);
}

static void sleep_then_release_second(void *context)
{
    sleep_then_hold(context);
    gate_open(&second.may_end);
}

static void wait_for_sibling(void *sibling)
{
    gate_open(&second.started);
    async_wait(sibling);
}

static void drain_sibling(void *executor)
{
    gate_open(&second.started);
    async_executor_drain(executor, ASYNC_FOREVER);
}

enum { WAITS_FOR_SIBLING, DRAINS, LENDS_TURN, BLOCKAGES };

static int blockage;

static void own_sleeper_elsewhere(void *unused)
{
    (void)unused;
    async_executor *other = create("other", "core=1");
    bool lends_turn = blockage == LENDS_TURN;
    group = async_group_begin(NULL);
    async_future *sleeper = async_submit(other, sleep_then_release_second, &first, NULL);
    async_group_add(group, async_retain(sleeper));
    gate_pass(&first.started);
    async_future *call = lends_turn           ? async_submit(pool, hold, &second, NULL)
                         : blockage == DRAINS ? async_submit(pool, drain_sibling, other, NULL)
                                              : async_submit(pool, wait_for_sibling, sleeper, NULL);
    /* Only a spare thread runs an input of async_any. */
    async_group_add(group,
                    lends_turn ? async_any((async_future *[]){call, call}, 2) : async_retain(call));
    assert_outcome(async_group_end(group), ASYNC_CANCELLED);
    async_release(call);
    async_release(sleeper);
}

TEST_LOOP(an_interrupt_reaches_the_members_while_the_owners_thread_is_blocked, BLOCKAGES)
{
    blockage = _i;
    pool = create("p", "core=1");
    gate_open(&first.may_end);
    owner = async_submit(pool, own_sleeper_elsewhere, NULL, NULL);
    gate_pass(&second.started);
    async_cancel(owner, true);
    assert_outcome(finish(owner), ASYNC_CANCELLED);
}
