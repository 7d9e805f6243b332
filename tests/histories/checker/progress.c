/* What must happen in the end. The story waits for it, so a slow machine only takes longer. */
#include "histories/checker/checker.h"
#include "histories/checker/facts.h"

static moment last(event_kind kind)
{
    moment it = &known.events[known.event_count - 1];
    while (it > known.events && it->kind != kind)
        it--;
    return it;
}

static const char *describe(const call *it, const char *debt)
{
    static char text[128];
    snprintf(text, sizeof text, "%s %d %s", it->function->name[OLD], it->plan.id, debt);
    return text;
}

static bool is_runnable(const call *it)
{
    return can_run((release)last(AWAITING)->value, it->plan.function, it->maker->release);
}

static bool is_cancelled(const call *it)
{
    return it->cancelled != never && it->finished == never;
}

/* Whether it must leave the store, or die. */
static bool is_owed(const call *it)
{
    if (is_cancelled(it))
        return true;
    for (const call *member = known.calls;
         it->plan.after && member < known.calls + known.call_count; member++) {
        if (member->plan.batch == it->plan.after && member->offered != never && !is_owed(member))
            return false;
    }
    return is_runnable(it) && it->plan.delay_ms != NEXT_WEEK_MS;
}

const char *missing_run(void)
{
    learn_facts();
    EACH_CALL (it) {
        const run *latest = it->last_run;
        if (is_cancelled(it) && latest && latest->end == never && latest->process->killed == never)
            return describe(it, "is cancelled, and not interrupted");
        if (!is_owed(it) || it->doomed != never)
            continue;
        if (it->started == never && it->accepted != never && !cover_of(it))
            return describe(it, "neither runs nor is covered by an equal call");
        if (it->started != never && it->finished == never)
            return describe(it, "does not finish");
        if (it->revived && it->last_finished < it->revived)
            return describe(it, "was dead, and does not run after a retry by hand");
    }
    moment awaiting = last(AWAITING);
    for (int job = FIRST_JOB; job < FUNCTIONS; job++) {
        const run *latest = known.calls[job].last_run;
        if (awaiting->jobs & 1 << job && (!latest || latest->start < awaiting))
            return describe(&known.calls[job], "is a job that runs no more");
    }
    return NULL;
}

static bool is_seen_stranded(const call *it)
{
    for (moment seen = last(COUNTING); seen < known.events + known.event_count; seen++) {
        if (seen->kind == SEEN_STRANDED && seen->call.function == it->plan.function)
            return true;
    }
    return false;
}

const char *misplaced_row(void)
{
    learn_facts();
    EACH_CALL (it) {
        bool is_alive = it->seen && it->seen->kind == SEEN_ALIVE;
        bool is_waiting = it->accepted != never && it->started == never && it->doomed == never;
        if (is_alive && is_owed(it))
            return describe(it, "stays in the store");
        if (is_alive && !is_runnable(it) && !is_seen_stranded(it))
            return describe(it, "is stranded, and stats does not say so");
        if (!it->seen && is_waiting && !it->function->is_unique)
            return describe(it, "has left the store without a run");
    }
    return NULL;
}

/* A bit for each state that it can end in, and one more if it may not count at all. */
static int possible_ends(const call *it)
{
    bool may_be_absent = it->started == never && (it->accepted == never || it->function->is_unique);
    bool may_be_dead = it->finished != never && (it->succeeded == never || it->is_repeated);
    return !is_owed(it) << PENDING | (it->succeeded != never) << DONE | may_be_dead << DEAD |
           (it->doomed != never) << CALLED_OFF | may_be_absent << STATES;
}

static bool is_exact(moment tally)
{
    for (int state = 0; state < STATES; state++) {
        int least = 0, most = 0;
        EACH_CALL (it) {
            int ends =
                it->plan.batch == tally->value && it->offered != never ? possible_ends(it) : 0;
            least += ends == 1 << state;
            most += ends >> state & 1;
        }
        if (tally->counts[state] < least || tally->counts[state] > most)
            return false;
    }
    return true;
}

const char *miscounted_batch(void)
{
    static char text[64];
    learn_facts();
    for (moment it = last(TALLIED); it > known.events; it--) {
        if (it->kind == TALLIED && !is_exact(it)) {
            snprintf(text, sizeof text, "#%td miscounts its batch", it - known.events);
            return text;
        }
        if (it->kind == TALLIED && it->value == 1) /* the story counts from the first */
            break;
    }
    return NULL;
}
