/* exit(): which kinds finish the queue, and which stop the work. */
#include "executor/executor.h"
#include "runtime/fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __GLIBC__
#define STATUS_IS_KNOWN true
#else
#define STATUS_IS_KNOWN false
#endif

enum { QUEUED = 300 };

/* What the process that exits leaves for the test to read. */
static struct {
    atomic_int queued_runs, own_runs, threads;
} * counts;

static int status;
static const char *shape = "core=1";
static async_executor *pool;
static job holder;

static void play(void (*scenario)(void))
{
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(counts != MAP_FAILED);
    capture_stderr();
    int actual = exit_status_of(scenario);
    ck_assert_msg(actual == status, "status %d, and: %s", actual, captured_stderr());
}

static void count(void *tally)
{
    ++*(atomic_int *)tally;
}

static void hold_then_exit(void *context)
{
    hold(context);
    exit(status);
}

static async_future *queue_behind(void (*first)(void *))
{
    pool = create("p", shape);
    async_future *future = async_submit(pool, first, &holder, NULL);
    for (int i = 0; i < QUEUED; i++)
        async_execute(pool, count, &counts->queued_runs, NULL);
    return future;
}

static void sleep_for_ever(void)
{
    for (;;)
        pause();
}

static void exit_unchecked(void)
{
    syscall(SYS_exit_group, status);
}

/* No thread is joined once the time is up, and ThreadSanitizer would report that. */
static void prepare_to_run_out_of_time(void)
{
    clock_freeze();
    if (strstr(sanitizer_flags, "thread"))
        atexit(exit_unchecked);
}

static void *open_when_closing(void *unused)
{
    EVENTUALLY(registry_is_shutting_down());
    gate_open(&holder.may_end);
    return unused;
}

static void hold_until_closing(void (*first)(void *))
{
    async_release(queue_behind(first));
    gate_pass(&holder.started);
    pthread_detach(start_thread(open_when_closing, NULL));
}

/* ---- Who exits ---- */

static void in_main(void)
{
    hold_until_closing(hold);
    exit(status);
}

static void in_main_with_signals_blocked(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    in_main();
}

static void *just_exit(void *unused)
{
    (void)unused;
    exit(status);
}

static void in_a_thread_of_the_programs(void)
{
    hold_until_closing(hold);
    pthread_detach(start_thread(just_exit, NULL));
    sleep_for_ever();
}

static void shut_down_then_exit(void *context)
{
    hold(context);
    async_shutdown();
    exit(status);
}

static void in_a_body_that_has_shut_down(void)
{
    async_release(queue_behind(shut_down_then_exit));
    gate_open(&holder.may_end);
    sleep_for_ever();
}

static void exit_on_signal(int number)
{
    (void)number;
    exit(status); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do this */
}

static void in_a_handler(void)
{
    signal(SIGUSR1, exit_on_signal);
    hold_until_closing(hold);
    raise(SIGUSR1);
}

static void in_a_handler_that_blocks_nothing(void)
{
    struct sigaction action = {.sa_handler = exit_on_signal, .sa_flags = SA_NODEFER};
    sigaction(SIGUSR1, &action, NULL);
    hold_until_closing(hold);
    raise(SIGUSR1);
}

static void in_a_body_while_main_waits(void)
{
    async_future *future = queue_behind(hold_then_exit);
    gate_open(&holder.may_end);
    async_wait(future);
    sleep_for_ever();
}

static void in_a_body_while_main_drains(void)
{
    async_release(queue_behind(hold_then_exit));
    gate_open(&holder.may_end);
    async_executor_drain(pool, ASYNC_FOREVER);
}

static void in_a_body_while_main_shuts_down(void)
{
    hold_until_closing(hold_then_exit);
    async_shutdown();
    sleep_for_ever();
}

static void in_a_body_while_main_exits(void)
{
    hold_until_closing(hold_then_exit);
}

static void wait_for(void *future)
{
    async_wait(future);
}

static async_future *exiting_stage(async_future *source, void *context)
{
    (void)source;
    hold_then_exit(context);
    return NULL;
}

static void in_a_stage_while_tasks_wait(void)
{
    static async_future *source, *stages[2];
    prepare_to_run_out_of_time();
    source = queue_behind(hold);
    async_executor *other = create("other", "core=2");
    for (int i = 0; i < 2; i++) {
        stages[i] = async_then(source, exiting_stage, &holder);
        async_execute(other, wait_for, stages[i], NULL);
    }
    EVENTUALLY(waiting_tasks() == 2);
    gate_open(&holder.may_end);
    AS_TIME_PASSES(false);
}

static void in_a_body_while_the_loops_thread_shuts_down(void)
{
    async_executor *loop = create("ui", "kind=loop");
    async_executor_fd(loop);
    async_execute(loop, nothing, NULL, NULL);
    async_release(queue_behind(hold_then_exit));
    gate_open(&holder.may_end);
    EVENTUALLY(registry_is_shutting_down());
    async_shutdown();
    sleep_for_ever();
}

static void exit_now(void *unused)
{
    just_exit(unused);
}

static void in_a_body_on(const char *text)
{
    hold_until_closing(hold);
    async_execute(create("other", text), exit_now, NULL, NULL);
    sleep_for_ever();
}

static void in_an_inline_body(void)
{
    in_a_body_on("kind=inline");
}

static void in_a_body_with_its_own_thread(void)
{
    in_a_body_on("kind=thread_per_task");
}

static void in_a_job(void)
{
    hold_until_closing(hold);
    async_release(async_schedule("job", &(async_timing){.fixed_rate = 1000}, exit_now, NULL));
    async_start();
    sleep_for_ever();
}

static void wait_for_an_exit(void *context)
{
    hold(context);
    finish(async_submit(create("other", "core=1"), exit_now, NULL, NULL));
}

static void in_a_body_that_a_task_waits_for(void)
{
    async_release(queue_behind(wait_for_an_exit));
    gate_open(&holder.may_end);
    sleep_for_ever();
}

typedef enum { ELSEWHERE, IN_HANDLER, IN_BODY } exit_place;

static void exit_in_part(const void *frame, unsigned long long from, unsigned long long to,
                         void *result, const async_abi_signals *signals)
{
    (void)frame, (void)from, (void)to, (void)result, (void)signals;
    if (async_parallel_slot() == 0)
        exit(status);
    async_sleep(ASYNC_FOREVER); /* until the loop stops */
}

static void in_the_callers_part_of_a_loop(void)
{
    static const async_abi_loop loop = {{ASYNC_ABI_HELPER("loop")}, exit_in_part, NULL, 0, 0};
    setenv("ASYNC_PARALLEL_CORE", "2", true);
    hold_until_closing(hold);
    async_abi_run_loop(&loop, NULL, 2, NULL, NULL);
}

static void own_members(void *context)
{
    async_group *group = async_group_begin(NULL);
    async_group_add(group, async_submit(pool, hold_then_exit, context, NULL));
    for (int i = 0; i < QUEUED; i += 2) {
        async_group_add(group, async_submit(pool, count, &counts->queued_runs, NULL));
        async_execute(pool, count, &counts->queued_runs, NULL);
    }
    async_group_end(group);
}

static void in_a_member_that_its_owner_runs(void)
{
    pool = create("p", "core=1");
    gate_open(&holder.may_end);
    finish(async_submit(pool, own_members, &holder, NULL));
}

static const struct {
    void (*scenario)(void);
    exit_place place;
} exits[] = {{in_main, ELSEWHERE},
             {in_main_with_signals_blocked, ELSEWHERE},
             {in_a_thread_of_the_programs, ELSEWHERE},
             {in_a_body_that_has_shut_down, ELSEWHERE},
             {in_a_handler, IN_HANDLER},
             {in_a_handler_that_blocks_nothing, IN_HANDLER},
             {in_a_body_while_main_waits, IN_BODY},
             {in_a_body_while_main_drains, IN_BODY},
             {in_a_body_while_main_shuts_down, IN_BODY},
             {in_a_body_while_main_exits, IN_BODY},
             {in_an_inline_body, IN_BODY},
             {in_a_body_with_its_own_thread, IN_BODY},
             {in_a_job, IN_BODY},
             {in_the_callers_part_of_a_loop, IN_BODY},
             {in_a_member_that_its_owner_runs, IN_BODY},
             {in_a_body_that_a_task_waits_for, IN_BODY},
             {in_a_stage_while_tasks_wait, IN_BODY},
             {in_a_body_while_the_loops_thread_shuts_down, IN_BODY}};

TEST_LOOP(exit_finishes_queued_calls_unless_a_body_or_a_handler_fails, 2 * COUNT_OF(exits))
{
    exit_place place = exits[_i / 2].place;
    status = _i % 2 ? 3 : 0;
    bool stops = STATUS_IS_KNOWN ? status != 0 && place != ELSEWHERE : place == IN_BODY;
    play(exits[_i / 2].scenario);
    ck_assert_int_eq(counts->queued_runs, stops ? 0 : QUEUED);
    if (stops)
        assert_contains(captured_stderr(), "asyncrt: exit() has stopped the work");
    else
        assert_lacks(captured_stderr(), "stopped the work");
}

/* ---- What a fatal one does ---- */

static void in_a_body_on_any_kind(void)
{
    async_release(queue_behind(hold_then_exit));
    gate_open(&holder.may_end);
    if (serve_if_loop(pool))
        async_executor_run_pending(pool);
    sleep_for_ever();
}

static const char *const shapes[] = {
    "core=1",          "core=0 max=1", "core=1 reject=discard_oldest", "core=1 wait=false",
    "core=1 await=0s", "kind=loop"};

TEST_LOOP(a_fatal_exit_says_in_one_line_how_many_calls_did_not_run, COUNT_OF(shapes))
{
    status = 1;
    shape = shapes[_i];
    play(in_a_body_on_any_kind);
    ck_assert_int_eq(counts->queued_runs, 0);
    ck_assert_str_eq(captured_stderr(),
                     "asyncrt: exit() has stopped the work, and 300 calls did not run\n");
}

static const char *const loggers[] = {NULL, "core=1", "core=3", "kind=thread_per_task",
                                      "kind=loop"};
static const char *logger_shape;

static void log_then_exit(void *context)
{
    hold(context);
    async_executor *logger = logger_shape ? create("log", logger_shape) : pool;
    for (int i = 0; i < 5; i++)
        async_execute(logger, count, &counts->own_runs, NULL);
    exit(status);
}

static void in_a_body_that_has_made_calls(void)
{
    async_release(queue_behind(log_then_exit));
    gate_open(&holder.may_end);
    sleep_for_ever();
}

TEST_LOOP(the_calls_that_the_exiting_body_has_made_still_run, COUNT_OF(loggers))
{
    status = 3;
    logger_shape = loggers[_i];
    play(in_a_body_that_has_made_calls);
    ck_assert_int_eq(counts->own_runs, 5);
    ck_assert_int_eq(counts->queued_runs, 0);
}

static void count_an_interrupt(void *story)
{
    note(story);
    if (async_sleep(ASYNC_FOREVER) == ASYNC_INTERRUPTED)
        counts->own_runs++;
    async_execute(NULL, count, &counts->queued_runs, NULL);
}

static void beside_running_calls(void)
{
    static job polite, stubborn;
    prepare_to_run_out_of_time();
    async_executor *other = create("other", "core=2");
    async_execute(other, count_an_interrupt, &polite, NULL);
    gate_pass(&polite.started);
    async_release(occupy(other, &stubborn));
    async_release(queue_behind(hold_then_exit));
    gate_open(&holder.may_end);
    EVENTUALLY(counts->own_runs == 1 && stats_of(other).active == 1);
    clock_await_sleeper(2000);
    counts->own_runs++;
    clock_advance(2000);
    sleep_for_ever();
}

TEST(a_fatal_exit_interrupts_running_calls_and_waits_two_seconds_for_them)
{
    status = 3;
    play(beside_running_calls);
    ck_assert_int_eq(counts->own_runs, 2);
    ck_assert_int_eq(counts->queued_runs, 0);
}

static void count_then_exit(void *unused)
{
    (void)unused;
    gate_pass(&holder.may_end);
    counts->own_runs++;
    exit(status);
}

static void in_every_body(void)
{
    async_executor_config config = settings(shape);
    config.on_thread_start = count;
    config.context = &counts->threads;
    pool = create_with("p", config);
    for (int i = 0; i < QUEUED; i++)
        async_execute(pool, count_then_exit, NULL, NULL);
    gate_open(&holder.may_end);
    async_executor_drain(pool, ASYNC_FOREVER);
    sleep_for_ever();
}

TEST_LOOP(bodies_that_all_exit_do_not_grow_the_pool, 3)
{
    const int sizes[] = {1, 2, 8}, size = sizes[_i];
    status = 3;
    shape = format_text("core=%d", size);
    play(in_every_body);
    ck_assert_int_le(counts->own_runs, size);
    ck_assert_int_le(counts->threads, 2L * size);
}

static void exit_when_halted(void *context)
{
    sleep_then_hold(context);
    exit(status + 1);
}

static void count_if_done(void *future)
{
    counts->own_runs += async_is_done(future);
}

static void in_two_bodies(void)
{
    static job later;
    gate_open(&later.may_end);
    async_future *second = async_submit(create("other", "core=1"), exit_when_halted, &later, NULL);
    gate_pass(&later.started);
    async_on_shutdown(count_if_done, second);
    async_release(queue_behind(hold_then_exit));
    gate_open(&holder.may_end);
    finish(second);
    counts->own_runs++;
    sleep_for_ever();
}

/* Its members may share its locals. */
TEST(a_body_that_exits_after_a_fatal_exit_keeps_its_thread_and_wakes_nobody)
{
    status = 3;
    play(in_two_bodies);
    ck_assert_int_eq(counts->own_runs, 0);
}

static void exit_with_open_group(void *unused)
{
    (void)unused;
    async_group_add(async_group_begin(NULL), async_submit(pool, count, &counts->queued_runs, NULL));
    EVENTUALLY(registry_is_shutting_down());
    gate_open(&holder.may_end);
    exit(status);
}

static void in_a_body_and_then_in_an_owner(void)
{
    static job first;
    async_release(queue_behind(hold));
    async_future *owner = async_submit(create("b", "core=1"), exit_with_open_group, NULL, NULL);
    async_on_shutdown(count_if_done, owner);
    gate_open(&first.may_end);
    async_execute(create("a", "core=1"), hold_then_exit, &first, NULL);
    sleep_for_ever();
}

TEST(an_owner_that_exits_second_keeps_its_thread)
{
    if (!STATUS_IS_KNOWN) /* any exit() in a body is then fatal */
        return;
    status = 0;
    play(in_a_body_and_then_in_an_owner);
    ck_assert_int_eq(counts->queued_runs, QUEUED + 1);
    ck_assert_int_eq(counts->own_runs, 0);
}
