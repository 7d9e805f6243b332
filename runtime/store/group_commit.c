#include "store/group_commit.h"

#include "base/list.h"
#include "base/text.h"
#include "os/lock.h"

#include <inttypes.h>

enum { OUTCOME_PATIENCE_MS = 20 };

static const store_error too_slow = {"the store was busy with earlier commits for too long"};

typedef struct {
    list_node node;
    store_work work;
    instant last_start, deadline; /* too near its deadline, a commit would only fail the others */
    store_error *why;
    latch gate;
    bool is_answered, is_committed;
} request;

static struct {
    lock lock;
    list waiting;
    bool has_leader;
    store_outcome *outcomes, **outcomes_end;
    instant outcomes_since;
    atomic_bool is_hurried;

    /* The leader's. */
    bool has_failed;
    store_error last_failure;
    instant gives_up_until;
} group = {.outcomes_end = &group.outcomes};

/* ---- Outcomes ---- */

/* Needs the group's lock. */
static void append_outcome(store_outcome *outcome)
{
    if (!group.outcomes)
        group.outcomes_since = clock_now();
    outcome->next = NULL;
    *group.outcomes_end = outcome;
    group.outcomes_end = &outcome->next;
}

void group_commit_add_outcome(store_outcome *outcome)
{
    lock_acquire(&group.lock);
    append_outcome(outcome);
    lock_release(&group.lock);
}

instant group_commit_outcomes_due(void)
{
    lock_acquire(&group.lock);
    instant due = group.outcomes ? clock_add(group.outcomes_since, OUTCOME_PATIENCE_MS) : NEVER;
    lock_release(&group.lock);
    return due;
}

/* Needs the group's lock. */
static store_outcome *take_outcomes(void)
{
    store_outcome *taken = group.outcomes;
    group.outcomes = NULL;
    group.outcomes_end = &group.outcomes;
    return taken;
}

/* Those of a commit that failed wait for the next. */
static void dispose_of_outcomes(store_outcome *outcome, bool is_committed)
{
    for (store_outcome *next; outcome; outcome = next) {
        next = outcome->next;
        if (is_committed)
            free(outcome);
        else
            append_outcome(outcome);
    }
}

/* Deletes the rows of some of them in one statement. Returns the first that it has not come to. */
static const store_outcome *write_finished(store_connection *store, const store_outcome *each)
{
    enum { LONGEST_ID = 24 };
    char ids[4096];
    text_buffer out = text_in_array(ids, sizeof ids);
    for (; each && out.length + LONGEST_ID < sizeof ids; each = each->next) {
        if (each->statement == SQL_FINISH)
            text_printf(&out, "%c%" PRId64, out.length > 0 ? ',' : '[', each->values[0].number);
    }
    text_add(&out, "]");
    if (out.length > 1)
        store_run(store, SQL_FINISH, VALUES(TEXT(ids), NUMBER(connection_process())));
    return each;
}

/* Returns whether they are news. */
static bool write_outcomes(store_connection *store, const store_outcome *outcomes)
{
    bool has_news = false;
    for (const store_outcome *rest = outcomes; rest;)
        rest = write_finished(store, rest);
    for (const store_outcome *each = outcomes; each; each = each->next) {
        if (each->statement != SQL_FINISH)
            store_run(store, each->statement, each->values);
        if (each->job != 0)
            store_run(store, SQL_END_JOB, VALUES(NUMBER(each->job)));
        has_news |= each->has_news;
    }
    return has_news;
}

/* ---- Commits ---- */

static request *request_at(list_node *node)
{
    return CONTAINER_OF(node, request, node);
}

/* Takes it off its list. A request is on its thread's stack, and gone once its gate opens. */
static void answer(list *served, request *each, const store_error *failure)
{
    list_remove(served, &each->node);
    each->is_answered = true;
    each->is_committed = !failure;
    if (failure)
        *each->why = *failure;
    latch_open(&each->gate);
}

/* Fails the requests that have no time left. Returns the earliest deadline of the others. */
static instant drop_late(list *served, instant now)
{
    instant deadline = NEVER;
    for (list_node *node = served->first, *next; node; node = next) {
        next = node->next;
        request *each = request_at(node);
        if (now > each->last_start || now < group.gives_up_until)
            answer(served, each, group.has_failed ? &group.last_failure : &too_slow);
        else
            deadline = clock_earlier(deadline, each->deadline);
    }
    return deadline;
}

static bool has_room_for_all(store_connection *store, const list *served, store_error *why)
{
    size_t size = 0;
    for (list_node *node = served->first; node; node = node->next)
        size += request_at(node)->work.call_size;
    return size == 0 || !store->driver->has_room || store->driver->has_room(store, size, why);
}

/* Fails the largest calls until the store has room for the rest, so that they fail nothing else. */
static void drop_too_large(store_connection *store, list *served)
{
    for (store_error why; served->first && !has_room_for_all(store, served, &why);) {
        request *largest = request_at(served->first);
        for (list_node *node = served->first; node; node = node->next) {
            if (request_at(node)->work.call_size > largest->work.call_size)
                largest = request_at(node);
        }
        answer(served, largest, &why);
    }
}

/* Returns whether that is news. */
static bool write_requests(store_connection *store, const list *served, bool stores_calls)
{
    bool has_news = false;
    for (list_node *node = served->first; node; node = node->next) {
        const store_work *work = &request_at(node)->work;
        if (work->write && (work->call_size > 0) == stores_calls) {
            work->write(store, work->context);
            has_news |= work->has_news;
        }
    }
    return has_news;
}

/* New calls may be large and lock nothing, so they come first: a process that is stopped while it
 * sends them holds up no other. */
static bool operate(store_connection *store, const list *served, const store_outcome *outcomes,
                    instant deadline)
{
    bool writes = outcomes != NULL;
    for (list_node *node = served->first; node; node = node->next)
        writes |= request_at(node)->work.write != NULL;
    long ms = (long)((deadline - spin_clock()) / MILLISECOND);
    store->driver->begin(store, writes, ms > 1 ? ms : 1, &group.last_failure);
    if (writes) {
        bool has_news = write_requests(store, served, true);
        has_news |= write_outcomes(store, outcomes);
        has_news |= write_requests(store, served, false);
        store->driver->commit(store, has_news);
    }
    for (list_node *node = served->first; node; node = node->next) {
        const store_work *work = &request_at(node)->work;
        if (work->read)
            work->read(store, work->context);
    }
    return store->driver->finish(store);
}

/* Answers them all, and returns whether the outcomes are committed. */
static bool serve(list *served, const store_outcome *outcomes)
{
    instant start = spin_clock(), deadline = drop_late(served, start);
    if (!served->first)
        return false;
    store_connection *store = connection_take(deadline, &group.last_failure);
    group.has_failed = !store;
    if (store) {
        drop_too_large(store, served);
        group.has_failed = !operate(store, served, outcomes, deadline);
        connection_give_back(group.has_failed);
    }
    if (group.has_failed && group.is_hurried && spin_clock() - start > (deadline - start) / 4)
        group.gives_up_until = spin_clock() + (deadline - start);
    while (served->first)
        answer(served, request_at(served->first), group.has_failed ? &group.last_failure : NULL);
    return !group.has_failed;
}

/* Takes over the group's lock. Calls take the outcomes along once those have had half their time.
 */
static void lead(void)
{
    list served = group.waiting;
    group.waiting = (list){0};
    bool takes_outcomes =
        group.outcomes && clock_add(group.outcomes_since, OUTCOME_PATIENCE_MS / 2) <= clock_now();
    for (list_node *node = served.first; node; node = node->next)
        takes_outcomes |= request_at(node)->work.call_size == 0;
    store_outcome *outcomes = takes_outcomes ? take_outcomes() : NULL;
    lock_release(&group.lock);

    bool is_committed = serve(&served, outcomes);

    lock_acquire(&group.lock);
    dispose_of_outcomes(outcomes, is_committed);
    group.has_leader = group.waiting.first != NULL;
    latch *successor =
        group.has_leader ? latch_open_quietly(&request_at(group.waiting.first)->gate) : NULL;
    lock_release(&group.lock);
    latch_wake(successor);
}

void group_commit_hurry(void)
{
    group.is_hurried = true;
}

static bool commit_in_turn(store_work work, store_error *why)
{
    long ms = connection_timeout_ms(why);
    if (ms == 0)
        return false;
    instant now = spin_clock();
    request own = {.work = work,
                   .last_start = clock_add(now, ms - ms / 10),
                   .deadline = clock_add(now, ms),
                   .why = why};
    lock_acquire(&group.lock);
    list_append(&group.waiting, &own.node);
    if (group.has_leader) {
        lock_release(&group.lock);
        latch_wait(&own.gate, NEVER);
        if (own.is_answered)
            return own.is_committed;
        lock_acquire(&group.lock);
    }
    group.has_leader = true;
    lead();
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): lead() has unlisted it */
    return own.is_committed;
}

/* Its place in the queue holds up the others as a lock would. */
bool group_commit(store_work work, store_error *why)
{
    locks_in_use++;
    bool is_committed = commit_in_turn(work, why);
    locks_in_use--;
    return is_committed;
}

void group_commit_fork(fork_stage stage)
{
    lock_fork(&group.lock, stage);
    if (stage == FORK_CHILD) {
        dispose_of_outcomes(take_outcomes(), true);
        group.waiting = (list){0};
        group.has_leader = false;
        group.is_hurried = false;
        group.gives_up_until = 0;
    }
}
