#include "schedule/scheduler.h"

#include "config/environment.h"
#include "executor/declared.h"
#include "future/report.h"
#include "schedule/job.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    lock lock;
    async_abi_job *first, **end;
    async_abi_job **unstarted; /* leads to the first that no start has seen */
    bool started;
    pid_t forking, parent; /* the process in fork(); and the one that the jobs are inherited from */
    atomic_bool has_lost_a_job; /* for lack of memory, which no later start can make good */
    char waiting[64];           /* a job made at run time before any start, to be told at exit */
} scheduler = {.end = &scheduler.first, .unstarted = &scheduler.first};

/* ---- Annotated jobs ---- */

static bool read_timing(const async_abi_job *job, timing *when, problem *why)
{
    *when = timing_unset();
    for (size_t i = 0; i < job->setting_count; i++) {
        if (!timing_apply(when, job->settings[i].key, job->settings[i].value, why))
            return false;
    }
    return true;
}

static bool is_disabled(const async_abi_job *job)
{
    timing when;
    if (!read_timing(job, &when, &(problem){0}))
        return false;
    failure_release(environment_apply_to_job(job->name, &when));
    return timing_is_disabled(&when);
}

void async_abi_add_job(async_abi_job *job)
{
    lock_acquire(&scheduler.lock);
    if (!job->next && scheduler.end != &job->next) {
        *scheduler.end = job;
        scheduler.end = &job->next;
        scheduler.parent = 0;
    }
    lock_release(&scheduler.lock);
}

static async_abi_job *take_unstarted(void)
{
    lock_acquire(&scheduler.lock);
    async_abi_job *job = *scheduler.unstarted;
    if (job) {
        scheduler.unstarted = &job->next;
    } else {
        scheduler.started = true;
        scheduler.waiting[0] = '\0';
    }
    lock_release(&scheduler.lock);
    return job;
}

static void run_declared(void *declaration)
{
    const async_abi_job *job = declaration;
    job->run();
}

static async_status create_declared(async_abi_job *job)
{
    job_spec spec = {.name = job->name,
                     .task = run_declared,
                     .context = job,
                     .is_async = job->is_async,
                     .stored = job->stored};
    problem bad;
    if (!read_timing(job, &spec.when, &bad))
        return report_problem(ASYNC_INVALID, NULL, "job '%s': %s", job->name, bad.text);
    failure *why = NULL;
    if (job->executor && !(spec.executor = declared_resolve(job->executor, &why))) {
        async_status status = why->error.status;
        report_failure(why);
        return status;
    }
    async_future *future = job_create(spec);
    /* A refusal is born done, and releasing it unread reports it. */
    const failure *outcome = async_is_done(future) ? future->failure : NULL;
    bool has_failed = outcome && (future->role == ROLE_VALUE || outcome == &failure_no_memory);
    async_status status = has_failed ? outcome->error.status : ASYNC_OK;
    async_release(future);
    return status;
}

/* Keeps the first error in `*first`. */
static void note_status(async_status status, async_status *first)
{
    if (status == ASYNC_NO_MEMORY)
        scheduler.has_lost_a_job = true;
    if (*first == ASYNC_OK)
        *first = status;
}

async_status scheduler_prepare(void)
{
    async_status first =
        scheduler.has_lost_a_job
            ? report_problem(ASYNC_NO_MEMORY, NULL, "an earlier start could not set up every job")
            : ASYNC_OK;
    for (async_abi_job *job; (job = take_unstarted());)
        note_status(create_declared(job), &first);
    return first;
}

async_status scheduler_start(void)
{
    async_status status = ASYNC_OK;
    note_status(jobs_start(), &status);
    return status;
}

/* ---- Jobs made at run time ---- */

static long given(long ms)
{
    return ms != 0 ? ms : TIMING_UNSET;
}

async_future *async_schedule_sized(const char *name, const async_timing *when, size_t size,
                                   void (*task)(void *context), void *context)
{
    async_timing asked = {0};
    memcpy(&asked, when, size < sizeof asked ? size : sizeof asked);
    if (asked.fixed_rate < 0 || asked.fixed_delay < 0 || asked.initial_delay < 0)
        return value_failed(failure_new(ASYNC_INVALID, "job '%s': a duration is negative", name));

    bool repeats = asked.fixed_rate || asked.fixed_delay || asked.cron;
    lock_acquire(&scheduler.lock);
    if (!scheduler.started) {
        snprintf(scheduler.waiting, sizeof scheduler.waiting, "%s", name);
        scheduler.parent = 0;
    }
    lock_release(&scheduler.lock);
    return job_create((job_spec){name,
                                 {given(asked.fixed_rate), given(asked.fixed_delay),
                                  repeats ? given(asked.initial_delay) : asked.initial_delay,
                                  asked.cron, asked.zone, false},
                                 asked.executor,
                                 task,
                                 context,
                                 false,
                                 NULL});
}

/* ---- The process ---- */

void scheduler_report_unstarted(void)
{
    char name[sizeof scheduler.waiting];
    lock_acquire(&scheduler.lock);
    memcpy(name, scheduler.waiting, sizeof name);
    for (const async_abi_job *job = *scheduler.unstarted; job && !name[0]; job = job->next) {
        if (!is_disabled(job))
            snprintf(name, sizeof name, "%s", job->name);
    }
    lock_release(&scheduler.lock);
    /* A child whose parent is still there is no daemon, and has no business starting them. */
    if (name[0] != '\0' && (scheduler.parent == 0 || scheduler.parent != getppid()))
        report_problem(ASYNC_INVALID, NULL,
                       "jobs such as '%s' never ran, because async_start() was not called", name);
}

void scheduler_fork(fork_stage stage)
{
    lock_fork(&scheduler.lock, stage);
    jobs_fork(stage);
    if (stage == FORK_PREPARE)
        scheduler.forking = getpid();
    if (stage != FORK_CHILD)
        return;
    scheduler.unstarted = &scheduler.first;
    scheduler.waiting[0] = '\0';
    scheduler.parent = scheduler.forking;
}
