#include "call/deadlock.h"

#include "call/alarm.h"
#include "call/gate.h"
#include "call/wait_graph.h"
#include "executor/admit.h"
#include "executor/cancel.h"
#include "executor/follow.h"

typedef struct {
    wait_graph waits;
    instant long_ago;       /* a wait that began before this has lasted a while */
    agenda later;           /* for when the waiters are no longer frozen */
    async_future *stranded; /* a call for which the system has refused a thread */
} search;

static void give_verdict(waiter *sleeper, verdict given, async_future *call)
{
    sleeper->verdict = given;
    sleeper->call = call;
    if (sleeper->wake)
        latch_open(sleeper->wake);
    else
        progress_announce();
}

static bool is_wait_for(const vertex *each, wait_kind kind)
{
    return each->kind == VERTEX_WAIT && ((const waiter *)each->subject)->kind == kind;
}

static bool is_follower(const vertex *each)
{
    return each->kind == VERTEX_FUTURE && call_phase_of(each->subject) == PHASE_FOLLOWING;
}

/* ---- 1. True circles ---- */

/* The most telling place to fail is the wait for a call that its key or limit holds back. */
static int rank_as_victim(const vertex *each)
{
    if (is_wait_for(each, WAIT_FOR_FUTURE) && ((const waiter *)each->subject)->is_for_group)
        return 1;
    if (is_wait_for(each, WAIT_FOR_FUTURE))
        return each->out->to->kind & VERTEX_HELD ? 6 : 5;
    if (is_follower(each))
        return ((const async_future *)each->subject)->has_policy ? 4 : 3;
    return each->kind == VERTEX_WAIT ? 2 : 0;
}

/* Of two equal waits, the later one has closed the circle. */
static bool is_better_victim(const vertex *candidate, const vertex *best)
{
    int rank = rank_as_victim(candidate), best_rank = best ? rank_as_victim(best) : 0;
    if (rank != best_rank || candidate->kind != VERTEX_WAIT || !best)
        return rank > best_rank;
    return ((const waiter *)candidate->subject)->since > ((const waiter *)best->subject)->since;
}

static waiter *waiter_of(const vertex *victim)
{
    if (victim->kind == VERTEX_WAIT)
        return victim->subject;
    waiter *each = NULL;
    while ((each = waiters_next(each)) &&
           !(each->kind == WAIT_AS_FOLLOWER && each->future == victim->subject))
        continue;
    return each;
}

/* Permits change hands while the graph is built, so such a circle must show twice running. */
static void convict(search *self, const vertex *victim, unsigned long number)
{
    waiter *listed = waiter_of(victim);
    if (listed && listed->suspected_in != number - 1)
        listed->suspected_in = number;
    else if (listed && listed->kind != WAIT_AS_FOLLOWER)
        give_verdict(listed, VERDICT_CIRCLE, NULL);
    else
        follower_give_verdict(victim->subject, VERDICT_CIRCLE, &self->later);
}

static bool break_circles(search *self)
{
    static unsigned long number = 1; /* of this search */
    number++;
    if (!graph_find_stuck(&self->waits.graph, VERTEX_THREADS | VERTEX_ROOM | VERTEX_TURN, 0))
        return false;
    graph_find_cycles(&self->waits.graph, true);
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        if (each->is_on_cycle && is_better_victim(each, each->component->note))
            each->component->note = each;
    }
    /* One that also waits for another circle may be none once that is broken. */
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        for (const edge *out = each->out; out && each->is_stuck; out = out->next_out) {
            if (out->to->is_stuck && out->to->component != each->component)
                each->component->note = NULL;
        }
    }
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        if (each->note)
            convict(self, each->note, number);
    }
    return true;
}

/* ---- 2. Waits that are in their own way. A provider is THREADS or a TURN. ---- */

static bool run_on_thread_of(waiter *sleeper, const vertex *provider, async_future *call)
{
    if (sleeper->verdict != VERDICT_NONE ||
        (provider->kind == VERTEX_THREADS && !call_take_queued(call)))
        return false;
    give_verdict(sleeper, VERDICT_RUN, call);
    return true;
}

/* Returns a call that needs `provider`, and without which `wait` cannot end; or NULL. It passes
 * over what it has seen for the same provider, so that all waits together take one walk. */
static async_future *find_indispensable(vertex *wait, vertex *provider)
{
    wait->below = NULL;
    for (vertex *top = wait, *each; (each = top);) {
        top = each->below;
        for (const edge *out = each->out; out && !each->needs_any; out = out->next_out) {
            vertex *needed = out->to;
            if (needed == provider && each->kind != VERTEX_IDLENESS)
                return each->subject;
            if (needed->note != provider && needed != wait &&
                !(needed->kind & (VERTEX_THREADS | VERTEX_ROOM))) {
                needed->note = provider;
                needed->below = top;
                top = needed;
            }
        }
    }
    return NULL;
}

static bool free_waits_in_own_way(search *self)
{
    graph_find_cycles(&self->waits.graph, false);
    bool has_found = false;
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        bool is_provider = each->is_on_cycle && (each->kind & (VERTEX_THREADS | VERTEX_TURN));
        for (const edge *out = is_provider ? each->out : NULL; out; out = out->next_out) {
            async_future *call = find_indispensable(out->to, each);
            has_found |= call && run_on_thread_of(out->to->subject, each, call);
        }
    }
    if (has_found)
        return true;
    for (vertex *each = self->waits.graph.first; each; each = each->next)
        each->note = NULL;
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        if (each->is_on_cycle && is_wait_for(each, WAIT_FOR_ROOM) && !each->component->note) {
            each->component->note = each; /* one is enough */
            give_verdict(each->subject, VERDICT_OVERFILL, NULL);
            has_found = true;
        }
    }
    return has_found;
}

/* ---- 3. Executors whose threads all wait ---- */

static bool have_all_waited_long(const search *self, const vertex *provider)
{
    const edge *out = provider->out;
    while (out && ((const waiter *)out->to->subject)->since <= self->long_ago)
        out = out->next_out;
    return !out;
}

/* Returns the vertex that has needed it for longest, of those that are in a circle with it or,
 * after a while, that a task needs; or NULL. A wait for ROOM needs no thread: its call can pass. */
static const vertex *choose_dependent(const search *self, const vertex *provider)
{
    bool has_waited_long = have_all_waited_long(self, provider);
    const vertex *chosen = NULL;
    for (const edge *in = provider->in; in; in = in->next_in) {
        const vertex *each = in->from;
        if (each->component == provider->component || (has_waited_long && each->is_marked))
            chosen = each;
    }
    return chosen && chosen->kind != VERTEX_ROOM ? chosen : NULL;
}

/* IDLENESS needs no call in particular. Returns it with the runner's reference, or NULL. */
static async_future *take_call_for(const vertex *dependent, async_executor *executor)
{
    if (dependent->kind == NEEDS_THREAD)
        return call_take_queued(dependent->subject) ? dependent->subject : NULL;
    return executor_evict(executor, NULL);
}

static bool can_lend_thread(const vertex *provider)
{
    return provider->kind == VERTEX_THREADS &&
           ((const async_executor *)provider->subject)->kind->lend_thread;
}

static bool lend_spare_thread(search *self, const vertex *provider)
{
    const vertex *dependent = can_lend_thread(provider) ? choose_dependent(self, provider) : NULL;
    async_executor *executor = provider->subject;
    async_future *call = dependent ? take_call_for(dependent, executor) : NULL;
    if (call) {
        executor_lock(executor);
        self->stranded = executor->kind->lend_thread(executor, call) != 0 ? call : NULL;
        executor_unlock(executor);
    }
    return call != NULL;
}

/* Nothing in its circle needs such a call to run: it only keeps others from their limit. */
static bool is_only_in_the_way(const vertex *dependent)
{
    unsigned needed_by = 0;
    for (const edge *in = dependent->in; in; in = in->next_in) {
        if (in->from->component == dependent->component)
            needed_by |= in->from->kind;
    }
    return dependent->kind == NEEDS_THREAD && needed_by == NEEDS_SHARE;
}

static bool free_a_permit(search *self, const vertex *provider)
{
    for (const edge *in = provider->in; in && !can_lend_thread(provider); in = in->next_in) {
        if (is_only_in_the_way(in->from) && call_take_queued(in->from->subject)) {
            gate_give_way(in->from->subject, &self->later);
            return true;
        }
    }
    return false;
}

static bool run_on_top_of_waiter(search *self, const vertex *provider)
{
    const vertex *dependent = can_lend_thread(provider) ? NULL : choose_dependent(self, provider);
    if (!dependent)
        return false;
    waiter *sleeper = provider->out->to->subject;
    if (provider->kind == VERTEX_TURN)
        return run_on_thread_of(sleeper, provider, dependent->subject);
    if (sleeper->kind == WAIT_FOR_ROOM) { /* it can run no call */
        give_verdict(sleeper, VERDICT_PASS, NULL);
        return true;
    }
    async_future *call = take_call_for(dependent, provider->subject);
    if (call)
        give_verdict(sleeper, VERDICT_RUN, call);
    return call != NULL;
}

/* It does one thing at a time, since that may be enough for all. A call on top of a waiter comes
 * last, since it would close a circle if it waited for that one. */
static bool relieve_stall(search *self)
{
    static bool (*const remedies[])(search *, const vertex *) = {lend_spare_thread, free_a_permit,
                                                                 run_on_top_of_waiter};
    if (!graph_find_stuck(&self->waits.graph, 0, NEEDS_PROMISE | NEEDS_RESTART | VERTEX_SHUTDOWN))
        return false;
    graph_find_cycles(&self->waits.graph, true);
    for (size_t i = 0; i < LENGTH_OF(remedies); i++) {
        for (const vertex *each = self->waits.graph.first; each; each = each->next) {
            bool is_provider = each->kind & (VERTEX_THREADS | VERTEX_TURN);
            if (is_provider && each->is_stuck && remedies[i](self, each))
                return true;
        }
    }
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        if (each->is_stuck && is_wait_for(each, WAIT_FOR_ROOM) &&
            ((const waiter *)each->subject)->since <= self->long_ago) {
            give_verdict(each->subject, VERDICT_PASS, NULL);
            return true;
        }
    }
    return false;
}

/* ---- 4. Tasks that will outlast shutdown ---- */

static bool excuse_doomed(search *self)
{
    unsigned free = VERTEX_HELD | VERTEX_THREADS | VERTEX_ROOM | VERTEX_TURN;
    if (!graph_find_stuck(&self->waits.graph, free, VERTEX_SHUTDOWN | NEEDS_RESTART))
        return false;
    bool has_found = false;
    for (vertex *each = self->waits.graph.first; each; each = each->next) {
        waiter *listed = each->is_stuck && (each->kind == VERTEX_WAIT || is_follower(each))
                             ? waiter_of(each)
                             : NULL;
        if (!listed || listed->is_excused)
            continue;
        if (each->kind == VERTEX_WAIT)
            give_verdict(listed, VERDICT_EXCUSE, NULL);
        else
            follower_give_verdict(each->subject, VERDICT_EXCUSE, &self->later);
        has_found = true;
    }
    return has_found;
}

/* ---- The search ---- */

static search_result search_once(instant patience, size_t most_inputs, bool *is_partial)
{
    search self = {.long_ago = clock_now() - patience};
    agenda_begin(&self.later);
    waiters_freeze();
    bool has_found = wait_graph_build(&self.waits, most_inputs) &&
                     (break_circles(&self) || free_waits_in_own_way(&self) ||
                      relieve_stall(&self) || excuse_doomed(&self));
    waiters_thaw();
    *is_partial = self.waits.futures.has_left_out_inputs;
    if (self.stranded)
        call_refuse(self.stranded, call_failure(self.stranded, ASYNC_NO_MEMORY,
                                                "all threads wait, and no other can start", false));
    wait_graph_destroy(&self.waits);
    agenda_end(&self.later);
    return has_found ? FOUND_A_FAULT : self.waits.has_task ? FOUND_NOTHING : FOUND_NO_TASK;
}

/* What is stuck because of the first inputs of an async_all is stuck, whatever the others do. So a
 * batch in which each call needs a search does not have each look at the whole batch. */
search_result deadlock_search(instant patience)
{
    enum { FIRST_INPUTS = 32 };
    bool is_partial;
    search_result result = search_once(patience, FIRST_INPUTS, &is_partial);
    return result != FOUND_A_FAULT && is_partial ? search_once(patience, SIZE_MAX, &is_partial)
                                                 : result;
}

static void search_and_plan(timed_action *action)
{
    (void)action;
    instant start = clock_now();
    waiters_plan_search(deadlock_search(PROMISE_PATIENCE), start);
}

bool deadlock_start_search(void)
{
    timed_action *action = action_new(NULL, &timeout_pool, search_and_plan);
    if (action && executor_try_admit(action->call))
        return true;
    action_discard(action);
    return false;
}
