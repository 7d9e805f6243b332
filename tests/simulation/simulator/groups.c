#include "groups.h"

#include "checker.h"
#include "perform.h"
#include "random.h"
#include "scheduler.h"
#include "simulation/program/calls.h"

#include <asyncrt_abi.h>
#include <string.h>

enum { MOST_MEMBERS = 256, MOST_INDEXES = 200, MOST_SLOTS = 64, DEEPEST = 3, HOUR = 3600000 };

#define RULE(condition) ((condition) ? (void)0 : fail("groups", "not true: %s", #condition))

typedef struct member member;

typedef struct {
    async_group *handle;
    async_group_options options;
    const member *owner; /* or NULL */
    int thread, depth;
    int joined, collected;
    bool is_in_runtime; /* its owner is, in add or end */
    bool may_be_cancelled, is_cancelled, is_ending, has_ended;
    async_status first_collected;
} crew;

struct member {
    crew *crew;
    async_future *future;
    async_promise *promise;
    node_kind kind;
    int running;
    long joining, joined; /* the events around its add; the second is 0 until that returns */
    bool is_collected, may_be_cancelled;
};

static uint64_t dice;
static member members[MOST_MEMBERS];
static crew crews[MOST_MEMBERS];
static int member_count, crew_count, budget, loops_left;

static void run_group(const member *owner, int depth);
static void run_loop(int depth);

#define EACH_MEMBER(m)                                                                             \
    member *(m) = members;                                                                         \
    (m) < members + member_count;                                                                  \
    (m)++

static int number_of(const member *m)
{
    return (int)(m - members);
}

static async_executor *any_executor(void)
{
    return handle_of(&plan.executors[BELOW(plan.executor_count)]);
}

static async_status status_of(const async_future *ended)
{
    const async_error *error = async_error_of(ended);
    return error ? error->status : ASYNC_OK;
}

/* ---- Members ---- */

static void add_member(crew *to, bool is_owner);

static void cancel_crew(crew *c)
{
    note("group %d is cancelled", (int)(c - crews));
    bool is_first = !c->may_be_cancelled;
    c->may_be_cancelled = true;
    async_group_cancel(c->handle);
    c->is_cancelled |= is_first;
}

static bool must_be_interrupted(const member *m)
{
    const crew *c = m->crew;
    return m->joined && (c->is_cancelled || (c->is_ending && c->owner && c->owner->joined &&
                                             c->owner->crew->is_cancelled && !uses(TIGHT)));
}

static void take_steps(member *m)
{
    /* A thread that holds a permit must not wait for others that may need it. */
    static _Thread_local int permits;
    bool has_permit = kinds[m->kind].policies & (BIT(SERIAL) | BIT(RUNNING));
    permits += has_permit;
    bool may_wait = m->crew->depth < DEEPEST && permits == 0;
    for (int steps = BELOW(4); steps > 0; steps--) {
        int choice = BELOW(8);
        if (choice < 2)
            add_member(m->crew, false);
        else if (choice < 4 && may_wait)
            run_group(m, m->crew->depth + 1);
        else if (choice == 4 && may_wait)
            run_loop(m->crew->depth + 1);
        else if (choice == 5 && !uses(TEST_MODE))
            sim_sleep(ONE_OF(1, 5));
        else if (choice == 6)
            async_sleep(ONE_OF(1, 30));
        else if (uses(CANCELS) && ONE_IN(3))
            cancel_crew(m->crew);
    }
    permits -= has_permit;
    if (must_be_interrupted(m))
        RULE(async_sleep(HOUR) == ASYNC_INTERRUPTED);
}

static async_future *run_member(void *context)
{
    member *m = context;
    note("member %d runs", number_of(m));
    RULE(!m->crew->has_ended && !m->is_collected);
    m->running++;
    take_steps(m);
    sim_step();
    m->running--;
    note("member %d returns", number_of(m));
    return uses(FAILURES) && ONE_IN(8) ? async_failed(1, "as drawn") : ASYNC_RESULT(number_of(m));
}

async_future *groups_run_call(const char *bytes)
{
    int number;
    memcpy(&number, bytes, sizeof number);
    return run_member(&members[number]);
}

static void break_promise(void *context)
{
    async_promise_release(((member *)context)->promise);
}

static void keep_promise(void *context)
{
    member *m = context;
    async_promise_complete(m->promise, ASYNC_RESULT(number_of(m)));
    async_promise_release(m->promise);
}

static node_kind choose_kind(void)
{
    node_kind kind = (node_kind)(CALL_TASK + BELOW(CALL_MIXED));
    if (uses(PROMISES) && ONE_IN(6))
        return PROMISE;
    return ONE_IN(2) && !(kinds[kind].policies & ~plan.features) ? kind : CALL_PLAIN;
}

static async_future *make_member(member *m)
{
    int number = number_of(m);
    async_options options = {.delay = uses(DELAYS) && ONE_IN(5) ? 3 : 0,
                             .executor = any_executor(),
                             .priority =
                                 uses(PRIORITIES) ? (async_priority)BELOW(ASYNC_HIGH + 1) : 0};
    async_future *future;
    if (m->kind == CALL_TASK)
        return async_supply(options.executor, run_member, m, NULL);
    if (m->kind != PROMISE)
        return proxies[m->kind - CALL_PLAIN](&options, plan.nodes,
                                             m->kind == CALL_UNIQUE ? number : BELOW(KEYS),
                                             (const char *)&number, sizeof number);
    m->promise = async_promise_new(&future);
    async_execute(NULL, keep_promise, m, break_promise); /* where no thread waits for it */
    return future;
}

static void add_member(crew *to, bool is_owner)
{
    if (member_count == budget)
        return;
    member *m = &members[member_count++];
    *m = (member){.crew = to, .kind = choose_kind()};
    m->future = make_member(m);
    if (uses(DEADLINES) && ONE_IN(4))
        async_set_deadline(m->future, ONE_OF(0, 2, 20));
    note("member %d (%s) joins group %d", number_of(m), kinds[m->kind].name, (int)(to - crews));
    bool was_cancelled = to->is_cancelled;
    int earlier = to->joined;
    m->joining = events_so_far();
    to->is_in_runtime |= is_owner;
    async_status status = async_group_add(to->handle, async_retain(m->future));
    to->is_in_runtime &= !is_owner;
    note("member %d has joined: %s", number_of(m), async_status_name(status));
    m->joined = events_so_far();
    to->joined++;
    RULE(!was_cancelled || status != ASYNC_OK);
    if (is_owner && to->options.each && to->options.window)
        RULE(earlier + 1 - to->collected <= (int)to->options.window);
    m->may_be_cancelled = uses(CANCELS) && ONE_IN(12);
    if (m->may_be_cancelled)
        async_cancel(m->future, ONE_IN(2));
}

/* ---- Owners ---- */

static void collect(async_future *done, void *context)
{
    crew *c = context;
    RULE(c->thread == sim_thread_number() && c->is_in_runtime && async_is_done(done));
    c->collected++;
    member *found = NULL;
    for (EACH_MEMBER(m))
        found = m->crew == c && m->future == done ? m : found;
    bool has_stopped = c->first_collected != ASYNC_OK && !c->options.keep_going;
    if (!found) { /* it stands for a member that the plain loop would not have come to */
        RULE(status_of(done) == ASYNC_CANCELLED);
        RULE(has_stopped || c->may_be_cancelled || c->owner);
        return;
    }
    note("member %d is collected", number_of(found));
    RULE(!has_stopped && !found->is_collected && !found->running);
    for (EACH_MEMBER(m))
        RULE(m->crew != c || !m->joined || m->joined > found->joining || m->is_collected);
    RULE(status_of(done) != ASYNC_CANCELLED || found->may_be_cancelled || c->may_be_cancelled ||
         c->owner || uses(SHUTDOWN) || uses(REJECT));
    found->is_collected = true;
    if (c->first_collected == ASYNC_OK)
        c->first_collected = status_of(done);
}

static void check_end(const crew *c, async_status status)
{
    bool has_failure = false, is_explained = false;
    for (EACH_MEMBER(m)) {
        if (m->crew != c)
            continue;
        RULE(m->joined && !m->running && async_is_done(m->future));
        has_failure |= status_of(m->future) != ASYNC_OK;
        is_explained |= status_of(m->future) == status;
    }
    RULE(!c->options.each || c->collected == c->joined);
    RULE(c->first_collected == ASYNC_OK || status == c->first_collected);
    if (status == ASYNC_OK)
        RULE(!has_failure && !c->may_be_cancelled);
    else
        RULE(is_explained ||
             (status == ASYNC_CANCELLED && (c->may_be_cancelled || async_interrupted())));
}

static void run_group(const member *owner, int depth)
{
    if (member_count == budget || crew_count == MOST_MEMBERS)
        return;
    crew *c = &crews[crew_count++];
    *c = (crew){.owner = owner, .thread = sim_thread_number(), .depth = depth};
    c->options = (async_group_options){(size_t)ONE_OF(0, 0, 0, 1, 3), ONE_IN(3) ? collect : NULL, c,
                                       ONE_IN(3)};
    note("group %d begins: window %zu, each %d, keep_going %d", (int)(c - crews), c->options.window,
         c->options.each != NULL, c->options.keep_going);
    c->handle = async_group_begin(&c->options);
    for (int left = ONE_OF(0, 1, 2, 2, 3, 8, 20); left > 0; left--) {
        add_member(c, true);
        if (uses(CANCELS) && ONE_IN(20))
            cancel_crew(c);
    }
    note("group %d is to end", (int)(c - crews));
    c->is_in_runtime = c->is_ending = true;
    async_status status = async_group_end(c->handle);
    c->has_ended = true;
    note("group %d has ended: %s", (int)(c - crews), async_status_name(status));
    check_end(c, status);
}

/* ---- Loops ---- */

typedef struct {
    int depth, slots, failing; /* an index, or -1 */
    int inside;
    bool has_failed;
    bool is_taken[MOST_SLOTS], has_run[MOST_INDEXES];
} loop_state;

/* To join two is associative, and shows any change of order. */
typedef struct {
    int first, end;
} span;

static void run_index(loop_state *loop, int index)
{
    int slot = async_parallel_slot();
    sim_progress();
    RULE(slot >= 0 && slot < loop->slots && !loop->is_taken[slot] && !loop->has_run[index]);
    loop->is_taken[slot] = loop->has_run[index] = true;
    loop->inside++;
    sim_step();
    if (ONE_IN(10) && !uses(TEST_MODE))
        sim_sleep(1);
    if (ONE_IN(20) && loop->depth < DEEPEST)
        run_loop(loop->depth + 1);
    if (index == loop->failing) {
        loop->has_failed = true;
        async_fail(index, "as drawn");
    }
    RULE(async_parallel_slot() == slot);
    loop->is_taken[slot] = false;
    loop->inside--;
}

static void run_part(const void *state, unsigned long long first, unsigned long long end,
                     void *result, const async_abi_signals *signals)
{
    RULE(first < end);
    for (int index = (int)first; index < (int)end && !async_abi_loop_stops(signals); index++)
        run_index((loop_state *)state, index);
    if (result)
        *(span *)result = (span){(int)first, (int)end};
}

static void fold(void *result, const void *parts, size_t count)
{
    span *whole = result;
    for (const span *part = parts; count > 0; count--, part++) {
        RULE(part->first == whole->end);
        whole->end = part->end;
    }
}

static void run_loop(int depth)
{
    static const async_abi_loop loops[] = {
        {{ASYNC_ABI_HELPER("visit")}, run_part, NULL, 0, 0},
        {{ASYNC_ABI_HELPER("reduce")}, run_part, fold, sizeof(span), _Alignof(span)}};
    if (loops_left == 0)
        return;
    loops_left--;
    int indexes = ONE_OF(0, 1, 2, 5, 20, 70, MOST_INDEXES);
    bool reduces = ONE_IN(2);
    loop_state loop = {.depth = depth, .slots = async_parallel_slots(NULL)};
    loop.failing = uses(FAILURES) && ONE_IN(3) ? BELOW(indexes + 1) : -1;
    span whole = {0};
    note("a loop of %d begins", indexes);
    async_status status =
        async_abi_run_loop(&loops[reduces], &loop, (unsigned)indexes, &whole, NULL);
    note("a loop of %d has ended: %s", indexes, async_status_name(status));
    RULE(loop.inside == 0 && loop.has_failed == (status == ASYNC_FAILED));
    RULE(whole.end == (status == ASYNC_OK && reduces ? indexes : 0));
    for (int index = 0; index < indexes && status == ASYNC_OK; index++)
        RULE(loop.has_run[index]);
    if (status == ASYNC_FAILED && depth > 0) {
        const async_error *caught = async_catch();
        RULE(caught && caught->code == loop.failing);
    } else if (status != ASYNC_OK && status != ASYNC_FAILED) {
        RULE(uses(SHUTDOWN) || (status == ASYNC_INTERRUPTED && async_interrupted()));
    }
}

/* ---- The whole ---- */

void groups_seed(unsigned long long seed)
{
    dice = ~seed;
    budget = ONE_OF(4, 10, 30, 80, MOST_MEMBERS);
    loops_left = ONE_OF(0, 2, 10);
    set_variable("ASYNC_PARALLEL_CORE", ONE_OF(1, 2, 3, 12), "");
}

void *groups_perform(void *unused)
{
    for (int rounds = 1 + BELOW(3); rounds > 0; rounds--) {
        run_group(NULL, 0);
        if (ONE_IN(3))
            run_loop(0);
    }
    return unused;
}

void groups_release(void)
{
    for (EACH_MEMBER(m))
        async_release(m->future);
    memset(members, 0, sizeof members); /* so that a leak checker finds no reference */
    memset(crews, 0, sizeof crews);
}
