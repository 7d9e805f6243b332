/* The test mode of <asyncrt_test.h>. */
#include "call/alarm.h"
#include "call/deadlock.h"
#include "call/permit.h"
#include "executor/declared.h"
#include "executor/kinds.h"
#include "executor/worker.h"
#include "future/report.h"
#include "os/simulation.h"
#include "os/thread.h"
#include "os/wall_clock.h"
#include "store/catalog.h"
#include "store/group_commit.h"
#include "store/lease.h"
#include "store/memory.h"
#include "store/poller.h"

#include <asyncrt_test.h>
#include <stdlib.h>

/* ---- The kind that takes the place of those with threads ---- */

/* Executors whose on_thread_start has run here. */
typedef struct hooked {
    struct hooked *next;
    async_executor *executor; /* a reference */
} hooked;

static void run_stop_hook(void *started)
{
    const async_executor_config *config = &((hooked *)started)->executor->config;
    report_run_hook(config->on_thread_stop, config->context);
}

/* The test's thread is each pool's first worker. */
static void become_worker(async_executor *executor)
{
    static hooked *all;
    hooked *each = all;
    while (each && each->executor != executor)
        each = each->next;
    const async_executor_config *config = &executor->config;
    if (each || (!config->on_thread_start && !config->on_thread_stop) ||
        !(each = malloc(sizeof *each)))
        return;
    *each = (hooked){all, executor_retain(executor)};
    all = each;
    report_run_hook(config->on_thread_start, config->context);
    async_on_shutdown(run_stop_hook, each);
}

/* A pool grows only when its queue is full. */
static int most_threads(const async_executor *executor)
{
    const async_executor_config *config = &executor->config;
    size_t queued = 0;
    for (const call_deque *each = &executor->state.queue; each; each = deque_next(each))
        queued += ring_length(&each->ring);
    bool has_grown = config->kind != ASYNC_POOL || queued > (size_t)config->queue;
    int threads = has_grown ? config->max : config->core;
    return threads > 1 ? threads : 1;
}

static size_t count_places(const async_executor *executor)
{
    size_t queue = executor->config.kind == ASYNC_POOL ? (size_t)executor->config.queue : 0;
    return (size_t)executor->config.max + queue;
}

static bool never(const async_executor *executor)
{
    (void)executor;
    return false;
}

static int count_busy_threads(const async_executor *executor)
{
    return executor_active(executor) < most_threads(executor) ? 0 : executor_active(executor);
}

static bool has_free_thread(async_executor *executor)
{
    executor_lock(executor);
    bool is_free = count_busy_threads(executor) == 0;
    executor_unlock(executor);
    return is_free;
}

/* So that as few calls as possible leave the test's thread. */
static bool may_help(async_executor *executor)
{
    if (context_is_for(current_context, executor))
        return true;
    if (!current_context || simulation_started_this_thread() || !has_free_thread(executor))
        return false;
    become_worker(executor);
    return true;
}

static int count_threads_in(const async_executor *executor, const waiter *thread)
{
    return context_count_for(thread->context, executor);
}

static int lend_thread(async_executor *executor, async_future *call)
{
    return worker_start(executor, CONTEXT_ONE_CALL, call);
}

static const executor_kind manual_kind = {.count_places = count_places,
                                          .dispatch = kind_queue_call,
                                          .makes_room = never,
                                          .may_help = may_help,
                                          .count_threads_in = count_threads_in,
                                          .count_busy_threads = count_busy_threads,
                                          .lend_thread = lend_thread};

/* ---- Steps ---- */

/* While a body is in the middle of a wait, another call gets a thread of its own. On top of that
 * body it might wait for it, or want its lock. */
static void start_call(async_executor *executor, async_future *call, bool is_body_waiting)
{
    if (is_body_waiting && executor->kind == &manual_kind) {
        executor_lock(executor);
        int error = lend_thread(executor, call);
        executor_unlock(executor);
        if (!error)
            return;
    }
    become_worker(executor);
    call_run_here(call);
}

static bool start_one(bool only_for_time, bool is_body_waiting)
{
    for (async_executor *each = NULL; (each = registry_next(each));) {
        bool may_start = (!only_for_time || executor_keeps_time(each)) && has_free_thread(each);
        async_future *call = may_start ? deques_take_next(&each->state.queue) : NULL;
        if (call) {
            start_call(each, call, is_body_waiting);
            simulation_settle();
            executor_release(each);
            return true;
        }
    }
    return false;
}

/* Returns false if it has come to `deadline`, or nothing will ever happen. */
static bool step(instant deadline)
{
    bool is_body_waiting = simulation_settle() || current_context;
    instant now = clock_now(), next = timer_ring_if_due();
    if (next <= now || start_one(true, is_body_waiting) || simulation_resume_thread(&next) ||
        poller_step(&next))
        return true;
    if (start_one(false, is_body_waiting)) {
        poller_wake(); /* that may have made room for a stored call */
        return true;
    }
    next = clock_earlier(next, deadline);
    if (deadlock_search(next - now >= PROMISE_PATIENCE ? 0 : PROMISE_PATIENCE) == FOUND_A_FAULT) {
        simulation_settle();
        return true;
    }
    if (next == NEVER || next <= now)
        return false;
    simulated_time.now = next;
    return true;
}

static bool has_begun(void)
{
    if (!is_simulated())
        report_problem(ASYNC_INVALID, NULL, "a test must call async_test_begin() first");
    return is_simulated();
}

size_t async_test_advance(long ms)
{
    if (!has_begun())
        return 0;
    size_t before = simulation.bodies;
    if (simulation_started_this_thread())
        async_sleep(ms);
    else
        for (instant end = clock_after(ms); step(end);)
            continue;
    return simulation.bodies - before;
}

size_t async_test_run(void)
{
    return async_test_advance(0);
}

/* ---- Counting what waits ---- */

typedef struct {
    const char *name; /* or NULL */
    size_t count;
} census;

static bool is_counted(const census *self, const async_abi_function *function)
{
    return !function->is_runtimes && (!self->name || strcmp(function->name, self->name) == 0);
}

static bool count_queued(async_future *call, stamp queued_at, void *context)
{
    (void)queued_at;
    ((census *)context)->count += is_counted(context, call->function);
    return false;
}

/* A job's next run is no call yet. */
static visit_step count_held(call_policy *held, instant due, void *context)
{
    (void)due;
    if (call_phase_of(held->call) != PHASE_HELD_FOR_SCHEDULE)
        count_queued(held->call, 0, context);
    return VISIT_ON;
}

size_t async_test_pending(const char *name)
{
    census self = {name, 0};
    if (!has_begun())
        return 0;
    group_commit((store_work){0}, &(store_error){""}); /* a retry may be on its way to the store */
    for (async_executor *each = NULL; (each = registry_next(each));) {
        executor_lock(each);
        deques_find(&each->state.queue, count_queued, &self);
        executor_unlock(each);
        gates_visit_held(each, count_held, &self);
        policies_visit_held(each, count_held, &self);
    }
    for (const async_abi_stored *each = NULL; (each = catalog_next(each));)
        self.count +=
            is_counted(&self, each->function) ? memory_store_count_waiting(each->name) : 0;
    return self.count;
}

/* ---- Beginning ---- */

static void empty_store(void)
{
    leases_give_back_all();
    group_commit((store_work){0}, &(store_error){""}); /* their outcomes */
    memory_store_clear();
}

async_status async_test_begin(void)
{
    if (is_simulated()) {
        empty_store();
        return ASYNC_OK;
    }
    if (threads_have_started())
        return report_problem(
            ASYNC_INVALID, NULL,
            "async_test_begin() must come before the first call, and before async_start()");
    connection_close();
    simulated_time.now = clock_now();
    simulated_time.wall_offset = wall_clock_now() - simulated_time.now;
    simulation.step = step;
    simulated_time.is_on = true;
    kinds_replace_threads(&manual_kind);
    executor_hooks.start_search = NULL;
    return ASYNC_OK;
}
