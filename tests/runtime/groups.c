/* Groups, as a program sees them. Loops need generated code: see the generator's programs. */
#include "call/group.h"
#include "runtime/fixture.h"

#include <asyncrt_test.h>
#include <unistd.h>

enum { MEMBERS = 5 };

static async_executor *pool;
static async_group *group;
static job jobs[MEMBERS];
static async_status outcomes[MEMBERS];
static int collected;

static void record_outcome(async_future *done, void *owner)
{
    ck_assert(pthread_equal(pthread_self(), *(pthread_t *)owner));
    outcomes[collected++] = async_wait(done);
}

static void begin_recording(async_group_options options)
{
    static pthread_t owner;
    owner = pthread_self();
    options.each = record_outcome;
    options.context = &owner;
    group = async_group_begin(&options);
}

static async_status add(void (*task)(void *), void *context)
{
    return async_group_add(group, async_submit(pool, task, context, NULL));
}

static async_promise *add_promise(void)
{
    async_future *future;
    async_promise *promise = async_promise_new(&future);
    async_group_add(group, future);
    return promise;
}

static void complete(async_promise *promise, async_future *outcome)
{
    async_promise_complete(promise, outcome);
    async_promise_release(promise);
}

TEST(an_empty_group_ends_at_once)
{
    assert_outcome(async_group_end(async_group_begin(NULL)), ASYNC_OK);
}

TEST(earlier_members_finish_after_a_failure_and_later_ones_count_as_cancelled)
{
    record_errors();
    begin_recording((async_group_options){0});
    async_promise *first = add_promise(), *second = add_promise(), *third = add_promise();
    complete(third, async_failed(8, "not reached"));
    complete(second, async_failed(7, "no"));
    assert_outcome(async_group_add(group, ASYNC_RESULT(1)), ASYNC_FAILED);
    ck_assert_int_eq(collected, 0);
    complete(first, NULL);
    assert_outcome(async_group_end(group), ASYNC_FAILED);
    ck_assert(collected == 4 && outcomes[0] == ASYNC_OK && outcomes[1] == ASYNC_FAILED);
    ck_assert(outcomes[2] == ASYNC_CANCELLED && outcomes[3] == ASYNC_CANCELLED);
    ck_assert_int_eq(error_count(), 0);
}

TEST(keep_going_runs_them_all_and_an_unread_failure_reaches_the_handler)
{
    record_errors();
    pool = create("p", "core=1");
    group = async_group_begin(&(async_group_options){.keep_going = true});
    assert_outcome(add(fail_with_7, NULL), ASYNC_OK);
    assert_outcome(add(note, &jobs[0]), ASYNC_OK);
    assert_outcome(async_group_end(group), ASYNC_FAILED);
    ck_assert(jobs[0].runs == 1 && error_count() == 1 && error_number(0)->code == 7);
}

TEST(a_failure_interrupts_the_running_and_removes_the_queued)
{
    record_errors();
    pool = create("p", "core=1");
    group = async_group_begin(NULL);
    gate_open(&jobs[0].may_end);
    add(sleep_then_hold, &jobs[0]);
    add(note, &jobs[1]);
    gate_pass(&jobs[0].started);
    async_group_add(group, async_failed(7, "no"));
    assert_outcome(async_group_end(group), ASYNC_FAILED);
    ck_assert(jobs[1].runs == 0 && error_count() == 1);
}

TEST(the_window_bounds_what_is_uncollected)
{
    pool = create("p", "core=2");
    begin_recording((async_group_options){.window = 2});
    for (int i = 0; i < MEMBERS; i++) {
        add(note, &jobs[i]);
        ck_assert_int_ge(collected, i + 1 - 2);
    }
    assert_outcome(async_group_end(group), ASYNC_OK);
    ck_assert_int_eq(collected, MEMBERS);
}

static atomic_int leaves;
static char depths[9];

static void add_to_same_group(void *depth)
{
    leaves += depth == depths;
    for (int i = 0; i < 2 && depth != depths; i++)
        add(add_to_same_group, (char *)depth - 1);
}

static void begin_own_group(void *depth)
{
    leaves += depth == depths;
    async_group *own = async_group_begin(NULL);
    for (int i = 0; i < 2 && depth != depths; i++)
        async_group_add(own, async_submit(pool, begin_own_group, (char *)depth - 1, NULL));
    assert_outcome(async_group_end(own), ASYNC_OK);
}

TEST_LOOP(members_add_members_and_groups_nest, 6)
{
    if (_i / 2 == 2)
        async_test_begin();
    pool = create("p", _i / 2 == 0 ? "core=1" : "core=3");
    group = async_group_begin(NULL);
    add(_i % 2 ? begin_own_group : add_to_same_group, &depths[8]);
    assert_outcome(async_group_end(group), ASYNC_OK);
    ck_assert_int_eq(leaves, 256);
}

static void own_a_sleeper(void *outcome)
{
    group = async_group_begin(NULL);
    add(sleep_then_hold, &jobs[0]);
    *(async_status *)outcome = async_group_end(group);
}

TEST_LOOP(an_interrupt_of_the_owner_reaches_its_members, 2)
{
    pool = create("p", "core=1");
    gate_open(&jobs[0].may_end);
    async_future *owner =
        async_submit(_i ? pool : create("q", "core=1"), own_a_sleeper, &outcomes[0], NULL);
    gate_pass(&jobs[0].started);
    async_cancel(owner, true);
    assert_outcome(finish(owner), ASYNC_CANCELLED);
    assert_outcome(outcomes[0], ASYNC_CANCELLED);
}

TEST(the_dump_shows_a_group_and_its_queued_members)
{
    pool = create("p", "core=1");
    async_release(occupy(pool, &jobs[0]));
    group = async_group_begin(NULL);
    add(note, &jobs[1]);
    capture_stderr();
    async_dump(STDERR_FILENO);
    assert_contains(captured_stderr(), "  queued: task in a group for");
    assert_contains(captured_stderr(), "group: members 1, called from");
    async_group_cancel(group);
    assert_outcome(async_group_end(group), ASYNC_CANCELLED);
    ck_assert_int_eq(jobs[1].runs, 0);
    gate_open(&jobs[0].may_end);
}

/* ---- A window without `each` ---- */

enum { PENDING = 40 };

static void pass_when_waited_for(void *unused)
{
    (void)unused;
    EVENTUALLY(waiting_tasks() == 1);
}

static void add_past_pending_members(void *unused)
{
    async_promise *promises[PENDING];
    group = async_group_begin(&(async_group_options){.window = PENDING});
    for (int i = 0; i < PENDING; i++) {
        async_future *future;
        promises[i] = async_promise_new(&future);
        async_group_add(group, future);
    }
    add(nothing, unused);
    async_group_add(group,
                    async_submit(create("other", "core=1"), pass_when_waited_for, NULL, NULL));
    for (int i = 0; i < PENDING; i++) {
        async_promise_complete(promises[i], NULL);
        async_promise_release(promises[i]);
    }
    assert_outcome(async_group_end(group), ASYNC_OK);
}

TEST(members_that_take_long_do_not_hold_up_a_window)
{
    pool = create("p", "core=1");
    finish(async_submit(pool, add_past_pending_members, NULL, NULL));
}

static atomic_int links_left = 1000;

static void add_next_link(void *unused)
{
    if (--links_left > 0)
        add(add_next_link, unused);
    else
        gate_open(&jobs[1].started);
}

static void note_members(const group_summary *summary, void *members)
{
    *(size_t *)members = summary->members;
}

TEST(a_window_does_not_keep_what_members_have_added_once_that_has_ended)
{
    pool = create("p", "core=1");
    group = async_group_begin(&(async_group_options){.window = 100});
    add(add_next_link, NULL);
    gate_pass(&jobs[1].started);
    size_t members = SIZE_MAX;
    groups_visit(note_members, &members);
    ck_assert_uint_lt(members, 100);
    assert_outcome(async_group_end(group), ASYNC_OK);
}

TEST(a_full_window_tells_of_a_stop_while_its_oldest_member_still_runs)
{
    record_errors();
    pool = create("p", "core=1");
    group = async_group_begin(&(async_group_options){.window = 1});
    async_group_add(group, occupy(pool, &jobs[0]));
    assert_outcome(async_group_add(group, async_failed(7, "no")), ASYNC_FAILED);
    gate_open(&jobs[0].may_end);
    assert_outcome(async_group_end(group), ASYNC_FAILED);
}
