/* The log, arranged by process, call and run. A moment is a pointer to its event, so `<` means
 * "before". What has not happened is at `never`, after all else. */
#ifndef TESTS_HISTORIES_FACTS_H
#define TESTS_HISTORIES_FACTS_H

#include "histories/log/log.h"

typedef const event *moment;

typedef struct process {
    release release;
    int jobs;
    moment serving, leaving, killed, exited;
    moment transaction; /* the beginning of the one that is open, or NULL */
} process;

/* All the runs of a job count as runs of one call. */
typedef struct call {
    plan plan;
    const function *function;
    const process *maker;
    moment transaction;
    moment made, offered, accepted;   /* in a transaction, the last two enclose the commit */
    moment started, failed, finished; /* each for the first time */
    moment last_finished, revived;    /* revived: by hand, when it was known to be dead */
    moment succeeded;
    moment doomed,
        cancelled; /* from when it may be cancelled; and by when it is, unless it has ended */
    moment seen;   /* in the last list of the store, or NULL */
    const struct run *last_run;
    bool is_repeated; /* a run did not follow from the one before */
} call;

typedef struct run {
    const call *call;
    const process *process;
    moment start, end;
    const struct run *previous; /* of its call */
    bool is_repeat;
} run;

typedef struct facts {
    event events[MAX_EVENTS + 1];
    process processes[MAX_PROCESSES];
    call calls[MAX_CALLS];
    run runs[MAX_EVENTS];
    moment cancelling; /* that is under way, or NULL */
    int event_count, process_count, call_count, run_count;
} facts;

extern facts known;
extern moment const never;

/* NOLINTBEGIN(bugprone-macro-parentheses): `it` is a name to declare */
#define EACH(type, it, array, from, count)                                                         \
    for (const type *it = known.array + (from); it < known.array + known.count; it++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define EACH_EVENT(it) EACH(event, it, events, 0, event_count)
#define EACH_PROCESS(it) EACH(process, it, processes, 1, process_count)
#define EACH_CALL(it) EACH(call, it, calls, FUNCTIONS, call_count)
#define EACH_RUN(it) EACH(run, it, runs, 0, run_count)

void learn_facts(void);

bool is_job(const call *it);
bool is_failure(moment end);

/** Whether `later` came less than `ms` after `earlier`, beyond what rounding explains. */
bool is_within(moment earlier, long long ms, moment later);

/** Whether the lease on the run's call can have been lost by then. */
bool may_be_lost(const run *it, moment then);

/** The end of the last retry by hand that can have touched the call between the two, or NULL. */
moment retry_between(const call *it, moment from, moment to);

/** Whether it waits for a time or a batch, and so joins its line at a moment that no log shows. */
bool is_deferred(const call *it);

bool are_equal(const call *a, const call *b);
bool share_line(const call *a, const call *b);

/** Whether `a` was surely ready to run before `b` can have been. */
bool precedes(const call *a, const call *b);

/** Whether `member` is in the batch that `step` comes after, and surely was in time to hold it. */
bool holds_back(const call *member, const call *step);

/** The moment before which a member that holds the call back was surely pending or running. */
moment unblocked(const call *step);

/** The first run of an equal call that does the work of this one, or NULL. */
const run *cover_of(const call *it);

#endif
