#include "executor/run.h"

#include "executor/capacity.h"
#include "future/body.h"
#include "future/report.h"

#include <string.h>

/* ---- Decoration ---- */

typedef struct {
    void *captured;
    void *previous;
    void (*release)(void *captured, void *context); /* the executor may be gone by then */
    void *context;
    call_times times; /* if the executor is timed */
} decoration;

static decoration *decoration_of(async_future *call)
{
    future_block *first = call->blocks.block;
    return (decoration *)(void *)(call_policy_of(call) ? first->next.block : first)->bytes;
}

bool decoration_add(async_future *call)
{
    call->decorated = future_add_block(call, &(size_t){sizeof(decoration)}) != NULL;
    return call->decorated;
}

/* A durable call is only stored. What runs is made anew from its row, as an essential call. */
static call_times note_call(const async_future *call)
{
    const async_abi_function *function = call->function;
    bool will_run = call->essential || !function->stored || !function->stored->is_durable;
    return call->executor->is_timed && will_run ? executor_hooks.timer.note_call()
                                                : (call_times){0};
}

void decoration_load(async_future *call, const char *text)
{
    const async_executor_config *config = &call->executor->config;
    *decoration_of(call) = (decoration){
        .captured = text && config->decorator.load ? config->decorator.load(text, config->context)
                    : config->decorator.capture    ? config->decorator.capture(config->context)
                                                   : NULL,
        .release = config->decorator.release,
        .context = config->context,
        .times = note_call(call)};
}

void decoration_capture(async_future *call)
{
    decoration_load(call, NULL);
}

char *decoration_save(async_future *call)
{
    const async_executor_config *config = &call->executor->config;
    return call->decorated && config->decorator.save
               ? config->decorator.save(decoration_of(call)->captured, config->context)
               : NULL;
}

void decoration_note_retry(async_future *call)
{
    decoration_of(call)->times = note_call(call);
}

static void decoration_install(async_future *call)
{
    decoration *own = decoration_of(call);
    if (call->executor->config.decorator.install)
        own->previous = call->executor->config.decorator.install(own->captured, own->context);
    if (call->executor->is_timed)
        own->times.started = clock_now();
}

static bool has_more_queued(const async_executor *executor)
{
    const call_deque *own = current_context ? current_context->deque : NULL;
    return (current_context && current_context->has_seen_more) || (own && deque_length(own) > 0) ||
           queue_span(&executor->state.queue) > 0;
}

static void decoration_restore(async_future *call, const failure *outcome)
{
    const decoration *own = decoration_of(call);
    if (call->executor->is_timed)
        executor_hooks.timer.note_run(
            &own->times,
            (timed_run){call->function->name, call->executor->name, call->retries + 1,
                        outcome ? outcome->error.message : NULL, has_more_queued(call->executor)});
    if (call->executor->config.decorator.restore)
        call->executor->config.decorator.restore(own->previous, own->context);
}

static void decoration_release(async_future *call)
{
    const decoration *own = decoration_of(call);
    if (own->release)
        own->release(own->captured, own->context);
}

/* ---- Arguments ---- */

static inline void release_arguments(async_future *call)
{
    if (call->function->release)
        call->function->release(call_frame(call));
    if (unlikely(call->decorated))
        decoration_release(call);
}

static inline bool policy_keeps_arguments(const async_future *call)
{
    const call_policy *policy = call_policy_of(call);
    return unlikely(policy && policy->keeps_arguments && policy->generation == future_generation);
}

/* ---- Refusing ---- */

failure *call_failure(async_future *call, async_status status, const char *message, bool expected)
{
    return describe_failure(call, call->executor ? call->executor->name : NULL,
                            (async_error){.status = status, .message = message}, expected);
}

failure *call_timed_out(async_future *call)
{
    failure *outcome = call_failure(call, ASYNC_TIMEOUT, "it ran past its timeout", false);
    if (outcome != failure_plain(ASYNC_TIMEOUT))
        outcome->is_timeout = true;
    return outcome;
}

failure *call_stored_outcome(async_future *call)
{
    return call_failure(call, ASYNC_STORED, "it will run from the store", true);
}

static void discard_arguments(void *refused)
{
    async_future *call = refused;
    if (call->function->discard)
        call->function->discard(call_frame(call));
    release_arguments(call);
}

void call_release_arguments(async_future *call)
{
    report_run_hook(discard_arguments, call);
}

void call_refuse(async_future *call, failure *outcome)
{
    if (call->is_weighed)
        capacity_release_bytes(call);
    if (!policy_keeps_arguments(call))
        call_release_arguments(call);
    call_end(call, outcome);
}

void call_shut_out(async_future *call)
{
    if (call->executor)
        counters_add(&call->executor->state.counters, COUNT_CANCELLED, 1);
    if (!(future_state(call) & (FUTURE_CANCELLED | FUTURE_SETTLED)) && call_may_persist(call))
        executor_hooks.store(call, NULL);
    else
        call_refuse(call, call_failure(call, ASYNC_CANCELLED, "shut down before it ran", false));
}

/* ---- Running ---- */

THREAD_LOCAL size_t bodies_run_outside;

/* Returns the failure of a body that has failed or was interrupted. */
RARE static failure *judge(async_future *call, scope *ended)
{
    failure *outcome = ended->failure;
    if (ended->saw_interrupt && (future_state(call) & FUTURE_TIMED_OUT) &&
        !(outcome && outcome->is_permanent)) {
        failure_release(outcome);
        outcome = call_timed_out(call);
    } else if (!outcome) {
        outcome = call_failure(call, ASYNC_INTERRUPTED, "stopped early by shutdown", false);
    }
    if (function_retries(call->function) && !call_policy_of(call) && !future_is_inherited(call))
        executor_hooks.begin_retrying(call);
    /* Nobody can read it, and the handler is better off while the decoration is installed. */
    unsigned long state = future_state(call);
    if (future_is_private(state) &&
        !(state & (FUTURE_CANCELLED | FUTURE_SETTLED | FUTURE_HAS_POLICY))) {
        report_error(&outcome->error);
        future_mark(call, FUTURE_OBSERVED);
    }
    return outcome;
}

static ALWAYS_INLINE failure *run_body(async_future *call, async_executor *executor)
{
    scope own = {.call = call};
    if (likely(executor)) {
        own.executor = executor->name;
        own.stopping = &executor->state.stopping;
    }
    if (unlikely(call->decorated))
        decoration_install(call);
    scope_enter(&own);
    call->function->run(call_frame(call));
    call->has_result = true;
    failure *outcome = unlikely(scope_leave(&own) || own.saw_interrupt) ? judge(call, &own) : NULL;
    if (unlikely(call->decorated))
        decoration_restore(call, outcome);
    if ((call->function->release || call->decorated) && !policy_keeps_arguments(call))
        release_arguments(call);
    return outcome;
}

__attribute__((noinline)) static void end_with_future(async_future *call, failure *outcome)
{
    async_future *inner;
    memcpy(&inner, (char *)call_frame(call) + call->function->result.offset,
           sizeof(async_future *));
    if (!outcome && !inner && !call->inner) {
        call_end(call, NULL);
        return;
    }
    if (!outcome && inner && (future_state(call) & (FUTURE_HAS_POLICY | FUTURE_WATCHED)))
        outcome = executor_hooks.check_result(call, inner);
    if (outcome && inner && (future_state(call) & FUTURE_CANCELLED)) {
        failure_release(outcome); /* it ends as cancelled, once the inner call has */
    } else if (outcome) {
        future_set_inner(call, inner); /* so that its result is dropped */
        call_end(call, outcome);
        return;
    }
    const char *executor = call->executor ? call->executor->name : NULL;
    if (current_scope && current_scope->stage == call) {
        follow_and_pass_cancels(call, inner, executor, current_scope->later);
        return;
    }
    agenda later = {0};
    agenda_begin(&later);
    follow_and_pass_cancels(call, inner, executor, &later);
    agenda_run(&later);
}

static inline void end_run(async_future *call, failure *outcome)
{
    if (unlikely(call->function->returns_future))
        end_with_future(call, outcome);
    else
        call_end(call, outcome);
}

/* A call can be cancelled, time out or be shut down between leaving the queue and starting. */
static inline bool is_called_off(unsigned long state, const async_executor *executor)
{
    return (state & (FUTURE_CANCELLED | FUTURE_SETTLED)) ||
           (executor && executor_is_stopping(executor));
}

/* Returns true if the body is to run; else it has ended the call. */
__attribute__((noinline)) static bool start_slowly(async_future *call, run_accounting accounting)
{
    call_policy *policy = call_policy_of(call);
    unsigned long state = future_state(call);
    /* A write, so that async_withdraw() either sees this or shows here. */
    if (call_is_shared(call, state))
        state = future_mark(call, FUTURE_STARTED);
    bool is_off = is_called_off(state, call->executor);
    failure *why =
        !is_off && policy && policy->steps->starting ? policy->steps->starting(policy) : NULL;
    if (!is_off && !why) {
        if (policy)
            policy->has_run = true;
        return true;
    }
    if (accounting == RUN_HOLDS_CAPACITY)
        capacity_release(call->executor);
    if (why) {
        counters_add(&call->executor->state.counters, COUNT_CANCELLED, 1);
        call_refuse(call, why);
    } else {
        call_shut_out(call);
    }
    return false;
}

typedef struct {
    const async_abi_function *function;
    const void *origin;
    stamp since;
} activity;

/* For a dump to read. Returns what it showed before, since calls can run inside each other. */
static inline activity show_activity(worker_context *own, activity now)
{
    activity before = {atomic_load_explicit(&own->running, memory_order_relaxed),
                       atomic_load_explicit(&own->running_origin, memory_order_relaxed),
                       atomic_load_explicit(&own->running_since, memory_order_relaxed)};
    atomic_store_explicit(&own->running_origin, now.origin, memory_order_relaxed);
    atomic_store_explicit(&own->running_since, now.since, memory_order_relaxed);
    atomic_store_explicit(&own->running, now.function, memory_order_relaxed);
    return before;
}

static inline void count_run(worker_context *own, async_executor *executor, const failure *outcome)
{
    if (likely(!outcome && own->executor == executor && !own->excused))
        atomic_store_explicit(&own->completed,
                              atomic_load_explicit(&own->completed, memory_order_relaxed) + 1,
                              memory_order_relaxed);
    else
        counters_add(&executor->state.counters,
                     outcome && !outcome->is_snooze ? COUNT_FAILED : COUNT_COMPLETED, 1);
}

void call_abandon(async_future *call, run_accounting accounting)
{
    async_executor *executor = call->executor;
    failure *outcome =
        call_failure(call, ASYNC_FAILED, "its thread ended in the middle of it", false);
    if (call->decorated)
        decoration_restore(call, outcome);
    if (function_retries(call->function) && !call_policy_of(call))
        executor_hooks.begin_retrying(call);
    if (!policy_keeps_arguments(call))
        release_arguments(call);
    if (executor)
        counters_add(&executor->state.counters, COUNT_FAILED, 1);
    if (accounting == RUN_HOLDS_CAPACITY)
        capacity_release(executor);
    call_end(call, outcome);
}

/* Where a caller would only wait for it, a place can go back with the worker's next pop, if none of
 * the program's code comes first. */
static inline bool may_owe_place(const worker_context *own, const async_abi_function *function)
{
    const async_executor *executor = own->executor;
    return executor->only_blocks && !own->deque && !own->retired && !function->returns_future &&
           !function->result.drop &&
           !atomic_load_explicit(&executor->state.can_grow, memory_order_relaxed);
}

/* Ends a call that has succeeded and gives up its place, and returns true, if its policy has nobody
 * to tell but the calls behind it. */
__attribute__((noinline)) static bool end_unshared_attempts(async_future *call, worker_context *own)
{
    const call_policy *policy = call_policy_of(call);
    unsigned long state = future_state(call);
    if (!policy || !policy->steps->screen || call_is_shared(call, state) ||
        (state & FUTURE_WATCHED) ||
        (policy->keeps_arguments &&
         (call->function->release || call->function->discard || call->decorated)))
        return false;
    agenda later = {0};
    future_conclude(call, NULL, &later);
    own->owes_place = !later.watchers.first;
    if (!own->owes_place) {
        capacity_release(own->executor);
        agenda_run(&later);
    }
    return true;
}

/* Sets `*in_body` to the call for as long as its body runs. */
static ALWAYS_INLINE void run_and_end(async_future *call, run_accounting accounting,
                                      worker_context *own, async_future *volatile *in_body)
{
    async_executor *executor = call->executor;
    if (unlikely(call->is_weighed))
        capacity_release_bytes(call);
    unsigned long state = future_state(call);
    if (unlikely((state & FUTURE_HAS_POLICY) || is_called_off(state, executor)) &&
        !start_slowly(call, accounting))
        return;
    if (accounting != RUN_HOLDS_CAPACITY)
        bodies_run_outside += !call->function->is_runtimes;

    activity interrupted = {0};
    if (likely(own))
        interrupted = show_activity(
            own, (activity){call->function, *call_origin(call), stamp_take(&own->stamps)});
    *in_body = call;
    failure *outcome = run_body(call, executor);
    *in_body = NULL;
    if (likely(own)) {
        show_activity(own, interrupted);
        count_run(own, executor, outcome);
    }

    /* After a fork in the body, the child's executor never accepted this call. */
    bool holds_capacity = accounting == RUN_HOLDS_CAPACITY && !future_is_inherited(call);
    if (holds_capacity && !outcome && may_owe_place(own, call->function) &&
        ((own->owes_place = call_end_unwatched(call)) || end_unshared_attempts(call, own)))
        return;
    state = future_state(call);
    bool has_work = (state & FUTURE_HAS_WORK) || (outcome && (state & FUTURE_HAS_POLICY));
    /* While a worker runs callbacks, a new call is better off on a new thread than behind them. */
    bool keeps_capacity = holds_capacity && unlikely(has_work) &&
                          atomic_load_explicit(&executor->state.can_grow, memory_order_relaxed);
    if (holds_capacity && !keeps_capacity && !(own->deque && deque_keep_place(own->deque)))
        capacity_release(executor);
    if (accounting == RUN_UNSHARED && !outcome && state == 2UL * FUTURE_REFERENCE &&
        !call->function->returns_future)
        atomic_store_explicit(&call->state, FUTURE_REFERENCE | FUTURE_SETTLED | FUTURE_DONE,
                              memory_order_release);
    else
        end_run(call, outcome);
    if (keeps_capacity)
        capacity_release(executor);
}

/* What to put right if a body ends a thread that it has only borrowed. */
typedef struct {
    async_future *volatile call;
    scope *outer;
    bool is_unshared;
} borrowed_thread;

static void give_up_borrowed_thread(void *argument)
{
    const borrowed_thread *borrowed = argument;
    current_scope = borrowed->outer;
    bool is_guest = borrowed->call && current_context && !current_context->is_worker &&
                    current_context->executor == borrowed->call->executor;
    if (borrowed->call)
        call_abandon(borrowed->call, RUN_OUTSIDE);
    agenda_abandon_all();
    if (is_guest)
        context_end_guest(current_context);
}

__attribute__((noinline)) static void run_outside(async_future *call, borrowed_thread *borrowed)
{
    run_and_end(call, borrowed->is_unshared ? RUN_UNSHARED : RUN_OUTSIDE,
                call->executor ? current_context : NULL, &borrowed->call);
}

/* Apart from the next, which so has no jump buffer to set up. */
__attribute__((noinline)) static void run_on_borrowed_thread(async_future *call, bool is_unshared)
{
    borrowed_thread borrowed = {NULL, current_scope, is_unshared};
    pthread_cleanup_push(give_up_borrowed_thread, &borrowed);
    run_outside(call, &borrowed);
    pthread_cleanup_pop(0);
}

void call_run(async_future *call, run_accounting accounting)
{
    worker_context *own = current_context;
    if (likely(accounting == RUN_HOLDS_CAPACITY && own))
        run_and_end(call, RUN_HOLDS_CAPACITY, own, &own->call);
    else
        run_on_borrowed_thread(call, accounting == RUN_UNSHARED);
}

/* ---- Cancelling ---- */

/* Leaves a call that has any of `unless` among its flags. */
static bool withdraw_queued(async_future *call, failure *outcome, unsigned long unless,
                            unsigned long marks)
{
    async_executor *executor = registry_retain_queue_of(call);
    if (!executor)
        return false;
    /* A worker context, so that a drain waits for the call's clean-up and callbacks. */
    worker_context guest;
    executor_lock(executor);
    context_begin_guest(&guest, executor);
    bool withdrawn = !(future_state(call) & unless) && executor_withdraw(executor, call);
    executor_unlock(executor);
    if (withdrawn) {
        counters_add(&executor->state.counters, COUNT_CANCELLED, 1);
        capacity_release(executor);
        future_mark(call, marks);
        call_refuse(call, outcome);
    }
    context_end_guest(&guest);
    executor_release(executor);
    return withdrawn;
}

bool call_withdraw(async_future *call, failure *outcome)
{
    return (call_policy_of(call) && executor_hooks.end_hold(call)) ||
           withdraw_queued(call, outcome, 0, 0);
}

bool call_withdraw_plain(async_future *call, failure *outcome)
{
    return withdraw_queued(call, outcome, FUTURE_HAS_POLICY, 0);
}

void call_note_queued(async_future *kept)
{
    if (!kept)
        return;
    /* Either way a write, so that a cancel or a waiter either finds it queued or shows here. */
    tools_release(kept);
    for (unsigned long state = future_state(kept);
         !future_is_private(state) &&
         !(state & (FUTURE_CANCELLED | FUTURE_SETTLED | FUTURE_HAS_SLEEPER));) {
        if (atomic_compare_exchange_weak(&kept->state, &state, state - FUTURE_REFERENCE))
            return;
    }
    unsigned long state = future_mark(kept, 0);
    if (state & (FUTURE_CANCELLED | FUTURE_SETTLED))
        call_withdraw(kept, NULL);
    if (state & FUTURE_HAS_SLEEPER) /* a worker that waits for it may now run it */
        watch_nudge(kept);
    async_release(kept);
}

static bool withdraw_unstarted(async_future *call)
{
    if (!call_policy_of(call))
        return withdraw_queued(call, NULL, FUTURE_STARTED, FUTURE_CANCELLED);
    unsigned long state = future_state(call);
    do {
        if (state & (FUTURE_STARTED | FUTURE_CANCELLED | FUTURE_SETTLED))
            return false;
    } while (!atomic_compare_exchange_weak(&call->state, &state, state | FUTURE_CANCELLED));
    call_withdraw(call, NULL);
    return true;
}

bool async_withdraw(async_future *future)
{
    if (async_is_done(future) || future->role != ROLE_CALL)
        return false;
    /* A call that follows another and has not run has merged into that. */
    bool has_merged =
        (future_state(future) & FUTURE_FOLLOWS) && !call_policy_of(future) && !future->has_result;
    async_future *call = has_merged ? future_get_inner(future) : async_retain(future);
    bool is_withdrawn = withdraw_unstarted(call);
    async_release(call);
    return is_withdrawn;
}

/* Returns whether this was the first cancel. Sets `*next` to a reference if the cancel must go on
 * to the future that this one follows. */
static bool cancel_one(async_future *future, bool interrupt, async_future **next)
{
    if (async_is_done(future))
        return false;
    unsigned long flags = FUTURE_CANCELLED | (interrupt ? FUTURE_INTERRUPT : 0);
    unsigned long before = future_state(future);
    do {
        if (before & FUTURE_SETTLED)
            return false;
    } while (!atomic_compare_exchange_weak(&future->state, &before, before | flags));

    /* future_settle() supplies the failure, now that the flag is set. */
    if (before & FUTURE_FOLLOWS)
        *next = future_get_inner(future);
    else if (future->role != ROLE_CALL && !(before & FUTURE_CLAIMED))
        future_settle_now(future, NULL);
    else if (!call_withdraw(future, NULL) && interrupt)
        scope_wake_interrupted();
    return !(before & FUTURE_CANCELLED);
}

bool async_cancel(async_future *future, bool interrupt)
{
    async_future *next = NULL;
    bool cancelled = cancel_one(future, interrupt, &next);
    while (next) {
        async_future *inner = next;
        next = NULL;
        cancel_one(inner, interrupt, &next);
        async_release(inner);
    }
    return cancelled;
}

void follow_and_pass_cancels(async_future *outer, async_future *inner, const char *executor,
                             agenda *later)
{
    missed_cancel missed = future_follow(outer, inner, executor, later);
    if (missed.inner)
        async_cancel(missed.inner, missed.interrupt);
    async_release(missed.inner);
}
