#include "store/dispatcher.h"

#include "base/latch.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "future/report.h"
#include "store/connection.h"
#include "store/journal.h"
#include "store/routine.h"

#include <stdlib.h>
#include <string.h>

enum {
    DISPATCHER_STACK = 8 << 20, /* it runs the error handler */
    AFTER_FAILURE_MS = 500,
};

typedef enum { NOT_STARTED, RUNNING, STOPPED } dispatcher_phase;

static struct {
    lock lock; /* for starting and stopping */
    _Atomic dispatcher_phase phase;
    atomic_bool is_starting;
    pthread_t thread;
    latch out_of_the_way; /* the thread has ended, or is excused */
    atomic_bool is_excused;
} dispatcher;

static THREAD_LOCAL bool is_dispatcher;

static void *dispatch(void *has_failed)
{
    thread_set_name("async-store");
    is_dispatcher = true;
    for (bool was_working = !has_failed; dispatcher.phase == RUNNING;) {
        store_error why;
        instant next;
        bool is_working = routine_work(&next, &why);
        if (!is_working && was_working) /* once for each outage */
            report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text);
        was_working = is_working;
        if (!is_working)
            next = clock_after(AFTER_FAILURE_MS);
        do
            routine_sleep(next);
        while (!is_working && clock_now() < next && dispatcher.phase == RUNNING);
    }
    routine_stop_listening();
    latch_open(&dispatcher.out_of_the_way);
    return NULL;
}

/* ---- Starting. After a lack of threads or descriptors, it can be tried again. ---- */

static int start_thread(bool has_failed)
{
    lock_acquire(&dispatcher.lock);
    dispatcher.phase = RUNNING;
    routine_allow_claims(true);
    int error = thread_start(&dispatcher.thread, DISPATCHER_STACK, dispatch,
                             has_failed ? &dispatcher : NULL);
    if (error) {
        routine_allow_claims(false);
        dispatcher.phase = NOT_STARTED;
    }
    lock_release(&dispatcher.lock);
    return error;
}

/* The first survey is made here, so that its outcome can be returned. */
static async_status start_afresh(void)
{
    store_error why;
    int error = routine_prepare();
    bool has_failed = !error && !routine_survey(&why);
    if (error || (error = start_thread(has_failed)))
        return report_problem(ASYNC_NO_MEMORY, NULL, "stored calls cannot start: %s",
                              strerror(error));
    return has_failed ? report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text) : ASYNC_OK;
}

async_status dispatcher_start(void)
{
    if (!connection_has_driver())
        return ASYNC_OK;
    const char *setting = getenv("ASYNC_STORE_CONSUME");
    bool consumes = true;
    if (setting && !settings_parse_flag(setting, &consumes))
        return report_problem(ASYNC_INVALID, NULL, "ASYNC_STORE_CONSUME must be 'true' or 'false'");
    if (!consumes || atomic_exchange(&dispatcher.is_starting, true))
        return ASYNC_OK;

    async_status status = ASYNC_OK;
    if (dispatcher.phase == NOT_STARTED)
        status = start_afresh();
    else
        routine_ask_for_survey();
    dispatcher.is_starting = false;
    return status;
}

/* ---- Stopping ---- */

void dispatcher_stop_claiming(void)
{
    routine_allow_claims(false);
}

void dispatcher_excuse_this_thread(void)
{
    if (is_dispatcher) {
        dispatcher.is_excused = true;
        latch_open(&dispatcher.out_of_the_way);
    }
}

static void stop_thread(void)
{
    lock_acquire(&dispatcher.lock);
    bool has_thread = dispatcher.phase == RUNNING;
    if (has_thread)
        dispatcher.phase = STOPPED;
    lock_release(&dispatcher.lock);
    if (!has_thread)
        return;
    routine_wake();
    latch_wait(&dispatcher.out_of_the_way, NEVER);
    if (dispatcher.is_excused)
        pthread_detach(dispatcher.thread);
    else
        pthread_join(dispatcher.thread, NULL);
}

void dispatcher_stop(bool calls_remain)
{
    if (!calls_remain)
        stop_thread();
    store_error why;
    if (journal_verdicts_since() != NEVER && !journal_commit(NULL, NULL, &why))
        report_problem(ASYNC_STORE_FAILED, NULL, "calls that have run will run again: %s",
                       why.text);
    connection_close();
}

void dispatcher_fork(fork_stage stage)
{
    lock_fork(&dispatcher.lock, stage);
    routine_fork(stage);
    if (stage != FORK_CHILD)
        return;
    dispatcher.phase = NOT_STARTED;
    dispatcher.is_starting = dispatcher.is_excused = false;
    dispatcher.out_of_the_way.state = LATCH_CLOSED;
}
