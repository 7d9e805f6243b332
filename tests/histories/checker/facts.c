#include "histories/checker/facts.h"

#include <limits.h>
#include <string.h>

/* Stores keep milliseconds, and the test mode's clock is read in them. */
enum { ROUNDING = 2 * MS };

facts known;
moment const never = &known.events[MAX_EVENTS];

/* ---- Reading ---- */

static void keep_first(moment *first, moment it)
{
    if (it < *first)
        *first = it;
}

static call new_call(plan planned, moment made, const process *maker)
{
    call it = {planned, &functions[planned.function], maker, .made = made};
    it.offered = it.accepted = it.started = it.failed = it.finished = never;
    it.succeeded = it.doomed = it.cancelled = never;
    return it;
}

static void learn_call(moment made, const process *maker)
{
    call *it = &known.calls[made->call.id];
    *it = new_call(made->call, made, maker);
    it->transaction = made->run ? NULL : maker->transaction;
    it->offered = it->transaction ? never : made;
    if (known.cancelling && known.cancelling->value == it->plan.batch)
        it->doomed = made;
    if (known.call_count <= made->call.id)
        known.call_count = made->call.id + 1;
}

static void learn_commit(moment step, process *committer)
{
    for (call *it = known.calls; it < known.calls + known.call_count; it++) {
        if (it->transaction == committer->transaction)
            *(step->kind == COMMITTING ? &it->offered : &it->accepted) = step;
    }
}

static bool is_last_attempt(const run *it)
{
    return it->end->kind == SUCCEEDED ||
           (is_failure(it->end) && it->start->value >= it->call->function->attempts);
}

static bool follows_from(const run *previous, moment start)
{
    if (previous->end > start)
        return false;
    if (is_job(previous->call))
        return true;
    if (previous->end->kind == SUCCEEDED)
        return false;
    if (start->value == 1 && retry_between(previous->call, previous->end, start))
        return true;
    return !is_last_attempt(previous) &&
           start->value == previous->start->value + is_failure(previous->end);
}

static void learn_start(moment start, call *called, const process *runner)
{
    run *it = &known.runs[known.run_count++];
    *it = (run){called, runner, start, never, called->last_run, false};
    it->is_repeat = it->previous && !follows_from(it->previous, start);
    called->is_repeated |= it->is_repeat;
    called->last_run = it;
    keep_first(&called->started, start);
}

static void learn_end(moment end, call *called)
{
    run *it = &known.runs[known.run_count - 1];
    while (it->start->process != end->process || it->start->run != end->run)
        it--;
    it->end = end;
    if (is_failure(end))
        keep_first(&called->failed, end);
    if (end->kind == SUCCEEDED)
        keep_first(&called->succeeded, end);
    if (is_last_attempt(it)) {
        keep_first(&called->finished, end);
        called->last_finished = end;
    }
}

static void learn_retry(moment retrying)
{
    int which = retrying->call.function;
    for (call *it = known.calls; it < known.calls + known.call_count; it++) {
        if (!it->seen || it->seen->kind != SEEN_DEAD)
            continue;
        if (which == ALL_FUNCTIONS ||
            (which == it->plan.function && (int)it->maker->release == retrying->value))
            it->revived = retrying;
    }
}

static void learn_cancel(moment step)
{
    for (call *it = known.calls; it < known.calls + known.call_count; it++) {
        if (it->plan.batch == step->value && step->kind == CANCELLING)
            keep_first(&it->doomed, step);
        else if (it->plan.batch == step->value && it->accepted < known.cancelling)
            keep_first(&it->cancelled, step);
    }
    known.cancelling = step->kind == CANCELLING ? step : NULL;
}

static void learn(moment it)
{
    process *actor = &known.processes[it->process];
    call *called = &known.calls[it->call.id];
    switch (it->kind) {
    case LAUNCHED:
        *actor = (process){(release)it->value, it->jobs, never, never, never, never, NULL};
        known.process_count = it->process + 1;
        break;
    case SERVING:
        actor->serving = it;
        break;
    case KILLING:
        actor->killed = it;
        keep_first(&actor->leaving, it);
        break;
    case QUITTING:
    case STOPPING:
        keep_first(&actor->leaving, it);
        break;
    case EXITED:
        actor->exited = it;
        break;
    case BEGINNING:
        actor->transaction = it;
        break;
    case COMMITTING:
        learn_commit(it, actor);
        break;
    case COMMITTED:
        learn_commit(it, actor);
        actor->transaction = NULL;
        break;
    case ROLLING_BACK:
        actor->transaction = NULL;
        break;
    case MADE:
        learn_call(it, actor);
        break;
    case ACCEPTED:
        called->accepted = called->transaction ? never : it;
        break;
    case STARTED:
        learn_start(it, called, actor);
        break;
    case SUCCEEDED:
    case SNOOZED:
    case FAILED:
    case TIMED_OUT:
        learn_end(it, called);
        break;
    case LISTING:
        for (int id = 0; id < known.call_count; id++)
            known.calls[id].seen = NULL;
        break;
    case SEEN_ALIVE:
    case SEEN_DEAD:
        called->seen = it;
        break;
    case CANCELLING:
    case CANCELLED:
        learn_cancel(it);
        break;
    case RETRYING:
        learn_retry(it);
        break;
    default:
        break;
    }
}

void learn_facts(void)
{
    known.event_count = read_log(known.events);
    known.events[MAX_EVENTS].time = LLONG_MAX / 2;
    known.process_count = known.run_count = 0;
    known.call_count = FUNCTIONS;
    known.cancelling = NULL;

    /* A killed process leaves gaps among the ids. */
    for (int id = 0; id < MAX_CALLS; id++) {
        plan planned = {.id = id, .function = id < FUNCTIONS ? id : NOTE};
        known.calls[id] = new_call(planned, never, known.processes);
    }
    EACH_EVENT (it)
        learn(it);
}

/* ---- Inferring ---- */

bool is_job(const call *it)
{
    return it->plan.function >= FIRST_JOB;
}

bool is_failure(moment end)
{
    return end->kind == FAILED || end->kind == TIMED_OUT;
}

bool is_within(moment earlier, long long ms, moment later)
{
    return later->time + ROUNDING < earlier->time + ms * MS;
}

/* A starved process loses its lease as a stopped one does, and no log shows that. But it takes
 * time, from the earliest moment of the claim; the half leaves the runtime room for caution. */
bool may_be_lost(const run *it, moment then)
{
    int lease_ms = known.events[0].value;
    moment claim = it->process->serving;
    if (!is_job(it->call) && it->call->offered > claim)
        claim = it->call->offered;
    return it->process->killed < then || (lease_ms && !is_within(claim, lease_ms / 2, then));
}

moment retry_between(const call *it, moment from, moment to)
{
    moment found = NULL, retrying = NULL;
    EACH_EVENT (step) {
        if (step->call.function != ALL_FUNCTIONS && step->call.function != it->plan.function)
            continue;
        if (step->kind == RETRYING)
            retrying = step;
        if (step->kind == RETRIED && retrying < to && step > from && step > it->failed)
            found = step;
    }
    return found;
}

bool is_deferred(const call *it)
{
    return it->plan.delay_ms || it->plan.after;
}

bool are_equal(const call *a, const call *b)
{
    return a->function->is_unique && a->function == b->function && a->plan.key == b->plan.key &&
           a->plan.batch == b->plan.batch && a->plan.after == b->plan.after &&
           a->plan.priority == b->plan.priority &&
           can_run(a->maker->release, b->plan.function, b->maker->release);
}

bool share_line(const call *a, const call *b)
{
    const char *line = a->function->line[a->maker->release];
    const char *other = b->function->line[b->maker->release];
    return a != b && line && other && a->plan.key == b->plan.key &&
           (a->function == b->function || strcmp(line, other) == 0);
}

bool precedes(const call *a, const call *b)
{
    /* A deferred call is ready when a process finds it so, which only its start proves. */
    moment ready = is_deferred(a) || a->started < a->accepted ? a->started : a->accepted;
    if (ready == never)
        return false;
    if (a->transaction && a->transaction == b->transaction && !is_deferred(a))
        ready = a->made;
    return ready < b->made || (b->plan.delay_ms && is_within(b->made, b->plan.delay_ms, ready));
}

/* The earliest moment at which it can have ceased to be pending or running. */
static moment left(const call *it)
{
    if (it->function->is_unique && it->started == never) /* it may have merged */
        return it->made;
    return it->doomed < it->finished ? it->doomed : it->finished;
}

bool holds_back(const call *member, const call *step)
{
    if (!step->plan.after || member->plan.batch != step->plan.after || member->accepted == never)
        return false;
    if (member->accepted < step->made ||
        (step->transaction && member->transaction == step->transaction))
        return true;
    EACH_RUN (adding) {
        if (adding->start->process == member->made->process &&
            adding->start->run == member->made->run)
            return holds_back(adding->call, step) && member->accepted < adding->call->finished &&
                   !may_be_lost(adding, member->accepted);
    }
    return false;
}

moment unblocked(const call *step)
{
    moment latest = known.events;
    EACH_CALL (member) {
        if (holds_back(member, step) && left(member) > latest)
            latest = left(member);
    }
    return latest;
}

const run *cover_of(const call *it)
{
    moment earliest = unblocked(it);
    if (earliest < it->offered)
        earliest = it->offered;
    EACH_CALL (other) {
        bool is_in_the_way = !is_deferred(it) && share_line(other, it) && !are_equal(other, it);
        if (is_in_the_way && precedes(other, it) && left(other) > earliest)
            earliest = left(other);
    }
    EACH_RUN (cover) {
        if (cover->start > earliest && are_equal(cover->call, it))
            return cover;
    }
    return NULL;
}
