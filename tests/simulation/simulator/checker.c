#include "checker.h"

#include "scheduler.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Longer than the runtime's naps, and than the sleep of a thread that has missed an unlock. */
#define NAP_TIME (10 * SIM_MS)

enum { NO_VALUE = -1, MOST_STARTS = 16 * MOST_NODES };

bool is_verbose;

static node_facts facts[MOST_NODES];
static long events;
static long closing_began; /* the first destroy or shutdown */
static const node *shutdown_body;
static bool circle_was_reported;
static int resized_to[MOST_EXECUTORS]; /* the highest ever */

node_facts *facts_of(const node *n)
{
    return &facts[n->number];
}

/* ---- Reports ---- */

void note(const char *format, ...)
{
    events++;
    sim_progress();
    if (!is_verbose)
        return;
    printf("  %10.3f t%-3d ", (double)sim_now() / SIM_MS, sim_thread_number());
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
}

long events_so_far(void)
{
    return events;
}

static void print_scripts(void)
{
    for (EACH_NODE(n)) {
        const frame *run = facts_of(n)->running;
        if (!run)
            continue;
        printf("  t%-3d runs #%d", run->thread, n->number);
        if (run->below)
            printf(" on top of #%d", run->below->node->number);
        char text[STEP_TEXT_SIZE];
        if (run->inside)
            printf(", in %s", describe_step(run->inside, text));
        printf("\n");
    }
}

void fail(const char *rule, const char *format, ...)
{
    sim_freeze();
    printf("%s: ", rule);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    if (is_verbose) {
        printf("Threads\n");
        sim_print_threads();
        print_scripts();
        printf("Dump\n");
    }
    fflush(stdout);
    if (is_verbose) {
        alarm(2); /* the dump may spin on what a frozen thread has */
        async_dump(STDOUT_FILENO);
    }
    _exit(EXIT_FAILURE);
}

void fail_as_hang(const char *how)
{
    fail("hang", "%s, in a program of %d nodes%s%s", how, plan.node_count,
         uses(CIRCLE) ? " with a true circle" : "", uses(TEST_MODE) ? " in the test mode" : "");
}

/* ---- How nodes are related ---- */

static bool share_line(const node *a, const node *b)
{
    return has_policy(a, SERIAL) && has_policy(b, SERIAL) && a->executor == b->executor &&
           a->key == b->key;
}

static bool share_limit(const node *a, const node *b)
{
    return a->kind == b->kind && has_policy(a, RUNNING);
}

static int rank_of(const node *n)
{
    return (n->priority == ASYNC_HIGH) - (n->priority == ASYNC_LOW);
}

static bool may_merge(const node *a, const node *b)
{
    return a->kind == CALL_UNIQUE && b->kind == CALL_UNIQUE && a->executor == b->executor &&
           a->key == b->key && rank_of(a) == rank_of(b);
}

static bool may_be_held_for_time(const node *n)
{
    return n->delay || has_policy(n, RETRY) || n->kind == CALL_UNIQUE;
}

static bool may_be_stopped_by_closing(const node *n)
{
    return closing_began && n->executor && (!n->executor->config.wait || may_be_held_for_time(n));
}

static bool may_be_rejected(const node *n)
{
    if (!n->executor)
        return false;
    async_reject_policy policy = n->executor->config.reject;
    bool may_be_late = facts_of(n)->made > closing_began || may_be_held_for_time(n) || !is_call(n);
    return (policy != ASYNC_BLOCK && policy != ASYNC_CALLER_RUNS) || (closing_began && may_be_late);
}

static bool may_time_out(const node *n)
{
    return facts_of(n)->has_deadline || has_policy(n, TIMEOUT);
}

static bool may_be_cancelled(const node *n)
{
    for (EACH_NODE(outer)) {
        if (outer->forward == n && (may_be_cancelled(outer) || may_time_out(outer)))
            return true;
    }
    return facts_of(n)->cancel_was_tried || may_be_stopped_by_closing(n);
}

static bool may_be_disturbed(const node *n)
{
    return may_be_cancelled(n) || may_time_out(n);
}

/* ---- Rule 3: a waiter runs only what it cannot go on without ---- */

typedef struct {
    const frame *waiter;
    const node *nested;
    bool is_reached[MOST_NODES];
} search;

/* Only with more threads than the program could ever keep busy is one sure to be free. */
static bool has_free_thread(const executor_plan *executor)
{
    int calls = 0;
    for (EACH_NODE(n))
        calls += n->executor || n->kind == STAGE || n->kind == CALLBACK;
    return executor->config.kind == ASYNC_POOL && !resized_to[executor->number] &&
           executor->config.core >= calls;
}

/* `other` may have had the key, the place, the turn or the thread that `n` needs, during this wait.
 */
static bool may_be_in_the_way(const search *s, const node *other, const node *n)
{
    bool share_rate = other->kind == n->kind && has_policy(n, RATE);
    if (share_line(other, n) || share_limit(other, n) || share_rate || may_merge(other, n))
        return true;
    bool has_run =
        facts_of(other)->running || facts_of(other)->last_returned > s->waiter->step_event;
    return has_run && n->executor && n->executor == other->executor &&
           n->executor != s->nested->executor;
}

static void reach(search *s, const node *n)
{
    if (!n || s->is_reached[n->number])
        return;
    s->is_reached[n->number] = true;
    reach(s, n->forward);
    reach(s, n->completer);
    for (int i = 0; i < n->input_count && !(n->kind == ANY && has_free_thread(s->nested->executor));
         i++)
        reach(s, n->inputs[i]);
    for (const step *next = n->steps; next < n->steps + n->step_count; next++) {
        bool is_made_here = next->verb == DO_MAKE && next->target->executor &&
                            may_run_on_caller(next->target->executor);
        if (next->verb == DO_WAIT || next->verb == DO_WAIT_FOR || is_made_here)
            reach(s, next->target);
    }
    for (EACH_NODE(other)) {
        if (may_be_in_the_way(s, other, n))
            reach(s, other);
    }
}

static void check_nesting(const frame *run)
{
    const frame *waiter = run->below;
    if (!waiter || !waiter->inside ||
        (waiter->inside->verb != DO_WAIT && waiter->inside->verb != DO_WAIT_FOR))
        return;
    if (uses(TEST_MODE) || may_run_on_caller(run->node->executor))
        return;
    search s = {.waiter = waiter, .nested = run->node};
    reach(&s, waiter->inside->target);
    /* A callback holds up whichever thread it happens to run on. */
    for (EACH_NODE(n)) {
        bool runs_anywhere = n->kind == STAGE || n->kind == CALLBACK ||
                             (is_call(n) && may_run_on_caller(n->executor));
        if (runs_anywhere && n != waiter->node &&
            (facts_of(n)->running || facts_of(n)->last_returned > waiter->step_event))
            reach(&s, n);
    }
    if (!s.is_reached[run->node->number])
        fail("nesting", "#%d runs inside the wait of #%d for #%d, which can end without it",
             run->node->number, waiter->node->number, waiter->inside->target->number);
}

/* ---- Rule 4: callers get room in the order in which they asked ---- */

static bool asks_for_room(const frame *run)
{
    if (!run || run->node->kind != CALLER || !run->inside || run->inside->verb != DO_MAKE)
        return false;
    const node *call = run->inside->target;
    return is_call(call) && !call->delay && !call->bytes && call->kind != CALL_UNIQUE &&
           call->executor->config.reject == ASYNC_BLOCK && !run->has_nested && !closing_began;
}

/* A caller is blocked if it stays in the runtime while the whole process is idle. */
static void check_order_of_room(const frame *admitted)
{
    if (!asks_for_room(admitted))
        return;
    if (admitted->overtaken_at && sim_idle_time() - admitted->overtaken_at > NAP_TIME)
        fail("fairness", "a later caller got room before #%d", admitted->inside->target->number);
    for (EACH_NODE(n)) {
        frame *other = facts_of(n)->running;
        if (asks_for_room(other) &&
            other->inside->target->executor == admitted->inside->target->executor &&
            admitted->step_idle_time - other->step_idle_time > NAP_TIME && !other->overtaken_at)
            other->overtaken_at = sim_idle_time();
    }
}

/* ---- No call stays queued while a worker sleeps ---- */

static int scripts_running; /* of any executor, and of none, but not the callers */
static int64_t
    full_until[MOST_EXECUTORS]; /* the idle time when all its workers may last have run one */

static void count_script(const node *n, int change)
{
    for (int i = 0; i < plan.executor_count; i++) {
        if (scripts_running >= plan.executors[i].config.core)
            full_until[i] = sim_idle_time();
    }
    scripts_running += n->kind != CALLER ? change : 0;
}

static void check_start_is_prompt(const node *call)
{
    const node_facts *known = facts_of(call);
    if (call->kind > CALL_PLAIN || call->delay || !known->made ||
        call->executor->config.kind != ASYNC_POOL || uses(RESIZE) || uses(TEST_MODE))
        return;
    if (sim_idle_time() - known->made_idle_time > NAP_TIME &&
        sim_idle_time() - full_until[call->executor->number] > NAP_TIME)
        fail("lost wake-up", "#%d has stayed queued although its pool had a free worker",
             call->number);
}

/* ---- A higher priority goes first ---- */

static _Thread_local long last_returned_here; /* the thread has chosen its next call since */
static long limited_last_returned;

/* A waiter runs the call that it needs, or has a new thread do so. */
static bool may_run_for_waiter(const frame *run)
{
    for (EACH_NODE(n)) {
        const frame *other = facts_of(n)->running;
        if (other && other->inside && other->inside->verb != DO_SLEEP &&
            (other == run->below || (!last_returned_here && n->kind != CALLER)))
            return true;
    }
    return false;
}

static bool is_surely_queued(const node *n)
{
    const node_facts *known = facts_of(n);
    bool may_be_held = n->delay || kinds[n->kind].policies & ~(BIT(RETRY) | BIT(TIMEOUT));
    return is_call(n) && !may_be_held && known->made && !known->runs &&
           (known->made < last_returned_here || sim_idle_time() - known->made_idle_time > NAP_TIME);
}

/* Another thread may have taken the higher call already, but then that starts in no idle time. */
static void check_order_of_starts(const frame *run)
{
    const node *call = run->node;
    const node_facts *known = facts_of(call);
    const async_executor_config *config = &call->executor->config;
    if (may_run_on_caller(call->executor) || closing_began)
        return;
    bool has_one_thread =
        config->kind == ASYNC_LOOP || (config->max == 1 && !resized_to[call->executor->number]);
    if (known->passed_by && known->runs == 1 &&
        (has_one_thread || sim_idle_time() - known->passed_at > NAP_TIME))
        fail("priority", "#%d has started before #%d", known->passed_by->number, call->number);
    if (may_run_for_waiter(run))
        return;
    for (EACH_NODE(other)) {
        if (other->executor == call->executor && rank_of(other) > rank_of(call) &&
            is_surely_queued(other) && !facts_of(other)->passed_by) {
            facts_of(other)->passed_by = call;
            facts_of(other)->passed_at = sim_idle_time();
        }
    }
}

/* Only under a limit of one do calls start in the order in which they got it. */
static void check_order_of_limit(const node *call)
{
    if (call->kind != CALL_LIMITED || plan.running > 1)
        return;
    for (EACH_NODE(other)) {
        node_facts *known = facts_of(other);
        if (!share_limit(other, call) || other->delay || !known->made || known->runs)
            continue;
        if (rank_of(other) >= rank_of(call) && known->made < facts_of(call)->making)
            known->no_run_after = "a later call has got its limit";
        if (rank_of(other) > rank_of(call) && known->made < limited_last_returned)
            known->no_run_after = "a lower call has got its limit";
    }
}

/* ---- Policies and sizes ---- */

static void check_line(const node *call)
{
    const node *last_holder = NULL;
    for (EACH_NODE(other)) {
        node_facts *known = facts_of(other);
        if (other == call || !share_line(other, call))
            continue;
        if (known->running)
            fail("serial", "#%d starts while #%d runs", call->number, other->number);
        if (known->runs &&
            (!last_holder || known->last_returned > facts_of(last_holder)->last_returned))
            last_holder = other;
        if (known->runs || (known->made && known->made < facts_of(call)->making && !other->delay))
            known->no_run_after = "a later call of its line has started";
    }
    if (last_holder && facts_of(last_holder)->last_ending == RETURNED_FUTURE &&
        !may_be_disturbed(last_holder) && !async_is_done(facts_of(last_holder->forward)->future))
        fail("serial", "#%d starts before the future that #%d returned has ended", call->number,
             last_holder->number);
}

static void check_running_limit(const node *call)
{
    int running = 0;
    for (EACH_NODE(other))
        running += share_limit(other, call) && facts_of(other)->running;
    if (running > plan.running)
        fail("limit", "#%d makes %d running", call->number, running);
}

/* The scheduler can put any time that is not idle between a start and our seeing it. */
static void check_rate(const node *call)
{
    static struct {
        int64_t times[MOST_STARTS];
        int count;
    } starts[2];
    int64_t *times = starts[call->kind == CALL_MIXED].times;
    int latest = starts[call->kind == CALL_MIXED].count++;
    times[latest] = sim_now();
    int64_t slack = sim_now() - sim_idle_time() + NAP_TIME;
    if (latest >= plan.rate &&
        times[latest] - times[latest - plan.rate] + slack < plan.per * SIM_MS)
        fail("rate", "#%d starts too soon", call->number);
}

/* Only a pool: a thread_per_task starts a call that is let in beyond its limit, and a drain may run
 * the calls of a loop whose thread is just arriving. */
static void check_pool_size(const node *call)
{
    const executor_plan *pool = call->executor;
    if (!is_call(call) || may_run_on_caller(pool) || pool->config.kind != ASYNC_POOL ||
        closing_began)
        return;
    int most = pool->config.max;
    most = resized_to[pool->number] > most ? resized_to[pool->number] : most;
    int working = 0;
    for (EACH_NODE(n)) {
        const frame *run = facts_of(n)->running;
        working += is_call(n) && n->executor == pool && run && !run->inside;
    }
    if (working > most)
        fail("max", "#%d makes %d bodies at work on %s", call->number, working, pool->name);
}

/* ---- Runs ---- */

static void check_call_may_start(const frame *run)
{
    const node *call = run->node;
    const node_facts *known = facts_of(call);
    bool is_timed = !uses(TEST_MODE) && call->kind != CALL_UNIQUE;
    if (is_timed && sim_now() < known->making_time + call->delay * SIM_MS)
        fail("delay", "#%d starts early", call->number);
    if (is_timed && has_policy(call, RATE))
        check_rate(call);
    check_running_limit(call);
    check_pool_size(call);
    check_nesting(run);
    check_line(call);
    check_order_of_starts(run);
    check_order_of_limit(call);
}

static void check_source_has_ended(const node *follower)
{
    const node *source = follower->inputs[0];
    if (!async_is_done(facts_of(source)->future))
        fail("early", "#%d runs before its source has ended", follower->number);
}

void check_run_begins(frame *run)
{
    const node *n = run->node;
    node_facts *known = facts_of(n);
    note("#%d starts on %s", n->number, async_thread_name());
    if (known->running || known->discards ||
        known->runs - known->snoozes >= (has_policy(n, RETRY) ? plan.attempts : 1))
        fail("once", "#%d runs once too often", n->number);
    if (known->no_run_after)
        fail("late", "#%d starts after %s", n->number, known->no_run_after);
    known->running = run;
    known->runs++;
    count_script(n, 1);
    check_start_is_prompt(n);
    if (run->below)
        run->below->has_nested = true;
    if (is_call(n))
        check_call_may_start(run);
    else if (n->kind != CALLER)
        check_source_has_ended(n);
}

void check_run_ends(const frame *run, ending how)
{
    static const char *const endings[] = {"returns", "returns a future", "fails", "snoozes"};
    node_facts *known = facts_of(run->node);
    note("#%d %s", run->node->number, endings[how]);
    known->running = NULL;
    count_script(run->node, -1);
    known->last_returned = last_returned_here = events;
    if (run->node->kind == CALL_LIMITED)
        limited_last_returned = events;
    known->last_ending = how;
    known->snoozes += how == SNOOZED;
}

/* ---- Steps ---- */

void check_outcome_is_stable(const node *n)
{
    node_facts *known = facts_of(n);
    if (!async_is_done(known->future))
        fail("early", "a wait for #%d has ended before it", n->number);
    outcome seen = {async_wait_for(known->future, 0), NO_VALUE};
    if (seen.status == ASYNC_OK)
        async_get(known->future, &seen.value);
    else if (seen.status == ASYNC_FAILED)
        seen.value = async_error_of(known->future)->code;
    if (known->has_outcome &&
        (seen.status != known->outcome.status || seen.value != known->outcome.value))
        fail("once", "the outcome of #%d has changed", n->number);
    known->has_outcome = true;
    known->outcome = seen;
}

static bool may_be_interrupted(const frame *run)
{
    if (!run)
        return false;
    for (EACH_NODE(n)) {
        if ((n == run->node || may_merge(n, run->node)) && may_be_disturbed(n))
            return true;
    }
    return may_be_interrupted(run->below);
}

static void check_wait(const frame *run, const step *wait, async_status status)
{
    const node *target = wait->target;
    const node_facts *known = facts_of(target);
    if (status == ASYNC_INVALID && !target->is_in_circle)
        fail("false circle", "the wait of #%d for #%d is called invalid", run->node->number,
             target->number);
    circle_was_reported |= status == ASYNC_INVALID;
    if (wait->verb == DO_WAIT_FOR && !run->has_nested &&
        sim_idle_time() - run->step_idle_time > wait->amount * SIM_MS + NAP_TIME)
        fail("time limit", "#%d has waited too long for #%d", run->node->number, target->number);
    bool has_run_out =
        wait->verb == DO_WAIT_FOR && sim_now() >= run->step_time + wait->amount * SIM_MS;
    if (status == ASYNC_INVALID || (status == ASYNC_TIMEOUT && has_run_out) ||
        (status == ASYNC_INTERRUPTED && may_be_interrupted(run)))
        return;
    if (is_call(target) && target->kind != CALL_UNIQUE && known->running && !known->has_deadline)
        fail("early", "a wait for #%d has ended while its body runs", target->number);
    check_outcome_is_stable(target);
    if (status != known->outcome.status)
        fail("once", "a wait for #%d gave %s, which is not its outcome", target->number,
             async_status_name(status));
}

/* Nothing need wait for a body that shuts down, since that waits for everything else. */
static void check_is_over(const node *call, const char *event)
{
    if (call == shutdown_body)
        return;
    if (facts_of(call)->running)
        fail("late", "#%d still runs after %s", call->number, event);
    facts_of(call)->no_run_after = event;
}

static void check_drained(const frame *run, const executor_plan *executor)
{
    for (EACH_NODE(n)) {
        long made = facts_of(n)->made;
        if (is_call(n) && n->executor == executor && made && made < run->step_event &&
            !may_be_held_for_time(n))
            check_is_over(n, "a drain");
    }
}

void check_step_begins(frame *run, const step *next)
{
    char text[STEP_TEXT_SIZE];
    note("#%d: %s", run->node->number, describe_step(next, text));
    run->inside = next;
    run->step_event = events;
    run->step_time = sim_now();
    run->step_idle_time = sim_idle_time();
    run->overtaken_at = 0;
    run->has_nested = false;

    switch (next->verb) {
    case DO_MAKE:
        facts_of(next->target)->making = events;
        facts_of(next->target)->making_time = sim_now();
        break;
    case DO_CANCEL:
    case DO_INTERRUPT:
    case DO_WITHDRAW:
        facts_of(next->target)->cancel_was_tried = true;
        break;
    case DO_DEADLINE:
        facts_of(next->target)->has_deadline = true;
        break;
    case DO_RESIZE:
        if (next->amount > resized_to[next->executor->number])
            resized_to[next->executor->number] = next->amount;
        break;
    case DO_SHUTDOWN:
        shutdown_body = is_call(run->node) ? run->node : NULL;
        check_closing_begins();
        break;
    default:
        break;
    }
}

void check_step_ends(frame *run, async_status status)
{
    const step *done = run->inside;
    char text[STEP_TEXT_SIZE];
    note("#%d: %s -> %s", run->node->number, describe_step(done, text), async_status_name(status));
    switch (done->verb) {
    case DO_MAKE:
        facts_of(done->target)->made = events;
        facts_of(done->target)->made_idle_time = sim_idle_time();
        check_order_of_room(run);
        break;
    case DO_WAIT:
    case DO_WAIT_FOR:
        check_wait(run, done, status);
        break;
    case DO_SLEEP:
        if (status != ASYNC_OK && !may_be_interrupted(run))
            fail("status", "#%d is interrupted for no reason", run->node->number);
        break;
    case DO_CANCEL:
    case DO_INTERRUPT:
    case DO_WITHDRAW:
        facts_of(done->target)->was_cancelled |= status == ASYNC_OK;
        if (done->verb == DO_WITHDRAW && status == ASYNC_OK && facts_of(done->target)->runs)
            fail("withdraw", "#%d has run", done->target->number);
        if (done->verb == DO_WITHDRAW && status == ASYNC_OK)
            check_is_over(done->target, "its withdrawal");
        break;
    case DO_DRAIN:
        if (status == ASYNC_OK)
            check_drained(run, done->executor);
        break;
    case DO_SHUTDOWN:
        /* One that is already under way waits for this body, which therefore cannot wait for it. */
        if (run->node != shutdown_body || closing_began == run->step_event)
            check_shut_down(status);
        break;
    default:
        break;
    }
    run->inside = NULL;
    check_pool_size(run->node);
}

/* A call that was cancelled ends only when its body has returned. */
void check_deadline_has_acted(const node *n)
{
    async_future *future = facts_of(n)->future;
    if (!async_is_done(future) && !async_is_cancelled(future))
        fail("deadline", "#%d has not ended on time", n->number);
}

/* ---- The end ---- */

void check_closing_begins(void)
{
    closing_began = closing_began ? closing_began : events;
}

void check_destroyed(const executor_plan *executor, async_status status)
{
    note("%s is destroyed", executor->name);
    if (status != ASYNC_OK)
        fail("destroy", "it returned %s", async_status_name(status));
    for (EACH_NODE(n)) {
        if (!is_call(n) || n->executor != executor)
            continue;
        check_is_over(n, "its executor was destroyed");
        if (facts_of(n)->decorations && n != shutdown_body &&
            facts_of(n)->last_ending != RETURNED_FUTURE)
            fail("destroy", "#%d still has its decorator's value", n->number);
    }
}

void check_shut_down(async_status status)
{
    if (status != ASYNC_OK)
        fail("shutdown", "it returned %s", async_status_name(status));
    for (EACH_NODE(n)) {
        if (is_call(n) && facts_of(n)->made && !may_run_on_caller(n->executor))
            check_is_over(n, "shutdown");
    }
}

static bool is_outcome(outcome seen, async_status status, int value)
{
    return seen.status == status && seen.value == value;
}

static bool is_passed_on(outcome seen, const node *from)
{
    outcome source = facts_of(from)->outcome;
    return is_outcome(seen, source.status, source.value) ||
           (source.status == ASYNC_CANCELLED && is_outcome(seen, ASYNC_FAILED, ECANCELED));
}

static bool is_explained_by_disturbance(outcome seen, const node *n)
{
    const node_facts *known = facts_of(n);
    switch (seen.status) {
    case ASYNC_CANCELLED:
        return may_be_cancelled(n);
    case ASYNC_TIMEOUT:
        return known->has_deadline || (has_policy(n, TIMEOUT) && known->runs);
    case ASYNC_REJECTED:
        return may_be_rejected(n) && (!known->runs || has_policy(n, RETRY));
    case ASYNC_INTERRUPTED:
        return may_be_stopped_by_closing(n) && known->runs;
    case ASYNC_INVALID: /* the future that it returned would have closed the circle */
        return n->is_in_circle && n->forward;
    default:
        return false;
    }
}

static bool is_explained_by_last_run(outcome seen, const node *n)
{
    const node_facts *known = facts_of(n);
    bool may_stop_early = closing_began || may_be_rejected(n);
    bool has_attempts_left = has_policy(n, RETRY) && known->runs - known->snoozes < plan.attempts;
    switch (known->last_ending) {
    case RETURNED_VALUE:
        return is_outcome(seen, ASYNC_OK, n->number);
    case RETURNED_FUTURE:
        return is_passed_on(seen, n->forward);
    case FAILED:
        return is_outcome(seen, ASYNC_FAILED, n->number) && (!has_attempts_left || may_stop_early);
    default:
        return seen.status != ASYNC_OK && may_stop_early;
    }
}

static bool is_explained_by_inputs(outcome seen, const node *n)
{
    for (int i = 0; i < n->input_count; i++) {
        if (n->kind == ANY && is_passed_on(seen, n->inputs[i]))
            return true;
        if (n->kind != ANY && facts_of(n->inputs[i])->outcome.status != ASYNC_OK)
            return is_passed_on(seen, n->inputs[i]);
    }
    return n->kind == ALL && seen.status == ASYNC_OK;
}

static bool is_explained(outcome seen, const node *n)
{
    if (is_explained_by_disturbance(seen, n))
        return true;
    if (n->kind == PROMISE && n->completer && !facts_of(n->completer)->runs)
        return seen.status == ASYNC_FAILED;
    if (n->kind == PROMISE)
        return is_outcome(seen, n->fails ? ASYNC_FAILED : ASYNC_OK, n->number);
    return facts_of(n)->runs ? is_explained_by_last_run(seen, n) : is_explained_by_inputs(seen, n);
}

static void check_outcome(const node *n)
{
    const node_facts *known = facts_of(n);
    outcome seen = known->outcome;
    bool is_right = is_explained(seen, n);
    for (EACH_NODE(equal))
        is_right |= may_merge(equal, n) && facts_of(equal)->made && is_explained(seen, equal);
    if (known->was_cancelled)
        is_right = seen.status == ASYNC_CANCELLED || (seen.status == ASYNC_TIMEOUT && is_right);
    if (n->kind == STAGE && known->runs && facts_of(n->inputs[0])->outcome.status != ASYNC_OK)
        fail("outcome", "#%d has run although its source did not succeed", n->number);
    if (!is_right)
        fail("outcome", "#%d (%s) has ended as %s (%d) after %d runs", n->number,
             kinds[n->kind].name, async_status_name(seen.status), seen.value, known->runs);
}

void check_outcomes(void)
{
    for (EACH_NODE(n)) {
        if (facts_of(n)->future)
            check_outcome_is_stable(n);
    }
    for (EACH_NODE(n)) {
        const node_facts *known = facts_of(n);
        if (known->future)
            check_outcome(n);
        else if (known->made && !known->runs && !may_be_rejected(n) && !may_be_cancelled(n))
            fail("lost", "#%d has never run", n->number);
    }
    if (uses(CIRCLE) && !circle_was_reported)
        fail("circle", "no waiter was told of it");
}

void check_counters(const executor_plan *executor, const async_executor_stats *stats)
{
    unsigned long long ended =
        stats->completed + stats->failed + stats->cancelled + stats->rejected;
    if (stats->submitted != ended || stats->queued || stats->active)
        fail("counters", "%s is at rest with %llu submitted, %llu ended, %zu queued and %zu active",
             executor->name, stats->submitted, ended, stats->queued, stats->active);
}

void check_nothing_is_left(void)
{
    for (EACH_NODE(n)) {
        const node_facts *known = facts_of(n);
        if (known->references || known->decorations)
            fail("release", "#%d is left with %d arguments and %d decorator values", n->number,
                 known->references, known->decorations);
        if (known->made && n->kind < CALL_PLAIN && known->runs + known->discards != 1)
            fail("once", "#%d has %d runs and %d discards", n->number, known->runs,
                 known->discards);
    }
}
