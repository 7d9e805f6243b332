#include "lifecycle/shutdown.h"

#include "base/records.h"
#include "base/timer.h"
#include "call/close.h"
#include "call/group.h"
#include "call/parallel.h"
#include "call/rules.h"
#include "executor/context.h"
#include "executor/declared.h"
#include "executor/loop.h"
#include "executor/worker.h"
#include "future/report.h"
#include "observe/trace.h"
#include "os/exit.h"
#include "os/wall_clock.h"
#include "store/poller.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A handler or hook that calls exit() comes back here. Once is enough to finish the job. */
enum { DEEPEST_SHUTDOWN = 2 };

typedef struct hook {
    struct hook *next;
    void (*function)(void *context);
    void *context;
} hook;

static struct {
    lock lock;
    const void *owner; /* the thread that is shutting down */
    bool finished;
    hook *hooks;
    const void *exiting; /* the thread whose exit status counts, unless any will do */
    atomic_bool exit_is_handled;
    atomic_bool is_registered;
    atomic_bool has_warned;
} shutdown;

/* Its address also stands for this thread. */
static THREAD_LOCAL int depth;

/* ---- Hooks ---- */

void async_on_shutdown(void (*function)(void *context), void *context)
{
    shutdown_at_exit();
    hook *added = malloc(sizeof *added);
    if (!added) {
        report_no_memory("async_on_shutdown");
        return;
    }
    lock_acquire(&shutdown.lock);
    bool is_late = shutdown.finished;
    *added = (hook){shutdown.hooks, function, context};
    if (!is_late)
        shutdown.hooks = added;
    lock_release(&shutdown.lock);
    if (is_late) {
        free(added);
        report_run_hook(function, context);
    }
}

static void run_hooks(void)
{
    for (;;) {
        lock_acquire(&shutdown.lock);
        hook *next = shutdown.hooks;
        if (next)
            shutdown.hooks = next->next;
        else
            shutdown.finished = true;
        lock_release(&shutdown.lock);
        if (!next)
            return;
        hook taken = *next;
        free(next);
        report_run_hook(taken.function, taken.context);
    }
}

/* ---- One thread at a time ---- */

/* Makes this thread the owner. Returns false if another is and `may_wait` is not set. */
static bool take_turn(bool may_wait)
{
    poller_excuse_this_thread();
    for (;;) {
        unsigned ticket = progress_ticket();
        lock_acquire(&shutdown.lock);
        if (!shutdown.owner)
            shutdown.owner = &depth;
        bool is_owner = shutdown.owner == &depth;
        lock_release(&shutdown.lock);
        if (is_owner || !may_wait)
            return is_owner;
        loop_abandon_all(); /* the owner would wait for this thread to serve them */
        progress_wait(ticket, NEVER);
    }
}

static void end_turn(void)
{
    lock_acquire(&shutdown.lock);
    shutdown.owner = NULL;
    lock_release(&shutdown.lock);
    progress_announce();
}

/* For a thread that shuts down, or waits until another has. The search for deadlocks then excuses
 * the tasks that wait for this one's calls, too. */
static void step_aside(waiter *self)
{
    *self = (waiter){.kind = WAIT_FOR_SHUTDOWN, .is_task = current_scope != NULL};
    worker_excuse_this_thread();
    if (self->is_task)
        waiter_list(self);
}

static void report_dropped(void)
{
    size_t count = atomic_exchange(&halt.dropped, 0);
    if (count > 0)
        fprintf(stderr, "asyncrt: exit() has stopped the work, and %zu call%s did not run\n", count,
                count == 1 ? "" : "s");
}

static async_status shut_down_in_turn(waiter *self)
{
    depth++;
    wall_clock_unwatch();
    poller_stop_claiming(); /* first, or a retry that is stored next would run at once */
    async_status status = executors_close(NULL);
    waiter_unlist(self);
    poller_stop(status != ASYNC_OK);
    if (status == ASYNC_OK)
        run_hooks();
    report_dropped();
    rules_check_all();
    declared_check_environment();
    trace_flush();
    records_stop_trimming();
    waiters_rest();
    timer_stop_if_idle();
    if (--depth == 0)
        end_turn();
    return status;
}

async_status async_shutdown(void)
{
    /* A task does not wait for another thread's shutdown, which is waiting for the task. */
    if (depth > 0 || (current_context && !take_turn(false)))
        return ASYNC_OK;
    waiter self;
    step_aside(&self);
    take_turn(true);
    async_status status = shut_down_in_turn(&self);
    return halt.is_on ? ASYNC_CANCELLED : status;
}

/* ---- Exit ---- */

/* Returns true if a signal handler has called exit() in the middle of the runtime's own code: under
 * a lock, or with watchers to fire and in none of the program's bodies or hooks. */
static bool refuses_to_shut_down(void)
{
    static const char message[] = "asyncrt: a signal handler called exit() in the middle of a "
                                  "call, so queued calls are not finished\n";
    latch_wake(latch_last_opened);
    if (locks_in_use == 0 &&
        (room_abandon_wait() || !current_agenda || current_scope || !exit_is_in_signal_handler()))
        return false;
    if (!atomic_exchange(&shutdown.has_warned, true) &&
        write(STDERR_FILENO, message, sizeof message - 1) < 0)
        errno = 0;
    return true;
}

/* Halts the work if this exit() is fatal. Returns whether another thread's exit status counts. */
static bool note_exit(exit_kind kind)
{
    bool is_in_handler = exit_is_in_signal_handler();
    bool is_task = (loops_stop_on_this_thread() && !is_in_handler) || current_context;
    bool is_fatal = is_task ? kind != EXIT_SUCCEEDS : is_in_handler && kind == EXIT_FAILS;
    if (is_in_handler)
        executors_note_interruption();
    lock_acquire(&shutdown.lock);
    bool halts = is_fatal && !halt.is_on;
    if (halts || (is_task && !shutdown.exiting))
        shutdown.exiting = &depth;
    if (halts)
        executors_halt(is_task ? current_body.id : 0);
    else if (current_body.id == halt.spared) /* so those calls exit too */
        halt.spared = 0;
    bool gives_way = shutdown.exiting && shutdown.exiting != &depth;
    lock_release(&shutdown.lock);
    return gives_way;
}

/* For a body that exits after another. Its thread ends, or a pool would gain one for each call that
 * exits. But members may be using its stack, and after a halt no further call starts anyway. */
static bool may_end_thread(void)
{
    bool is_worker = current_context && context_outermost(current_context)->role != CONTEXT_GUEST;
    return is_worker && depth == 0 && !halt.is_on && !groups_are_open_here();
}

/* A task may call exit() while main returns. The C library gives each handler to one of them and
 * lets the other end the process, so this one keeps itself registered until the drain is over. */
static void handle_exit(exit_kind kind)
{
    if (refuses_to_shut_down())
        return;
    if (!shutdown.exit_is_handled && depth < DEEPEST_SHUTDOWN) {
        exit_add_handler(handle_exit);
        bool is_second = note_exit(kind);
        if (is_second && may_end_thread()) {
            worker_excuse_this_thread();
            pthread_exit(NULL);
        }
        waiter self;
        step_aside(&self);
        take_turn(true);
        if (is_second && depth == 0 && shutdown.finished) { /* the first is ending the process */
            waiter_unlist(&self);
            end_turn();
        } else {
            shut_down_in_turn(&self);
        }
    }

    lock_acquire(&shutdown.lock);
    shutdown.exit_is_handled = true;
    bool gives_way = shutdown.exiting && shutdown.exiting != &depth;
    lock_release(&shutdown.lock);
    if (!gives_way)
        return;
    for (;;) /* so that the task's exit status is the process's */
        pause();
}

void shutdown_at_exit(void)
{
    if (!atomic_exchange(&shutdown.is_registered, true)) {
        exit_add_handler(handle_exit);
        exit_add_handler(
            handle_exit); /* for a second thread, before the first has added it again */
    }
}

void shutdown_before_handlers(void *unused)
{
    (void)unused;
    if (shutdown.is_registered)
        exit_add_handler(handle_exit); /* the last to be added runs first */
}

void shutdown_fork(fork_stage stage)
{
    lock_fork(&shutdown.lock, stage);
    if (stage != FORK_CHILD)
        return;
    if (shutdown.owner != &depth)
        shutdown.owner = NULL;
    shutdown.exiting = NULL;
    shutdown.finished = false;
    shutdown.exit_is_handled = false;
}
