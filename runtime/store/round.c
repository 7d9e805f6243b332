#include "store/round.h"

#include "store/claim.h"
#include "store/group_commit.h"
#include "store/groups.h"
#include "store/reaper.h"

enum {
    RECHECK_MS = 5, /* for what gives no sign when it is over */
    RENEWALS_PER_LEASE = 4,
    CENSUS_MS = 900,         /* with a poll, once this has passed */
    LONGEST_MERGE_MS = 1000, /* for which claims wait, while a backlog of new calls merges */
    LONG_CHORES_MS = 20,
    BATCH_CHORES_MS = 50, /* between them, since a busy batch always has news */
};

enum { CHORE_MERGE = 1 << 0, CHORE_WAKE = 1 << 1, CHORE_TURNS = 1 << 2, CHORE_BATCHES = 1 << 3 };

round_signals rounds;

static struct {
    atomic_bool wants_outcomes; /* else a round will look at the outcomes soon anyway */
    atomic_bool is_outcome_urgent;
    _Atomic instant wake_due; /* the earliest time at which a row is known to fall due */
} shared;

static struct {
    instant next_poll, next_renewal, next_census, next_offer, next_chores, next_batches;
    bool has_unblocked;    /* rows, of which the other processes have yet to be told */
    unsigned chores;       /* that are known to be needed */
    unsigned usual_chores; /* that new calls of this program's functions need */
    instant merging_since; /* or NEVER */
} own;

typedef struct {
    int64_t asked_at;
    bool polls, counts_groups, offers, renews, probes, claims, claims_by_lock, starts_suspect;
    unsigned chores;
    firings_need firings;
    bool writes;
    bool is_crowded;

    /* What the store has answered. */
    bool lacks_lock, has_rows;
    int sorted, unblocked;
} round;

static void expect_rows_at(instant due)
{
    instant known = shared.wake_due;
    while (due < known && !atomic_compare_exchange_weak(&shared.wake_due, &known, due))
        continue;
}

bool rounds_note_outcome(long due_in)
{
    if (due_in >= 0)
        shared.is_outcome_urgent = true;
    if (due_in == 0)
        rounds.has_news = true;
    else if (due_in > 0)
        expect_rows_at(clock_after(due_in));
    return due_in >= 0 || shared.wants_outcomes;
}

/* ---- Planning ---- */

/* Returns whether it is time, and then sets the next. Nothing else changes a private store. */
static bool is_due(instant *when, instant now, long period_ms)
{
    bool has_come = *when <= now;
    if (has_come)
        *when = is_simulated() ? NEVER : clock_add(now, period_ms);
    return has_come;
}

static void plan_chores_and_claims(round *self, instant now)
{
    instant wake_due = shared.wake_due, allowed_at = NEVER;
    if (wake_due <= now && atomic_compare_exchange_strong(&shared.wake_due, &wake_due, NEVER))
        own.chores |= CHORE_WAKE | (own.usual_chores & CHORE_TURNS);
    if (rounds.has_news || own.chores)
        rounds.has_backlog = true;
    bool has_news = atomic_exchange(&rounds.has_news, false);
    own.chores |= has_news ? own.usual_chores : 0;
    self->chores = own.next_chores <= now ? own.chores : 0;
    if (own.next_batches <= now && atomic_exchange(&rounds.has_batch_news, false)) {
        self->chores |= CHORE_BATCHES;
        own.next_batches = clock_add(now, is_simulated() ? 0 : BATCH_CHORES_MS);
    }
    self->probes = self->polls || self->chores || has_news;
    if ((self->chores & ~(unsigned)CHORE_BATCHES) || has_news)
        claims_expect_rows();
    else if (self->chores) /* it seldom lets rows go, but those may be the most urgent */
        claims_start_over();
    /* A call that is claimed can no longer take in the equal ones that are still to be sorted. */
    bool awaits_merges = (own.chores & CHORE_MERGE) && own.merging_since != NEVER &&
                         now < clock_add(own.merging_since, LONGEST_MERGE_MS);
    self->claims = !awaits_merges && claims_prepare(self->asked_at, &allowed_at, &self->is_crowded);
    self->claims_by_lock = claims_need_lock();
    expect_rows_at(allowed_at);
}

static round plan_round(instant now)
{
    long lease_ms = connection_lease_ms(), renewal_ms = lease_ms / RENEWALS_PER_LEASE;
    round self = {.asked_at = clock_since_boot(),
                  .starts_suspect = leases_suspect() == SUSPECT_IS_READY,
                  .firings = rounds.may_fire ? firings_prepare(now) : FIRINGS_REST};
    if (self.firings == FIRINGS_WRITE)
        own.chores |= CHORE_TURNS;
    if (is_due(&own.next_poll, now, connection_poll_ms())) {
        leases_give_back_stalled();
        self.polls = rounds.may_claim && !is_simulated();
    }
    self.counts_groups = self.polls && is_due(&own.next_census, now,
                                              renewal_ms < CENSUS_MS ? renewal_ms : CENSUS_MS);
    self.offers = self.polls && is_due(&own.next_offer, now, lease_ms);
    /* A renewal also carries the excuses of the calls beside a suspect. */
    if (atomic_exchange(&rounds.wants_renewal, false) || self.starts_suspect)
        own.next_renewal = 0;
    self.renews =
        is_due(&own.next_renewal, now, renewal_ms) && !is_simulated() && leases_prepare_renewal();
    if (rounds.may_claim)
        plan_chores_and_claims(&self, now);
    self.writes =
        self.renews || self.offers || self.chores || self.claims || self.firings == FIRINGS_WRITE;
    return self;
}

/* ---- In the store ---- */

static void note_lock(const char *const *columns, void *asking)
{
    ((round *)asking)->lacks_lock = !column_number(columns[0]);
}

static void note_probe(const char *const *columns, void *asking)
{
    ((round *)asking)->has_rows = column_number(columns[PROBE_HAS_ROWS]);
    int64_t due_in = columns[PROBE_DUE_IN] ? column_number(columns[PROBE_DUE_IN]) : INT64_MAX;
    own.chores = (column_number(columns[PROBE_HAS_NEW]) ? CHORE_MERGE : 0U) |
                 (column_number(columns[PROBE_HAS_TURNS]) ? CHORE_TURNS : 0U) |
                 (due_in <= 0 ? CHORE_WAKE | (own.usual_chores & CHORE_TURNS) : 0U);
    if (columns[PROBE_DUE_IN] && due_in > 0)
        expect_rows_at(clock_after(due_in < __INT_MAX__ ? (long)due_in : __INT_MAX__));
    if (column_number(columns[PROBE_HAS_BATCH_WORK]))
        rounds.has_batch_news = true;
    if (column_number(columns[PROBE_HAS_CANCELLED])) /* a renewal finds out which */
        own.next_renewal = 0;
}

static void probe(store_connection *store, round *self)
{
    store_query(store, SQL_PROBE, VALUES(NUMBER(self->polls), NUMBER(connection_process())),
                note_probe, self);
}

static void do_chores(store_connection *store, round *self)
{
    store_query(store, SQL_TRY_LOCK, NO_VALUES, note_lock, self);
    if (self->chores & CHORE_BATCHES) {
        store_run(store, SQL_SUM_CHANGES, NO_VALUES);
        store_query(store, SQL_UNBLOCK, NO_VALUES, store_count_row, &self->unblocked);
        store_run(store, SQL_FORGET_BATCHES, NO_VALUES);
    }
    if (self->chores & CHORE_MERGE) {
        store_query(store, SQL_SORT_NEW, NO_VALUES, store_count_row, &self->sorted);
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
    if (self->chores || self->firings == FIRINGS_WRITE || self->claims_by_lock)
        do_chores(store, self);
    if (self->probes)
        probe(store, self);
    claims_write(store);
}

static void read_round(store_connection *store, void *planned)
{
    round *self = planned;
    claims_read(store);
    if (self->probes && !self->writes)
        probe(store, self);
    if (self->polls)
        reaper_read(store);
    if (self->counts_groups)
        groups_read(store);
    firings_read(store);
}

/* ---- Afterwards ---- */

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
    rounds.has_news = true;
    return claims_update();
}

/* A retry's pause starts when its outcome is committed, so that one does not wait. */
static instant flush_time(void)
{
    instant due = group_commit_outcomes_due();
    bool is_urgent = shared.is_outcome_urgent || !rounds.may_claim || is_simulated();
    return is_urgent && due != NEVER ? 0 : due;
}

static void review_round(const round *self, bool has_succeeded, instant now)
{
    if (self->renews)
        leases_finish_renewal(has_succeeded, self->asked_at);
    if (self->starts_suspect && has_succeeded)
        leases_start_suspect();
    expect_rows_at(claims_finish(has_succeeded));
    if (self->claims_by_lock && self->lacks_lock)
        expect_rows_at(clock_add(now, RECHECK_MS));
    own.has_unblocked = self->unblocked > 0;
    if (own.has_unblocked) { /* so the next round looks for more, and tells of these */
        rounds.has_news = rounds.has_batch_news = true;
        own.next_batches = 0;
    }
    /* A backlog of chores gets half the time, so that calls are stored and run meanwhile. */
    instant end = clock_now();
    if (self->chores && own.chores && end > clock_add(now, LONG_CHORES_MS))
        own.next_chores = end + (end - now);
    if (self->chores & CHORE_MERGE)
        own.merging_since =
            self->sorted == STORE_STEP ? clock_earlier(own.merging_since, now) : NEVER;
    if (self->counts_groups && has_succeeded && !review_groups())
        rounds.wants_survey = true;
    rounds.is_swamped = claims_have_backlog();
    if (self->polls && self->has_rows) /* in case some news has not come through */
        claims_expect_rows();
    bool was_in_doubt = reaper_doubts_predecessor();
    if ((self->polls || !has_succeeded) &&
        (reaper_review(has_succeeded) || was_in_doubt != reaper_doubts_predecessor()))
        rounds_note_outcome(0);
    rounds.has_backlog = claims_have_backlog() || own.chores;
}

/* Returns when the next round is due. Chores that are left, like a job's, may be waiting for a
 * lock. */
static instant plan_next_round(const round *self, instant for_firings, instant now)
{
    instant soon = is_simulated() ? NEVER : clock_add(now, RECHECK_MS);
    instant for_chores = self->lacks_lock ? soon : own.next_chores;
    bool has_backlog = rounds.may_claim && claims_have_backlog();
    shared.wants_outcomes = has_backlog || flush_time() == NEVER;

    instant next = clock_earlier(clock_earlier(own.next_poll, own.next_renewal), flush_time());
    if (rounds.may_claim)
        next = clock_earlier(next, rounds.has_news ? now : shared.wake_due);
    if (rounds.may_claim && own.chores)
        next = clock_earlier(next, for_chores);
    if (rounds.may_claim && rounds.has_batch_news)
        next = clock_earlier(next, own.next_batches);
    if (rounds.may_fire)
        next = clock_earlier(next, for_firings == 0 && self->lacks_lock ? soon : for_firings);
    suspect_state suspect = leases_suspect();
    bool may_claim_more = self->claims || self->polls || (self->chores & CHORE_MERGE);
    if ((has_backlog && may_claim_more) || suspect == SUSPECT_IS_READY)
        return now;
    bool is_unannounced = has_backlog && (self->is_crowded || !leases_exist());
    return is_unannounced || suspect == SUSPECT_WAITS ? clock_earlier(next, soon) : next;
}

/* ---- The whole ---- */

static void read_groups(store_connection *store, void *unused)
{
    (void)unused;
    groups_read(store);
}

bool round_survey(store_error *why)
{
    static const store_error no_memory = {"the executors of stored calls cannot be set up"};
    *why = no_memory;
    bool is_done = groups_add_own() && group_commit((store_work){offer, .read = read_groups}, why);
    if (is_done && !(is_done = review_groups()))
        *why = no_memory;
    if (!is_done)
        rounds.wants_survey = true;
    return is_done;
}

bool round_run(instant *next, store_error *why)
{
    if (rounds.may_claim && atomic_exchange(&rounds.wants_survey, false) && !round_survey(why)) {
        firings_review(false);
        return false;
    }
    instant now = clock_now();
    shared.wants_outcomes = true;
    round self = plan_round(now);
    bool has_work = self.writes || self.probes || self.firings != FIRINGS_REST ||
                    self.starts_suspect || flush_time() <= now;
    if (has_work)
        shared.is_outcome_urgent = false;
    store_work work = {self.writes ? write_round : NULL, read_round, &self,
                       .has_news = self.firings == FIRINGS_WRITE || own.has_unblocked};
    bool has_succeeded = !has_work || group_commit(work, why);
    review_round(&self, has_succeeded, now);
    *next = plan_next_round(&self, firings_review(has_succeeded), now);
    if (!has_succeeded)
        own.next_poll = own.next_renewal = own.next_offer = 0;
    return has_succeeded;
}

void rounds_begin(bool consumes)
{
    rounds.has_backlog = consumes;
    shared.wake_due = 0;
    own.next_poll = own.next_renewal = own.next_offer = 0;
    own.merging_since = clock_now();
}

static void retire(store_connection *store, void *unused)
{
    (void)unused;
    store_run(store, SQL_RETIRE, VALUES(NUMBER(connection_process())));
}

bool rounds_end(store_error *why)
{
    return group_commit((store_work){.write = retire}, why);
}

void rounds_reset(void)
{
    claims_reset();
    groups_reset();
    reaper_reset();
    rounds.may_claim = rounds.may_fire = false;
}
