/* The runtime as part of a process: exit, fork, signals and the wall clock. */
#include "runtime/fixture.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child may start threads. ThreadSanitizer allows that only when asked. */
const char *sanitizer_options(void) __asm__("__tsan_default_options");
const char *sanitizer_options(void)
{
    return "die_after_fork=0:atexit_sleep_ms=0";
}

/* ---- Exit ---- */

static atomic_int calls_run;
static job holder;

static void count_call(void *context)
{
    (void)context;
    calls_run++;
}

static void write_count(void *context)
{
    (void)context;
    write_file("count", format_text("%d", calls_run));
}

static void exit_with_3(void *context)
{
    hold(context);
    exit(3);
}

static async_future *queue_behind(void (*first)(void *))
{
    async_executor *pool = create("p", "core=1");
    async_on_shutdown(write_count, NULL);
    async_future *future = async_submit(pool, first, &holder, NULL);
    for (int i = 0; i < 300; i++)
        async_execute(pool, count_call, NULL, NULL);
    return future;
}

static void return_from_main(void)
{
    async_release(queue_behind(hold));
    gate_open(&holder.may_end);
}

static void exit_in_a_body_while_main_waits(void)
{
    async_future *future = queue_behind(exit_with_3);
    gate_open(&holder.may_end);
    async_wait(future);
}

static void *open_when_closing(void *probe)
{
    EVENTUALLY(finish(async_submit(probe, nothing, NULL, NULL)) == ASYNC_REJECTED);
    gate_open(&holder.may_end);
    return NULL;
}

static void exit_in_a_body_while_main_shuts_down(void)
{
    async_release(queue_behind(exit_with_3));
    pthread_detach(start_thread(open_when_closing, create("probe", "kind=inline")));
    async_shutdown();
    for (;;)
        pause();
}

static void wait_for(void *future)
{
    async_wait(future);
}

static async_future *exiting_stage(async_future *source, void *context)
{
    (void)source;
    exit_with_3(context);
    return NULL;
}

static void exit_in_a_stage_while_tasks_wait(void)
{
    async_future *source = queue_behind(hold);
    async_execute(NULL, wait_for, async_then(source, exiting_stage, &holder), NULL);
    async_execute(NULL, wait_for, async_then(source, exiting_stage, &holder), NULL);
    gate_open(&holder.may_end);
    for (;;)
        pause();
}

static void exit_in_a_body_while_the_loops_thread_shuts_down(void)
{
    async_executor *loop = create("ui", "kind=loop");
    async_executor_fd(loop);
    async_execute(loop, nothing, NULL, NULL);
    async_release(queue_behind(exit_with_3));
    gate_open(&holder.may_end);
    EVENTUALLY(calls_run == 300);
    async_shutdown();
    for (;;)
        pause();
}

static const struct {
    void (*scenario)(void);
    int status;
} exits[] = {{return_from_main, 0},
             {exit_in_a_body_while_main_waits, 3},
             {exit_in_a_body_while_main_shuts_down, 3},
             {exit_in_a_stage_while_tasks_wait, 3},
             {exit_in_a_body_while_the_loops_thread_shuts_down, 3}};

TEST_LOOP(exit_finishes_queued_calls, COUNT_OF(exits))
{
    ck_assert_int_eq(exit_status_of(exits[_i].scenario), exits[_i].status);
    ck_assert_str_eq(read_file("count"), "300");
}

/* ---- Fork ---- */

static async_executor *pool;
static async_future *parents_call;
static job parents_job;

/* Children leave by _exit(): a leak checker cannot see what the parent's other threads held. */
static void use_pool_in_child(void)
{
    bool is_empty = stats_of(pool).threads == 0 && stats_of(pool).queued == 0;
    /* ThreadSanitizer stops if a thread gets the stack of one that it has not seen end. */
    if (strstr(sanitizer_flags, "thread"))
        pool = create("roomy", "stack=64MiB");
    bool works = finish_with_int(async_supply(pool, supply_42, NULL, NULL)) == 42;
    bool is_disowned = async_wait(parents_call) == ASYNC_CANCELLED;
    async_shutdown();
    _exit(is_empty && works && is_disowned && parents_job.runs + parents_job.discards == 0 ? 0 : 1);
}

static atomic_bool stop_load;

static void *make_load(void *unused)
{
    while (!stop_load) {
        async_execute(pool, count_call, NULL, NULL);
        finish(async_submit(pool, count_call, NULL, NULL));
    }
    return unused;
}

TEST(a_child_forked_under_load_has_empty_working_executors)
{
    pool = create("p", "core=2 queue=8");
    async_executor *held = create("held", "core=1");
    async_release(occupy(held, &holder));
    parents_call = async_submit(held, note, &parents_job, discard);
    pthread_t load = start_thread(make_load, NULL);
    EVENTUALLY(calls_run > 100);
    for (int i = 0; i < 30; i++)
        ck_assert_int_eq(exit_status_of(use_pool_in_child), 0);
    stop_load = true;
    join_thread(load);
    gate_open(&holder.may_end);
    assert_outcome(finish(parents_call), ASYNC_OK);
}

static void queue_on_loop_in_child(void)
{
    async_execute(pool, nothing, NULL, NULL);
    _exit(poll(&(struct pollfd){async_executor_fd(pool), POLLIN, 0}, 1, 0) == 1 ? 0 : 1);
}

TEST(a_child_does_not_share_a_loops_descriptor)
{
    pool = create("ui", "kind=loop");
    int descriptor = async_executor_fd(pool);
    ck_assert_int_eq(exit_status_of(queue_on_loop_in_child), 0);
    ck_assert_int_eq(poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0), 0);
}

/* ---- Signals ---- */

static bool is_blocked(int number)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

static void block_sigterm(sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, set, NULL);
}

TEST(sigwait_in_main_gets_its_signal_although_workers_started_first)
{
    async_future *busy = occupy(NULL, &holder);
    ck_assert(!is_blocked(SIGTERM));
    sigset_t set;
    block_sigterm(&set);
    kill(getpid(), SIGTERM);
    int number = 0;
    ck_assert_int_eq(sigwait(&set, &number), 0);
    ck_assert_int_eq(number, SIGTERM);
    gate_open(&holder.may_end);
    assert_outcome(finish(busy), ASYNC_OK);
}

TEST(a_daemon_shuts_down_on_a_signal_and_no_handler_stays)
{
    struct sigaction before, after;
    sigaction(SIGTERM, NULL, &before);
    async_release(queue_behind(note));
    sigset_t set;
    block_sigterm(&set);
    kill(getpid(), SIGTERM);
    assert_outcome(async_shutdown_on_signal(), ASYNC_OK);
    ck_assert_str_eq(read_file("count"), "300");
    sigaction(SIGTERM, NULL, &after);
    ck_assert(before.sa_handler == after.sa_handler);
}

static void exit_with_mask(void)
{
    _exit(is_blocked(SIGTERM));
}

static void launch_programs(void *context)
{
    (void)context;
    ck_assert(is_blocked(SIGTERM) && !is_blocked(SIGSEGV));
    ck_assert_int_eq(exit_status_of(exit_with_mask), 0);

    char *arguments[] = {format_text("grep"), format_text("-q"), format_text("SigBlk:.0*$"),
                         format_text("/proc/self/status"), NULL};
    int status = -1;
    ck_assert_int_gt(waitpid(async_spawn(arguments), &status, 0), 0);
    ck_assert_int_eq(status, 0);
}

TEST(a_program_launched_from_a_task_has_a_normal_signal_mask)
{
    assert_outcome(finish(async_submit(NULL, launch_programs, NULL, NULL)), ASYNC_OK);
}

/* ---- The wall clock ---- */

/* Setting the machine's clock is not for a test, so this shows the cause instead: the library
 * imports no wait that is measured on the wall clock, and the kernel gets monotonic deadlines. */
TEST(setting_the_wall_clock_stretches_no_wait)
{
    const char *imports = run_ok("nm -u \"$BUILD_DIR/lib/libasyncrt.a\"").out;
    assert_contains(imports, "clock_gettime");
    assert_lacks(imports, "sem_timedwait");
    assert_lacks(imports, "timedlock");

    /* A monotonic deadline read as a time of day would lie in 1970, and end this at once. */
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    assert_outcome(async_sleep(20), ASYNC_OK);
    clock_gettime(CLOCK_MONOTONIC, &end);
    ck_assert_int_ge((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec,
                     20000000);
}
