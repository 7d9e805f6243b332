#include "call/parallel.h"

#include "call/builder.h"
#include "call/group.h"
#include "executor/run.h"
#include "future/body.h"

#include <limits.h>
#include <pthread.h>

#define CHUNK_TIME (10 * MICROSECOND)

enum { MOST_GROWTH = 64, FEWEST_BLOCKS = 64, MOST_BLOCKS = 1024, USUAL_BLOCK = 512 };

typedef unsigned long long count;

typedef struct {
    _Alignas(CACHE_LINE) _Atomic count next;
    count end;
    bool is_working; /* its slot's thread; this stays set if a body ends that */
} share;

typedef struct loop_run {
    const async_abi_loop *loop;
    const void *frame;
    const void *origin;
    async_executor *executor;
    const struct loop_run *outer; /* see find_outer() */
    async_group *helpers;
    count indexes, units;
    int threads, slots;
    scope *caller;
    void *memory; /* for the next two */
    record_class size_class;
    share *shares;
    char *results; /* of each block; or NULL */
    atomic_bool stops;
    _Atomic(failure *) failure; /* the first */
} loop_run;

typedef struct {
    loop_run *run;
    int slot;
} helper_frame;

_Static_assert(sizeof(helper_frame) <= ASYNC_ABI_HELPER_SIZE, "generated code states this size");

static THREAD_LOCAL int current_slot;

/* Returns where part number `part` of `parts` equal ones starts. */
static count part_start(count whole, count parts, count part)
{
    count longer = whole % parts;
    return part * (whole / parts) + (part < longer ? part : longer);
}

/* ---- Taking part ---- */

static void stop(loop_run *run, failure *why)
{
    tools_release(run);
    if (why && !atomic_compare_exchange_strong(&run->failure, &(failure *){NULL}, why))
        failure_release(why);
    if (!atomic_exchange(&run->stops, true))
        scope_wake_interrupted();
}

/* Returns how many it has taken from `*first` on, which is at most `wanted`. */
static count take_units(share *from, count wanted, count *first)
{
    *first = atomic_load_explicit(&from->next, memory_order_relaxed);
    for (;;) {
        count taken = from->end - *first < wanted ? from->end - *first : wanted;
        if (taken == 0 || atomic_compare_exchange_weak(&from->next, first, *first + taken))
            return taken;
    }
}

static void run_units(const loop_run *run, count first, count end, const async_abi_signals *signals)
{
    const async_abi_loop *loop = run->loop;
    if (!run->results)
        loop->run(run->frame, first, end, NULL, signals);
    for (count block = first; run->results && block < end && !async_abi_loop_stops(signals);
         block++)
        loop->run(run->frame, part_start(run->indexes, run->units, block),
                  part_start(run->indexes, run->units, block + 1),
                  run->results + block * loop->result_size, signals);
}

/* Long enough that taking one costs nothing, and short enough that the threads end together. */
static count next_chunk(count taken, instant time)
{
    if (time <= CHUNK_TIME / MOST_GROWTH)
        return taken < ULLONG_MAX / MOST_GROWTH ? taken * MOST_GROWTH : taken;
    count fitting = (count)((double)taken * (double)CHUNK_TIME / (double)time);
    return fitting > 0 ? fitting : 1;
}

static bool has_work_left(const loop_run *run)
{
    int slot = run->slots;
    while (slot > 0 && HINT(run->shares[slot - 1].next) == run->shares[slot - 1].end)
        slot--;
    return slot > 0 && !HINT(run->stops);
}

/* It never waits for room, and the loop does without it if it is refused. */
static void call_helper(loop_run *run, int slot)
{
    async_abi_builder builder;
    helper_frame *frame = async_abi_begin(&builder, &run->loop->helper, run->origin);
    if (!frame)
        return;
    *frame = (helper_frame){run, slot};
    builder.call->admission = ADMIT_ALWAYS;
    async_group_add(run->helpers,
                    async_abi_submit(&builder, &(async_options){.executor = run->executor}));
}

/* Each calls two more, so that the caller of a short loop does not pay for a large pool. Returns
 * false, and calls none, while a loop around this one has work for all threads. */
static bool call_helpers(loop_run *run, int slot)
{
    for (const loop_run *outer = run->outer; outer; outer = outer->outer) {
        if (has_work_left(outer))
            return false;
    }
    for (int next = 2 * slot + 1; next < run->slots && next <= 2 * slot + 2 && has_work_left(run);
         next++)
        call_helper(run, next);
    return true;
}

static void work(loop_run *run, int slot, const scope *own)
{
    const async_abi_signals signals = {&own->failure, &run->stops};
    bool has_called = call_helpers(run, slot);
    count wanted = 1, first, taken;
    instant before = spin_clock();
    for (int i = 0; i < run->slots; i++) {
        share *from = &run->shares[(slot + i) % run->slots];
        while (!async_abi_loop_stops(&signals) &&
               !(scope_may_be_interrupted() && async_interrupted()) &&
               (taken = take_units(from, wanted, &first)) > 0) {
            run_units(run, first, first + taken, &signals);
            instant now = spin_clock();
            if (taken == wanted || now - before > CHUNK_TIME)
                wanted = next_chunk(taken, now - before);
            before = now;
            has_called = has_called || call_helpers(run, slot);
        }
    }
}

static void take_part(loop_run *run, int slot)
{
    int outer_slot = current_slot;
    current_slot = slot;
    scope own = {.stopping = &run->stops, .task = scope_task(run->caller), .is_part = true};
    scope_enter(&own);
    run->shares[slot].is_working = true;
    work(run, slot, &own);
    run->shares[slot].is_working = false;
    failure *failed = scope_leave(&own);
    current_slot = outer_slot;
    if (unlikely(failed || own.saw_interrupt))
        stop(run, failed);
}

void async_abi_help_loop(void *frame)
{
    const helper_frame *helper = frame;
    take_part(helper->run, helper->slot);
}

static loop_run *loop_of(const scope *part)
{
    return CONTAINER_OF(part->stopping, loop_run, stops);
}

bool loops_stop_on_this_thread(void)
{
    bool is_in_loop = false;
    for (const scope *each = current_scope; each; each = each->outer) {
        if (each->is_part)
            stop(loop_of(each), NULL);
        is_in_loop |= each->is_part;
    }
    return is_in_loop;
}

/* ---- The caller ---- */

/* This depends on nothing but the range, and so neither does a reduction's result. */
static count count_blocks(count indexes)
{
    count blocks = indexes / USUAL_BLOCK;
    blocks = blocks < FEWEST_BLOCKS ? FEWEST_BLOCKS : blocks > MOST_BLOCKS ? MOST_BLOCKS : blocks;
    return blocks < indexes ? blocks : indexes;
}

static int count_threads(async_executor *executor)
{
    executor_lock(executor);
    int core = executor->config.core;
    executor_unlock(executor);
    return core > 1 ? core : 1;
}

/* Returns the nearest loop around it that has a slot for each thread of its executor, or NULL. */
static const loop_run *find_outer(const loop_run *run)
{
    if (!current_scope || !current_scope->is_part)
        return NULL;
    const loop_run *outer = loop_of(current_scope);
    if (outer->executor != run->executor)
        return NULL;
    return outer->slots == outer->threads ? outer : outer->outer;
}

static async_status fail_as_direct_call(const async_abi_loop *loop, failure *why)
{
    async_status status = why->error.status;
    scope_raise(why, loop->helper.name);
    return status;
}

/* The helpers use the stack of a caller whose thread is ending. */
static void abandon(void *argument)
{
    loop_run *run = argument;
    current_scope = run->caller;
    group_set_awaited(NULL);
    stop(run, NULL);
    async_group_end(run->helpers);
    failure_release(run->failure);
    record_free(run->memory, run->size_class);
}

__attribute__((noinline)) static void take_callers_part(loop_run *run)
{
    const body_ids outer = current_body;
    if (outer.id == 0) /* so that a fatal exit() can tell the calls that the body has made */
        current_body = body_new_ids();
    pthread_cleanup_push(abandon, run);
    take_part(run, 0);
    pthread_cleanup_pop(0);
    current_body = outer;
}

static async_status run_loop(loop_run *run, void *result)
{
    for (int i = 0; i < run->slots; i++) {
        atomic_init(&run->shares[i].next, part_start(run->units, (count)run->slots, (count)i));
        run->shares[i].end = part_start(run->units, (count)run->slots, (count)i + 1);
        run->shares[i].is_working = false;
    }
    run->helpers = group_begin_for_loop(run->loop->helper.name, run->origin);
    group_set_awaited(run->helpers);
    take_callers_part(run);
    group_set_awaited(NULL);
    /* A group that has no memory interrupts its members. */
    if (async_group_end(run->helpers) == ASYNC_NO_MEMORY && run->stops)
        stop(run, &failure_no_memory);
    for (int i = 0; i < run->slots; i++) {
        if (run->shares[i].is_working)
            stop(run, failure_new(ASYNC_FAILED, "a thread ended in the middle of it"));
    }
    if (run->failure)
        return fail_as_direct_call(run->loop, run->failure);
    if (run->stops) {
        async_interrupted(); /* so that the calling task ends as one that has noticed */
        return ASYNC_INTERRUPTED;
    }
    if (run->results)
        run->loop->fold(result, run->results, (size_t)run->units);
    return ASYNC_OK;
}

async_status async_abi_run_loop(const async_abi_loop *loop, const void *frame, count indexes,
                                void *result, const void *origin)
{
    failure *why = NULL;
    async_abi_executor *declaration = loop->helper.executor;
    async_executor *executor =
        declared_resolve(declaration ? declaration : &declared_parallel, &why);
    if (!executor || executor->fault)
        return fail_as_direct_call(loop, executor ? failure_retain(executor->fault) : why);
    if (indexes == 0)
        return ASYNC_OK;

    loop_run run = {loop, frame, origin, executor, .indexes = indexes, .caller = current_scope};
    run.units = loop->fold ? count_blocks(indexes) : indexes;
    run.outer = find_outer(&run);
    run.threads = run.outer ? run.outer->threads : count_threads(executor);
    run.slots = (count)run.threads < run.units ? run.threads : (int)run.units;
    size_t shares_size = (size_t)run.slots * sizeof(share);
    size_t results_size =
        loop->fold ? (size_t)run.units * loop->result_size + loop->result_align : 0;
    size_t size = CACHE_LINE + shares_size + results_size;
    run.size_class = record_class_for(&size);
    char *memory = run.memory = record_allocate(run.size_class, size);
    if (!memory)
        return fail_as_direct_call(loop, &failure_no_memory);
    char *shares = memory + padding_to(memory, CACHE_LINE), *results = shares + shares_size;
    run.shares = (share *)(void *)shares;
    run.results = loop->fold ? results + padding_to(results, loop->result_align) : NULL;
    async_status status = run_loop(&run, result);
    record_free(memory, run.size_class);
    return status;
}

int async_parallel_slot(void)
{
    return current_slot;
}

int async_parallel_slots(async_executor *executor)
{
    failure *why = NULL;
    if (!executor && !(executor = declared_resolve(&declared_parallel, &why)))
        report_failure(why);
    return executor ? count_threads(executor) : 1;
}
