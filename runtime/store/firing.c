#include "store/firing.h"

#include "base/text.h"
#include "executor/declared.h"
#include "os/wall_clock.h"
#include "store/catalog.h"
#include "store/keys.h"

#include <inttypes.h>
#include <stdio.h>

typedef enum { PLAN_NOTHING, PLAN_ADD, PLAN_SAVE, PLAN_RUN } job_plan;

struct durable_job {
    durable_job *next;
    firing_rule rule;
    char *name, *former; /* each starts with "job "; the second is its function key as well */
    stored_keys keys;    /* of a function with @serial */
    char signature[17], schedule[34];

    _Atomic int64_t firing; /* the latest that firing_note() has been given */
    _Atomic int64_t row;
    atomic_bool wants_look;
    atomic_ullong runs, failures;

    /* The poller's. */
    instant look_at;
    bool is_looking;
    int64_t seen[JOB_COLUMNS];
    job_plan plan;
    int64_t planned_last;
};

static struct {
    _Atomic(durable_job *) first;
    _Atomic instant watching_since; /* the start, or the end of the store's last outage */
} jobs;

/* ---- The jobs ---- */

enum { LINE_PREFIX = sizeof "job " - 1 };

static char *line_for(const char *function, const char *suffix)
{
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    text_printf(&out, "job %s%s", function, suffix);
    return text_take(&out);
}

static async_status write_keys(durable_job *job)
{
    const async_abi_function *function = job->rule.stored->function;
    async_abi_builder blank;
    failure *why = NULL;
    async_executor *executor = declared_resolve(function->executor, &why);
    failure_release(why);
    if (!executor || !async_abi_begin(&blank, function, NULL))
        return ASYNC_NO_MEMORY;
    blank.call->executor = executor;
    async_status status = keys_write(blank.call, NULL, NULL, &job->keys);
    async_release(blank.call);
    return status;
}

durable_job *firings_add(const firing_rule *rule, async_status *status)
{
    durable_job *job = malloc(sizeof *job);
    *status = ASYNC_NO_MEMORY;
    if (!job)
        return NULL;
    const char *first_name = catalog_first_name(rule->stored);
    *job = (durable_job){.rule = *rule,
                         .name = line_for(rule->stored->name, rule->suffix),
                         .former = line_for(first_name, rule->suffix),
                         .firing = rule->missed_firing};
    if (!job->name || !job->former || (*status = write_keys(job)) != ASYNC_OK) {
        keys_free(&job->keys);
        free(job->name);
        free(job->former);
        free(job);
        return NULL;
    }
    snprintf(job->signature, sizeof job->signature, "job%s", rule->suffix);
    if (rule->schedule != 0)
        snprintf(job->schedule, sizeof job->schedule, "%016" PRIx64 " %016" PRIx64,
                 text_digest(TEXT_DIGEST_START, first_name), rule->schedule);
    job->next = jobs.first;
    if (!job->next)
        jobs.watching_since = clock_now();
    tools_release(&jobs);
    while (!atomic_compare_exchange_weak(&jobs.first, &job->next, job))
        continue;
    return job;
}

durable_job *firings_next(const durable_job *previous)
{
    durable_job *next = previous ? previous->next : jobs.first;
    tools_acquire(&jobs);
    return next;
}

const firing_rule *firing_rule_of(const durable_job *job)
{
    return &job->rule;
}

const char *firing_signature(const durable_job *job)
{
    return job->signature;
}

void firing_note(durable_job *job, int64_t time_ms)
{
    bool is_first = atomic_exchange(&job->firing, time_ms) == 0;
    if (is_first || job->rule.period_ms == 0)
        job->wants_look = true;
}

/* The child adds its jobs again when it starts. */
void firings_fork(fork_stage stage)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (stage == FORK_CHILD && jobs.first)
        inherited[inherited[0] != NULL] = atomic_exchange(&jobs.first, NULL);
}

/* ---- Runs ---- */

/* Returns whether this process could not have seen to a firing so long ago. */
static bool was_missed(int64_t age_ms)
{
    return age_ms > (clock_now() - jobs.watching_since) / MILLISECOND;
}

bool firing_is_stale(const durable_job *job, int64_t age_ms)
{
    enum { HANDOVER_MS = 1000 };
    return job->rule.skips_missed && was_missed(age_ms - HANDOVER_MS);
}

void firing_count_run(durable_job *job, bool has_failed)
{
    job->runs++;
    job->failures += has_failed;
}

void firing_count(const durable_job *job, async_job_stats *stats)
{
    stats->failures = job->failures; /* first, so that it is never the larger */
    stats->runs = job->runs;
}

int64_t firing_row_to_end(const durable_job *job)
{
    return job->rule.is_delay ? job->row : 0;
}

void firing_look_again(durable_job *job)
{
    job->wants_look = true;
}

/* ---- Deciding, from the job's row as it has just been read ---- */

enum { DAY_MS = 86400000, SMALL_STEP_MS = 10000, SHORTEST_LOOK_MS = 50 };

static void plan(durable_job *job, job_plan what, int64_t last)
{
    job->plan = what;
    job->planned_last = last;
}

/* A run that waits stands for this firing too. */
static void plan_firing(durable_job *job, int64_t time)
{
    bool cannot_start = job->seen[JOB_HAS_STARTED_RUN] || job->seen[JOB_IS_PAUSED];
    bool is_dropped = job->seen[JOB_HAS_WAITING_RUN] || (job->rule.skips_missed && cannot_start);
    plan(job, is_dropped ? PLAN_SAVE : PLAN_RUN, time);
}

/* It saves no firing that it skips, since another process may be in time for that. */
static void decide_by_calendar(durable_job *job)
{
    int64_t firing = job->firing, last = job->seen[JOB_LAST];
    if (last > job->seen[JOB_NOW] + DAY_MS) /* some clock was wrong */
        last = 0;
    bool is_from_before_start = firing == job->rule.missed_firing;
    bool is_missed = is_from_before_start || was_missed(wall_clock_now() / MILLISECOND - firing);
    if (firing <= last)
        return;
    if (is_from_before_start && !job->seen[JOB_HAS_SCHEDULE]) /* nobody was to fire for that */
        plan(job, PLAN_SAVE, firing);
    else if (!is_missed || !job->rule.skips_missed)
        plan_firing(job, firing);
}

static void decide_by_period(durable_job *job)
{
    int64_t now = job->seen[JOB_NOW], last = job->seen[JOB_LAST], period = job->rule.period_ms;
    int64_t latest_tick = now - (now - last) % period;
    bool has_begun = job->firing != 0;
    bool has_run = job->seen[JOB_HAS_STARTED_RUN] || job->seen[JOB_HAS_WAITING_RUN];
    if (last == 0) {
        if (has_begun)
            plan_firing(job, now);
    } else if (last > now + SMALL_STEP_MS) { /* the store's clock has been set back */
        plan(job, PLAN_SAVE, now);
    } else if (last > now) { /* another process has written it since the clock was read */
        job->look_at = clock_after((long)(last + period - now));
    } else if (job->rule.is_delay && has_run) {
        job->look_at = clock_after(period > SHORTEST_LOOK_MS ? (long)period : SHORTEST_LOOK_MS);
    } else if (latest_tick == last || (job->rule.skips_missed && was_missed(now - latest_tick))) {
        job->look_at = clock_after((long)(latest_tick + period - now));
    } else if (has_begun || (!job->rule.skips_missed && was_missed(now - last - period))) {
        plan_firing(job, job->rule.is_delay ? now : latest_tick);
    }
}

/* ---- A round ---- */

firings_need firings_prepare(instant now)
{
    firings_need need = FIRINGS_REST;
    for (durable_job *each = NULL; (each = firings_next(each));) {
        bool is_wanted = atomic_exchange(&each->wants_look, false) || each->look_at <= now;
        each->is_looking = !each->rule.is_disabled && (is_wanted || each->plan != PLAN_NOTHING);
        if (each->is_looking && need != FIRINGS_WRITE)
            need = each->plan != PLAN_NOTHING ? FIRINGS_WRITE : FIRINGS_READ;
    }
    return need;
}

#define NAMES(job) TEXT((job)->name + LINE_PREFIX), TEXT((job)->former + LINE_PREFIX)
#define SCHEDULE(job) TEXT((job)->schedule[0] ? (job)->schedule : NULL)

void firings_write(store_connection *store)
{
    for (durable_job *each = NULL; (each = firings_next(each));) {
        store_value row = NUMBER(each->seen[JOB_ID]), last = NUMBER(each->seen[JOB_LAST]);
        if (each->plan == PLAN_ADD)
            store_run(store, SQL_ADD_JOB, VALUES(NAMES(each)));
        if (each->plan == PLAN_RUN)
            store_run(store, SQL_ADD_RUN,
                      VALUES(row, last, TEXT(each->rule.stored->name), TEXT(each->signature),
                             TEXT(each->keys.serial), TEXT(each->former),
                             NUMBER(priority_of(each->rule.stored->function, 0))));
        if (each->plan >= PLAN_SAVE)
            store_run(store, SQL_SAVE_JOB,
                      VALUES(row, last, NUMBER(each->planned_last), NAMES(each), SCHEDULE(each)));
    }
}

static void note_row(const char *const *columns, void *reading)
{
    durable_job *job = reading;
    for (int i = 0; i < JOB_COLUMNS; i++)
        job->seen[i] = column_number(columns[i]);
    job->row = job->seen[JOB_ID];
}

void firings_read(store_connection *store)
{
    for (durable_job *each = NULL; (each = firings_next(each));) {
        if (!each->is_looking)
            continue;
        each->seen[JOB_ID] = 0;
        store_query(
            store, SQL_READ_JOB,
            VALUES(NAMES(each), SCHEDULE(each), TEXT(each->former), TEXT(each->rule.stored->name)),
            note_row, each);
    }
}

instant firings_review(bool has_succeeded)
{
    instant next = NEVER;
    if (!has_succeeded)
        jobs.watching_since = clock_now();
    for (durable_job *each = NULL; (each = firings_next(each));) {
        if (each->is_looking) {
            each->plan = has_succeeded && each->seen[JOB_ID] == 0 ? PLAN_ADD : PLAN_NOTHING;
            each->look_at = has_succeeded ? NEVER : 0;
        }
        if (each->is_looking && has_succeeded && each->plan == PLAN_NOTHING)
            (each->rule.period_ms > 0 ? decide_by_period : decide_by_calendar)(each);
        each->is_looking = false;
        if (!each->rule.is_disabled)
            next = clock_earlier(next, each->plan != PLAN_NOTHING ? 0 : each->look_at);
    }
    return next;
}
