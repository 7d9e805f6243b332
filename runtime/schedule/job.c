#include "schedule/job.h"

#include "base/text.h"
#include "call/builder.h"
#include "call/policy.h"
#include "config/environment.h"
#include "executor/admit.h"
#include "executor/declared.h"
#include "executor/decoration.h"
#include "future/describe.h"
#include "os/wall_clock.h"
#include "schedule/trigger.h"
#include "store/firing.h"
#include "store/poller.h"

#include <string.h>

/* A job is one call, held between its runs. This is its frame. */
typedef struct {
    async_abi_function function; /* its own, so that errors carry the job's name */
    call_policy *policy;
    trigger trigger;
    bool has_run_left;
    durable_job
        *durable; /* or NULL. Its runs are stored calls, and this one only tells the time. */
    void (*task)(void *context);
    void *context;

    list_node node; /* these two are under the lock of `jobs` */
    async_job_stats stats;

    char name[];
} job;

/* Threads beyond the first leave as soon as they are idle, so that nothing wakes between runs. */
static const async_abi_setting pool_settings[] = {
    {"core", "1"}, {"max", "unbounded"}, {"queue", "0"}, {"keep_alive", "0s"}};
static async_abi_executor pool = {.name = "scheduling",
                                  .settings = pool_settings,
                                  .setting_count = LENGTH_OF(pool_settings),
                                  .state.is_internal = true};

static struct {
    lock lock;
    bool started;
    list all;
    list inherited;            /* after a fork: keeps them reachable, for leak checkers */
    atomic_uint clock_changes; /* of the wall clock */
} jobs;

static job *job_at(list_node *node)
{
    return CONTAINER_OF(node, job, node);
}

/* ---- Hold, run, hold ---- */

static void end(job *self, failure *outcome, agenda *later)
{
    lock_acquire(&jobs.lock);
    if (list_is_linked(&self->node))
        list_remove(&jobs.all, &self->node);
    lock_release(&jobs.lock);
    executor_release(self->policy->call->executor);
    call_finish(self->policy->call, outcome, later);
}

/* For a job that cannot be held, by what policy_hold() has returned. */
static void end_early(job *self, async_status why, agenda *later)
{
    async_future *call = self->policy->call;
    if (why == ASYNC_CANCELLED) {
        end(self, describe_briefly(call, ASYNC_CANCELLED, "stopped by shutdown", true), later);
        return;
    }
    /* Its owner may never look at its future, and a shared failure would not name it. */
    report_error(&(async_error){ASYNC_NO_MEMORY, 0,
                                "the job has stopped for lack of memory or threads", self->name, "",
                                ""});
    future_mark(call, FUTURE_OBSERVED);
    end(self, &failure_no_memory, later);
}

/* jobs_on_clock_change() counts the change and then cuts short the holds that it finds. This makes
 * its hold findable and then reads the count, so one of the two cuts it short. */
static void hold_until_due(job *self, unsigned changes_seen, agenda *later)
{
    async_future *call = async_retain(self->policy->call); /* another thread may end the job */
    async_status status =
        policy_hold(self->policy, PHASE_HELD_FOR_SCHEDULE, self->trigger.due, &pool);
    if (status != ASYNC_OK)
        end_early(self, status, later);
    else if (atomic_load(&jobs.clock_changes) != changes_seen)
        policy_move_hold(self->policy, clock_now(), &pool);
    async_release(call);
}

static void fire_durable(job *self)
{
    bool is_cron = self->trigger.kind == TRIGGER_CRON;
    firing_note(self->durable,
                is_cron ? self->trigger.last_firing * 1000 : wall_clock_now() / MILLISECOND);
    poller_wake();
}

static void run_task(void *frame)
{
    job *self = frame;
    if (self->durable)
        fire_durable(self);
    else
        self->task(self->context);
    context_forget_function(); /* it is in the frame, which may be about to go */
}

static void note_firing(job *self)
{
    instant lateness = clock_now() - self->trigger.due;
    unsigned long long missed = trigger_take(&self->trigger);
    lock_acquire(&jobs.lock);
    self->stats.missed += missed;
    self->stats.lateness = lateness > 0 ? (long)(lateness / MILLISECOND) : 0;
    lock_release(&jobs.lock);
}

static void start_run(job *self)
{
    note_firing(self);
    async_future *call = self->policy->call;
    if (call->decorated) {
        decoration_load(call, NULL);
        call->arguments = ARGUMENTS_UNUSED;
    }
    self->policy->has_run = false;
    if (call->executor == declared_if_built(&pool)) /* this is one of its threads already */
        executor_admit_here(call);
    else
        executor_admit(call);
}

static void resume(call_policy *policy)
{
    job *self = future_payload(policy->call);
    unsigned changes = atomic_load(&jobs.clock_changes);
    agenda later;
    agenda_begin(&later);
    if (policy_is_called_off(policy))
        end_early(self, ASYNC_CANCELLED, &later);
    else if (!self->has_run_left)
        end(self, NULL, &later);
    else if (trigger_confirm(&self->trigger))
        start_run(self);
    else
        hold_until_due(self, changes, &later);
    agenda_end(&later);
}

static void run_ended(call_policy *policy, failure *outcome, agenda *later)
{
    job *self = future_payload(policy->call);
    call_drop_arguments(policy->call);
    lock_acquire(&jobs.lock);
    self->stats.runs += policy->has_run;
    self->stats.failures += outcome != NULL;
    lock_release(&jobs.lock);
    if (outcome && !outcome->expected)
        report_error(&outcome->error);

    unsigned changes = atomic_load(&jobs.clock_changes);
    self->has_run_left = trigger_after_run(&self->trigger);
    if (self->has_run_left) {
        failure_release(outcome);
        hold_until_due(self, changes, later);
    } else {
        future_mark(policy->call, FUTURE_OBSERVED); /* the handler has had it */
        end(self, outcome, later);
    }
}

/* ---- Starting ---- */

void jobs_on_clock_change(void)
{
    atomic_fetch_add(&jobs.clock_changes, 1);
    lock_acquire(&jobs.lock);
    for (list_node *node = jobs.all.first; node && jobs.started; node = node->next) {
        if (job_at(node)->trigger.kind == TRIGGER_CRON)
            policy_move_hold(job_at(node)->policy, clock_now(), &pool);
    }
    lock_release(&jobs.lock);
}

/* What is left to do about some jobs that have been started, once the lock is dropped. */
typedef struct {
    list lost; /* those that cannot be timed */
    bool follows_wall_clock;
} starting;

/* A new job is held without end, so its trigger is free to change. Needs the lock of `jobs`. */
static void start(job *self, starting *all)
{
    self->has_run_left = trigger_first(&self->trigger);
    instant due = self->has_run_left ? self->trigger.due : clock_now();
    if (!policy_move_hold(self->policy, due, &pool) && policy_take_held(self->policy)) {
        list_remove(&jobs.all, &self->node);
        list_append(&all->lost, &self->node);
    }
    all->follows_wall_clock |=
        self->trigger.kind == TRIGGER_CRON && !policy_is_called_off(self->policy);
}

static void end_at_start(job *self, async_status why)
{
    agenda later;
    agenda_begin(&later);
    end_early(self, why, &later);
    agenda_end(&later);
}

static async_status finish_starting(starting *all)
{
    async_status status = all->lost.first ? ASYNC_NO_MEMORY : ASYNC_OK;
    int error = all->follows_wall_clock ? wall_clock_watch() : 0;
    if (error)
        status =
            report_problem(ASYNC_NO_MEMORY, NULL,
                           "cron jobs will not notice when the clock is set: %s", strerror(error));
    for (list_node *node; (node = list_take_first(&all->lost));)
        end_at_start(job_at(node), ASYNC_NO_MEMORY);
    return status;
}

async_status jobs_start(void)
{
    starting all = {0};
    lock_acquire(&jobs.lock);
    for (list_node *node = jobs.all.first, *next; node && !jobs.started; node = next) {
        next = node->next;
        start(job_at(node), &all);
    }
    jobs.started = true;
    lock_release(&jobs.lock);
    return finish_starting(&all);
}

static async_future *refuse(const job_spec *spec, failure *why)
{
    async_error error = why->error;
    error.function = spec->name;
    async_future *future = value_failed(failure_copy(&error, false));
    failure_release(why);
    return future;
}

/* Returns NULL, and sets `*why`, if it cannot be added. */
static durable_job *add_durable(const job_spec *spec, const trigger *when, failure **why)
{
    firing_rule rule = {.stored = spec->stored,
                        .suffix = spec->name + strlen(spec->stored->function->name),
                        .is_disabled = when->kind == TRIGGER_DISABLED,
                        .skips_missed = spec->when.skips_missed,
                        .period_ms = when->period,
                        .is_delay = when->kind == TRIGGER_FIXED_DELAY};
    int64_t latest;
    if (when->kind == TRIGGER_CRON) {
        rule.schedule =
            text_digest(text_digest(TEXT_DIGEST_START, spec->when.cron), spec->when.zone);
        rule.missed_firing = trigger_latest_firing(when, &latest) ? latest * 1000 : 0;
    }
    async_status status;
    durable_job *added = firings_add(&rule, &status);
    if (!added)
        *why = status == ASYNC_INVALID ? failure_new(status, "its @serial key cannot be stored")
                                       : &failure_no_memory;
    return added;
}

async_future *job_create(job_spec spec)
{
    trigger made;
    failure *why = environment_apply_to_job(spec.name, &spec.when);
    if (!why)
        why = trigger_make(&made, &spec.when);
    if (!why && !spec.executor)
        spec.executor = declared_resolve(&pool, &why);
    durable_job *durable = !why && spec.stored ? add_durable(&spec, &made, &why) : NULL;
    if (why)
        return refuse(&spec, why);

    static const policy_steps steps = {
        .ended = run_ended, .resume = resume, .end_hold = policy_end_hold};
    size_t name_size = strlen(spec.name) + 1;
    async_future *call = future_new(ROLE_CALL, &(size_t){sizeof(job) + name_size});
    bool is_ready = call && (!spec.executor->has_decorator || decoration_add(call));
    call_policy *policy = is_ready ? policy_attach(call, &steps, sizeof *policy) : NULL;
    if (!policy) {
        async_release(call);
        return future_out_of_memory(spec.name);
    }
    job *self = future_payload(call);
    *self = (job){
        .function = {.name = self->name, FRAME(job), .is_runtimes = spec.is_async, .run = run_task},
        .policy = policy,
        .trigger = made,
        .durable = durable,
        .task = spec.task,
        .context = spec.context};
    memcpy(self->name, spec.name, name_size);
    call->function = &self->function;
    call->executor = executor_retain(spec.executor);
    call->arguments = ARGUMENTS_NONE;
    call->admission = ADMIT_WITHOUT_WAITING; /* a job has one run at a time, so this is bounded */
    async_future *future = async_retain(call);

    starting one = {0};
    lock_acquire(&jobs.lock);
    list_append(&jobs.all, &self->node);
    async_status status = policy_hold(policy, PHASE_HELD_FOR_SCHEDULE, NEVER, &pool);
    if (status == ASYNC_OK && jobs.started)
        start(self, &one);
    lock_release(&jobs.lock);
    if (status != ASYNC_OK)
        end_at_start(self, status);
    finish_starting(&one);
    return future;
}

/* ---- Looking at them ---- */

/* Needs the lock of `jobs`. */
static async_job_stats stats_of(const job *self)
{
    async_job_stats stats = self->stats;
    if (self->durable)
        firing_count(self->durable, &stats);
    return stats;
}

/* Needs the lock of `jobs`. */
static job *first_named(const char *name)
{
    list_node *node = jobs.all.first;
    while (node && strcmp(job_at(node)->name, name) != 0)
        node = node->next;
    return node ? job_at(node) : NULL;
}

bool async_job_snapshot_sized(const char *name, async_job_stats *stats, size_t size)
{
    memset(stats, 0, size);
    lock_acquire(&jobs.lock);
    const job *found = first_named(name);
    async_job_stats now = found ? stats_of(found) : (async_job_stats){0};
    memcpy(stats, &now, size < sizeof *stats ? size : sizeof *stats);
    lock_release(&jobs.lock);
    return found != NULL;
}

bool jobs_are_running(void)
{
    lock_acquire(&jobs.lock);
    bool are_running = jobs.started && jobs.all.first;
    lock_release(&jobs.lock);
    return are_running;
}

void jobs_visit(void (*visit)(const char *name, const async_job_stats *stats, void *context),
                void *context)
{
    lock_acquire(&jobs.lock);
    for (list_node *node = jobs.all.first; node; node = node->next) {
        const job *each = job_at(node);
        if (first_named(each->name) != each)
            continue;
        async_job_stats sum = {0};
        for (list_node *later = node; later; later = later->next) {
            async_job_stats stats = stats_of(job_at(later));
            if (strcmp(job_at(later)->name, each->name) == 0)
                sum = (async_job_stats){
                    sum.runs + stats.runs, sum.failures + stats.failures, sum.missed + stats.missed,
                    sum.lateness > stats.lateness ? sum.lateness : stats.lateness};
        }
        visit(each->name, &sum, context);
    }
    lock_release(&jobs.lock);
}

void jobs_fork(fork_stage stage)
{
    lock_fork(&jobs.lock, stage);
    if (stage == FORK_CHILD && jobs.all.first) {
        jobs.inherited = jobs.all;
        jobs.all = (list){0};
    }
}
