#include "executor/capacity.h"

#include "executor/context.h"
#include "future/body.h"

/* ---- Waits between executors ---- */

static struct {
    lock lock;
    list edges;
} graph;

static dependency *edge_at(list_node *node)
{
    return CONTAINER_OF(node, dependency, node);
}

/* Recurses at most once for each executor, since it visits all of one's edges together. */
static bool leads_to(const async_executor *from, const async_executor *goal)
{
    if (from == goal)
        return true;
    bool is_new = false;
    for (list_node *node = graph.edges.first; node; node = node->next) {
        if (edge_at(node)->from == from && !edge_at(node)->visited)
            is_new = edge_at(node)->visited = true;
    }
    for (list_node *node = graph.edges.first; node && is_new; node = node->next) {
        if (edge_at(node)->from == from && leads_to(edge_at(node)->to, goal))
            return true;
    }
    return false;
}

static bool closes_cycle(const dependency *edge)
{
    for (list_node *node = graph.edges.first; node; node = node->next)
        edge_at(node)->visited = false;
    return leads_to(edge->to, edge->from);
}

/* Notes that this thread will wait for capacity in `to`. Returns false if that would close a
 * cycle. Opens `gate` if a cycle closes later. */
static bool dependency_begin_for_capacity(dependency *edge, const async_executor *to, latch *gate)
{
    *edge = (dependency){.from = context_home(), .to = to, .gate = gate, .is_for_capacity = true};
    if (!edge->from)
        return true;
    lock_acquire(&graph.lock);
    edge->is_listed = !closes_cycle(edge);
    if (edge->is_listed)
        list_append(&graph.edges, &edge->node);
    lock_release(&graph.lock);
    return edge->is_listed;
}

static bool is_all_stuck(const async_executor *executor)
{
    int stuck = 0, threads = 1;
    for (list_node *node = graph.edges.first; node; node = node->next) {
        if (edge_at(node)->from == executor && edge_at(node)->is_stuck) {
            stuck++;
            threads = edge_at(node)->threads > threads ? edge_at(node)->threads : threads;
        }
    }
    return stuck >= threads;
}

/* A thread is stuck if all those of the executor that it waits for are. */
static void find_stuck(void)
{
    for (list_node *node = graph.edges.first; node; node = node->next) {
        dependency *each = edge_at(node);
        each->is_stuck = each->call && atomic_load(&each->gate->state) != LATCH_OPEN &&
                         !(future_state(each->call) & FUTURE_DONE);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (list_node *node = graph.edges.first; node; node = node->next) {
            if (edge_at(node)->is_stuck && !is_all_stuck(edge_at(node)->to)) {
                edge_at(node)->is_stuck = false;
                has_changed = true;
            }
        }
    }
}

/* The latest wait comes first, since the earlier ones are likely to hang on it. */
static void break_deadlock(void)
{
    find_stuck();
    const dependency *needy = NULL;
    for (list_node *node = graph.edges.first; node; node = node->next) {
        if (edge_at(node)->is_stuck && atomic_load(&edge_at(node)->call->queued))
            needy = edge_at(node);
    }
    for (list_node *node = graph.edges.first; node && needy; node = node->next) {
        dependency *helper = edge_at(node);
        if (helper->is_stuck && helper->from == needy->to) {
            helper->handed = async_retain(needy->call);
            latch_open(helper->gate);
            return;
        }
    }
}

void dependency_begin_for_result(dependency *edge, async_future *awaited, const async_executor *to,
                                 async_future *call, latch *gate)
{
    async_executor *home = context_home();
    *edge = (dependency){.from = home ? home : loop_of_this_thread(),
                         .to = to,
                         .gate = gate,
                         .waiter = current_scope,
                         .awaited = awaited,
                         .call = call,
                         .threads = 1};
    edge->is_listed = edge->from && to;
    if (!edge->is_listed)
        return;
    if (home) {
        executor_lock(home);
        edge->threads = home->state.workers.threads;
        executor_unlock(home);
    }
    lock_acquire(&graph.lock);
    list_append(&graph.edges, &edge->node);
    /* This wait cannot give way, so those for capacity look again, and find the cycle. */
    bool closed = closes_cycle(edge);
    bool crosses = false;
    for (list_node *node = graph.edges.first; node && closed; node = node->next) {
        crosses |= edge_at(node)->from != edge_at(node)->to;
        if (edge_at(node)->is_for_capacity && edge->from != to)
            latch_open(edge_at(node)->gate);
    }
    if (crosses)
        break_deadlock();
    lock_release(&graph.lock);
}

async_future *dependency_awaited_by(const async_future *call)
{
    async_future *awaited = NULL;
    lock_acquire(&graph.lock);
    for (list_node *node = graph.edges.first; node && !awaited; node = node->next) {
        if (scope_is_within(edge_at(node)->waiter, call))
            awaited = async_retain(edge_at(node)->awaited);
    }
    lock_release(&graph.lock);
    return awaited;
}

void dependency_end(dependency *edge)
{
    if (!edge->is_listed)
        return;
    lock_acquire(&graph.lock);
    list_remove(&graph.edges, &edge->node);
    lock_release(&graph.lock);
}

void dependency_fork(fork_stage stage)
{
    lock_fork(&graph.lock, stage);
    if (stage == FORK_CHILD)
        graph.edges = (list){0};
}

/* ---- Lending places to deques ---- */

static size_t count_free_places(async_executor *executor)
{
    capacity_state *capacity = &executor->state.capacity;
    /* Sequentially consistent: see capacity_release(). */
    capacity->known_ended =
        atomic_load(&executor->state.ended) + queue_count_ended(&executor->state.queue);
    size_t taken = capacity->accepted - capacity->known_ended, limit = capacity_limit(executor);
    return taken < limit ? limit - taken : 0;
}

bool capacity_lend(async_executor *executor, call_deque *deque, bool needs_places)
{
    enum { FEWEST = 4, MOST = 64 };
    capacity_state *capacity = &executor->state.capacity;
    size_t share = count_free_places(executor) / 2 / (size_t)executor->state.workers.threads;
    unsigned places = !needs_places ? 0 : share < MOST ? (unsigned)share : MOST;
    bool was_open = deque_is_open(deque);
    /* A place that a deque keeps would wake no blocked caller. */
    if ((needs_places && (places < FEWEST || capacity->blocked.first)) ||
        !deque_open(deque, &places))
        return false;
    capacity->accepted += places;
    capacity->open_deques += !was_open;
    return true;
}

void capacity_reclaim(async_executor *executor, call_deque *deque)
{
    if (deque_is_open(deque)) {
        executor->state.capacity.accepted -= deque_close(deque);
        executor->state.capacity.open_deques--;
    }
}

void capacity_reclaim_all(async_executor *executor)
{
    for (call_deque *each = deques_first(&executor->state.deques);
         executor->state.capacity.open_deques > 0; each = each->next)
        capacity_reclaim(executor, each);
}

bool capacity_exists_exactly(async_executor *executor)
{
    if (count_free_places(executor) > 0 || executor->config.queue == ASYNC_UNBOUNDED)
        return true;
    if (executor->state.capacity.open_deques == 0)
        return false;
    capacity_reclaim_all(executor);
    return count_free_places(executor) > 0;
}

/* ---- Waiting for capacity ---- */

#define NAP (200 * MICROSECOND)

enum { LONG_QUEUE = 1024 };

static void note_blocked(executor_state *state)
{
    atomic_store(&state->capacity_wanted, state->capacity.blocked.first != NULL);
}

static latch *unblock_first(executor_state *state)
{
    list_node *node = list_take_first(&state->capacity.blocked);
    note_blocked(state);
    return node ? latch_open_quietly(&CONTAINER_OF(node, executor_sleeper, node)->gate) : NULL;
}

void capacity_wake_one(async_executor *executor)
{
    executor_lock(executor);
    latch *caller = unblock_first(&executor->state);
    executor_unlock(executor);
    latch_wake(caller);
}

void capacity_wake_all(async_executor *executor)
{
    while (executor->state.capacity.blocked.first)
        latch_wake(unblock_first(&executor->state));
}

/* Any worker may be waiting for a stage's future, and the graph of waits cannot see that. */
static bool is_in_stage(void)
{
    const scope *each = current_scope;
    while (each && !each->stage)
        each = each->outer;
    return each != NULL;
}

bool capacity_wait(async_executor *executor, size_t bytes, bool waited_before)
{
    if (loop_of_this_thread() || loop_is_unattended(executor) || context_is_for(executor) ||
        is_in_stage() || is_simulated())
        return false;

    executor_state *state = &executor->state;
    /* A long queue of short calls will have much capacity in a moment. To be woken for the first
     * slot would cost a system call for each. */
    if (!waited_before && bytes == 0 && executor->config.queue >= LONG_QUEUE) {
        executor_unlock(executor);
        spin_nap(NAP);
        executor_lock(executor);
        return true;
    }
    executor_sleeper self = {0};
    (waited_before ? list_prepend : list_append)(&state->capacity.blocked, &self.node);
    note_blocked(state);

    bool may_wait = true;
    if (!capacity_fits(executor, bytes)) {
        executor_unlock(executor);
        dependency edge;
        may_wait = dependency_begin_for_capacity(&edge, executor, &self.gate);
        if (may_wait)
            latch_wait(&self.gate, NEVER);
        dependency_end(&edge);
        executor_lock(executor);
    }
    if (list_is_linked(&self.node)) {
        list_remove(&state->capacity.blocked, &self.node);
        note_blocked(state);
    }
    return may_wait;
}

/* ---- Bytes ---- */

size_t call_bytes(const async_future *call)
{
    size_t bytes = call->size_class < RECORD_CLASSES ? record_sizes[call->size_class]
                                                     : call->function->frame_size;
    for (const future_block *block = future_blocks(call); block; block = block_next(block))
        bytes += sizeof *block + block->size;
    return call_is_small(call) ? 0 : bytes;
}

/* One call always fits an empty queue, however large it is. */
static bool bytes_fit(const async_executor *executor, size_t bytes)
{
    const capacity_state *capacity = &executor->state.capacity;
    size_t queued = capacity->bytes - capacity->known_bytes_left;
    size_t limit = executor->config.queue_bytes;
    return bytes == 0 || queued == 0 || (queued <= limit && bytes <= limit - queued);
}

bool capacity_fits(async_executor *executor, size_t bytes)
{
    if (!bytes_fit(executor, bytes)) /* sequentially consistent: see capacity_release() */
        executor->state.capacity.known_bytes_left = atomic_load(&executor->state.bytes_left);
    return capacity_exists(executor) && bytes_fit(executor, bytes);
}

bool capacity_weigh(async_future *call)
{
    size_t bytes = call_bytes(call);
    bool fits = capacity_fits(call->executor, bytes);
    if (fits)
        capacity_add_bytes(call, bytes);
    return fits;
}

void capacity_release_bytes(async_future *call)
{
    async_executor *executor = call->executor;
    call->is_weighed = false;
    atomic_fetch_add(&executor->state.bytes_left, call_bytes(call));
    capacity_announce(executor);
}

/* ---- Setting capacity aside ---- */

void capacity_extend(async_executor *executor)
{
    executor->state.capacity.extra++;
}

int capacity_concurrency(async_executor *executor)
{
    enum { SHORT_QUEUE = 32, MOST = 256 };
    const async_executor_config *config = &executor->config;
    executor_lock(executor);
    int threads = executor->state.workers.threads;
    long long calls = config->max;
    if (config->kind == ASYNC_LOOP || config->kind == ASYNC_INLINE)
        calls = config->kind == ASYNC_LOOP ? 1 : SHORT_QUEUE;
    else if (config->kind == ASYNC_POOL && config->max > 1 && config->core < config->max)
        calls = config->queue <= SHORT_QUEUE ? calls + config->queue /* a full queue starts more */
                : threads > config->core     ? threads
                                             : config->core;
    executor_unlock(executor);
    return calls < 1 ? 1 : calls > MOST ? MOST : (int)calls;
}

int capacity_reserve(async_executor *executor, int wanted, int most)
{
    const async_executor_config *config = &executor->config;
    capacity_state *capacity = &executor->state.capacity;
    executor_lock(executor);
    long long granted = most - capacity->reserved;
    if (count_free_places(executor) < (size_t)most)
        capacity_reclaim_all(executor);
    if (config->kind != ASYNC_INLINE) {
        /* What has been set aside may or may not be among the accepted yet. */
        long long busy = (long long)(capacity->accepted - capacity->known_ended);
        long long left = (long long)config->max + config->queue -
                         (busy > capacity->reserved ? busy : capacity->reserved);
        granted = left < granted ? left : granted;
    }
    if (executor->fault || executor->state.phase != PHASE_OPEN || granted < 0)
        granted = 0;
    granted = granted < wanted ? granted : wanted;
    capacity->reserved += (int)granted;
    executor_unlock(executor);
    return (int)granted;
}

void capacity_unreserve(async_executor *executor, int count)
{
    executor_lock(executor);
    executor->state.capacity.reserved -= count;
    executor_unlock(executor);
}
