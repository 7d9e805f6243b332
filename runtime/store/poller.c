#include "store/poller.h"

#include "config/settings.h"
#include "future/report.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "store/claim.h"
#include "store/group_commit.h"
#include "store/groups.h"
#include "store/reaper.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    RECHECK_MS = 5, /* for what gives no sign when it is over */
    RENEWALS_PER_LEASE = 4,
    COURTESY_SHARE = 10,
    CENSUS_MS = 900,         /* with a poll, once this has passed */
    LONGEST_MERGE_MS = 1000, /* for which claims wait, while a backlog of new calls merges */
};

#define LONGEST_COURTESY (10 * MILLISECOND)

static struct {
    atomic_int doorbell; /* or -1 */
    atomic_bool is_rung;
    atomic_bool may_claim, may_fire, wants_survey, wants_renewal;
    atomic_bool was_asked_to_start, has_left_rows;
    atomic_bool has_news, has_backlog;
    atomic_bool is_swamped; /* the last claim left rows behind */
    _Atomic instant courtesy_end, next_courtesy;
    atomic_bool wants_outcomes; /* else it will look at the outcomes soon anyway */
    atomic_bool is_outcome_urgent;
    _Atomic instant wake_due; /* the earliest time at which a row is known to fall due */
} shared = {.doorbell = -1, .wake_due = NEVER};

enum { CHORE_MERGE = 1 << 0, CHORE_WAKE = 1 << 1, CHORE_TURNS = 1 << 2 };

/* Only the poller uses this. */
static struct {
    store_connection *listener;
    int news; /* its descriptor, or -1 */
    instant next_poll, next_renewal, next_census, next_offer;
    unsigned chores;       /* that the last probe has found to do */
    unsigned usual_chores; /* that new calls of this program's functions need */
    instant merging_since; /* or NEVER */
    bool is_working;       /* the last round has succeeded */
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
    /* In this order, since a round sets the second before it clears the first. */
    return !shared.has_news && !shared.has_backlog;
}

/* Callers that never pause would leave new rows during every claim, and so keep the poller
 * behind for ever. So they wait for it, for up to a tenth of their time. */
bool poller_is_caught_up(void)
{
    if (!shared.may_claim || is_simulated())
        return false;
    if (is_caught_up())
        return true;
    instant start = spin_clock();
    bool begins = !shared.is_swamped && start >= shared.next_courtesy;
    if (begins) {
        shared.next_courtesy = NEVER;
        shared.courtesy_end = start + LONGEST_COURTESY;
    }
    while (!is_caught_up() && !shared.is_swamped && spin_clock() < shared.courtesy_end)
        spin_nap(100 * MICROSECOND);
    if (begins) {
        instant now = spin_clock();
        shared.courtesy_end = now;
        shared.next_courtesy = now + COURTESY_SHARE * (now - start);
    }
    return is_caught_up();
}

/* Returns whether that is earlier than what was known. */
static bool expect_rows_at(instant due)
{
    instant known = shared.wake_due;
    while (due < known && !atomic_compare_exchange_weak(&shared.wake_due, &known, due))
        continue;
    return due < known;
}

static void note_outcome(long due_in)
{
    if (due_in >= 0)
        shared.is_outcome_urgent = true;
    if (due_in == 0)
        shared.has_news = true;
    else if (due_in > 0)
        expect_rows_at(clock_after(due_in));
    if (due_in >= 0 || shared.wants_outcomes)
        poller_wake();
}

void poller_note_row(void)
{
    shared.has_left_rows = shared.has_news = true;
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
        close_listener(); /* until the next poll */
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
        shared.has_news = true;
    }
}

/* ---- A round: one operation on the store, with all that is due ---- */

typedef struct {
    int64_t asked_at;
    bool polls, counts_groups, offers, renews, probes, claims, starts_suspect;
    unsigned chores;
    firings_need firings;
    bool writes;
    bool is_crowded;

    /* What the store has answered. */
    bool lacks_lock, has_rows;
    int sorted;
} round;

/* Returns whether it is time, and then sets the next. Nothing else changes a private store. */
static bool is_due(instant *when, instant now, long period_ms)
{
    bool has_come = *when <= now;
    if (has_come)
        *when = is_simulated() ? NEVER : clock_add(now, period_ms);
    return has_come;
}

static void plan_claims(round *self, instant now)
{
    instant wake_due = shared.wake_due, allowed_at = NEVER;
    self->chores = own.chores;
    if (wake_due <= now && atomic_compare_exchange_strong(&shared.wake_due, &wake_due, NEVER))
        self->chores |= CHORE_WAKE | (own.usual_chores & CHORE_TURNS);
    if (shared.has_news || self->chores)
        shared.has_backlog = true;
    bool has_news = atomic_exchange(&shared.has_news, false);
    self->chores |= has_news ? own.usual_chores : 0;
    self->probes = self->polls || self->chores || has_news;
    if (self->chores || has_news)
        claims_expect_rows();
    /* A call that is claimed can no longer take in the equal ones that are still to be sorted. */
    bool awaits_merges = (self->chores & CHORE_MERGE) && own.merging_since != NEVER &&
                         now < clock_add(own.merging_since, LONGEST_MERGE_MS);
    self->claims = !awaits_merges && claims_prepare(self->asked_at, &allowed_at, &self->is_crowded);
    expect_rows_at(allowed_at);
}

static round plan_round(instant now)
{
    long lease_ms = connection_lease_ms(), renewal_ms = lease_ms / RENEWALS_PER_LEASE;
    round self = {.asked_at = clock_since_boot(),
                  .starts_suspect = leases_suspect() == SUSPECT_IS_READY,
                  .firings = shared.may_fire ? firings_prepare(now) : FIRINGS_REST};
    if (self.firings == FIRINGS_WRITE)
        own.chores |= CHORE_TURNS;
    if (is_due(&own.next_poll, now, connection_poll_ms())) {
        leases_give_back_stalled();
        self.polls = shared.may_claim && !is_simulated();
    }
    self.counts_groups = self.polls && is_due(&own.next_census, now,
                                              renewal_ms < CENSUS_MS ? renewal_ms : CENSUS_MS);
    self.offers = self.polls && is_due(&own.next_offer, now, lease_ms);
    /* A renewal also carries the excuses of the calls beside a suspect. */
    if (atomic_exchange(&shared.wants_renewal, false) || self.starts_suspect)
        own.next_renewal = 0;
    self.renews =
        is_due(&own.next_renewal, now, renewal_ms) && !is_simulated() && leases_prepare_renewal();
    if (shared.may_claim)
        plan_claims(&self, now);
    self.writes =
        self.renews || self.offers || self.chores || self.claims || self.firings == FIRINGS_WRITE;
    return self;
}

static void note_lock(const char *const *columns, void *asking)
{
    ((round *)asking)->lacks_lock = !column_number(columns[0]);
}

static void count_sorted(const char *const *columns, void *asking)
{
    (void)columns;
    ((round *)asking)->sorted++;
}

static void note_probe(const char *const *columns, void *asking)
{
    enum { HAS_ROWS, HAS_NEW, HAS_TURNS, DUE_IN };
    ((round *)asking)->has_rows = column_number(columns[HAS_ROWS]);
    int64_t due_in = columns[DUE_IN] ? column_number(columns[DUE_IN]) : INT64_MAX;
    own.chores = (column_number(columns[HAS_NEW]) ? CHORE_MERGE : 0U) |
                 (column_number(columns[HAS_TURNS]) ? CHORE_TURNS : 0U) |
                 (due_in <= 0 ? CHORE_WAKE | (own.usual_chores & CHORE_TURNS) : 0U);
    if (columns[DUE_IN] && due_in > 0)
        expect_rows_at(clock_after(due_in < __INT_MAX__ ? (long)due_in : __INT_MAX__));
}

static void do_chores(store_connection *store, round *self)
{
    store_query(store, SQL_TRY_LOCK, NO_VALUES, note_lock, self);
    if (self->chores & CHORE_MERGE) {
        store_query(store, SQL_SORT_NEW, NO_VALUES, count_sorted, self);
        store_run(store, SQL_DROP_MERGED, NO_VALUES);
    }
    if (self->chores & CHORE_WAKE) {
        store_run(store, SQL_JOIN_LINES, NO_VALUES);
        store_run(store, SQL_WAKE, NO_VALUES);
    }
    if (self->firings == FIRINGS_WRITE)
        firings_write(store);
    if (self->chores & CHORE_TURNS) {
        store_run(store, SQL_END_TURNS, NO_VALUES);
        store_run(store, SQL_GIVE_TURNS, NO_VALUES);
    }
}

/* In this order, or two processes could each remove the other's offer and wait for their own. */
static void offer(store_connection *store, void *unused)
{
    (void)unused;
    groups_offer(store, (int64_t)connection_lease_ms() * 5 / 2);
    store_run(store, SQL_RETIRE, VALUES(NUMBER(0)));
}

/* The probe comes before the claims. So what another process's chores make pending meanwhile is
 * either claimed, or shows as a chore that is left. */
static void write_round(store_connection *store, void *planned)
{
    round *self = planned;
    if (self->renews)
        leases_write_renewal(store);
    if (self->offers)
        offer(store, NULL);
    if (self->chores || self->firings == FIRINGS_WRITE)
        do_chores(store, self);
    if (self->probes)
        store_query(store, SQL_PROBE, NO_VALUES, note_probe, self);
    claims_write(store);
}

static void read_round(store_connection *store, void *planned)
{
    round *self = planned;
    claims_read(store);
    if (self->probes && !self->writes)
        store_query(store, SQL_PROBE, NO_VALUES, note_probe, self);
    if (self->polls)
        reaper_read(store);
    if (self->counts_groups)
        groups_read(store);
    firings_read(store);
}

/* Returns false for lack of memory. */
static bool review_groups(void)
{
    if (!groups_review())
        return true;
    for (const row_group *each = NULL; (each = groups_next(each));) {
        const async_abi_policies *policies =
            each->is_wanted ? each->source.stored->function->policies : NULL;
        own.usual_chores |= policies && policies->unique_key ? CHORE_MERGE : 0U;
        own.usual_chores |=
            (policies && policies->serial_key) || each->source.job ? CHORE_TURNS : 0U;
    }
    own.next_offer = 0;
    shared.has_news = true;
    return claims_update();
}

/* A retry's pause starts when its outcome is committed, so that one does not wait. */
static instant flush_time(void)
{
    instant due = group_commit_outcomes_due();
    bool is_urgent = shared.is_outcome_urgent || !shared.may_claim || is_simulated();
    return is_urgent && due != NEVER ? 0 : due;
}

static void review_round(const round *self, bool has_succeeded, instant now)
{
    if (self->renews)
        leases_finish_renewal(has_succeeded, self->asked_at);
    if (self->starts_suspect && has_succeeded)
        leases_start_suspect();
    claims_finish(has_succeeded);
    if (self->chores & CHORE_MERGE)
        own.merging_since =
            self->sorted == STORE_BATCH ? clock_earlier(own.merging_since, now) : NEVER;
    if (self->counts_groups && has_succeeded && !review_groups())
        shared.wants_survey = true;
    shared.is_swamped = claims_have_backlog();
    if (self->polls && self->has_rows) /* in case some news has not come through */
        claims_expect_rows();
    bool was_in_doubt = reaper_doubts_predecessor();
    if ((self->polls || !has_succeeded) &&
        (reaper_review(has_succeeded) || was_in_doubt != reaper_doubts_predecessor()))
        note_outcome(0);
    shared.has_backlog = claims_have_backlog() || own.chores;
}

static instant plan_next_round(const round *self, instant for_firings, instant now)
{
    bool has_backlog = shared.may_claim && claims_have_backlog();
    bool has_chores = (shared.may_claim && own.chores) || (shared.may_fire && for_firings == 0);
    shared.wants_outcomes = has_backlog || flush_time() == NEVER;
    instant next = clock_earlier(clock_earlier(own.next_poll, own.next_renewal), flush_time());
    if (shared.may_claim)
        next = clock_earlier(next, shared.has_news ? now : shared.wake_due);
    if (shared.may_fire && for_firings != 0)
        next = clock_earlier(next, for_firings);
    suspect_state suspect = leases_suspect();
    bool may_claim_more = self->claims || self->polls || (self->chores & CHORE_MERGE);
    if ((has_backlog && may_claim_more) || (has_chores && !self->lacks_lock) ||
        suspect == SUSPECT_IS_READY)
        return now;
    bool must_recheck = has_chores || suspect == SUSPECT_WAITS ||
                        (has_backlog && (self->is_crowded || !leases_exist()));
    return must_recheck && !is_simulated() ? clock_earlier(next, clock_add(now, RECHECK_MS)) : next;
}

static void read_groups(store_connection *store, void *unused)
{
    (void)unused;
    groups_read(store);
}

/* Takes in the program's functions, and what the store holds for them. */
static bool survey(store_error *why)
{
    static const store_error no_memory = {"the executors of stored calls cannot be set up"};
    *why = no_memory;
    bool is_done = groups_add_own() && group_commit((store_work){offer, .read = read_groups}, why);
    if (is_done && !(is_done = review_groups()))
        *why = no_memory;
    shared.wants_survey = !is_done;
    return is_done;
}

/* Does what is due, and sets `*next` to when more will be. Returns false if the store fails. */
static bool poll_once(instant *next, store_error *why)
{
    if (shared.may_claim && shared.wants_survey && !survey(why)) {
        firings_review(false);
        return false;
    }
    instant now = clock_now();
    shared.wants_outcomes = true;
    round self = plan_round(now);
    if (self.polls && !own.listener && own.is_working)
        listen_for_news();
    bool has_work = self.writes || self.probes || self.firings != FIRINGS_REST ||
                    self.starts_suspect || flush_time() <= now;
    if (has_work)
        shared.is_outcome_urgent = false;
    store_work work = {self.writes ? write_round : NULL, read_round, &self,
                       .has_news = self.firings == FIRINGS_WRITE};
    bool has_succeeded = !has_work || group_commit(work, why);
    review_round(&self, has_succeeded, now);
    *next = plan_next_round(&self, firings_review(has_succeeded), now);
    if (!has_succeeded)
        own.next_poll = own.next_renewal = own.next_offer = 0;
    return has_succeeded;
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
        bool is_working = poll_once(&next, &why);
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
    if (!poll_once(&due, &why)) {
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
    shared.has_backlog = consumes;
    own.news = -1;
    own.next_poll = own.next_renewal = own.next_offer = 0;
    own.merging_since = clock_now();
    if (shared.doorbell < 0 && !is_simulated())
        shared.doorbell = wakeup_open();
    shared.is_rung = is_simulated();
    return shared.doorbell < 0 && !is_simulated() ? errno : 0;
}

static int start_thread(bool consumes, bool has_failed)
{
    lock_acquire(&poller.lock);
    poller.phase = RUNNING;
    shared.may_claim = consumes;
    shared.may_fire = true;
    int error = is_simulated() ? 0
                               : thread_start(&poller.thread, POLLER_STACK, run_poller,
                                              has_failed ? &poller : NULL);
    if (error) {
        shared.may_claim = shared.may_fire = false;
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
    bool has_failed = !error && consumes && !survey(&why);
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
        shared.wants_survey = shared.has_news = true;
        poller_wake();
    }
    poller.is_starting = false;
    return status != ASYNC_OK ? status : names;
}

bool poller_is_running(void)
{
    return shared.may_claim;
}

/* ---- Stopping ---- */

void poller_stop_claiming(void)
{
    shared.may_claim = shared.may_fire = false;
    group_commit_hurry();
    leases_stop();
    shared.wants_renewal = true; /* which carries the excuses */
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

static void retire(store_connection *store, void *unused)
{
    (void)unused;
    store_run(store, SQL_RETIRE, VALUES(NUMBER(connection_process())));
}

void poller_stop(bool calls_remain)
{
    bool retires = !calls_remain && stop_thread() && own.is_working;
    if (!calls_remain)
        leases_stop_watching();
    store_error why;
    bool has_outcomes = group_commit_outcomes_due() != NEVER;
    if ((has_outcomes || retires) && !group_commit((store_work){.write = retire}, &why) &&
        has_outcomes)
        report_problem(ASYNC_STORE_FAILED, NULL, "calls that have run will run again: %s",
                       why.text);
    connection_close();
}

/* ---- Forks ---- */

/* A session that the child kept open, and never read, would clog the server. */
static void forget_parent(void)
{
    static const void *volatile inherited[2]; /* keeps it reachable, for leak checkers */
    claims_reset();
    groups_reset();
    reaper_reset();
    if (own.listener) {
        inherited[inherited[0] != NULL] = own.listener;
        close(own.news);
    }
    own.listener = NULL;
    if (shared.doorbell >= 0)
        close(shared.doorbell);
    shared.doorbell = -1;
    shared.may_claim = shared.may_fire = shared.has_left_rows = false;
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
