/* The runtime's ties to the process: loading, starting, fork and exit. */
#include "base/timer.h"
#include "call/attempts.h"
#include "call/deadlock.h"
#include "call/gate.h"
#include "call/group.h"
#include "call/rules.h"
#include "config/environment.h"
#include "event/event.h"
#include "executor/declared.h"
#include "executor/run.h"
#include "executor/worker.h"
#include "future/body.h"
#include "future/report.h"
#include "future/watch.h"
#include "lifecycle/shutdown.h"
#include "lifecycle/signals.h"
#include "observe/timings.h"
#include "observe/trace.h"
#include "os/exit.h"
#include "os/thread.h"
#include "os/wall_clock.h"
#include "schedule/job.h"
#include "schedule/scheduler.h"
#include "store/backlog.h"
#include "store/catalog.h"
#include "store/enqueue.h"
#include "store/group_commit.h"
#include "store/join.h"
#include "store/lease.h"
#include "store/poller.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In lock order: a module's lock may be held while a later one's is taken. */
static void (*const modules[])(fork_stage) = {
    backlog_fork, join_fork,     poller_fork,   leases_fork,     connection_fork, group_commit_fork,
    firings_fork, catalog_fork,  shutdown_fork, wall_clock_fork, scheduler_fork,  waiters_fork,
    groups_fork,  merges_fork,   rules_fork,    events_fork,     declared_fork,   environment_fork,
    permits_fork, registry_fork, contexts_fork, report_fork,     body_fork,       timings_fork,
    watch_fork,   records_fork,  timer_fork,    signals_fork,    thread_fork,
};

static void tell_modules(fork_stage stage)
{
    for (size_t i = 0; i < LENGTH_OF(modules); i++)
        modules[i](stage);
}

static void before_fork(void)
{
    tell_modules(FORK_PREPARE);
}

static void in_parent(void)
{
    tell_modules(FORK_PARENT);
}

static void in_child(void)
{
    tell_modules(FORK_CHILD);
}

static void on_clock_change(void)
{
    jobs_on_clock_change();
    policies_on_clock_change();
}

/* ---- The end of the main thread ---- */

enum { STAND_IN_STACK = 8 << 20, STAND_IN_POLL_MS = 50 }; /* it runs the exit handlers */

static sigset_t main_mask;

/* After pthread_exit() in main, the runtime's threads would keep the process for ever, and none of
 * them takes signals. Jobs and stored calls are a reason to go on; idle workers are not. */
static void *stand_in_for_main(void *unused)
{
    thread_begin("async-main");
    pthread_sigmask(SIG_SETMASK, &main_mask, NULL);
    while (threads_of_program_remain() || jobs_are_running() || poller_is_running())
        spin_nap(STAND_IN_POLL_MS * MILLISECOND);
    shutdown_before_handlers(unused);
    exit(EXIT_SUCCESS);
}

static void on_main_thread_end(void *unused)
{
    pthread_t stand_in;
    pthread_sigmask(SIG_SETMASK, NULL, &main_mask);
    int error = thread_start(&stand_in, STAND_IN_STACK, stand_in_for_main, unused);
    if (error)
        report_problem(ASYNC_NO_MEMORY, NULL, "the process will not end by itself: %s",
                       strerror(error));
    else
        pthread_detach(stand_in);
}

static void watch_main_thread(void)
{
    static pthread_key_t key;
    if (thread_id() != getpid()) /* another has opened a library that uses this one */
        return;
    if (pthread_key_create(&key, on_main_thread_end) == 0)
        pthread_setspecific(key, &key);
    exit_before_handlers(shutdown_before_handlers);
}

/* ---- Loading and unloading ---- */

ASYNC_ABI_CONSTRUCTOR static void join_process(void)
{
    watch_main_thread();
    pthread_atfork(before_fork, in_parent, in_child);
    wall_clock_on_change = on_clock_change;
    executor_hooks = (upper_layers){.on_first_use = shutdown_at_exit,
                                    .store = enqueue_overflow,
                                    .store_durable = enqueue_durable,
                                    .has_store_locked = join_locks_out_others,
                                    .start_search = deadlock_start_search,
                                    .timer = &timings_timer};
}

/* Not an exit handler: that is registered at first use, which such a program may never reach. */
__attribute__((destructor)) static void leave_process(void)
{
    if (locks_in_use > 0)
        return;
    scheduler_report_unstarted();
    poller_report_unstarted();
    timings_complain();
    int error = trace_close();
    if (error)
        report_problem(ASYNC_FAILED, NULL, "the trace is incomplete: %s", strerror(error));
}

/* ---- Starting ---- */

static async_status start_executor(const async_abi_executor *declaration)
{
    async_executor *executor;
    async_status status = async_executor_find(declaration->name, &executor);
    return status == ASYNC_OK ? worker_prestart(executor) : status;
}

static void keep_first_error(async_status *first, async_status next)
{
    if (*first == ASYNC_OK)
        *first = next;
}

async_status async_start(void)
{
    async_status first = ASYNC_OK;
    for (async_abi_executor *each = NULL; (each = declared_next(each));)
        keep_first_error(&first, start_executor(each));
    if (first == ASYNC_OK)
        first = start_executor(&declared_default);
    if (first == ASYNC_OK)
        first = timings_complain();
    keep_first_error(&first, rules_check_all());
    shutdown_at_exit();

    /* The poller must know the durable jobs, and no job runs while the store is being opened. */
    async_status jobs = scheduler_prepare();
    keep_first_error(&first, poller_start());
    keep_first_error(&first, jobs);
    keep_first_error(&first, scheduler_start());
    return first;
}
