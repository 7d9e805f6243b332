#include "call/wait_graph.h"

#include "call/gate.h"
#include "executor/kind.h"

enum { OF_AN_EXECUTOR = VERTEX_THREADS | VERTEX_ROOM | VERTEX_IDLENESS };

static vertex *vertex_for(wait_graph *self, void *subject, vertex_kind kind)
{
    vertex *found = graph_vertex(&self->graph, subject, kind);
    if (found && !found->kind) {
        found->kind = kind;
        if (kind & OF_AN_EXECUTOR)
            executor_retain(subject);
    }
    return found;
}

static void link_to(wait_graph *self, vertex *from, void *subject, vertex_kind kind)
{
    graph_link(&self->graph, from, vertex_for(self, subject, kind));
}

/* Links to the futures that have been pushed since there were `count`. */
static void link_to_futures(wait_graph *self, vertex *from, size_t count)
{
    for (size_t i = count; i < self->futures.count; i++)
        link_to(self, from, self->futures.items[i], VERTEX_FUTURE);
}

/* ---- Waits ---- */

/* One that has been woken is as good as running. */
static bool is_blocked_task(const waiter *listed)
{
    return listed->is_task && listed->kind != WAIT_AS_FOLLOWER && listed->verdict == VERDICT_NONE &&
           !(listed->wake && latch_is_open(listed->wake));
}

/* Adds what it waits for. */
static void expand_wait(wait_graph *self, vertex *wait)
{
    const waiter *listed = wait->subject;
    if (listed->kind == WAIT_FOR_SHUTDOWN)
        wait->kind = VERTEX_SHUTDOWN;
    else if (listed->kind != WAIT_FOR_FUTURE)
        link_to(self, wait, listed->executor,
                listed->kind == WAIT_FOR_ROOM ? VERTEX_ROOM : VERTEX_IDLENESS);
    else if (listed->is_overdue || !future_ends_by_itself(listed->future))
        link_to(self, wait, listed->future, VERTEX_FUTURE);
}

/* Adds what its thread is in the middle of, or has still to run. */
static void add_dependents(wait_graph *self, waiter *listed)
{
    for (const scope *each = listed->scope; each; each = each->outer) {
        if (each->call)
            link_to(self, vertex_for(self, each->call, VERTEX_FUTURE), listed, VERTEX_WAIT);
    }
    for (const agenda *each = listed->agenda; each; each = each->outer) {
        for (EACH(watcher, put_off, each->calls, node))
            link_to(self, vertex_for(self, put_off->runs, VERTEX_FUTURE), listed, VERTEX_TURN);
    }
}

/* ---- Futures ---- */

static void expand_future(wait_graph *self, vertex *future)
{
    size_t count = self->futures.count;
    future->kind = blockers_of(future->subject, &self->futures, self->most_inputs);
    future->needs_any = future->kind & (NEEDS_ANY | NEEDS_SHARE);
    link_to_futures(self, future, count);
    async_executor *executor =
        future->kind == NEEDS_THREAD ? executor_retain_for(future->subject) : NULL;
    if (executor) {
        link_to(self, future, executor, VERTEX_THREADS);
        executor_release(executor);
    }
}

/* ---- Executors ---- */

static int count_contexts_in(const async_executor *executor, const waiter *thread)
{
    return context_count_for(thread->context, executor);
}

/* Links to those that hold up any of the executor's threads, and returns how many that is in all.
 */
static int link_to_waits(wait_graph *self, vertex *from,
                         int (*count_in)(const async_executor *executor, const waiter *thread))
{
    int sum = 0;
    for (waiter *each = NULL; (each = waiters_next(each));) {
        int count = is_blocked_task(each) ? count_in(from->subject, each) : 0;
        if (count > 0)
            link_to(self, from, each, VERTEX_WAIT);
        sum += count;
    }
    return sum;
}

static void expand_threads(wait_graph *self, vertex *threads)
{
    async_executor *executor = threads->subject;
    executor_lock(executor);
    int busy =
        executor->kind->count_busy_threads ? executor->kind->count_busy_threads(executor) : 0;
    executor_unlock(executor);
    threads->needs_any = true;
    threads->is_free =
        busy == 0 || link_to_waits(self, threads, executor->kind->count_threads_in) < busy;
}

/* The others in its list need all that the first one does. */
static visit_step push_first_held(call_policy *held, instant due, void *futures)
{
    (void)due;
    future_stack_push(futures, held->call);
    return VISIT_NEXT_LIST;
}

static void expand_calls_of_executor(wait_graph *self, vertex *calls)
{
    async_executor *executor = calls->subject;
    executor_lock(executor);
    int active = executor_active(executor);
    bool has_queued = executor_queued(executor) > 0;
    executor_unlock(executor);
    int waiting = link_to_waits(self, calls, count_contexts_in);
    calls->needs_any = calls->kind == VERTEX_ROOM;
    calls->is_free = calls->needs_any && waiting < active;
    if (has_queued)
        link_to(self, calls, executor, VERTEX_THREADS);
    size_t count = self->futures.count;
    gates_visit_held(executor, push_first_held, &self->futures);
    link_to_futures(self, calls, count);
}

/* ---- The whole ---- */

/* Expands the vertices after `done`, and those that this adds. Returns the last. */
static vertex *expand_after(wait_graph *self, vertex *done)
{
    for (vertex *each; (each = done ? done->next : self->graph.first); done = each) {
        if (each->kind == VERTEX_WAIT)
            expand_wait(self, each);
        else if (each->kind == VERTEX_TURN)
            link_to(self, each, each->subject, VERTEX_WAIT);
        else if (each->kind == VERTEX_FUTURE)
            expand_future(self, each);
        else if (each->kind == VERTEX_THREADS)
            expand_threads(self, each);
        else
            expand_calls_of_executor(self, each);
    }
    return done;
}

bool wait_graph_build(wait_graph *self, size_t most_inputs)
{
    *self = (wait_graph){.most_inputs = most_inputs};
    for (waiter *each = NULL; (each = waiters_next(each));) {
        self->has_task |= each->is_task;
        if (is_blocked_task(each))
            vertex_for(self, each, VERTEX_WAIT);
    }
    vertex *done = expand_after(self, NULL);
    for (vertex *each = self->graph.first; each; each = each->next)
        each->is_marked = true;

    /* Nothing but another future can wait for the rest. They may still be part of a circle. */
    for (waiter *each = NULL; (each = waiters_next(each));) {
        if (is_blocked_task(each))
            add_dependents(self, each);
        else if (each->future)
            vertex_for(self, each->future, VERTEX_FUTURE);
    }
    expand_after(self, done);
    return !self->graph.is_incomplete && !self->futures.has_lost_one;
}

void wait_graph_destroy(wait_graph *self)
{
    for (const vertex *each = self->graph.first; each; each = each->next) {
        if (each->kind & OF_AN_EXECUTOR)
            executor_release(each->subject);
    }
    graph_destroy(&self->graph);
    future_stack_destroy(&self->futures);
}
