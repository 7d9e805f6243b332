/* A task that waits without a limit does more than sleep, since it occupies a thread that the
 * result may need. It looks through the blockers that it cannot go on without, and runs those that
 * are queued for its own thread. That is the quick way: call/deadlock.c finds what it misses. */
#include "call/wait.h"

#include "call/blockers.h"
#include "call/roster.h"
#include "executor/cancel.h"
#include "executor/pick.h"
#include "executor/worker.h"
#include "future/body.h"
#include "future/describe.h"

#include <sched.h>

static THREAD_LOCAL spinner patience;

/* ---- Running a call here ---- */

bool wait_run_if_queued(async_future *call)
{
    if (call_phase_of(call) != PHASE_QUEUED)
        return false;
    bool is_taken = worker_take_back(call);
    async_executor *executor = is_taken ? NULL : executor_retain_for(call);
    if (executor) {
        is_taken = executor->kind->may_help && executor->kind->may_help(executor) &&
                   call_take_queued(call);
        executor_release(executor);
    }
    if (is_taken)
        call_run_for_waiter(call);
    return is_taken;
}

/* ---- Looking through the blockers ---- */

/* It is kept from one look to the next, since to start from the top each time would be quadratic.
 * A future is in only one waiter's `seen`, which is also how a look gets out of a circle. */
typedef struct {
    future_stack unseen;
    future_stack seen;     /* and marked FUTURE_EXPLORED; each comes after the one that it blocks */
    call_phase last_phase; /* of the last of those, when it was seen */
} exploration;

static void explore(exploration *view, async_future *future)
{
    if (future_mark(future, FUTURE_EXPLORED) & FUTURE_EXPLORED)
        return;
    if (!future_stack_push(&view->seen, future)) {
        future_unmark(future, FUTURE_EXPLORED);
        return;
    }
    view->last_phase = call_phase_of(future);
    future_stack *unseen = &view->unseen;
    size_t first = unseen->count;
    need found = blockers_of(future, unseen, SIZE_MAX);
    if (found == NEEDS_SHARE || found == NEEDS_ANY)
        future_stack_cut(unseen, first); /* it can go on without any one of them */
    for (size_t low = first, high = unseen->count; low + 1 < high; low++, high--) {
        async_future *earlier = unseen->items[low]; /* so that they are taken in their order */
        unseen->items[low] = unseen->items[high - 1];
        unseen->items[high - 1] = earlier;
    }
}

/* Returns a reference to the last future that was seen and has not ended, or else to `top`. */
static async_future *back_up(exploration *view, async_future *top)
{
    while (view->seen.count > 0) {
        async_future *last = view->seen.items[--view->seen.count];
        future_unmark(last, FUTURE_EXPLORED);
        if (!async_is_done(last))
            return last;
        async_release(last);
    }
    return async_retain(top);
}

/* Returns true once it has run a call, and false once it has seen all that there is. */
static bool find_and_run(exploration *view, async_future *top)
{
    future_stack *unseen = &view->unseen;
    async_future *next = unseen->count > 0 ? unseen->items[--unseen->count] : back_up(view, top);
    for (;; next = unseen->items[--unseen->count]) {
        bool has_run = !async_is_done(next) && wait_run_if_queued(next);
        if (!async_is_done(next) && has_run) /* it may follow a future now */
            future_stack_push(unseen, next);
        else if (!async_is_done(next))
            explore(view, next);
        async_release(next);
        if (has_run || unseen->count == 0)
            return has_run;
    }
}

static void end_exploration(exploration *view)
{
    for (size_t i = 0; i < view->seen.count; i++)
        future_unmark(view->seen.items[i], FUTURE_EXPLORED);
    future_stack_destroy(&view->seen);
    future_stack_destroy(&view->unseen);
}

/* ---- Helping a call that another worker has stolen ---- */

/* Returns whether it is a plain call on this worker's pool, of the kind that divides its work. */
static bool may_help_within(const async_future *running)
{
    return running->grouping != NOT_GROUPED && call_phase_of(running) == PHASE_RUNNING &&
           !running->has_policy && !running->function->returns_future &&
           context_deque_in(running->executor);
}

/* Runs a member of a group that `running` has open. Any other might want the waiter's lock. */
static bool run_one_within(const async_future *running)
{
    async_future *call = context_has_stack_left(current_context)
                             ? pick_member(current_context, HINT(running->body))
                             : NULL;
    if (call)
        call_run_here(call);
    return call != NULL;
}

/* ---- Sleeping ---- */

/* No body runs behind a promise, so no shared memory is in use when such a wait ends early. */
static bool is_interruptible(const waiter *self)
{
    return self->is_for_group
               ? self->is_interruptible
               : self->future->role == ROLE_PROMISE && call_phase_of(self->future) == PHASE_PENDING;
}

static bool is_over(const waiter *self)
{
    return self->is_for_group ? member_has_ended(self->future) : async_is_done(self->future);
}

/* Polls for a moment. Returns true if the future is done, or this has run a call within it. */
static bool poll_briefly(const async_future *future, bool may_help)
{
    enum { POLLS_PER_LOOK = 16 }; /* each look slows the other worker; a new call takes two */
    spin_begin(&patience);
    for (unsigned polls = 0; !(future_flags(future) & FUTURE_DONE); polls++) {
        if (may_help && polls % POLLS_PER_LOOK == 0 && run_one_within(future)) {
            patience.pointless = false;
            return true;
        }
        if (!(may_help && polls < POLLS_PER_LOOK) && !spin_again(&patience))
            return false;
    }
    return true;
}

/* Sleeps until the future ends, or the search has a verdict; or until `blocker`, unless that is
 * NULL, has ended, left that phase or begun a group. */
static void sleep_on(waiter *self, async_future *blocker, call_phase phase, instant deadline)
{
    latch wake = {0};
    watcher on_future = {.outlasts_outcome = self->is_overdue, .sleeper = &wake};
    watcher on_blocker = {.sleeper = &wake};
    if (blocker || self->is_overdue)
        future_mark(blocker ? blocker : self->future, FUTURE_HAS_HELPER);
    bool is_unchanged =
        watch_add(self->future, &on_future) && !is_over(self) &&
        (!blocker || (watch_add(blocker, &on_blocker) && call_phase_of(blocker) == phase &&
                      (deadline != NEVER || !may_help_within(blocker))));
    self->wake = &wake;
    self->is_interruptible = is_interruptible(self);
    if (is_unchanged) {
        waiter_sleep(self, deadline);
        spin_after_sleep(&patience, &wake);
    }
    watch_remove(self->future, &on_future);
    if (blocker)
        watch_remove(blocker, &on_blocker);
    self->wake = NULL;
}

static void help_or_sleep(waiter *self, exploration *view, instant *idle_since)
{
    if (find_and_run(view, self->future))
        return;
    async_future *blocker = view->seen.count > 0 ? view->seen.items[view->seen.count - 1] : NULL;
    bool may_help = blocker && may_help_within(blocker);
    if (poll_briefly(blocker ? blocker : self->future, may_help)) {
        *idle_since = 0;
        return;
    }
    /* Nobody tells a waiter of new calls within that one. It looks less and less often. */
    instant now = may_help ? clock_now() : 0;
    *idle_since = *idle_since != 0 ? *idle_since : now;
    sleep_on(self, blocker, view->last_phase,
             may_help ? now + 100 * MICROSECOND + (now - *idle_since) / 4 : NEVER);
}

/* ---- The waits ---- */

RARE static async_status report_circle(const async_future *awaited)
{
    report_failure(describe_briefly(
        awaited, ASYNC_INVALID,
        "a wait for it would never end: it needs the waiting call to end first", false));
    return ASYNC_INVALID;
}

/* Returns ASYNC_OK once the future is done, whatever its outcome. */
__attribute__((noinline)) static async_status wait_until_done(waiter self, long ms)
{
    async_future *future = self.future;
    instant deadline = clock_after(ms), idle_since = 0;
    exploration view = {0};
    async_status status = ASYNC_OK;
    while (status == ASYNC_OK &&
           (scope_pass_on_interrupts(), agendas_catch_up(), !is_over(&self))) {
        self.is_overdue = self.is_for_group && async_is_done(future);
        /* A wait behind a deadline has a limit too, which running a call here would break. */
        self.is_task = deadline == NEVER && (self.is_overdue || !future_ends_by_itself(future)) &&
                       thread_is_in_task();
        self.verdict = VERDICT_NONE;
        if (deadline != NEVER && deadline <= clock_now())
            status = ASYNC_TIMEOUT;
        else if (is_interruptible(&self) && async_interrupted())
            status = ASYNC_INTERRUPTED;
        else if (self.is_task && !self.is_overdue)
            help_or_sleep(&self, &view, &idle_since);
        else if (self.is_overdue || !poll_briefly(future, false))
            sleep_on(&self, NULL, PHASE_MOVING, deadline);
        if (self.verdict == VERDICT_CIRCLE)
            status = report_circle(future);
        worker_obey(&self);
    }
    end_exploration(&view);
    if (unlikely(records_are_watched)) /* its runner lets go, so that a release is the last */
        sched_yield();
    return status;
}

static ALWAYS_INLINE async_status wait_for(async_future *future, long ms)
{
    tools_check(future);
    unsigned long flags = future_flags(future);
    if (!(flags & FUTURE_DONE)) {
        if (ms == ASYNC_FOREVER && !(flags & FUTURE_HAS_DEADLINE) && !future_is_inherited(future) &&
            worker_take_back(future))
            call_run_for_waiter(future);
        async_status waited =
            future_flags(future) & FUTURE_DONE
                ? ASYNC_OK
                : wait_until_done((waiter){WAIT_FOR_FUTURE, .future = future}, ms);
        if (waited != ASYNC_OK)
            return waited;
    }
    return future_failure(future) ? async_error_of(future)->status : ASYNC_OK;
}

async_status wait_for_outcome(async_future *future)
{
    return wait_until_done((waiter){WAIT_FOR_FUTURE, .future = future}, ASYNC_FOREVER);
}

async_status wait_for_member(async_future *member, bool heeds_interrupt)
{
    return wait_until_done((waiter){WAIT_FOR_FUTURE, .future = member, .is_for_group = true,
                                    .is_interruptible = heeds_interrupt},
                           ASYNC_FOREVER);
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
