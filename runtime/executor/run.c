#include "executor/run.h"

#include "executor/decoration.h"
#include "executor/follow.h"

#include <string.h>

/* ---- Starting ---- */

/* Returns true if the body is to run; else it has ended the attempt. A call can be called off or
 * shut down between leaving the queue and starting. */
__attribute__((noinline)) static bool start_with_care(async_future *call)
{
    call_policy *policy = call_policy_of(call);
    /* A write, so that async_withdraw() either sees this or shows here. */
    if ((future_mark(call, FUTURE_STARTED) & FUTURE_CALLED_OFF) || call_is_stopped(call)) {
        call_shut_out(call);
        return false;
    }
    failure *why = policy && policy->steps->starting ? policy->steps->starting(policy) : NULL;
    if (why)
        call_refuse(call, why);
    else if (policy)
        policy->has_run = true;
    return !why;
}

/* Each thread takes them in blocks, so that no call pays for a shared counter. */
static inline body_id new_body_id(void)
{
    enum { BLOCK = 1 << 10 };
    static _Atomic body_id next_block;
    static THREAD_LOCAL body_id last = BLOCK - 1;
    if (unlikely(++last % BLOCK == 0))
        last = atomic_fetch_add_explicit(&next_block, BLOCK, memory_order_relaxed) + 1;
    return last;
}

body_ids body_new_ids(void)
{
    body_id id = new_body_id();
    return (body_ids){id, id};
}

/* A call that outlives a fatal exit() takes its maker's id, so that its own calls are spared too.
 */
static inline void begin_body(async_future *call)
{
    body_id maker = HINT(call->maker);
    current_body.id = unlikely(call_is_spared(call)) ? maker : new_body_id();
    if (HINT(call->grouping) != GROUPED_BY_MAKER || maker != current_body.family || maker == 0)
        current_body.family = current_body.id;
    SET_HINT(call->body, current_body.family);
    call_set_phase(call, PHASE_RUNNING);
    if (unlikely(is_simulated()) && !call->function->is_runtimes)
        simulation.bodies++;
}

/* ---- The body ---- */

/* Returns the failure of a body that has failed or was interrupted. */
RARE static failure *judge(async_future *call, scope *ended)
{
    failure *outcome = ended->failure;
    unsigned long flags = future_flags(call);
    if (ended->saw_interrupt && (flags & FUTURE_TIMED_OUT) && !(outcome && outcome->is_permanent)) {
        failure_release(outcome);
        outcome = call_timed_out(call);
    } else if (!outcome) {
        outcome = call_failure(call, ASYNC_INTERRUPTED, "stopped early by shutdown", halt.is_on);
    }
    /* Nobody can read it, and the handler is better off while the decoration is installed. */
    if (future_is_private(flags) && !(flags & FUTURE_CALLED_OFF) && !call->has_policy &&
        !outcome->expected) {
        report_error(&outcome->error);
        future_mark(call, FUTURE_OBSERVED);
    }
    return outcome;
}

static ALWAYS_INLINE failure *run_body(async_future *call)
{
    async_executor *executor = call->executor;
    scope own = {.call = call};
    if (likely(executor))
        own.executor = executor->name;
    if (likely(!call_is_spared(call)))
        own.stopping = executor ? &executor->state.stopping : &halt.is_on;
    if (unlikely(call->decorated))
        decoration_install(call);
    scope_enter(&own);
    call->function->run(call_frame(call));
    call->has_result = true;
    failure *outcome = unlikely(scope_leave(&own) || own.saw_interrupt) ? judge(call, &own) : NULL;
    if (unlikely(call->decorated))
        decoration_restore(call, outcome);
    return outcome;
}

static inline void note_arguments_used(async_future *call)
{
    bool needs_release = call->function->release || call->decorated;
    call->arguments = needs_release ? ARGUMENTS_USED : ARGUMENTS_NONE;
    const call_policy *policy = call_policy_of(call);
    if (unlikely(needs_release) && !(policy && policy->may_run_again))
        call_drop_arguments(call);
}

typedef struct {
    const async_abi_function *function;
    const void *origin;
    stamp since;
} activity;

/* For a dump to read. Returns what it showed before, since calls can run inside each other. */
static inline activity show_activity(worker_context *own, activity now)
{
    activity before = {HINT(own->running), HINT(own->running_origin), HINT(own->running_since)};
    SET_HINT(own->running_origin, now.origin);
    SET_HINT(own->running_since, now.since);
    SET_HINT(own->running, now.function);
    return before;
}

/* ---- Ending ---- */

__attribute__((noinline)) static void end_with_future(async_future *call, failure *outcome,
                                                      agenda *later)
{
    async_future *inner;
    memcpy(&inner, (char *)call_frame(call) + call->function->result.offset,
           sizeof(async_future *));
    /* A call that is cancelled ends as such, but only once the inner one has. */
    if (outcome && !(inner && (future_flags(call) & FUTURE_CANCELLED))) {
        future_set_inner(call, inner); /* so that its result is dropped */
        call_end_attempt(call, outcome, later);
        return;
    }
    failure_release(outcome);
    future_follow(call, inner, call->executor ? call->executor->name : NULL, later);
}

/* While a worker runs callbacks, a new call is better off on a new thread than behind them. */
static inline bool keeps_place_for_callbacks(const async_future *call, const failure *outcome)
{
    return call->has_place && unlikely(HINT(call->executor->state.can_grow)) &&
           ((future_flags(call) & FUTURE_HAS_WORK) || (outcome && call->has_policy));
}

static ALWAYS_INLINE void end_run(async_future *call, failure *outcome)
{
    async_executor *executor = call->executor;
    call_count(call, outcome && !outcome->is_snooze ? COUNT_FAILED : COUNT_COMPLETED);
    bool keeps_place = keeps_place_for_callbacks(call, outcome);
    if (keeps_place)
        call->has_place = false;
    else
        room_return(call); /* before any waiter wakes, who may want to make the next call */

    agenda later;
    agenda_begin(&later);
    if (unlikely(call->function->returns_future))
        end_with_future(call, outcome, &later);
    else
        call_end_attempt(call, outcome, &later);
    agenda_end(&later);
    if (keeps_place && !current_context->excused)
        room_free_place(executor);
}

/* `own` is NULL if the call has no executor. Sets `*in_body` to the call while its body runs. */
static ALWAYS_INLINE void run_and_end(async_future *call, worker_context *own,
                                      async_future *volatile *in_body)
{
    if (unlikely(call->is_weighed))
        room_return_bytes(call);
    bool needs_care = call->has_policy || call_is_called_off(call) || call_is_stopped(call);
    if (unlikely(needs_care) && !start_with_care(call))
        return;
    begin_body(call);

    activity outer = {0};
    if (likely(own))
        outer = show_activity(
            own, (activity){call->function, *call_origin(call), stamp_take(&own->stamps)});
    *in_body = call;
    failure *outcome = run_body(call);
    *in_body = NULL;
    note_arguments_used(call);
    if (likely(own))
        show_activity(own, outer);
    end_run(call, outcome);
}

void call_run(async_future *call)
{
    run_and_end(call, current_context, &current_context->call);
}

void call_abandon(async_future *call)
{
    /* A body that calls exit() while another does so ends its thread, and that is no news. */
    bool is_exiting = current_context && current_context->excused;
    failure *outcome =
        call_failure(call, ASYNC_FAILED, "its thread ended in the middle of it", is_exiting);
    if (call->decorated)
        decoration_restore(call, outcome);
    note_arguments_used(call);
    call_abort(call, outcome, COUNT_FAILED);
}

/* ---- On a borrowed thread ---- */

/* What to put right if a body ends the thread. */
typedef struct {
    async_future *volatile call;
    scope *scope;
    agenda *agenda;
    worker_context *context;
} borrowed_thread;

static void give_up_borrowed_thread(void *argument)
{
    const borrowed_thread *borrowed = argument;
    current_scope = borrowed->scope;
    current_agenda = borrowed->agenda;
    current_context = borrowed->context;
    if (borrowed->call)
        call_abandon(borrowed->call);
    agendas_finish();
    current_agenda = NULL;
    /* These lie in frames that the thread is about to leave. */
    for (worker_context *each = current_context; each && each->role == CONTEXT_GUEST;
         each = each->outer) {
        if (list_is_linked(&each->node)) {
            current_context = each;
            context_end_guest(each);
        }
    }
}

/* Apart from the next, so that the jump buffer does not cost it its registers. */
__attribute__((noinline)) static void run_borrowed(async_future *call, borrowed_thread *borrowed)
{
    run_and_end(call, call->executor ? current_context : NULL, &borrowed->call);
}

__attribute__((noinline)) static void borrow_thread(async_future *call)
{
    borrowed_thread borrowed = {NULL, current_scope, current_agenda, current_context};
    pthread_cleanup_push(give_up_borrowed_thread, &borrowed);
    run_borrowed(call, &borrowed);
    pthread_cleanup_pop(0);
}

void call_run_here(async_future *call)
{
    async_executor *executor = call->executor;
    body_ids outer_body = current_body;
    worker_context guest;
    bool is_guest = executor && !(current_context && current_context->executor == executor &&
                                  !current_context->excused);
    if (unlikely(is_guest)) {
        executor_lock(executor);
        context_begin_guest(&guest, executor);
        executor_unlock(executor);
    }
    room_return(call);
    borrow_thread(call);
    if (unlikely(is_guest))
        context_end_guest(&guest);
    current_body = outer_body;
}

void call_run_for_waiter(async_future *call)
{
    if (likely(context_has_stack_left(current_context)))
        call_run_here(call);
    else
        call_refuse(call,
                    call_failure(call, ASYNC_NO_MEMORY,
                                 "the calls that wait for it have used up the 'stack'", false));
}
