#include "store/poller.h"

#include "config/settings.h"
#include "future/report.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "store/group_commit.h"
#include "store/groups.h"
#include "store/round.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { COURTESY_SHARE = 10 };

#define LONGEST_COURTESY (10 * MILLISECOND)

static struct {
    atomic_int doorbell; /* or -1 */
    atomic_bool is_rung;
    atomic_bool was_asked_to_start, has_left_rows;
    _Atomic instant courtesy_end, next_courtesy;
} shared = {.doorbell = -1};

/* Only the poller uses this. */
static struct {
    store_connection *listener;
    int news; /* its descriptor, or -1 */
    instant next_listen;
    bool is_working; /* the last round has succeeded */
} own;

/* ---- Being told ---- */

void poller_wake(void)
{
    int doorbell = shared.doorbell;
    if (!atomic_exchange(&shared.is_rung, true) && doorbell >= 0)
        wakeup_signal(doorbell);
}

static bool is_caught_up(void)
{
    return !rounds.has_news && !rounds.has_backlog;
}

/* Callers that never pause would leave new rows during every claim, and so keep the poller
 * behind for ever. So they wait for it, for up to a tenth of their time. */
bool poller_is_caught_up(void)
{
    if (!rounds.may_claim || is_simulated())
        return false;
    if (is_caught_up())
        return true;
    instant start = spin_clock();
    bool begins = !rounds.is_swamped && start >= shared.next_courtesy;
    if (begins) {
        shared.next_courtesy = NEVER;
        shared.courtesy_end = start + LONGEST_COURTESY;
    }
    while (!is_caught_up() && !rounds.is_swamped && spin_clock() < shared.courtesy_end)
        spin_nap(100 * MICROSECOND);
    if (begins) {
        instant now = spin_clock();
        shared.courtesy_end = now;
        shared.next_courtesy = now + COURTESY_SHARE * (now - start);
    }
    return is_caught_up();
}

void poller_note_batch(void)
{
    if (!atomic_exchange(&rounds.has_batch_news, true))
        poller_wake();
}

static void note_outcome(long due_in, bool is_in_batch)
{
    if (is_in_batch)
        poller_note_batch();
    if (rounds_note_outcome(due_in))
        poller_wake();
}

void poller_note_row(void)
{
    shared.has_left_rows = rounds.has_news = true;
    poller_wake();
}

void poller_note_joined_row(void)
{
    shared.has_left_rows = true;
}

/* ---- Sleeping ---- */

/* Held across a fork, since the child would find libpq's and OpenSSL's own locks taken. */
static lock listening;

/* Needs that lock. */
static void close_listener(void)
{
    if (own.listener)
        own.listener->driver->close(own.listener);
    own.listener = NULL;
    own.news = -1;
}

static void listen_for_news(void)
{
    lock_acquire(&listening);
    if (!own.listener)
        own.listener = connection_open_another(&(store_error){""});
    if (own.listener && (own.news = own.listener->driver->listen(own.listener)) < 0)
        close_listener(); /* for as long as a poll takes to come */
    lock_release(&listening);
}

static void sleep_until(instant deadline)
{
    instant left = deadline - clock_now();
    struct pollfd watched[] = {{shared.doorbell, POLLIN, 0}, {own.news, POLLIN, 0}};
    poll(watched, LENGTH_OF(watched), left > 0 ? (int)((left + MILLISECOND - 1) / MILLISECOND) : 0);
    if (watched[0].revents) {
        wakeup_clear(watched[0].fd);
        shared.is_rung = false;
    }
    if (watched[1].revents) {
        listen_for_news();
        rounds.has_news = true;
    }
}

/* ---- The thread ---- */

enum {
    POLLER_STACK = 8 << 20, /* it runs the error handler */
    AFTER_FAILURE_MS = 500,
};

typedef enum { NOT_STARTED, RUNNING, STOPPED } poller_phase;

static struct {
    lock lock; /* for starting and stopping */
    _Atomic poller_phase phase;
    atomic_bool is_starting;
    pthread_t thread;
    latch out_of_the_way; /* the thread has ended, or is excused */
    atomic_bool is_excused;
} poller;

static THREAD_LOCAL bool is_poller;

static void *run_poller(void *has_failed)
{
    thread_begin("async-store");
    is_poller = true;
    own.is_working = !has_failed;
    while (poller.phase == RUNNING) {
        store_error why;
        instant next;
        if (!own.listener && own.is_working && rounds.may_claim && own.next_listen <= clock_now()) {
            listen_for_news();
            own.next_listen = clock_after(connection_poll_ms());
        }
        bool is_working = round_run(&next, &why);
        if (!is_working && own.is_working) /* once for each outage */
            report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text);
        own.is_working = is_working;
        if (!is_working)
            next = clock_after(AFTER_FAILURE_MS);
        do
            sleep_until(next);
        while (!is_working && clock_now() < next && poller.phase == RUNNING);
    }
    lock_acquire(&listening);
    close_listener();
    lock_release(&listening);
    thread_end();
    latch_open(&poller.out_of_the_way);
    return NULL;
}

/* ---- The test mode, in which the test's thread takes the poller's place ---- */

bool poller_step(instant *next)
{
    static instant due;
    if (poller.phase != RUNNING || is_poller)
        return false;
    if (!atomic_exchange(&shared.is_rung, false) && due > clock_now()) {
        *next = clock_earlier(*next, due);
        return false;
    }
    store_error why;
    is_poller = true;
    if (!round_run(&due, &why)) {
        report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text);
        due = clock_after(AFTER_FAILURE_MS);
    }
    is_poller = false;
    return true;
}

/* ---- Starting. After a lack of threads or descriptors, it can be tried again. ---- */

static int prepare(bool consumes)
{
    leases_on_acknowledge(note_outcome);
    rounds_begin(consumes);
    own.news = -1;
    own.next_listen = 0;
    if (shared.doorbell < 0 && !is_simulated())
        shared.doorbell = wakeup_open();
    shared.is_rung = is_simulated();
    return shared.doorbell < 0 && !is_simulated() ? errno : 0;
}

static int start_thread(bool consumes, bool has_failed)
{
    lock_acquire(&poller.lock);
    poller.phase = RUNNING;
    rounds.may_claim = consumes;
    rounds.may_fire = true;
    int error = is_simulated() ? 0
                               : thread_start(&poller.thread, POLLER_STACK, run_poller,
                                              has_failed ? &poller : NULL);
    if (error) {
        rounds.may_claim = rounds.may_fire = false;
        poller.phase = NOT_STARTED;
    }
    lock_release(&poller.lock);
    return error;
}

/* The first survey is made here, so that its outcome can be returned. */
static async_status start_afresh(bool consumes)
{
    store_error why;
    int error = prepare(consumes);
    bool has_failed = !error && consumes && !round_survey(&why);
    if (error || (error = start_thread(consumes, has_failed)))
        return report_problem(ASYNC_NO_MEMORY, NULL, "stored calls cannot start: %s",
                              strerror(error));
    return has_failed ? report_problem(ASYNC_STORE_FAILED, NULL, "%s", why.text) : ASYNC_OK;
}

/* Returns false if the setting is bad. */
static bool read_consume(bool *consumes)
{
    const char *setting = is_simulated() ? NULL : getenv("ASYNC_STORE_CONSUME");
    *consumes = true;
    return !setting || settings_parse_flag(setting, consumes);
}

void poller_report_unstarted(void)
{
    bool consumes;
    if (shared.has_left_rows && !shared.was_asked_to_start && !is_simulated() &&
        (!read_consume(&consumes) || consumes))
        report_problem(ASYNC_INVALID, NULL,
                       "stored calls never ran here, because async_start() was not called; a "
                       "process that only stores them needs ASYNC_STORE_CONSUME=false");
}

static bool has_enabled_job(void)
{
    const durable_job *each = NULL;
    while ((each = firings_next(each)) && firing_rule_of(each)->is_disabled)
        continue;
    return each != NULL;
}

async_status poller_start(void)
{
    if (!connection_has_driver())
        return ASYNC_OK;
    shared.was_asked_to_start = true;
    bool consumes;
    if (!read_consume(&consumes))
        return report_problem(ASYNC_INVALID, NULL, "ASYNC_STORE_CONSUME must be 'true' or 'false'");
    async_status names = groups_check_names();
    if (!(consumes || has_enabled_job()) || atomic_exchange(&poller.is_starting, true))
        return names;

    async_status status = ASYNC_OK;
    if (poller.phase == NOT_STARTED) {
        status = start_afresh(consumes);
    } else {
        rounds.wants_survey = rounds.has_news = true;
        poller_wake();
    }
    poller.is_starting = false;
    return status != ASYNC_OK ? status : names;
}

bool poller_is_running(void)
{
    return rounds.may_claim;
}

/* ---- Stopping ---- */

void poller_stop_claiming(void)
{
    rounds.may_claim = rounds.may_fire = false;
    group_commit_hurry();
    leases_stop();
    rounds.wants_renewal = true; /* which carries the excuses */
    poller_wake();
}

void poller_excuse_this_thread(void)
{
    if (is_poller) {
        poller.is_excused = true;
        latch_open(&poller.out_of_the_way);
    }
}

/* Returns whether it was running. */
static bool stop_thread(void)
{
    lock_acquire(&poller.lock);
    bool has_thread = poller.phase == RUNNING;
    if (has_thread)
        poller.phase = STOPPED;
    lock_release(&poller.lock);
    if (!has_thread || is_simulated())
        return false;
    poller_wake();
    latch_wait(&poller.out_of_the_way, NEVER);
    if (poller.is_excused)
        pthread_detach(poller.thread);
    else
        pthread_join(poller.thread, NULL);
    return true;
}

void poller_stop(bool calls_remain)
{
    bool retires = !calls_remain && stop_thread() && own.is_working;
    if (!calls_remain)
        leases_stop_watching();
    store_error why;
    bool has_outcomes = group_commit_outcomes_due() != NEVER;
    if ((has_outcomes || retires) && !rounds_end(&why) && has_outcomes)
        report_problem(ASYNC_STORE_FAILED, NULL, "calls that have run will run again: %s",
                       why.text);
    connection_close();
}

/* ---- Forks ---- */

/* A session that the child kept open, and never read, would clog the server. */
static void forget_parent(void)
{
    static const void *volatile inherited[2]; /* keeps it reachable, for leak checkers */
    rounds_reset();
    if (own.listener) {
        inherited[inherited[0] != NULL] = own.listener;
        close(own.news);
    }
    own.listener = NULL;
    if (shared.doorbell >= 0)
        close(shared.doorbell);
    shared.doorbell = -1;
    shared.has_left_rows = false;
    shared.next_courtesy = 0;
}

void poller_fork(fork_stage stage)
{
    lock_fork(&poller.lock, stage);
    lock_fork(&listening, stage);
    if (stage != FORK_CHILD)
        return;
    forget_parent();
    poller.phase = NOT_STARTED;
    poller.is_starting = poller.is_excused = false;
    poller.out_of_the_way.state = LATCH_CLOSED;
}
