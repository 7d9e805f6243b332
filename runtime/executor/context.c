#include "executor/context.h"

#include "future/report.h"

THREAD_LOCAL worker_context *current_context;
THREAD_LOCAL body_ids current_body;

void context_begin_guest(worker_context *guest, async_executor *executor)
{
    *guest = (worker_context){.outer = current_context, .executor = executor_retain(executor)};
    context_list(guest);
    current_context = guest;
}

static bool is_guest(const worker_context *own)
{
    return own->role == CONTEXT_GUEST || own->role == CONTEXT_SPARE;
}

void context_list(worker_context *own)
{
    list_append(&own->executor->state.contexts.all, &own->node);
    own->executor->state.contexts.guests += is_guest(own);
}

void context_unlist(worker_context *own)
{
    own->executor->state.contexts.guests -= is_guest(own);
    list_remove(&own->executor->state.contexts.all, &own->node);
    counters_add(&own->executor->state.counters, COUNT_COMPLETED, own->completed);
    progress_note(own->executor);
}

void context_end_guest(worker_context *guest)
{
    async_executor *executor = guest->executor;
    current_context = guest->outer;
    executor_lock(executor);
    if (!guest->excused)
        context_unlist(guest);
    executor_unlock(executor);
    executor_release(executor);
}

unsigned long long contexts_count(async_executor *executor, counter which)
{
    executor_state *state = &executor->state;
    unsigned long long sum = counters_read(&state->counters, which);
    call_deque *first = which == COUNT_SUBMITTED ? deque_next(&state->queue) : NULL;
    for (call_deque *each = first; each; each = deque_next(each)) {
        lock_acquire(&each->lock);
        sum += each->submitted;
        lock_release(&each->lock);
    }
    for (EACH(worker_context, each, state->contexts.all, node))
        sum += which == COUNT_COMPLETED ? atomic_load(&each->completed) : 0;
    return sum;
}

void context_forget_function(void)
{
    executor_lock(current_context->executor);
    current_context->running = NULL;
    executor_unlock(current_context->executor);
}

int context_count_for(const worker_context *innermost, const async_executor *executor)
{
    int count = 0;
    for (const worker_context *each = innermost; each; each = each->outer)
        count += each->executor == executor && !each->excused;
    return count;
}

async_executor *context_home(const worker_context *innermost)
{
    const worker_context *outermost = context_outermost(innermost);
    bool is_member = outermost && !outermost->retired &&
                     (outermost->role == CONTEXT_WORKER || outermost->role == CONTEXT_SPARE);
    return is_member ? outermost->executor : NULL;
}

/* ---- Loops ---- */

static THREAD_LOCAL bool has_attended;

const void *context_thread_token(void)
{
    return &has_attended;
}

static bool is_attended_by_this_thread(const async_executor *loop)
{
    return atomic_load(&loop->loop_thread) == context_thread_token();
}

bool context_serves_a_loop(void)
{
    if (!has_attended)
        return false;
    has_attended = false; /* the loop may have been destroyed, or taken on by another thread */
    for (async_executor *each = NULL; (each = registry_next(each));)
        has_attended |= !each->destroyed && is_attended_by_this_thread(each);
    return has_attended;
}

void context_attend(async_executor *loop)
{
    has_attended = true;
    atomic_store(&loop->loop_thread, context_thread_token());
}

bool context_stop_attending(async_executor *loop)
{
    const void *self = context_thread_token();
    return atomic_compare_exchange_strong(&loop->loop_thread, &self, NULL);
}

/* ---- Forks ---- */

/* A body may fork. The child's executors start empty, and know neither the thread nor its calls. */
void contexts_fork(fork_stage stage)
{
    if (stage != FORK_CHILD)
        return;
    for (async_executor *each = NULL; (each = registry_next(each));) {
        if (!is_attended_by_this_thread(each))
            atomic_store(&each->loop_thread, NULL);
    }
    for (worker_context *each = current_context; each; each = each->outer) {
        each->excused = each->retired = true;
        each->deque = NULL;
    }
    for (const scope *each = current_scope; each; each = each->outer) {
        if (each->call)
            each->call->has_place = each->call->owes_outcome = false;
    }
}
