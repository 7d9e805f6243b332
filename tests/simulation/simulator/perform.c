#include "perform.h"

#include "checker.h"
#include "groups.h"
#include "scheduler.h"
#include "simulation/program/calls.h"

#include <asyncrt_test.h>
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BYTES = 5000, SETTLE_MS = 25, MOST_HELPERS = 4 * MOST_NODES };

typedef struct {
    async_executor *handle;
    pthread_t loop_thread;
    bool is_closing; /* only its own tasks may still use it */
    bool loop_must_stop;
} live_executor;

static live_executor executors[MOST_EXECUTORS];
static async_promise *promises[MOST_NODES];
static pthread_t helpers[MOST_HELPERS]; /* they complete promises and watch deadlines */
static int helper_count, helpers_joined;
static char payload[MOST_BYTES];
static _Thread_local frame *top;

static void take_step(const step *next);

static live_executor *live(const executor_plan *executor)
{
    return &executors[executor->number];
}

async_executor *handle_of(const executor_plan *executor)
{
    return live(executor)->is_closing ? NULL : live(executor)->handle;
}

static pthread_t start_thread(void *(*run)(void *), const void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)argument);
    return thread;
}

static void start_helper(void *(*run)(void *), const void *argument)
{
    pthread_t helper = start_thread(run, argument);
    helpers[helper_count++] = helper;
}

/* ---- What the runtime calls ---- */

static ending ending_of(const node *n, int run)
{
    if (run < n->stumbles)
        return n->snoozes ? SNOOZED : FAILED;
    if (n->forward && facts_of(n->forward)->future)
        return RETURNED_FUTURE;
    return n->fails ? FAILED : RETURNED_VALUE;
}

static ending run_script(const node *n)
{
    frame run = {.node = n, .below = top, .thread = sim_thread_number()};
    int earlier_runs = facts_of(n)->runs;
    top = &run;
    check_run_begins(&run);
    for (int i = 0; i < n->step_count && earlier_runs == n->scripted_run; i++)
        take_step(&n->steps[i]);
    sim_step();
    ending how = ending_of(n, earlier_runs);
    check_run_ends(&run, how);
    top = run.below;
    return how;
}

static async_future *run_task(void *context)
{
    const node *n = context;
    switch (run_script(n)) {
    case RETURNED_VALUE:
        return ASYNC_RESULT(n->number);
    case RETURNED_FUTURE:
        return async_retain(facts_of(n->forward)->future);
    case SNOOZED:
        async_snooze(plan.backoff);
        return NULL;
    default:
        if (n->kind == STAGE || n->number % 2)
            return async_failed(n->number, "as planned");
        async_fail(n->number, "as planned");
        return NULL;
    }
}

async_future *run_call(const node *call, int key, const char *bytes, size_t size)
{
    (void)key;
    if (uses(GROUPS))
        return groups_run_call(bytes);
    if (size != (size_t)call->bytes || memcmp(bytes, payload, size) != 0 ||
        facts_of(call)->references < 1)
        fail("arguments", "those of #%d are damaged or released", call->number);
    return run_task((void *)call);
}

static void run_void_task(void *context)
{
    if (run_script(context) == FAILED)
        async_fail(0, "as planned");
}

static async_future *run_stage(async_future *source, void *context)
{
    (void)source;
    return run_task(context);
}

static void run_callback(async_future *source, void *context)
{
    (void)source;
    run_script(context);
}

static void abandon_errand(const node *n)
{
    if (n->errand)
        async_promise_release(promises[n->errand->number]);
}

static void discard_task(void *context)
{
    const node *n = context;
    note("#%d is discarded", n->number);
    facts_of(n)->discards++;
    abandon_errand(n);
}

void hold_call(const node *call)
{
    facts_of(call)->references++;
}

void drop_call(const node *call)
{
    note("#%d has an argument released", call->number);
    facts_of(call)->references--;
}

/* The runtime may also capture for a stage or a callback, on any thread. */
static void *capture(void *context)
{
    bool is_making = top && top->inside && top->inside->verb == DO_MAKE;
    const node *n = is_making ? top->inside->target : plan.nodes;
    if (!is_call(n) || n->executor != context || facts_of(n)->decorations || facts_of(n)->runs)
        n = plan.nodes;
    facts_of(n)->decorations++;
    return facts_of(n);
}

static void release_captured(void *captured, void *context)
{
    (void)context;
    ((node_facts *)captured)->decorations--;
}

static void note_error(const async_error *error, void *context)
{
    (void)context;
    note("the error handler gets %s: %s", async_status_name(error->status), error->message);
}

/* ---- Steps ---- */

static void complete(const node *promise)
{
    async_future *result = promise->fails ? async_failed(promise->number, "as planned")
                                          : ASYNC_RESULT(promise->number);
    async_promise_complete(promises[promise->number], result);
    async_promise_release(promises[promise->number]);
}

static void *complete_later(void *context)
{
    const node *promise = context;
    sim_sleep(promise->delay);
    note("#%d is completed", promise->number);
    complete(promise);
    return NULL;
}

static void *watch_deadline(void *context)
{
    const step *deadline = context;
    sim_sleep(deadline->amount);
    sim_settle(SETTLE_MS);
    check_deadline_has_acted(deadline->target);
    return NULL;
}

static async_future *make_future(const node *n)
{
    async_executor *executor = n->executor ? live(n->executor)->handle : NULL;
    async_future *inputs[MOST_INPUTS] = {0}, *future = NULL;
    for (int i = 0; i < n->input_count; i++)
        inputs[i] = facts_of(n->inputs[i])->future;
    async_options options = {.delay = n->delay, .executor = executor, .priority = n->priority};
    void *context = (void *)n;

    switch (n->kind) {
    case CALL_VOID:
        async_execute(executor, run_void_task, context, discard_task);
        return NULL;
    case CALL_TASK:
        return async_supply(executor, run_task, context, discard_task);
    case STAGE:
        return executor ? async_then_in(inputs[0], executor, run_stage, context)
                        : async_then(inputs[0], run_stage, context);
    case CALLBACK:
        if (executor)
            async_on_done_in(inputs[0], executor, run_callback, context);
        else
            async_on_done(inputs[0], run_callback, context);
        return NULL;
    case ALL:
        return async_all(inputs, (size_t)n->input_count);
    case ANY:
        return async_any(inputs, (size_t)n->input_count);
    case PROMISE:
        promises[n->number] = async_promise_new(&future);
        if (!n->completer)
            start_helper(complete_later, n);
        return future;
    default:
        return proxies[n->kind - CALL_PLAIN](&options, n, n->key, payload, (size_t)n->bytes);
    }
}

static async_status call_runtime(const step *next)
{
    async_future *future = next->target ? facts_of(next->target)->future : NULL;
    switch (next->verb) {
    case DO_MAKE:
        future = make_future(next->target);
        if (next->target->is_dropped)
            async_release(future);
        else
            facts_of(next->target)->future = future;
        return ASYNC_OK;
    case DO_WAIT:
        return async_wait(future);
    case DO_WAIT_FOR:
        return async_wait_for(future, next->amount);
    case DO_SLEEP:
        return async_sleep(next->amount);
    case DO_COMPLETE:
        complete(next->target);
        return ASYNC_OK;
    case DO_CANCEL:
    case DO_INTERRUPT:
        return async_cancel(future, next->verb == DO_INTERRUPT) ? ASYNC_OK : ASYNC_FAILED;
    case DO_WITHDRAW:
        return async_withdraw(future) ? ASYNC_OK : ASYNC_FAILED;
    case DO_DEADLINE:
        if (async_set_deadline(future, next->amount) == ASYNC_OK)
            start_helper(watch_deadline, next);
        return ASYNC_OK;
    case DO_RESIZE:
        return async_executor_resize(live(next->executor)->handle, next->amount, next->amount);
    case DO_DRAIN:
        return async_executor_drain(live(next->executor)->handle, ASYNC_FOREVER);
    default:
        return async_shutdown();
    }
}

static bool can_make(const node *n)
{
    for (int i = 0; i < n->input_count; i++) {
        if (!facts_of(n->inputs[i])->future)
            return false;
    }
    bool is_own_call = is_call(n) && is_call(top->node) && top->node->executor == n->executor;
    return !n->executor || !live(n->executor)->is_closing || is_own_call;
}

static void take_step(const step *next)
{
    sim_step();
    if (next->verb == DO_WORK) {
        sim_sleep(next->amount);
    } else if (next->verb == DO_EXPECT) {
        while (!facts_of(next->target)->future)
            sim_sleep(1);
    } else if (next->verb == DO_MAKE && !can_make(next->target)) {
        abandon_errand(next->target);
    } else if (next->verb == DO_MAKE || !next->target || facts_of(next->target)->future) {
        check_step_begins(top, next);
        check_step_ends(top, call_runtime(next));
    }
}

/* ---- Setting up ---- */

void set_variable(const char *name, int number, const char *unit)
{
    char value[32];
    snprintf(value, sizeof value, "%d%s", number, unit);
    setenv(name, value, true);
}

static void set_number(node_kind kind, feature policy, const char *key, int number,
                       const char *unit)
{
    if (!(kinds[kind].policies & BIT(policy)))
        return;
    char name[64];
    snprintf(name, sizeof name, "ASYNC_%s_%s", kinds[kind].name, key);
    for (char *letter = name; *letter; letter++)
        *letter = (char)toupper(*letter);
    set_variable(name, number, unit);
}

static void set_numbers(void)
{
    clearenv();
    for (node_kind kind = CALL_PLAIN; kind <= CALL_MIXED; kind++) {
        set_number(kind, RUNNING, "running", plan.running, "");
        set_number(kind, RATE, "rate", plan.rate, "");
        set_number(kind, RATE, "per", plan.per, "ms");
        set_number(kind, RETRY, "attempts", plan.attempts, "");
        set_number(kind, RETRY, "backoff", plan.backoff, "ms");
        set_number(kind, TIMEOUT, "timeout", plan.timeout, "ms");
    }
}

static void *run_loop(void *context)
{
    live_executor *loop = context;
    int descriptor = async_executor_fd(loop->handle);
    for (sim_poll(descriptor, &loop->loop_must_stop); !loop->loop_must_stop;
         sim_poll(descriptor, &loop->loop_must_stop))
        async_executor_run_pending(loop->handle);
    return NULL;
}

static void create_executor(const executor_plan *executor)
{
    async_executor_config config = executor->config;
    config.context = (void *)executor;
    if (uses(DECORATOR)) {
        config.decorator.capture = capture;
        config.decorator.release = release_captured;
    }
    if (async_executor_create(executor->name, &config, &live(executor)->handle) != ASYNC_OK)
        fail("setup", "%s cannot be created", executor->name);
    if (config.kind == ASYNC_LOOP)
        live(executor)->loop_thread = start_thread(run_loop, live(executor));
}

static void *run_caller(void *context)
{
    run_script(context);
    return NULL;
}

static void run_callers(void)
{
    pthread_t threads[MOST_NODES];
    int count = 0;
    for (EACH_NODE(n)) {
        if (n->kind == CALLER && n != plan.nodes)
            threads[count++] = start_thread(run_caller, n);
    }
    run_script(plan.nodes);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

/* ---- Ending ---- */

static bool is_pending(const node *n)
{
    const node_facts *known = facts_of(n);
    if (!known->making)
        return false;
    if (!known->made || known->running)
        return true;
    if (known->future)
        return !async_is_done(known->future);
    return n->kind == CALL_VOID || n->kind == CALLBACK ? !known->runs && !known->discards
                                                       : known->references > 0;
}

static void let_time_pass(void)
{
    if (uses(TEST_MODE))
        async_test_advance(1000);
    sim_settle(SETTLE_MS);
}

/* Only watches, since a wait might do work that the runtime has forgotten. */
static void await_rest(void)
{
    for (bool is_at_rest = false; !is_at_rest;) {
        long events = events_so_far();
        while (helpers_joined < helper_count)
            pthread_join(helpers[helpers_joined++], NULL);
        let_time_pass();
        is_at_rest = true;
        for (EACH_NODE(n))
            is_at_rest &= !is_pending(n);
        is_at_rest &= events == events_so_far();
    }
}

static void stop_loop(const executor_plan *executor)
{
    if (executor->config.kind != ASYNC_LOOP || live(executor)->loop_must_stop)
        return;
    live(executor)->loop_must_stop = true;
    sim_wake_pollers();
    pthread_join(live(executor)->loop_thread, NULL);
}

static bool is_in_use(const executor_plan *executor)
{
    for (EACH_NODE(n)) {
        const node_facts *known = facts_of(n);
        if (n->executor == executor && (is_call(n) ? known->making && !known->made : is_pending(n)))
            return true;
    }
    return false;
}

static void destroy(const executor_plan *executor)
{
    live(executor)->is_closing = true;
    while (is_in_use(executor))
        sim_sleep(1);
    stop_loop(executor);
    note("%s is to be destroyed", executor->name);
    check_closing_begins();
    check_destroyed(executor, async_executor_destroy(live(executor)->handle));
}

static void check_at_rest(void)
{
    await_rest();
    check_outcomes();
    for (EACH_EXECUTOR(e)) {
        async_executor_stats stats;
        if (live(e)->is_closing)
            continue;
        async_executor_snapshot(live(e)->handle, &stats);
        check_counters(e, &stats);
    }
}

static void shut_down(void)
{
    note("shutdown begins");
    check_closing_begins();
    check_shut_down(async_shutdown());
    for (EACH_EXECUTOR(e))
        stop_loop(e);
}

static void *shut_down_soon(void *unused)
{
    sim_sleep((int)(plan.seed % 8));
    note("shutdown begins");
    async_shutdown();
    return unused;
}

static _Noreturn void perform_groups(void)
{
    if (uses(SHUTDOWN))
        start_helper(shut_down_soon, NULL);
    if (uses(CALLERS) && !uses(TEST_MODE))
        start_helper(groups_perform, NULL);
    groups_perform(NULL);
    await_rest();
    if (async_shutdown() != ASYNC_OK)
        fail("groups", "shutdown finds work left");
    groups_release();
    let_time_pass();
    check_nothing_is_left();
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

void *perform_plan(void *unused)
{
    (void)unused;
    memset(payload, 'p', sizeof payload);
    set_numbers();
    groups_seed(plan.seed);
    async_set_error_handler(note_error, NULL);
    if (uses(TEST_MODE) && async_test_begin() != ASYNC_OK)
        fail("setup", "the test mode cannot begin");
    for (EACH_EXECUTOR(e))
        create_executor(e);

    if (uses(GROUPS))
        perform_groups();
    run_callers();
    if (!uses(DESTROY) && !uses(SHUTDOWN))
        check_at_rest();
    for (EACH_EXECUTOR(e)) {
        if (uses(DESTROY) && !(uses(SHUTDOWN) && e->number % 2))
            destroy(e);
    }
    shut_down();
    check_at_rest();

    for (EACH_NODE(n))
        async_release(facts_of(n)->future);
    let_time_pass();
    check_nothing_is_left();
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}
