#include "store/routine.h"

#include "base/spin.h"
#include "store/connection.h"
#include "store/flight.h"
#include "store/intake.h"
#include "store/journal.h"
#include "store/sources.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    VERDICT_PATIENCE_MS = 20,
    FULL_POOL_MS = 5, /* only stored calls say when they end */
    RENEWALS_PER_LEASE = 4,
};

#define COURTESY_PERIOD (100 * MILLISECOND)
#define LONGEST_COURTESY (10 * MILLISECOND)

static struct {
    atomic_int doorbell; /* or -1 */
    atomic_bool is_rung;
    atomic_bool may_claim, wants_survey;
    atomic_bool has_news, has_backlog;
    atomic_bool is_swamped; /* the last claim left rows behind */
    _Atomic instant courtesy_end;
    atomic_bool wants_landings; /* else it will look at the verdicts soon anyway */
    _Atomic instant retry_due;  /* the earliest that this process has set */
} shared = {.doorbell = -1, .retry_due = NEVER};

/* Only the dispatcher uses this. */
static struct {
    const store_driver *driver;
    store_connection *listener;
    int news; /* its descriptor, or -1 */
    instant next_poll, next_renewal;
} own;

/* ---- Being told ---- */

void routine_wake(void)
{
    int doorbell = shared.doorbell;
    if (doorbell >= 0 && !atomic_exchange(&shared.is_rung, true))
        eventfd_write(doorbell, 1);
}

static bool is_caught_up(void)
{
    /* In this order, since routine_work() sets the second before it clears the first. */
    return !shared.has_news && !shared.has_backlog;
}

/* Callers that never pause would leave new rows during every claim, and so keep the dispatcher
 * behind for ever. Now and then, they wait for it. */
bool routine_is_caught_up(void)
{
    if (!shared.may_claim)
        return false;
    if (is_caught_up())
        return true;
    instant now = spin_clock();
    if (now >= shared.courtesy_end + COURTESY_PERIOD)
        shared.courtesy_end = now + LONGEST_COURTESY;
    while (!is_caught_up() && !shared.is_swamped && spin_clock() < shared.courtesy_end)
        spin_nap(100 * MICROSECOND);
    return is_caught_up();
}

void routine_note_backlog(void)
{
    shared.has_news = true;
    routine_wake();
}

void routine_ask_for_survey(void)
{
    shared.wants_survey = true;
    routine_note_backlog();
}

void routine_allow_claims(bool is_allowed)
{
    shared.may_claim = is_allowed;
}

static void on_landing(long due_in)
{
    instant due = due_in >= 0 ? clock_after(due_in) : NEVER;
    instant known = shared.retry_due;
    while (due < known && !atomic_compare_exchange_weak(&shared.retry_due, &known, due))
        continue;
    if (due < known || shared.wants_landings)
        routine_wake();
}

/* ---- Sleeping ---- */

void routine_stop_listening(void)
{
    if (own.listener)
        own.driver->close(own.listener);
    own.listener = NULL;
    own.news = -1;
}

static void listen_for_news(void)
{
    const store_driver *driver = own.driver;
    if (!driver->listen)
        return;
    if (!own.listener)
        own.listener = connection_open_another(&driver, &(store_error){""});
    if (own.listener && (own.news = driver->listen(own.listener)) < 0)
        routine_stop_listening(); /* until the next poll */
}

void routine_sleep(instant deadline)
{
    instant left = deadline - clock_now();
    struct pollfd watched[] = {{shared.doorbell, POLLIN, 0}, {own.news, POLLIN, 0}};
    poll(watched, LENGTH_OF(watched), left > 0 ? (int)((left + MILLISECOND - 1) / MILLISECOND) : 0);
    if (watched[0].revents) {
        eventfd_read(watched[0].fd, &(eventfd_t){0});
        shared.is_rung = false;
    }
    if (watched[1].revents) {
        listen_for_news();
        shared.has_news = true;
    }
}

/* ---- Working ---- */

bool routine_survey(store_error *why)
{
    bool is_done = sources_survey(&own.driver, why);
    if (!is_done)
        shared.wants_survey = true;
    return is_done;
}

static void expect_rows_if_due(instant now)
{
    instant retry_due = shared.retry_due;
    bool is_retry_due =
        retry_due <= now && atomic_compare_exchange_strong(&shared.retry_due, &retry_due, NEVER);
    if (own.next_poll <= now && !own.listener)
        listen_for_news();
    if (shared.has_news || own.next_poll <= now || is_retry_due) {
        shared.has_backlog = true;
        shared.has_news = false;
        intake_expect_rows();
        own.next_poll = clock_add(now, own.driver->poll_ms);
    }
}

static void renew_if_due(instant now)
{
    if (own.next_renewal <= now) {
        flights_renew();
        own.next_renewal = clock_add(now, own.driver->lease_ms / RENEWALS_PER_LEASE);
    }
}

bool routine_work(instant *next, store_error *why)
{
    if (atomic_exchange(&shared.wants_survey, false) && !routine_survey(why))
        return false;
    instant now = clock_now();
    expect_rows_if_due(now);
    renew_if_due(now);

    shared.wants_landings = true;
    intake_result claimed = shared.may_claim ? intake_claim(why) : INTAKE_NO_ROOM;
    bool has_backlog = shared.may_claim && intake_has_backlog();
    shared.has_backlog = shared.is_swamped = has_backlog;

    /* A retry's pause starts when its verdict is committed, so that one does not wait. */
    instant flush_at =
        clock_add(journal_verdicts_since(), shared.retry_due == NEVER ? VERDICT_PATIENCE_MS : 0);
    if (claimed == INTAKE_FAILED || (flush_at <= clock_now() && !journal_commit(NULL, NULL, why))) {
        own.next_renewal = 0; /* a commit that fails drops them */
        return false;
    }

    shared.wants_landings = has_backlog || flush_at == NEVER;
    *next = clock_earlier(clock_earlier(own.next_poll, own.next_renewal),
                          clock_earlier(flush_at, shared.retry_due));
    if (has_backlog)
        *next =
            clock_earlier(*next, clock_add(now, claimed == INTAKE_COMMITTED ? 0 : FULL_POOL_MS));
    return true;
}

/* ---- Beginning and ending ---- */

int routine_prepare(void)
{
    flights_on_landing(on_landing);
    shared.has_backlog = true;
    own.news = -1;
    own.next_poll = own.next_renewal = 0;
    if (shared.doorbell < 0)
        shared.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return shared.doorbell < 0 ? errno : 0;
}

void routine_fork(fork_stage stage)
{
    static const void *volatile inherited; /* keeps it reachable, for leak checkers */
    sources_fork(stage);
    if (stage != FORK_CHILD)
        return;
    inherited = own.listener ? own.listener : inherited;
    own.listener = NULL;
    if (shared.doorbell >= 0)
        close(shared.doorbell);
    shared.doorbell = -1;
    shared.is_rung = shared.may_claim = false;
}
