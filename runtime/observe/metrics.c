/* The numbers of executors, jobs, timed functions and the store, in Prometheus's text format. */
#include "base/text.h"
#include "call/gate.h"
#include "observe/timings.h"
#include "os/thread.h"
#include "schedule/job.h"
#include "store/backlog.h"

#include <inttypes.h>
#include <string.h>

/* The format wants each metric's samples together, so there is one pass for each. */
typedef struct {
    const char *name, *type, *help;
    size_t offset; /* in the snapshot */
} metric;

#define OF_EXECUTOR(member) offsetof(async_executor_stats, member)
#define OF_JOB(member) offsetof(async_job_stats, member)

static const metric executor_gauges[] = {
    {"threads", "gauge", "Worker threads.", OF_EXECUTOR(threads)},
    {"active_threads", "gauge", "Threads that are working.", OF_EXECUTOR(active)},
    {"queued_calls", "gauge", "Calls that wait to start.", OF_EXECUTOR(queued)}};

static const metric executor_counters[] = {
    {"submitted_total", "counter", "Calls made.", OF_EXECUTOR(submitted)},
    {"completed_total", "counter", "Calls that ran and did not fail.", OF_EXECUTOR(completed)},
    {"failed_total", "counter", "Calls that ran and failed.", OF_EXECUTOR(failed)},
    {"cancelled_total", "counter", "Calls that were accepted and never ran.",
     OF_EXECUTOR(cancelled)},
    {"rejected_total", "counter", "Calls that were refused or discarded.", OF_EXECUTOR(rejected)},
    {"over_limit_total", "counter", "Calls that were queued although it was full.",
     OF_EXECUTOR(over_limit)}};

static const metric job_metrics[] = {
    {"job_runs_total", "counter", "Runs.", OF_JOB(runs)},
    {"job_failures_total", "counter", "Runs that failed or were rejected.", OF_JOB(failures)},
    {"job_missed_total", "counter", "Runs that were merged into a later one.", OF_JOB(missed)},
    {"job_lateness_seconds", "gauge", "How late the last run was dispatched.", OF_JOB(lateness)}};

static const metric histograms[] = {
    {"wait_seconds", "histogram", "From a call to its start.", offsetof(function_timings, wait)},
    {"run_seconds", "histogram", "From a call's start to its end.",
     offsetof(function_timings, run)}};

/* ---- Text ---- */

static void write_heading(text_buffer *out, const metric *what)
{
    text_printf(out, "# HELP async_%s %s\n# TYPE async_%s %s\n", what->name, what->help, what->name,
                what->type);
}

/* Leaves the braces open. */
static void begin_sample(text_buffer *out, const metric *what, const char *suffix,
                         const char *label, const char *text)
{
    text_printf(out, "async_%s%s{%s=\"", what->name, suffix, label);
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        length = utf8_length(text, left);
        if (length == 0)
            text_printf(out, "%%%02X", (unsigned char)text[length++]);
        else if (strchr("\\\"\n", *text))
            text_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else
            text_add_bytes(out, text, length);
    }
    text_add(out, "\"");
}

static void end_with_count(text_buffer *out, unsigned long long count)
{
    text_printf(out, "} %llu\n", count);
}

/* Not with %f, whose point depends on the locale. */
static void end_with_seconds(text_buffer *out, int64_t seconds, int64_t nanoseconds)
{
    text_printf(out, "} %" PRId64 ".%09" PRId64 "\n", seconds, nanoseconds);
}

static const void *member_of(const void *snapshot, const metric *what)
{
    return (const char *)snapshot + what->offset;
}

/* ---- Metrics ---- */

static bool is_shown(const async_executor *executor)
{
    return executor->origin != ORIGIN_INTERNAL && !executor->destroyed;
}

static void write_executors(text_buffer *out, const metric *what, bool is_size)
{
    write_heading(out, what);
    for (async_executor *each = NULL; (each = registry_next(each));) {
        if (!is_shown(each))
            continue;
        async_executor_stats stats;
        async_executor_snapshot(each, &stats);
        const void *value = member_of(&stats, what);
        begin_sample(out, what, "", "executor", each->name);
        end_with_count(out, is_size ? *(const size_t *)value : *(const unsigned long long *)value);
    }
}

static visit_step count_held(call_policy *held, instant due, void *counts)
{
    (void)due;
    ((size_t *)counts)[call_phase_of(held->call)]++;
    return VISIT_ON;
}

static void write_holds(text_buffer *out)
{
    static const metric held = {"held_calls", "gauge", "Calls that a policy keeps from starting.",
                                0};
    static const char *const reasons[PHASES] = {[PHASE_HELD_FOR_DELAY] = "delay",
                                                [PHASE_HELD_FOR_RETRY] = "retry",
                                                [PHASE_HELD_FOR_KEY] = "key",
                                                [PHASE_HELD_FOR_LIMIT] = "limit"};
    write_heading(out, &held);
    for (async_executor *each = NULL; (each = registry_next(each));) {
        if (!is_shown(each))
            continue;
        size_t counts[PHASES];
        executor_lock(each);
        memcpy(counts, each->state.holds.counts, sizeof counts);
        executor_unlock(each);
        gates_visit_held(each, count_held, counts);
        for (call_phase phase = 0; phase < PHASES; phase++) {
            if (!reasons[phase])
                continue;
            begin_sample(out, &held, "", "executor", each->name);
            text_printf(out, ",reason=\"%s\"", reasons[phase]);
            end_with_count(out, counts[phase]);
        }
    }
}

typedef struct {
    text_buffer *out;
    const metric *what;
} job_pass;

static void write_job(const char *name, const async_job_stats *stats, void *context)
{
    const job_pass *pass = context;
    begin_sample(pass->out, pass->what, "", "name", name);
    if (pass->what->offset == OF_JOB(lateness))
        end_with_seconds(pass->out, stats->lateness / 1000, stats->lateness % 1000 * MILLISECOND);
    else
        end_with_count(pass->out, *(const unsigned long long *)member_of(stats, pass->what));
}

static void write_histograms(text_buffer *out, const metric *what)
{
    static const char *const limits[TIMING_BUCKETS] = {"1e-06", "1e-05", "0.0001", "0.001", "0.01",
                                                       "0.1",   "1",     "10",     "+Inf"};
    write_heading(out, what);
    function_timings each;
    for (size_t index = 0; timings_read(index, &each); index++) {
        const histogram *times = member_of(&each, what);
        unsigned long long so_far = 0;
        for (int bucket = 0; bucket < TIMING_BUCKETS; bucket++) {
            so_far += times->counts[bucket];
            begin_sample(out, what, "_bucket", "function", each.function);
            text_printf(out, ",le=\"%s\"", limits[bucket]);
            end_with_count(out, so_far);
        }
        begin_sample(out, what, "_sum", "function", each.function);
        end_with_seconds(out, times->seconds, times->nanoseconds);
        begin_sample(out, what, "_count", "function", each.function);
        end_with_count(out, so_far);
    }
}

enum { STORED_CALLS, STORED_OLDEST, STORED_PAUSED, STORED_STRANDED };

static const metric of_store[] = {
    [STORED_CALLS] = {"stored_calls", "gauge", "Calls in the store.", 0},
    [STORED_OLDEST] = {"stored_function_oldest_seconds", "gauge",
                       "The longest that a pending call of the function has waited.", 0},
    [STORED_PAUSED] = {"stored_paused_calls", "gauge",
                       "Calls that wait while their function is paused.", 0},
    [STORED_STRANDED] = {"stored_stranded_calls", "gauge",
                         "Calls that no running program can take.", 0},
};

static void write_tally(text_buffer *out, size_t which, const store_tally *tally)
{
    const char *const states[] = {"pending", "delayed", "running", "dead"};
    const int64_t counts[] = {tally->pending, tally->delayed, tally->running, tally->dead};
    int64_t paused = tally->is_paused ? tally->pending + tally->delayed : 0;
    for (size_t i = 0; i < (which == STORED_CALLS ? LENGTH_OF(states) : 1); i++) {
        begin_sample(out, &of_store[which], "", "function", tally->function);
        if (which == STORED_CALLS)
            text_printf(out, ",state=\"%s\"", states[i]);
        if (which == STORED_OLDEST)
            end_with_seconds(out, tally->oldest_ms / 1000, tally->oldest_ms % 1000 * MILLISECOND);
        else
            end_with_count(out, (unsigned long long)(which == STORED_CALLS    ? counts[i]
                                                     : which == STORED_PAUSED ? paused
                                                                              : tally->stranded));
    }
}

static void write_backlog(const store_tally *first, bool is_known, void *text)
{
    static const metric oldest = {"stored_oldest_seconds", "gauge",
                                  "The longest that a pending call has waited.", 0};
    int64_t oldest_ms = 0;
    for (size_t which = 0; which < LENGTH_OF(of_store); which++) {
        write_heading(text, &of_store[which]);
        for (const store_tally *each = first; each; each = each->next) {
            write_tally(text, which, each);
            oldest_ms = each->oldest_ms > oldest_ms ? each->oldest_ms : oldest_ms;
        }
    }
    write_heading(text, &oldest);
    if (is_known)
        text_printf(text, "async_%s %" PRId64 ".%03" PRId64 "\n", oldest.name, oldest_ms / 1000,
                    oldest_ms % 1000);
}

char *async_metrics(void)
{
    text_buffer text = text_on_heap(PTRDIFF_MAX), *out = &text;
    for (size_t i = 0; i < LENGTH_OF(executor_gauges); i++)
        write_executors(out, &executor_gauges[i], true);
    write_holds(out);
    for (size_t i = 0; i < LENGTH_OF(executor_counters); i++)
        write_executors(out, &executor_counters[i], false);
    for (size_t i = 0; i < LENGTH_OF(job_metrics); i++) {
        write_heading(out, &job_metrics[i]);
        jobs_visit(write_job, &(job_pass){out, &job_metrics[i]});
    }
    for (size_t i = 0; i < LENGTH_OF(histograms); i++)
        write_histograms(out, &histograms[i]);
    caller_state caller = caller_save();
    backlog_show(write_backlog, out);
    caller_restore(caller);
    return text_take(out);
}
