#include "store/dispatcher.h"

#include "base/latch.h"
#include "base/settings.h"
#include "base/spin.h"
#include "base/thread.h"
#include "future/report.h"
#include "store/flight.h"
#include "store/intake.h"
#include "store/journal.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    DISPATCHER_STACK = 8 << 20, /* it runs the error handler */
    VERDICT_PATIENCE_MS = 20,
    FULL_POOL_MS = 5, /* only stored calls say when they end */
    AFTER_FAILURE_MS = 500,
    RENEWALS_PER_LEASE = 4,
};

#define COURTESY_PERIOD (100 * MILLISECOND)
#define LONGEST_COURTESY (10 * MILLISECOND)

typedef enum { NOT_STARTED, CLAIMING, WINDING_DOWN, STOPPED } dispatcher_phase;

static struct {
    lock lock; /* for starting and stopping */
    _Atomic dispatcher_phase phase;
    bool has_thread;
    pthread_t thread;
    int doorbell;
    atomic_bool is_rung, is_surveying;
    latch out_of_the_way; /* the thread has ended, or is excused */
    atomic_bool is_excused;
    atomic_bool has_news, has_backlog, wants_survey;
    atomic_bool is_swamped; /* its last claim left rows behind */
    _Atomic instant courtesy_end;
    atomic_bool wants_landings; /* else it will look at the verdicts soon anyway */
    _Atomic instant retry_due;  /* the earliest that this process has set */
    const store_driver *driver;
} dispatcher = {.retry_due = NEVER};

static THREAD_LOCAL bool is_dispatcher;

/* What only the thread uses. */
typedef struct {
    store_connection *listener;
    int news; /* its descriptor, or -1 */
    instant next_poll, next_renewal;
    bool is_failing;
} routine;

/* ---- Being told ---- */

static void ring(void)
{
    if (dispatcher.phase != NOT_STARTED && !atomic_exchange(&dispatcher.is_rung, true))
        eventfd_write(dispatcher.doorbell, 1);
}

static bool is_caught_up(void)
{
    /* In this order, since the thread sets the second before it clears the first. */
    return !dispatcher.has_news && !dispatcher.has_backlog;
}

/* Callers that never pause would leave new rows during every claim, and so keep the dispatcher
 * behind for ever. Now and then, they wait for it. */
bool dispatcher_is_caught_up(void)
{
    if (dispatcher.phase != CLAIMING)
        return false;
    if (is_caught_up())
        return true;
    instant now = spin_clock();
    if (now >= dispatcher.courtesy_end + COURTESY_PERIOD)
        dispatcher.courtesy_end = now + LONGEST_COURTESY;
    while (!is_caught_up() && !dispatcher.is_swamped && spin_clock() < dispatcher.courtesy_end)
        spin_nap(100 * MICROSECOND);
    return is_caught_up();
}

void dispatcher_note_backlog(void)
{
    dispatcher.has_news = true;
    ring();
}

static void on_landing(long due_in)
{
    instant due = due_in >= 0 ? clock_after(due_in) : NEVER;
    instant known = dispatcher.retry_due;
    while (due < known && !atomic_compare_exchange_weak(&dispatcher.retry_due, &known, due))
        continue;
    if (due < known || dispatcher.wants_landings)
        ring();
}

/* ---- The thread ---- */

static void listen_for_news(routine *self)
{
    const store_driver *driver = dispatcher.driver;
    if (!driver->listen)
        return;
    if (!self->listener)
        self->listener = journal_open_another(&driver, &(store_error){""});
    self->news = self->listener ? driver->listen(self->listener) : -1;
    if (self->listener && self->news < 0) { /* until the next poll opens another */
        driver->close(self->listener);
        self->listener = NULL;
    }
}

static void sleep_until(routine *self, instant deadline)
{
    instant left = deadline - clock_now();
    struct pollfd watched[] = {{dispatcher.doorbell, POLLIN, 0}, {self->news, POLLIN, 0}};
    poll(watched, LENGTH_OF(watched), left > 0 ? (int)((left + MILLISECOND - 1) / MILLISECOND) : 0);
    if (watched[0].revents) {
        eventfd_read(dispatcher.doorbell, &(eventfd_t){0});
        dispatcher.is_rung = false;
    }
    if (watched[1].revents) {
        listen_for_news(self);
        dispatcher.has_news = true;
    }
}

/* Does what is due. Returns false if the store has failed. Sets `*next` to when more will be. */
static bool work(routine *self, instant *next, store_error *why)
{
    if (atomic_exchange(&dispatcher.wants_survey, false) &&
        !intake_survey(&dispatcher.driver, why)) {
        dispatcher.wants_survey = true;
        return false;
    }
    instant now = clock_now();
    instant retry_due = dispatcher.retry_due;
    bool is_retry_due = retry_due <= now &&
                        atomic_compare_exchange_strong(&dispatcher.retry_due, &retry_due, NEVER);
    if (self->next_poll <= now && !self->listener)
        listen_for_news(self);
    if (dispatcher.has_news || self->next_poll <= now || is_retry_due) {
        dispatcher.has_backlog = true;
        dispatcher.has_news = false;
        intake_expect_rows();
        self->next_poll = clock_add(now, dispatcher.driver->poll_ms);
    }
    if (self->next_renewal <= now) {
        flights_renew();
        self->next_renewal = clock_add(now, dispatcher.driver->lease_ms / RENEWALS_PER_LEASE);
    }

    dispatcher.wants_landings = true;
    intake_result claimed = dispatcher.phase == CLAIMING ? intake_claim(why) : INTAKE_NO_ROOM;
    bool has_backlog = dispatcher.phase == CLAIMING && intake_has_backlog();
    dispatcher.has_backlog = dispatcher.is_swamped = has_backlog;
    /* A retry's pause starts when its verdict is committed, so that one does not wait. */
    instant flush_at = clock_add(journal_verdicts_since(),
                                 dispatcher.retry_due == NEVER ? VERDICT_PATIENCE_MS : 0);
    if (claimed == INTAKE_FAILED || (flush_at <= clock_now() && !journal_commit(NULL, NULL, why)))
        return false;
    dispatcher.wants_landings = has_backlog || flush_at == NEVER;

    *next = clock_earlier(clock_earlier(self->next_poll, self->next_renewal),
                          clock_earlier(flush_at, dispatcher.retry_due));
    if (has_backlog)
        *next =
            clock_earlier(*next, clock_add(now, claimed == INTAKE_COMMITTED ? 0 : FULL_POOL_MS));
    return true;
}

static void *dispatch(void *has_failed)
{
    thread_set_name("async-store");
    is_dispatcher = true;
    routine self = {.news = -1, .is_failing = has_failed != NULL};
    while (dispatcher.phase == CLAIMING || dispatcher.phase == WINDING_DOWN) {
        store_error why;
        instant next = NEVER;
        bool is_working = work(&self, &next, &why);
        if (!is_working && !self.is_failing) /* once for each outage */
            report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text);
        self.is_failing = !is_working;
        if (!is_working) {
            next = clock_after(AFTER_FAILURE_MS);
            self.next_renewal = 0;
        }
        do
            sleep_until(&self, next);
        while (!is_working && clock_now() < next && dispatcher.phase != STOPPED);
    }
    if (self.listener)
        dispatcher.driver->close(self.listener);
    latch_open(&dispatcher.out_of_the_way);
    return NULL;
}

/* ---- Starting and stopping ---- */

static int start_thread(bool has_failed)
{
    int error = 0;
    lock_acquire(&dispatcher.lock);
    if (dispatcher.phase == NOT_STARTED) {
        flights_on_landing(on_landing);
        dispatcher.has_backlog = true;
        dispatcher.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        error = dispatcher.doorbell < 0 ? errno : 0;
        dispatcher.phase = error ? NOT_STARTED : CLAIMING;
        if (!error && (error = thread_start(&dispatcher.thread, DISPATCHER_STACK, dispatch,
                                            has_failed ? &dispatcher : NULL)))
            dispatcher.phase = STOPPED;
        dispatcher.has_thread = !error;
    }
    lock_release(&dispatcher.lock);
    return error;
}

async_status dispatcher_start(void)
{
    const char *consumes = getenv("ASYNC_STORE_CONSUME");
    if (!journal_has_driver() || (consumes && settings_same_word(consumes, "false")))
        return ASYNC_OK;
    if (consumes && !settings_same_word(consumes, "true"))
        return report_problem(ASYNC_INVALID, NULL, "ASYNC_STORE_CONSUME must be 'true' or 'false'");
    if (atomic_exchange(&dispatcher.is_surveying, true))
        return ASYNC_OK;

    /* The first survey is made here, so that its outcome can be returned. */
    store_error why;
    bool is_first = dispatcher.phase == NOT_STARTED;
    bool has_failed = is_first && !intake_survey(&dispatcher.driver, &why);
    dispatcher.wants_survey = has_failed || !is_first;
    int error = start_thread(has_failed);
    dispatcher.is_surveying = false;
    dispatcher_note_backlog();
    if (has_failed)
        return report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text);
    return error ? report_problem(ASYNC_NO_MEMORY, NULL, "stored calls cannot start: %s",
                                  strerror(error))
                 : ASYNC_OK;
}

void dispatcher_stop_claiming(void)
{
    atomic_compare_exchange_strong(&dispatcher.phase, &(dispatcher_phase){CLAIMING}, WINDING_DOWN);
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
    bool has_thread = dispatcher.has_thread;
    dispatcher.has_thread = false;
    if (has_thread)
        dispatcher.phase = STOPPED;
    lock_release(&dispatcher.lock);
    if (!has_thread)
        return;
    eventfd_write(dispatcher.doorbell, 1);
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
    journal_close();
}

void dispatcher_fork(fork_stage stage)
{
    lock_fork(&dispatcher.lock, stage);
    intake_fork(stage);
    if (stage != FORK_CHILD)
        return;
    if (dispatcher.phase != NOT_STARTED)
        close(dispatcher.doorbell);
    dispatcher.phase = NOT_STARTED;
    dispatcher.has_thread = false;
    dispatcher.is_rung = dispatcher.is_surveying = dispatcher.is_excused = false;
    dispatcher.out_of_the_way.state = LATCH_CLOSED;
}
