/* The runtime as part of a process: fork, signals, scheduling and the wall clock. */
#include "executor/executor.h"
#include "runtime/fixture.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child may start threads, and a handler exit. ThreadSanitizer allows those only when asked. */
const char *sanitizer_options(void) __asm__("__tsan_default_options");
const char *sanitizer_options(void)
{
    return "die_after_fork=0:atexit_sleep_ms=0:report_signal_unsafe=0";
}

static atomic_int calls_run;
static job holder;

static void count_call(void *context)
{
    (void)context;
    calls_run++;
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
    pool = create("p", "core=1");
    for (int i = 0; i < 300; i++)
        async_execute(pool, count_call, NULL, NULL);
    sigset_t set;
    block_sigterm(&set);
    kill(getpid(), SIGTERM);
    assert_outcome(async_shutdown_on_signal(), ASYNC_OK);
    ck_assert_int_eq(calls_run, 300);
    sigaction(SIGTERM, NULL, &after);
    ck_assert(before.sa_handler == after.sa_handler);
}

static const struct {
    int first, second;
    bool were_ignored;
} stops[] = {{SIGTERM, SIGTERM, false},
             {SIGTERM, SIGINT, false},
             {SIGINT, SIGINT, true},
             {SIGINT, SIGTERM, true}};
static int stop_number;

static bool is_handled(int number)
{
    struct sigaction now;
    sigaction(number, NULL, &now);
    return now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN;
}

static void set_stop_actions(void (*action)(int))
{
    signal(SIGINT, action);
    signal(SIGTERM, action);
}

/* The call never ends, so neither does the shutdown. */
static void signal_twice(void *unused)
{
    EVENTUALLY(is_handled(SIGINT) && is_handled(SIGTERM));
    kill(getpid(), stops[stop_number].first);
    EVENTUALLY(registry_is_shutting_down());
    kill(getpid(), stops[stop_number].second);
    hold(&holder);
    (void)unused;
}

static void be_signalled_twice(void)
{
    set_stop_actions(stops[stop_number].were_ignored ? SIG_IGN : SIG_DFL);
    async_execute(NULL, signal_twice, NULL, NULL);
    async_shutdown_on_signal();
}

TEST_LOOP(a_second_signal_ends_the_process_even_if_it_was_ignored_before, COUNT_OF(stops))
{
    stop_number = _i;
    ck_assert_int_eq(exit_status_of(be_signalled_twice), 128 + stops[_i].second);
}

enum { NOT_PERMITTED = 77 };

static void be_signalled_twice_as_process_1(void)
{
    if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
        _exit(NOT_PERMITTED);
    _exit(exit_status_of(be_signalled_twice));
}

/* The kernel drops the signals that such a process does not handle. */
TEST_LOOP(a_second_signal_ends_the_first_process_of_a_container, COUNT_OF(stops))
{
    stop_number = _i;
    int status = exit_status_of(be_signalled_twice_as_process_1);
    if (status != NOT_PERMITTED)
        ck_assert_int_eq(status, 128 + stops[_i].second);
}

static void exit_with_9(int number)
{
    (void)number;
    _exit(9);
}

static void raise_sigterm(void)
{
    raise(SIGTERM);
    _exit(0);
}

static async_future *fork_a_helper(void *unused)
{
    (void)unused;
    struct sigaction now;
    EVENTUALLY(sigaction(SIGTERM, NULL, &now) == 0 && is_handled(SIGTERM) &&
               now.sa_handler != exit_with_9);
    int status = exit_status_of(raise_sigterm);
    kill(getpid(), SIGTERM);
    return ASYNC_RESULT(status);
}

TEST_LOOP(a_forked_child_gets_the_action_that_the_stop_handler_replaced, 3)
{
    void (*const actions[])(int) = {SIG_DFL, SIG_IGN, exit_with_9};
    const int statuses[] = {128 + SIGTERM, 0, 9};
    if (actions[_i] == exit_with_9 && strstr(sanitizer_flags, "thread"))
        return; /* it runs no handler in the child of a threaded program */
    set_stop_actions(actions[_i]);
    async_future *helper = async_supply(NULL, fork_a_helper, NULL, NULL);
    assert_outcome(async_shutdown_on_signal(), ASYNC_OK);
    ck_assert_int_eq(finish_with_int(helper), statuses[_i]);
}

static _Thread_local volatile sig_atomic_t was_sampled;

static void take_sample(int number)
{
    (void)number;
    was_sampled = true;
}

static void work_until_sampled(void *unused)
{
    (void)unused;
    ck_assert(!is_blocked(SIGPROF) && !is_blocked(SIGVTALRM));
    while (!was_sampled)
        clock_now(); /* ThreadSanitizer delivers signals only within the C library */
}

TEST_LOOP(a_profilers_signal_reaches_the_thread_that_uses_the_cpu, 2)
{
    pool = create("p", _i ? "kind=thread_per_task" : "core=2");
    signal(SIGPROF, take_sample);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    assert_outcome(finish(async_submit(pool, work_until_sampled, NULL, NULL)), ASYNC_OK);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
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

/* ---- Scheduling ---- */

static async_future *supply_policy(void *unused)
{
    (void)unused;
    return ASYNC_RESULT(sched_getscheduler(0));
}

static const struct {
    int mains, priority, workers;
} policies[] = {{SCHED_FIFO | SCHED_RESET_ON_FORK, 1, SCHED_OTHER},
                {SCHED_RR | SCHED_RESET_ON_FORK, 1, SCHED_OTHER},
                {SCHED_BATCH | SCHED_RESET_ON_FORK, 0, SCHED_BATCH},
                {SCHED_BATCH, 0, SCHED_BATCH}};

TEST_LOOP(a_worker_gets_the_policy_that_a_new_thread_of_mains_would, COUNT_OF(policies))
{
    struct sched_param priority = {.sched_priority = policies[_i].priority};
    if (sched_setscheduler(0, policies[_i].mains, &priority) != 0)
        return; /* real time takes a privilege, and musl lacks the function */
    async_future *policy = async_supply(NULL, supply_policy, NULL, NULL);
    ck_assert_int_eq(finish_with_int(policy), policies[_i].workers);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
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
