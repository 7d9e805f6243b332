#include "histories/service/service.h"

#include <stdatomic.h>
#include <sys/stat.h>

enum { JOB_WORK_MS = 15, CHILD_WORK_MS = 10, RUNS_PER_JOB_FAILURE = 3 };

static event_kind work(plan call)
{
    static atomic_bool has_snoozed[MAX_CALLS];
    bool is_to_fail = async_attempt() <= call.failures;

    if (functions[call.function].timeout_ms)
        return async_sleep(is_to_fail ? NEXT_WEEK_MS : call.work_ms) ? TIMED_OUT : SUCCEEDED;
    async_sleep(call.work_ms);
    if (call.snooze_ms && !atomic_exchange(&has_snoozed[call.id], true))
        return SNOOZED;
    return is_to_fail ? FAILED : SUCCEEDED;
}

/* A body may run again, in any process, and only the run that creates the folder makes the call. */
static void add_child(event run)
{
    char mark[24];
    snprintf(mark, sizeof mark, "child-%d", run.call.child);
    if (mkdir(mark, 0700) != 0)
        return;
    run.kind = MADE;
    run.call = (plan){run.call.child, run.call.function, run.call.key, .work_ms = CHILD_WORK_MS,
                      .batch = run.call.batch};
    record(run);
    make_call(run);
}

void perform(int which, plan call)
{
    static atomic_int runs;
    call.function = which;
    event run = {.kind = STARTED, .process = this_process, .run = ++runs, .call = call};
    run.value = async_attempt();
    record(run);
    event_kind end = work(call);
    if (call.child)
        add_child(run);
    run.kind = end;
    record(run);

    if (run.kind == SNOOZED)
        async_snooze(call.snooze_ms);
    else if (run.kind == FAILED)
        async_fail(1, "as planned");
}

void perform_job(int job)
{
    static atomic_int runs[FUNCTIONS];
    bool is_to_fail = ++runs[job] % RUNS_PER_JOB_FAILURE == 0;
    perform(job, (plan){.id = job, .work_ms = JOB_WORK_MS, .failures = is_to_fail});
}
