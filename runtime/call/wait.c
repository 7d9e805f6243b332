/* Waiting for a result. A task that waits without a limit does more than sleep, since it occupies
 * a thread that the result may need: it looks for the call that the result hangs on, and runs it if
 * nobody else can. */
#include "call/deadlock.h"
#include "call/gate.h"
#include "executor/capacity.h"
#include "executor/loop.h"
#include "executor/run.h"
#include "executor/worker.h"
#include "future/body.h"

#include <stdlib.h>

enum {
    RECHECK_QUEUE_MS = 1,  /* a free worker should take the call, but may take another instead */
    RECHECK_CHAIN_MS = 50, /* only a chain's ends are watched, and its middle can change */
};

static THREAD_LOCAL spinner patience;
static THREAD_LOCAL unsigned found_done; /* waits that ended at once, since the last poll */

/* A wait behind a deadline has a limit, which running the call here would break. */
static bool has_deadline(const async_future *future)
{
    return future_state(future) & FUTURE_HAS_DEADLINE;
}

/* The futures that a wait hangs on, each on the next. It is kept from one look to the next, since
 * to start from the top each time would be quadratic. */
typedef struct {
    async_future *top;
    async_future **links; /* references */
    size_t count, capacity;
    instant idle_since; /* or 0, if the last look found a call to run */
    bool is_gated;      /* the last look led through a call that is held for a key or a limit */
    bool is_bounded;    /* and ended at a deadline that will end the wait */
} chain;

static void shorten(chain *path, size_t count)
{
    while (path->count > count)
        async_release(path->links[--path->count]);
}

/* Takes over the reference. Without memory it is left out, and found again next time. */
static void lengthen(chain *path, async_future *link)
{
    if (path->count == path->capacity) {
        size_t capacity = 2 * path->capacity + 16;
        async_future **links = realloc(path->links, capacity * sizeof(async_future *));
        if (!links) {
            async_release(link);
            return;
        }
        path->links = links;
        path->capacity = capacity;
    }
    path->links[path->count++] = link;
}

/* Returns a reference to the pending future at the end of the chain. */
static async_future *find_end(chain *path)
{
    while (path->count > 0 && async_is_done(path->links[path->count - 1]))
        shorten(path, path->count - 1);
    async_future *obstacle =
        async_retain(path->count > 0 ? path->links[path->count - 1] : path->top);
    for (;;) {
        async_future *inner = has_deadline(obstacle) ? NULL : future_get_inner(obstacle);
        if (!inner || async_is_done(inner)) {
            async_release(inner);
            return obstacle;
        }
        async_release(obstacle);
        obstacle = inner;
        lengthen(path, async_retain(inner));
    }
}

/* The same, or to the call that that one is held for. Those may be in a circle. */
static async_future *find_obstacle(chain *path)
{
    enum { MOST_STEPS = 16 };
    async_future *obstacle = find_end(path);
    path->is_gated = false;
    path->is_bounded = has_deadline(obstacle);
    for (int step = 0; step < MOST_STEPS && !path->is_bounded; step++) {
        async_future *blocker = gate_blocker_of(obstacle);
        path->is_gated |= blocker != NULL;
        if (!blocker || blocker == obstacle || async_is_done(blocker)) {
            async_release(blocker);
            break;
        }
        async_release(obstacle);
        chain behind = {.top = blocker};
        obstacle = find_end(&behind);
        shorten(&behind, 0);
        free(behind.links);
        /* The blocker itself keeps its key or its slot past its deadline, once it runs. */
        path->is_bounded = obstacle != blocker && has_deadline(obstacle);
        async_release(blocker);
    }
    return obstacle;
}

/* ---- Running the call here ---- */

static help help_loop(async_future *call)
{
    async_executor *loop = registry_retain_queue_of(call);
    if (!loop)
        return NOT_QUEUED;
    help given = !loop_is_this_threads(loop) && !is_simulated() ? CANNOT_HELP
                 : loop_run_one(loop, call)                     ? HELPED
                                                                : NOT_QUEUED;
    executor_release(loop);
    return given;
}

static help try_to_help(async_future *obstacle)
{
    async_executor *home = context_home();
    if (home && obstacle->executor == home)
        return worker_take_back(obstacle) ? HELPED : worker_help(home, obstacle);
    return loop_of_this_thread() || is_simulated() ? help_loop(obstacle) : CANNOT_HELP;
}

/* Returns whether it is a plain call on this worker's pool, of the kind that divides its work. */
static bool may_help_within(const async_future *obstacle)
{
    return obstacle->is_awaited && obstacle->executor == context_home() &&
           !obstacle->function->policies && !obstacle->function->returns_future;
}

/* Polls as poll_briefly() does, and returns true if it has run a call or the future is done. */
static bool help_within(const async_future *running)
{
    enum { PAUSES = 16 }; /* each look slows the other worker */
    spin_begin(&patience);
    for (int looks = 0; !worker_help_within(context_home(), running); looks++) {
        for (int i = 0; i < PAUSES; i++) {
            if (future_state(running) & FUTURE_DONE)
                return true;
            if (looks > 0 && !spin_again(&patience))
                return false;
        }
    }
    patience.pointless = false;
    return true;
}

/* ---- Sleeping ---- */

/* No body runs behind a promise, so no shared memory is in use when such a wait ends early. */
static bool is_interruptible(const async_future *future)
{
    return future->role == ROLE_PROMISE && !(future_state(future) & FUTURE_CLAIMED);
}

static bool poll_briefly(const async_future *future)
{
    /* A thread that collects many results has caught up with the worker. Right behind that, it
     * would take each call's cache line away while the worker still needs it. */
    enum { MANY = 8, HEAD_START_PAUSES = 48 };
    if (found_done >= MANY && spin_can_help())
        spin_pause(HEAD_START_PAUSES);
    found_done = 0;
    spin_begin(&patience);
    while (!(future_state(future) & FUTURE_DONE)) {
        if (!spin_again(&patience))
            return false;
    }
    return true;
}

static void sleep_on_latch(const async_future *future, latch *gate, instant deadline)
{
    if (is_interruptible(future))
        scope_wait_interruptibly(gate, deadline);
    else
        latch_wait(gate, deadline);
    spin_after_sleep(&patience, gate);
}

static void sleep_plainly(async_future *future, instant deadline)
{
    latch gate = {0};
    watcher sleeper = {.sleeper = &gate};
    if (!poll_briefly(future) && watch_add(future, &sleeper)) {
        sleep_on_latch(future, &gate, deadline);
        watch_remove(future, &sleeper);
    }
}

/* Sleeps until the chain's top or its obstacle ends or changes, or the obstacle is queued. */
static void sleep_as_task(chain *path, async_future *obstacle, bool was_queued, instant deadline)
{
    latch gate = {0};
    watcher on_top = {.sleeper = &gate};
    watcher on_obstacle = {.sleeper = &gate};
    dependency edge = {0};
    if (watch_add(path->top, &on_top) && watch_add(obstacle, &on_obstacle)) {
        /* From here on, a change opens the gate. One may have come just before. */
        async_future *present = find_obstacle(path);
        if (present == obstacle && (was_queued || !atomic_load(&obstacle->queued))) {
            if (future_state(obstacle) & FUTURE_STALLED)
                worker_excuse_this_thread();
            dependency_begin_for_result(&edge, path->top, obstacle->executor,
                                        path->is_bounded ? NULL : obstacle, &gate);
            sleep_on_latch(path->top, &gate, deadline);
            dependency_end(&edge);
            if (!async_is_done(obstacle)) /* the change may be anywhere */
                shorten(path, 0);
        }
        async_release(present);
    }
    watch_remove(path->top, &on_top);
    watch_remove(obstacle, &on_obstacle);
    if (edge.handed)
        try_to_help(edge.handed);
    async_release(edge.handed);
}

/* Nobody tells a waiter of new calls within the one that it waits for. It looks less and less
 * often.
 */
static instant next_look(chain *path)
{
    instant now = clock_now();
    path->idle_since = path->idle_since != 0 ? path->idle_since : now;
    return now + 100 * MICROSECOND + (now - path->idle_since) / 4;
}

/* Returns false if the wait would never end. */
static bool help_or_sleep(chain *path, instant deadline)
{
    async_future *obstacle = find_obstacle(path);
    bool was_queued = atomic_load(&obstacle->queued);
    /* A simulation keeps to the order of the calls, unless it is inside one. */
    help given = path->is_bounded || (is_simulated() && !current_context) ? CANNOT_HELP
                                                                          : try_to_help(obstacle);
    bool looks_within = given == NOT_QUEUED && may_help_within(obstacle);
    if (looks_within && help_within(obstacle))
        given = HELPED;
    if (given == HELPED)
        path->idle_since = 0;
    bool is_stuck =
        given != HELPED && path->is_gated && deadline == NEVER && deadlock_if_awaited(path->top);
    if (given != HELPED && !is_stuck && !(is_simulated() && simulation.step(deadline, true)) &&
        (looks_within || !poll_briefly(obstacle))) {
        long ms = given == LEFT_TO_OTHERS || is_simulated()                       ? RECHECK_QUEUE_MS
                  : path->is_gated || (obstacle != path->top && path->count != 1) ? RECHECK_CHAIN_MS
                                                                                  : ASYNC_FOREVER;
        if (is_simulated()) /* only another thread of the program can end it */
            spin_nap(ms * MILLISECOND);
        else
            sleep_as_task(path, obstacle, was_queued && given != NOT_QUEUED,
                          clock_earlier(clock_after(ms), looks_within ? next_look(path) : NEVER));
    }
    async_release(obstacle);
    return !is_stuck;
}

RARE static async_status report_deadlock(const async_future *awaited)
{
    report_failure(describe_briefly(
        awaited, ASYNC_INVALID,
        "a wait for it would never end: it is held for a key or a limit that the waiting call has",
        false));
    return ASYNC_INVALID;
}

/* ---- The waits ---- */

/* Returns ASYNC_OK once the future is done, whatever its outcome. */
__attribute__((noinline)) static async_status wait_until_done(async_future *future, long ms)
{
    instant deadline = clock_after(ms);
    bool as_task =
        is_simulated() || (deadline == NEVER && (current_context || loop_of_this_thread()));
    agenda_run_deferred();
    chain path = {.top = future};
    async_status status = ASYNC_OK;
    while (status == ASYNC_OK && !async_is_done(future)) {
        if (deadline != NEVER && deadline <= clock_now())
            status = ASYNC_TIMEOUT;
        else if (is_interruptible(future) && async_interrupted())
            status = ASYNC_INTERRUPTED;
        else if (!as_task)
            sleep_plainly(future, deadline);
        else if (!help_or_sleep(&path, deadline))
            status = report_deadlock(future);
    }
    shorten(&path, 0);
    free(path.links);
    if (unlikely(records_are_watched)) /* its runner lets go, so that a release is the last */
        sched_yield();
    return status;
}

static ALWAYS_INLINE async_status wait_for(async_future *future, long ms)
{
    tools_check(future);
    unsigned long state = future_state(future);
    if (!(state & FUTURE_DONE)) {
        if (ms == ASYNC_FOREVER && !(state & FUTURE_HAS_DEADLINE) && worker_take_back(future))
            state = future_state(future);
        async_status waited = state & FUTURE_DONE ? ASYNC_OK : wait_until_done(future, ms);
        if (waited != ASYNC_OK)
            return waited;
    } else {
        found_done++;
    }
    return unlikely(future->failure) ? async_error_of(future)->status : ASYNC_OK;
}

async_status async_wait_for(async_future *future, long ms)
{
    return wait_for(future, ms);
}

async_status async_wait(async_future *future)
{
    return wait_for(future, ASYNC_FOREVER);
}

async_status async_get_value(async_future *future, void *out, size_t size, async_value_kind kind,
                             long ms)
{
    async_status status = wait_for(future, ms);
    return likely(status == ASYNC_OK) && out ? value_read(future, out, size, kind) : status;
}
