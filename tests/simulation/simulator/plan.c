/* The generator. Under any schedule, its programs have no circle of waits, because:
 *
 * 1. Scripts are written depth first, and a node is offered to others only when its own script is
 *    complete. So every wait, input and returned future leads to a node that was offered earlier.
 * 2. Keys and `running` limits have an order, and whoever holds one depends only on lower ones.
 * 3. Code that may run on top of any other, as a callback does, depends on no key or limit, and
 *    only on nodes that it has made itself, or on stages of its own source.
 * 4. The runtime cannot know who will complete a promise. So that is a thread with nothing else to
 *    do, a body that already has a worker (a "flight"), or a call that is only ever awaited
 *    together with the promise (an "errand").
 * 5. A @unique call may become any equal one, so none of them depends on anything.
 * 6. There is one loop at most. If the threads of two waited for each other's calls, one would have
 *    to run a call on top of its waiter, and the runtime could not know which of them safely can.
 */
#include "plan.h"

#include "random.h"

#include <assert.h>
#include <stdio.h>

const char *const feature_names[FEATURE_COUNT] = {
    "pools",      "wide",        "thread_per_task", "loop",      "inline",   "tight",
    "reject",     "caller_runs", "bytes",           "decorator", "callers",  "nesting",
    "waits",      "forwards",    "failures",        "all",       "any",      "stages",
    "callbacks",  "promises",    "flights",         "errands",   "serial",   "running",
    "rate",       "unique",      "retry",           "timeout",   "delays",   "deadlines",
    "cancels",    "resize",      "drain",           "destroy",   "shutdown", "no_wait",
    "priorities", "storm",       "circle",          "test_mode", "groups"};

static const char *const verb_names[VERB_COUNT] = {
    "make",      "wait",     "wait_for", "work",   "sleep", "complete", "cancel",
    "interrupt", "withdraw", "deadline", "resize", "drain", "shutdown", "expect"};

const kind_traits kinds[KIND_COUNT] = {
    [CALL_VOID] = {"void", 0},
    [CALL_TASK] = {"task", 0},
    [CALL_PLAIN] = {"plain", 0},
    [CALL_SERIAL] = {"serial", BIT(SERIAL)},
    [CALL_LIMITED] = {"limited", BIT(RUNNING)},
    [CALL_RATED] = {"rated", BIT(RATE)},
    [CALL_UNIQUE] = {"unique", BIT(UNIQUE)},
    [CALL_RETRIED] = {"retried", BIT(RETRY)},
    [CALL_TIMED] = {"timed", BIT(TIMEOUT)},
    [CALL_SERIAL_RETRIED] = {"serial_retried", BIT(SERIAL) | BIT(RETRY)},
    [CALL_MIXED] = {"mixed", BIT(SERIAL) | BIT(RUNNING) | BIT(RATE) | BIT(RETRY) | BIT(TIMEOUT)},
    [STAGE] = {"stage", 0},
    [CALLBACK] = {"callback", 0},
    [ALL] = {"all", 0},
    [ANY] = {"any", 0},
    [PROMISE] = {"promise", 0},
    [CALLER] = {"caller", 0},
};

/* With these alone, each call runs, and its outcome does not depend on timing. */
#define STEADY_FEATURES                                                                            \
    (BIT(POOLS) | BIT(WIDE) | BIT(THREAD_PER_TASK) | BIT(TIGHT) | BIT(NESTING) | BIT(WAITS) |      \
     BIT(FORWARDS) | BIT(FAILURES) | BIT(ALL_OF) | BIT(ANY_OF) | BIT(STAGES) | BIT(CALLBACKS) |    \
     BIT(ERRANDS) | BIT(RATE) | BIT(RETRY) | BIT(DELAYS) | BIT(PRIORITIES))

/* What a call can hold, lowest first. One that waits for a limit already has its key. */
enum {
    LIMIT_OF_LIMITED = 1,
    LIMIT_OF_MIXED = 2,
    FIRST_KEY = 4,
    EVERYTHING = (FIRST_KEY << KEYS) - 1
};

enum { DEEPEST = 6, SPARE_STEPS = 12 /* for the moves that take several */ };

/* The script that is being written, and what it may depend on. */
typedef struct {
    node *owner;
    unsigned allowed; /* keys and limits */
    int oldest;       /* the number of the first node in sight */
    int depth;
} scope;

program_plan plan;

static uint64_t dice;
static int node_budget;
static bool has_shutdown, has_loop;

static void write_script(scope in, int count);

/* ---- Parts ---- */

static node *new_node(node_kind kind)
{
    assert(plan.node_count < MOST_NODES);
    node *n = &plan.nodes[plan.node_count];
    n->number = plan.node_count++;
    n->kind = kind;
    return n;
}

static void add_step(node *owner, step next)
{
    assert(owner->step_count < MOST_STEPS);
    owner->steps[owner->step_count++] = next;
}

static void add_use(node *owner, verb what, const node *target)
{
    add_step(owner, (step){.verb = what, .target = target});
}

static node *add_node(node *owner, node_kind kind)
{
    node *n = new_node(kind);
    add_use(owner, DO_MAKE, n);
    return n;
}

static void add_input(node *n, const node *input)
{
    n->inputs[n->input_count++] = input;
    n->needs |= input->needs;
}

static const executor_plan *some_executor(void)
{
    return &plan.executors[BELOW(plan.executor_count)];
}

static async_priority some_priority(void)
{
    return uses(PRIORITIES)
               ? (async_priority)ONE_OF(0, ASYNC_NORMAL, ASYNC_LOW, ASYNC_LOW, ASYNC_HIGH)
               : 0;
}

static int some_time(void)
{
    return ONE_OF(1, 1, 2, 5, 30, 100);
}

/* Prefers a recent one, which is likely to have been made and not to have ended. May be NULL. */
static const node *some_future(scope in, unsigned allowed)
{
    const node *found = NULL;
    for (int i = plan.node_count - 1; i >= in.oldest && (!found || ONE_IN(2)); i--) {
        if (plan.nodes[i].is_offered && !(plan.nodes[i].needs & ~allowed))
            found = &plan.nodes[i];
    }
    return found;
}

static unsigned held_by(node_kind kind, int key)
{
    return (kinds[kind].policies & BIT(SERIAL) ? (unsigned)FIRST_KEY << key : 0) |
           (kind == CALL_LIMITED ? LIMIT_OF_LIMITED : 0) |
           (kind == CALL_MIXED ? LIMIT_OF_MIXED : 0);
}

static node_kind some_function(int key, unsigned allowed)
{
    for (;;) {
        node_kind kind = (node_kind)BELOW(CALL_MIXED + 1);
        bool is_on = !(kinds[kind].policies & ~plan.features);
        if (is_on && !(held_by(kind, key) & ~allowed) && (kinds[kind].policies || ONE_IN(2)))
            return kind;
    }
}

static scope scope_within(scope outer, node *owner)
{
    return (scope){owner, outer.allowed, outer.oldest, outer.depth + 1};
}

static scope scope_apart(scope outer, node *owner)
{
    return (scope){owner, 0, owner->number, outer.depth + 1};
}

static void write_body(scope in)
{
    node *n = in.owner;
    write_script(in, BELOW(5));
    n->fails = uses(FAILURES) && n->kind != CALLBACK && ONE_IN(5);
    if (uses(FORWARDS) && !n->fails && n->kind != CALL_VOID && n->kind != CALLBACK && ONE_IN(2))
        n->forward = some_future(in, in.allowed);
    if (n->forward)
        n->needs |= n->forward->needs;
}

/* ---- Moves: each adds some steps to a script, or none if it does not fit there ---- */

static void wait_for(scope in, const node *target)
{
    if (!target || !target->is_offered || target->needs & ~in.allowed)
        return;
    in.owner->needs |= target->needs;
    if (!uses(TEST_MODE) && ONE_IN(8))
        add_step(in.owner,
                 (step){.verb = DO_WAIT_FOR, .target = target, .amount = some_time() - 1});
    else
        add_use(in.owner, DO_WAIT, target);
}

static void offer(scope in, node *n)
{
    n->is_offered = !n->is_dropped;
    if (uses(WAITS) && ONE_IN(3))
        wait_for(in, n);
}

static void move_wait(scope in)
{
    wait_for(in, some_future(in, in.allowed));
}

static void move_pause(scope in)
{
    verb how = uses(TEST_MODE) || ONE_IN(2) ? DO_SLEEP : DO_WORK;
    add_step(in.owner, (step){.verb = how, .amount = some_time()});
}

static void choose_options(node *call)
{
    call->is_dropped = call->kind == CALL_VOID || (call->kind != CALL_UNIQUE && ONE_IN(6));
    if (call->kind < CALL_PLAIN)
        return;
    call->delay = uses(DELAYS) && ONE_IN(3) ? some_time() : 0;
    call->priority = some_priority();
    call->bytes = uses(BYTES) ? ONE_OF(0, 300, 1000, 5000) : 0;
    if (has_policy(call, RETRY)) {
        call->stumbles = BELOW(plan.attempts + 1);
        call->snoozes = ONE_IN(3);
        call->scripted_run = ONE_IN(2) ? call->stumbles : 0;
    }
}

static void move_call(scope in)
{
    if (in.owner->kind != CALLER && !uses(NESTING))
        return;
    const executor_plan *executor = some_executor();
    /* A call that its maker does not wait for may need anything, even the maker's own key. */
    unsigned allowed = !may_run_on_caller(executor) && ONE_IN(4) ? EVERYTHING : in.allowed;
    int key = BELOW(KEYS);
    node *call = add_node(in.owner, some_function(key, allowed));
    call->executor = executor;
    /* The docs do not say whether calls on different executors merge, so their keys differ. */
    call->key = call->kind == CALL_UNIQUE ? executor->number * KEYS + key : key;
    choose_options(call);

    unsigned held = held_by(call->kind, key);
    scope body = scope_within(in, call);
    body.allowed = allowed & ((held & -held) - 1);
    /* Without threads of its own, a held call runs on whichever thread lets it go. */
    if (executor->config.kind == ASYNC_INLINE && (call->delay || kinds[call->kind].policies))
        body = scope_apart(in, call);
    if (call->kind == CALL_UNIQUE)
        move_pause(body);
    else
        write_body(body);

    call->needs |= held;
    if (may_run_on_caller(executor))
        in.owner->needs |= call->needs;
    offer(in, call);
}

static const node *last_stage_after(const node *source)
{
    const node *last = source;
    for (EACH_NODE(n)) {
        if (n->kind == STAGE && n->is_offered && n->inputs[0] == last)
            last = n;
    }
    return last;
}

static void follow(scope in, node_kind kind)
{
    const node *source = some_future(in, EVERYTHING);
    if (!source)
        return;
    while (source->kind == STAGE && source->inputs[0]->number >= in.oldest && ONE_IN(2))
        source = source->inputs[0];
    node *follower = add_node(in.owner, kind);
    follower->executor = ONE_IN(3) ? some_executor() : NULL;
    follower->is_dropped = kind == CALLBACK;
    add_input(follower, source);
    if (uses(WAITS) && ONE_IN(2))
        add_use(follower, DO_WAIT, last_stage_after(source));
    write_body(scope_apart(in, follower));
    offer(in, follower);
}

static void move_stage(scope in)
{
    follow(in, STAGE);
}

static void move_callback(scope in)
{
    follow(in, CALLBACK);
}

static void combine(scope in, node_kind kind)
{
    for (int fresh = ONE_OF(0, 2); fresh > 0; fresh--)
        move_call(in);
    const node *input = some_future(in, in.allowed);
    if (!input)
        return;
    node *combined = add_node(in.owner, kind);
    add_input(combined, input);
    for (int more = BELOW(MOST_INPUTS); more > 0; more--)
        add_input(combined, some_future(in, in.allowed));
    offer(in, combined);
}

static void move_all(scope in)
{
    combine(in, ALL);
}

static void move_any(scope in)
{
    combine(in, ANY);
}

static void move_promise(scope in)
{
    node *promise = add_node(in.owner, PROMISE);
    promise->delay = some_time();
    promise->fails = uses(FAILURES) && ONE_IN(4);
    offer(in, promise);
}

/* Only a loop's thread can run its calls, so it must not be among those that await a flight. */
static void move_flight(scope in)
{
    if (!is_call(in.owner) || may_run_on_caller(in.owner->executor) || uses(LOOP))
        return;
    node *promise = add_node(in.owner, PROMISE);
    promise->completer = in.owner;
    move_call(in);
    move_wait(in);
    add_use(in.owner, DO_COMPLETE, promise);
    promise->needs = in.owner->needs;
    promise->is_offered = true;
}

static void move_errand(scope in)
{
    node *promise = add_node(in.owner, PROMISE);
    node *call = add_node(in.owner, CALL_TASK);
    call->executor = some_executor();
    call->errand = promise;
    promise->completer = call;
    add_use(call, DO_COMPLETE, promise);
    node *both = add_node(in.owner, ALL);
    add_input(both, promise);
    add_input(both, call);
    offer(in, both);
}

static void disturb(scope in, verb how)
{
    const node *target = some_future(in, EVERYTHING);
    if (target && (how != DO_WITHDRAW || is_call(target)))
        add_step(
            in.owner,
            (step){.verb = how, .target = target, .amount = how == DO_DEADLINE ? some_time() : 0});
}

static void move_cancel(scope in)
{
    disturb(in, (verb)ONE_OF(DO_CANCEL, DO_INTERRUPT, DO_WITHDRAW));
}

static void move_deadline(scope in)
{
    disturb(in, DO_DEADLINE);
}

static void move_resize(scope in)
{
    const executor_plan *pool = some_executor();
    if (in.owner->kind == CALLER && pool->config.kind == ASYNC_POOL)
        add_step(in.owner, (step){.verb = DO_RESIZE, .executor = pool, .amount = 1 + BELOW(4)});
}

static void move_drain(scope in)
{
    if (in.owner->kind == CALLER)
        add_step(in.owner, (step){.verb = DO_DRAIN, .executor = some_executor()});
}

/* Shutdown depends on everything, so it comes from a caller or from a call that nobody awaits. */
static void move_shutdown(scope in)
{
    if (in.owner->kind != CALLER || has_shutdown || !ONE_IN(3))
        return;
    has_shutdown = true;
    node *owner = in.owner;
    if (ONE_IN(2)) {
        owner = add_node(owner, CALL_VOID);
        owner->executor = some_executor();
        owner->is_dropped = true;
    }
    add_use(owner, DO_SHUTDOWN, NULL);
}

static const struct {
    void (*write)(scope in);
    uint64_t features;
} moves[] = {
    {move_call, 0},
    {move_pause, 0},
    {move_wait, BIT(WAITS)},
    {move_stage, BIT(STAGES)},
    {move_callback, BIT(CALLBACKS)},
    {move_all, BIT(ALL_OF)},
    {move_any, BIT(ANY_OF)},
    {move_promise, BIT(PROMISES)},
    {move_flight, BIT(FLIGHTS)},
    {move_errand, BIT(ERRANDS)},
    {move_cancel, BIT(CANCELS)},
    {move_deadline, BIT(DEADLINES)},
    {move_resize, BIT(RESIZE)},
    {move_drain, BIT(DRAIN)},
    {move_shutdown, BIT(SHUTDOWN)},
};

static void write_script(scope in, int count)
{
    for (; count > 0 && in.owner->step_count < MOST_STEPS - SPARE_STEPS; count--) {
        int chosen = ONE_IN(3) ? 0 : BELOW(LENGTH_OF(moves));
        while (moves[chosen].features & ~plan.features)
            chosen = BELOW(LENGTH_OF(moves));
        if (plan.node_count < node_budget && in.depth < DEEPEST)
            moves[chosen].write(in);
        else if (uses(WAITS) && ONE_IN(4))
            move_wait(in);
        else if (ONE_IN(3))
            move_pause(in);
    }
}

/* ---- A true circle ---- */

/* A chain of calls, each of which waits for the next or returns its future. The last needs the
 * first one's future, its key, or a place under a limit that the others have used up. */
static void plant_circle(node *caller)
{
    node_kind ends = (node_kind)ONE_OF(CALL_PLAIN, CALL_SERIAL, CALL_LIMITED);
    if (ends == CALL_LIMITED)
        plan.running = ONE_OF(1, 2, 3, 5, 17, 33, 70);
    int length = ends == CALL_LIMITED ? plan.running + 1 : ONE_OF(2, 2, 3, 4, 6, 40);

    node *first = NULL, *last = caller;
    for (int i = 0; i < length; i++) {
        bool is_end = i == 0 || i == length - 1;
        node *next = add_node(last, is_end || ends == CALL_LIMITED ? ends : CALL_PLAIN);
        next->executor = first && next->kind == CALL_SERIAL ? first->executor : some_executor();
        next->priority = some_priority();
        next->is_in_circle = true;
        if (first && last != first && ends != CALL_LIMITED && uses(FORWARDS) && ONE_IN(3))
            last->forward = next;
        else
            add_use(last, DO_WAIT, next);
        first = first ? first : next;
        last = next;
    }
    if (ends == CALL_PLAIN) {
        add_use(last, DO_EXPECT, first);
        add_use(last, DO_WAIT, first);
    }
}

/* ---- A storm ---- */

/* More deadlines pass than the runtime is likely to have threads for, and each callback is slow. */
static void plant_storm(void)
{
    enum { STORM_CALLERS = 6, DEADLINES_EACH = 15, SLOW_MS = 100 };
    for (int i = 0; i < STORM_CALLERS; i++) {
        node *caller = new_node(CALLER);
        for (int ms = 1; ms <= DEADLINES_EACH; ms++) {
            node *promise = add_node(caller, PROMISE);
            promise->delay = 2 * SLOW_MS;
            node *callback = add_node(caller, CALLBACK);
            callback->is_dropped = true;
            add_input(callback, promise);
            add_step(callback, (step){.verb = DO_WORK, .amount = SLOW_MS});
            add_step(caller, (step){.verb = DO_DEADLINE, .target = promise, .amount = ms});
        }
    }
}

/* ---- The whole program ---- */

static void choose_features(uint64_t with, uint64_t without)
{
    int percent = ONE_OF(10, 25, 50, 80);
    for (feature f = 0; f < STORM; f++) {
        bool is_basic = f == POOLS || f == NESTING || f == WAITS;
        plan.features |= BELOW(100) < (is_basic ? 80 : percent) ? BIT(f) : 0;
    }
    int luck = BELOW(100);
    if (luck < 21 && with < BIT(STORM))
        plan.features |= BIT(luck < 10 ? CIRCLE : luck < 20 ? TEST_MODE : STORM);
    if ((luck >= 75 || luck == 18 || luck == 19) && with < BIT(STORM)) /* a few in the test mode */
        plan.features |= BIT(GROUPS);
    plan.features = (plan.features | with) & ~without;
    if (uses(CIRCLE))
        plan.features &= STEADY_FEATURES | BIT(CIRCLE) | BIT(CALLERS);
    if (uses(TEST_MODE))
        plan.features &= STEADY_FEATURES | BIT(TEST_MODE) | BIT(SERIAL) | BIT(RUNNING) |
                         BIT(INLINE) | BIT(GROUPS);
}

static async_executor_config choose_config(void)
{
    async_executor_config config = async_executor_defaults();
    config.wait = !uses(NO_WAIT) || ONE_IN(2);
    if (uses(INLINE) && ONE_IN(4)) {
        config.kind = ASYNC_INLINE;
        return config;
    }
    if (uses(REJECT) && ONE_IN(2))
        config.reject =
            (async_reject_policy)ONE_OF(ASYNC_ABORT, ASYNC_DISCARD, ASYNC_DISCARD_OLDEST);
    if (uses(CALLER_RUNS) && ONE_IN(2))
        config.reject = ASYNC_CALLER_RUNS;
    int threads = uses(WIDE) ? ONE_OF(1, 3, 8, 16, 64) : ONE_OF(1, 1, 2, 2, 4);
    if (uses(THREAD_PER_TASK) && ONE_IN(3)) {
        config.kind = ASYNC_THREAD_PER_TASK;
        config.max = uses(TIGHT) ? threads : ASYNC_UNBOUNDED;
        if (config.reject == ASYNC_DISCARD_OLDEST) /* it has no queue to discard from */
            config.reject = ASYNC_DISCARD;
        return config;
    }
    if (uses(TIGHT) && !ONE_IN(4))
        config.queue = config.reject == ASYNC_DISCARD_OLDEST ? ONE_OF(1, 2) : ONE_OF(0, 1, 1, 2, 5);
    if (uses(BYTES))
        config.queue_bytes = (size_t)ONE_OF(1024, 4096);
    if (uses(LOOP) && !has_loop && ONE_IN(3)) {
        has_loop = true;
        config.kind = ASYNC_LOOP;
        config.queue += config.queue == 0;
        return config;
    }
    config.core = threads;
    config.max = threads + (uses(TIGHT) && threads < 64 ? ONE_OF(0, 0, 2) : 0);
    config.keep_alive = ONE_OF(1, 20, 60000, 60000);
    config.core_timeout = ONE_IN(4);
    config.prestart = ONE_IN(5);
    return config;
}

void plan_generate(uint64_t seed, uint64_t with, uint64_t without)
{
    dice = plan.seed = seed;
    choose_features(with, without);
    plan.running = ONE_OF(1, 1, 2, 3);
    plan.rate = ONE_OF(1, 2, 5);
    plan.per = ONE_OF(5, 200);
    plan.attempts = ONE_OF(2, 3);
    plan.backoff = ONE_OF(0, 1, 20);
    plan.timeout = ONE_OF(2, 20, 200);
    plan.executor_count = uses(POOLS) ? ONE_OF(2, 2, 3, MOST_EXECUTORS) : 1;
    for (int i = 0; i < plan.executor_count; i++)
        plan.executors[i] = (executor_plan){i, {'e', (char)('0' + i)}, choose_config()};

    if (uses(GROUPS)) { /* groups.c draws the rest */
        new_node(CALLER);
        return;
    }
    int size = ONE_OF(3, 5, 8, 12, 20, 40, uses(WIDE) ? 240 : 80);
    int callers = uses(CALLERS) ? 2 + BELOW(4) : 1;
    for (int i = 1; i <= callers; i++) {
        node_budget = i + size * i / callers;
        write_script((scope){.owner = new_node(CALLER), .allowed = EVERYTHING}, 2 + size / callers);
    }
    if (uses(CIRCLE))
        plant_circle(new_node(CALLER));
    if (uses(STORM))
        plant_storm();
}

/* ---- Printing ---- */

static void print_executor(const executor_plan *executor)
{
    static const char *const kind_names[] = {"pool", "thread_per_task", "loop", "inline"};
    static const char *const reject_names[] = {"block", "abort", "caller_runs", "discard",
                                               "discard_oldest"};
    const async_executor_config *c = &executor->config;
    printf("  %s: %s", executor->name, kind_names[c->kind]);
    if (c->kind == ASYNC_POOL)
        printf(" core=%d keep_alive=%ld%s%s", c->core, c->keep_alive,
               c->core_timeout ? " core_timeout" : "", c->prestart ? " prestart" : "");
    if (c->max != ASYNC_AUTO)
        printf(" max=%d", c->max);
    if (c->kind == ASYNC_POOL || c->kind == ASYNC_LOOP)
        printf(" queue=%d queue_bytes=%zu", c->queue, c->queue_bytes);
    printf(" reject=%s%s\n", reject_names[c->reject], c->wait ? "" : " wait=false");
}

const char *describe_step(const step *s, char text[STEP_TEXT_SIZE])
{
    char object[16] = "", amount[16] = "";
    if (s->target)
        snprintf(object, sizeof object, " #%d", s->target->number);
    if (s->executor)
        snprintf(object, sizeof object, " %s", s->executor->name);
    if (s->amount || s->verb == DO_WAIT_FOR)
        snprintf(amount, sizeof amount, " %d", s->amount);
    snprintf(text, STEP_TEXT_SIZE, "%s%s%s", verb_names[s->verb], object, amount);
    return text;
}

static void print_if(bool applies, const char *label, int number)
{
    if (applies)
        printf(" %s%d", label, number);
}

static void print_node(const node *n, int indent)
{
    printf("%*s#%d %s", indent, "", n->number, kinds[n->kind].name);
    for (int i = 0; i < n->input_count; i++)
        printf(" #%d", n->inputs[i]->number);
    if (n->executor)
        printf(" on %s", n->executor->name);
    print_if(has_policy(n, SERIAL) || has_policy(n, UNIQUE), "key=", n->key);
    print_if(n->delay, "delay=", n->delay);
    print_if(n->bytes, "bytes=", n->bytes);
    print_if(n->stumbles, n->snoozes ? "snoozes=" : "failures=", n->stumbles);
    print_if(n->stumbles, "scripted_run=", n->scripted_run);
    printf("%s", n->priority == ASYNC_HIGH ? " high" : n->priority == ASYNC_LOW ? " low" : "");
    printf("%s%s\n", n->is_dropped && is_call(n) ? " (no future kept)" : "",
           n->fails ? " (fails)" : "");

    for (const step *s = n->steps; s < n->steps + n->step_count; s++) {
        char text[STEP_TEXT_SIZE];
        if (s->verb == DO_MAKE)
            print_node(s->target, indent + 4);
        else
            printf("%*s%s\n", indent + 4, "", describe_step(s, text));
    }
    if (n->forward)
        printf("%*sreturn #%d\n", indent + 4, "", n->forward->number);
}

void plan_print(void)
{
    printf("Program, with times in ms\n  features:");
    for (feature f = 0; f < FEATURE_COUNT; f++) {
        if (uses(f))
            printf(" %s", feature_names[f]);
    }
    printf("\n  running=%d rate=%d per=%d attempts=%d backoff=%d timeout=%d\n", plan.running,
           plan.rate, plan.per, plan.attempts, plan.backoff, plan.timeout);
    for (EACH_EXECUTOR(e))
        print_executor(e);
    for (EACH_NODE(n)) {
        if (n->kind == CALLER)
            print_node(n, 2);
    }
}
