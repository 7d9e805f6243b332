/* What must never happen. Each rule rests on the order of events, or on a time that was too short,
 * so no slowness of the machine can break one. */
#include "histories/checker/checker.h"
#include "histories/checker/facts.h"

#include <string.h>

/* A rule returns the event that a run, or another event, is at odds with. */
static moment const kept = NULL;

/* ---- One call ---- */

static moment starts_only_once_committed(const run *it)
{
    return !is_job(it->call) && it->start < it->call->offered ? it->call->made : kept;
}

static moment gets_its_own_arguments(const run *it)
{
    const call *called = it->call;
    bool is_its_own = memcmp(&it->start->call, &called->plan, sizeof called->plan) == 0 &&
                      can_run(it->process->release, called->plan.function, called->maker->release);
    return is_job(called) || is_its_own ? kept : called->made;
}

static moment waits_for_its_delay(const run *it)
{
    const call *called = it->call;
    return !is_job(called) && is_within(called->made, called->plan.delay_ms, it->start)
               ? called->made
               : kept;
}

/* Any earlier run may be the one that was lost, since a stale run can start late. */
static bool has_lost_a_lease(const run *it, moment then)
{
    return it && (may_be_lost(it, then) || has_lost_a_lease(it->previous, then));
}

static moment repeats_only_after_a_lost_lease(const run *it)
{
    if (!it->is_repeat || is_job(it->call))
        return kept;
    /* A call that was made during a cancellation may be interrupted, and yet stay. */
    if (it->call->doomed < it->start && it->call->accepted > it->call->doomed)
        return kept;
    return has_lost_a_lease(it, it->start) ? kept : it->previous->start;
}

static moment counts_only_failures_as_attempts(const run *it)
{
    int failures = 0;
    for (const run *earlier = it->previous; earlier; earlier = earlier->previous)
        failures += is_failure(earlier->end);
    return it->start->value > failures + 1 ? it->start : kept;
}

static moment waits_out_a_backoff_or_snooze(const run *it)
{
    const run *previous = it->previous;
    if (!previous || is_job(it->call) || it->call->is_repeated ||
        retry_between(it->call, previous->end, it->start))
        return kept;
    int pause_ms = previous->end->kind == SNOOZED ? it->call->plan.snooze_ms
                                                  : BACKOFF_MS << (previous->start->value - 1);
    bool is_early = is_within(previous->end, pause_ms, it->start);
    return is_early && !may_be_lost(previous, it->start) ? previous->end : kept;
}

/* The moment before which the run cannot have been claimed, unless a lease was lost. */
static moment claimable(const run *it)
{
    return it->previous ? it->previous->end : it->call->made;
}

static moment times_out_no_sooner_than_it_should(const run *it)
{
    bool is_early = it->end->kind == TIMED_OUT && !it->call->is_repeated &&
                    it->call->doomed > it->end &&
                    is_within(claimable(it), it->call->function->timeout_ms, it->end);
    return is_early && !may_be_lost(it, it->end) ? it->end : kept;
}

static moment waits_while_paused(const run *it)
{
    moment paused = NULL;
    for (moment step = known.events; step < it->start; step++) {
        bool concerns_it = step->call.function == it->call->plan.function;
        if (concerns_it && (step->kind == PAUSED || step->kind == RESUMING))
            paused = step->kind == PAUSED ? step : NULL;
    }
    if (!paused || claimable(it) < paused || claimable(it) > it->start)
        return kept;
    return it->previous && may_be_lost(it, it->start) ? kept : paused;
}

/* ---- Calls among each other ---- */

static moment overlaps_nothing_in_its_line_or_job(const run *it)
{
    for (const run *other = known.runs; other < it; other++) {
        bool excludes =
            is_job(it->call) ? other->call == it->call : share_line(other->call, it->call);
        if (excludes && other->end > it->start && !may_be_lost(other, it->start) &&
            !may_be_lost(it, it->start))
            return other->start;
    }
    return kept;
}

static moment waits_for_the_earlier_calls_of_its_line(const run *it)
{
    EACH_CALL (other) {
        if (!share_line(other, it->call) || !precedes(other, it->call) || other->doomed < it->start)
            continue;
        moment finished = other->finished;
        if (other->started == never && other->function->is_unique) {
            const run *cover = cover_of(other);
            finished = are_equal(other, it->call) ? other->made : cover ? cover->end : never;
            finished = cover && cover->call->is_repeated ? cover->start : finished;
        }
        if (finished > it->start)
            return other->made;
    }
    return kept;
}

static moment goes_back_to_its_place_when_retried_by_hand(const run *it)
{
    moment retried = retry_between(it->call, it->call->finished, it->start);
    if (!retried || it->call->is_repeated || may_be_lost(it, it->start))
        return kept;
    for (const run *other = known.runs; other < it; other++) {
        if (share_line(it->call, other->call) && other->call->made > retried)
            return other->start;
    }
    return kept;
}

static bool serves_alone(const process *server, moment from, moment to)
{
    EACH_PROCESS (other) {
        if (other != server && other->serving < to && other->exited > from)
            return false;
    }
    return true;
}

/* The moment before which its thread cannot have chosen it. A stored call is claimed ahead. */
static moment choosable(const run *it)
{
    if (known.events[0].is_stored)
        return it->process->serving;
    for (const run *earlier = it; earlier-- > known.runs;) {
        if (earlier->call->function->has_one_thread)
            return earlier->end;
    }
    return known.events;
}

static bool is_more_urgent(const call *other, const run *it)
{
    int lead = other->plan.priority - it->call->plan.priority;
    return (lead >= 0 && precedes(other, it->call)) ||
           (lead > 0 && !is_deferred(other) && other->accepted < choosable(it));
}

static moment one_thread_takes_the_most_urgent_first(const run *it)
{
    if (!it->call->function->has_one_thread || is_deferred(it->call) || it->previous)
        return kept;
    EACH_EVENT (step) {
        if (step->kind == PAUSING && functions[step->call.function].has_one_thread &&
            step < it->start)
            return kept;
    }
    for (const run *later = it + 1; later < known.runs + known.run_count; later++) {
        const call *older = later->call;
        if (older->function->has_one_thread && !later->previous && is_more_urgent(older, it) &&
            serves_alone(it->process, older->made, later->start) &&
            !may_be_lost(later, later->start))
            return older->made;
    }
    return kept;
}

static moment keeps_to_its_limits(const run *it)
{
    const function *limited = it->call->function;
    if (!limited->rate)
        return kept;
    int running = 1, starts = 0;
    moment earliest = it->call->made, latest = it->start;
    for (const run *other = it; other-- > known.runs;) {
        bool is_elsewhere = other->process != it->process;
        if (other->call->function != limited || (is_elsewhere && !limited->limits_store))
            continue;
        /* Starts are logged late and in any order, so the rate counts from when the calls were
         * made. */
        earliest = other->call->made < earliest ? other->call->made : earliest;
        latest = other->start->time > latest->time ? other->start : latest;
        bool is_excused =
            is_elsewhere && (may_be_lost(other, it->start) || may_be_lost(it, it->start));
        running += other->end > it->start && !is_excused;
        if (running > limited->running ||
            is_within(earliest, ++starts / limited->rate * limited->per_ms, latest))
            return other->start;
    }
    return kept;
}

/* A merge is certain only for neighbours, without delay or line, that were stored unobserved. */
static moment merges_into_an_equal_call_of_a_backlog(const run *it)
{
    const call *later = it->call;
    if (!known.events[0].is_stored || later->function->line[OLD] || is_deferred(later))
        return kept;
    for (const call *other = later - 1; other >= &known.calls[FUNCTIONS]; other--) {
        if (other->function != later->function || other->plan.key != later->plan.key)
            continue;
        bool is_certain = are_equal(other, later) && !other->plan.delay_ms &&
                          other->doomed > later->accepted && other->accepted < later->made &&
                          serves_alone(NULL, other->made, later->accepted);
        return is_certain ? other->made : kept;
    }
    return kept;
}

/* ---- Batches ---- */

static moment waits_for_the_batch_that_it_comes_after(const run *it)
{
    if (unblocked(it->call) > it->start)
        return it->call->made;
    /* A cancelled member counts until its body has ended. */
    EACH_RUN (other) {
        moment overlap = other->start > it->start ? other->start : it->start;
        if (other->end > it->start && other->call->finished > it->start &&
            holds_back(other->call, it->call) && !may_be_lost(other, overlap))
            return other->start;
    }
    return kept;
}

/* A call that was dead is not cancelled, and one that was claimed may yet start. */
static moment is_not_claimed_once_cancelled(const run *it)
{
    const call *called = it->call;
    moment cancelled = called->cancelled;
    if (cancelled > it->start || retry_between(called, known.events, it->start))
        return kept;
    bool is_retry =
        it->previous && it->previous->end > cancelled && !has_lost_a_lease(it, it->start);
    bool was_unclaimed = it->process->serving > cancelled ||
                         is_within(called->made, called->plan.delay_ms, cancelled);
    return is_retry || was_unclaimed ? cancelled : kept;
}

/* A call that is going to merge counts until it has. */
static moment a_batch_counts_each_call_once(moment it)
{
    if (it->kind != TALLIED)
        return kept;
    moment asked = it;
    while (asked->kind != TALLYING || asked->process != it->process)
        asked--;
    int least = 0, most = 0, sum = 0, most_in[STATES] = {0};
    EACH_CALL (member) {
        if (member->plan.batch != it->value || member->offered > it)
            continue;
        least +=
            member->started < asked || (member->accepted < asked && !member->function->is_unique);
        most_in[PENDING] = most_in[RUNNING] = ++most;
        most_in[DONE] += member->succeeded < it;
        most_in[DEAD] += member->failed < it && member->finished < it;
        most_in[CALLED_OFF] += member->doomed < it;
    }
    for (int state = 0; state < STATES; state++) {
        if (it->counts[state] < 0 || it->counts[state] > most_in[state])
            return asked;
        sum += it->counts[state];
    }
    return sum < least || sum > most ? asked : kept;
}

/* ---- Jobs ---- */

static moment runs_only_where_it_is_enabled(const run *it)
{
    bool is_enabled = !is_job(it->call) || it->process->jobs & 1 << it->call->plan.function;
    return is_enabled ? kept : it->start;
}

/* After any run, one may be waiting, one be due but unnoticed, and one fall due at once. The rest
 * take a period each, unless a retry by hand has brought back the runs that failed. */
static moment runs_no_more_often_than_scheduled(const run *it)
{
    const function *job = it->call->function;
    if (!is_job(it->call) || may_be_lost(it, it->start) ||
        retry_between(it->call, known.events, it->start))
        return kept;
    int between = 0;
    for (const run *earlier = it->previous; earlier; earlier = earlier->previous, between++) {
        if (may_be_lost(earlier, it->start))
            break;
        int least_ms = job->rest_ms ? job->rest_ms : (between - 2) * job->period_ms;
        if (is_within(earlier->end, least_ms, it->start))
            return earlier->end;
    }
    return kept;
}

/* ---- Callers and the operator ---- */

static moment no_call_is_refused(moment it)
{
    return it->kind == REFUSED && known.processes[it->process].leaving > it ? it : kept;
}

static moment a_process_ends_well(moment it)
{
    return it->kind == EXITED && it->value && known.processes[it->process].killed > it ? it : kept;
}

static moment a_dead_call_has_failed_its_last_attempt(moment it)
{
    const call *seen = &known.calls[it->call.id];
    return it->kind == SEEN_DEAD && (seen->failed > it || seen->finished > it) ? seen->made : kept;
}

/* A process that has started a run is known to the store, until its lease can have ended. */
static bool has_a_taker(const call *it, moment counting, moment then)
{
    EACH_RUN (proof) {
        const process *server = proof->process;
        if (proof->start < counting && server->leaving > then && !may_be_lost(proof, then) &&
            can_run(server->release, it->plan.function, it->maker->release))
            return true;
    }
    return false;
}

static moment stranded_calls_have_no_taker(moment it)
{
    if (it->kind != SEEN_STRANDED)
        return kept;
    moment counting = it;
    while (counting->kind != COUNTING)
        counting--;
    EACH_CALL (other) {
        if (other->plan.function == it->call.function && other->made < it &&
            !has_a_taker(other, counting, it))
            return kept;
    }
    return counting;
}

#define OF_RUNS(name)                                                                              \
    {                                                                                              \
#name, name, NULL                                                                          \
    }
#define OF_EVENTS(name)                                                                            \
    {                                                                                              \
#name, NULL, name                                                                          \
    }

static const struct rule {
    const char *name;
    moment (*check_run)(const run *);
    moment (*check_event)(moment);
} rules[] = {
    OF_RUNS(starts_only_once_committed),
    OF_RUNS(gets_its_own_arguments),
    OF_RUNS(waits_for_its_delay),
    OF_RUNS(repeats_only_after_a_lost_lease),
    OF_RUNS(counts_only_failures_as_attempts),
    OF_RUNS(waits_out_a_backoff_or_snooze),
    OF_RUNS(times_out_no_sooner_than_it_should),
    OF_RUNS(waits_while_paused),
    OF_RUNS(overlaps_nothing_in_its_line_or_job),
    OF_RUNS(waits_for_the_earlier_calls_of_its_line),
    OF_RUNS(goes_back_to_its_place_when_retried_by_hand),
    OF_RUNS(one_thread_takes_the_most_urgent_first),
    OF_RUNS(keeps_to_its_limits),
    OF_RUNS(merges_into_an_equal_call_of_a_backlog),
    OF_RUNS(waits_for_the_batch_that_it_comes_after),
    OF_RUNS(is_not_claimed_once_cancelled),
    OF_EVENTS(a_batch_counts_each_call_once),
    OF_RUNS(runs_only_where_it_is_enabled),
    OF_RUNS(runs_no_more_often_than_scheduled),
    OF_EVENTS(no_call_is_refused),
    OF_EVENTS(a_process_ends_well),
    OF_EVENTS(a_dead_call_has_failed_its_last_attempt),
    OF_EVENTS(stranded_calls_have_no_taker),
};

static bool is_broken(const struct rule *rule, FILE *out, const char *prefix)
{
    for (int i = 0; i < (rule->check_run ? known.run_count : known.event_count); i++) {
        moment at = rule->check_run ? known.runs[i].start : &known.events[i];
        moment odds = rule->check_run ? rule->check_run(&known.runs[i]) : rule->check_event(at);
        if (odds != kept) {
            fprintf(out, "%s: #%td breaks %s; see #%td\n", prefix, at - known.events, rule->name,
                    odds - known.events);
            return true;
        }
    }
    return false;
}

int check_rules(FILE *out, const char *prefix)
{
    learn_facts();
    int broken = 0;
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        broken += is_broken(&rules[i], out, prefix);
    return broken;
}
