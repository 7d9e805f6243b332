#include "future/body.h"

#include "base/progress.h"
#include "future/describe.h"

#include <errno.h>

/* ---- Interrupts ---- */

typedef struct {
    list_node node;
    scope *scope;
    latch *wake;
    bool is_interruptible;
} sleeper;

static struct {
    lock lock;
    list sleepers;
} interruptible;

atomic_uint interrupts_raised;
THREAD_LOCAL unsigned interrupts_passed;

static bool has_own_interrupt(const scope *running)
{
    return (running->call &&
            (future_flags(running->call) & (FUTURE_INTERRUPT | FUTURE_TIMED_OUT))) ||
           (running->stopping && atomic_load(running->stopping));
}

/* An owner cannot pass an interrupt on while it runs a member itself. */
static bool shares_outer_interrupts(const scope *running)
{
    const supervisor *group = running->call ? running->call->supervisor : NULL;
    if (group)
        tools_acquire(running->call);
    return running->is_part || (group && group->owner == running->outer);
}

/* Returns the scope whose interrupt holds for `running`, or NULL. */
static const scope *find_interrupted(const scope *running)
{
    while (running && !has_own_interrupt(running))
        running = shares_outer_interrupts(running) ? running->outer : NULL;
    return running;
}

/* Returns an interrupted scope, from `running` outwards, that has a group to tell; or NULL. */
static scope *find_interrupted_owner(scope *running)
{
    for (scope *owner = NULL; running; running = running->outer) {
        owner = running->awaited ? running : owner;
        if (owner && has_own_interrupt(running))
            return owner;
        owner = shares_outer_interrupts(running) ? owner : NULL;
    }
    return NULL;
}

static scope *find_interrupt_to_pass_on(void)
{
    return scope_may_be_interrupted() ? find_interrupted_owner(current_scope) : NULL;
}

void scope_pass_on_interrupts(void)
{
    for (scope *owner; (owner = find_interrupt_to_pass_on());) {
        supervisor *group = owner->awaited;
        owner->awaited = NULL;
        group->on_interrupt(group);
    }
}

bool async_interrupted(void)
{
    const scope *interrupted = find_interrupted(current_scope);
    if (!interrupted && find_interrupt_to_pass_on()) {
        scope_pass_on_interrupts();
        interrupted = find_interrupted(current_scope);
    }
    if (!interrupted)
        return false;
    for (const scope *member = current_scope; member != interrupted; member = member->outer) {
        if (member->call)
            future_mark(member->call, FUTURE_CANCELLED | FUTURE_INTERRUPT);
    }
    current_scope->saw_interrupt = true;
    return true;
}

bool scope_find_interrupt(void)
{
    unsigned raised = interrupts_raised;
    for (const scope *each = current_scope; each; each = each->outer) {
        if (has_own_interrupt(each))
            return true;
    }
    interrupts_passed = raised;
    return false;
}

int async_attempt(void)
{
    const async_future *call = scope_task(current_scope);
    const call_policy *policy = call ? call_policy_of(call) : NULL;
    return policy ? policy->retries + 1 : 1;
}

bool scope_wait(latch *wake, instant deadline, bool is_interruptible)
{
    const scope *concerned = current_scope;
    while (concerned && !is_interruptible && !concerned->awaited)
        concerned = concerned->outer;
    if (!concerned)
        return latch_wait(wake, deadline);

    /* An interrupter sets its flag and then takes the lock, so one of us sees the other. */
    sleeper self = {.scope = current_scope, .wake = wake, .is_interruptible = is_interruptible};
    lock_acquire(&interruptible.lock);
    list_append(&interruptible.sleepers, &self.node);
    lock_release(&interruptible.lock);

    bool opened = (is_interruptible && find_interrupted(self.scope)) ||
                  find_interrupt_to_pass_on() || latch_wait(wake, deadline);

    lock_acquire(&interruptible.lock);
    list_remove(&interruptible.sleepers, &self.node);
    lock_release(&interruptible.lock);
    return opened;
}

void scope_wake_interrupted(void)
{
    interrupts_raised++;
    lock_acquire(&interruptible.lock);
    for (EACH(sleeper, each, interruptible.sleepers, node)) {
        if ((each->is_interruptible && find_interrupted(each->scope)) ||
            find_interrupted_owner(each->scope))
            latch_open(each->wake);
    }
    lock_release(&interruptible.lock);
    progress_announce();
}

async_status async_sleep(long ms)
{
    for (instant deadline = clock_after(ms);;) {
        bool is_woken = scope_wait(&(latch){0}, deadline, true);
        if (async_interrupted())
            return ASYNC_INTERRUPTED;
        if (!is_woken)
            return ASYNC_OK;
    }
}

void body_fork(fork_stage stage)
{
    lock_fork(&interruptible.lock, stage);
    if (stage == FORK_CHILD)
        interruptible.sleepers = (list){0};
}

/* ---- Failures ---- */

ASYNC_PRINTF(3, 0)
static void fail(int code, bool is_permanent, const char *format, va_list arguments)
{
    scope *running = current_scope;
    if (running && running->failure)
        return;

    async_error error = {.status = ASYNC_FAILED, .code = code};
    argument_text described;
    if (running && running->call) {
        error.function = running->call->function->name;
        error.arguments = describe_arguments(running->call, &described);
        error.executor = running->executor;
    }
    failure *raised = failure_format(error, format, arguments);
    if (is_permanent && raised != failure_plain(ASYNC_FAILED))
        raised->is_permanent = true;
    if (running)
        running->failure = raised;
    else
        report_failure(raised);
}

void scope_raise(failure *raised, const char *function)
{
    scope *running = current_scope;
    if (running && running->failure) {
        failure_release(raised);
        return;
    }
    async_error error = raised->error;
    error.function = function;
    failure *named = running && running->call
                         ? describe_failure(running->call, running->executor, error, false)
                         : failure_copy(&error, false);
    if (named != failure_plain(error.status)) {
        named->is_permanent = raised->is_permanent;
        named->is_snooze = raised->is_snooze;
        named->pause = raised->pause;
    }
    failure_release(raised);
    if (running)
        running->failure = named;
    else
        report_failure(named);
}

void async_fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(code, false, format, arguments);
    va_end(arguments);
}

void async_fail_permanently(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(code, true, format, arguments);
    va_end(arguments);
}

void async_snooze(long ms)
{
    const async_future *call = scope_task(current_scope);
    const async_abi_function *function = call ? call->function : NULL;
    if (!function ||
        !(function_retries(function) || (function->stored && function->stored->is_durable))) {
        async_fail_permanently(EINVAL, "async_snooze() needs a function with @retry or @durable");
    } else if (!current_scope->failure) {
        async_fail(0, "it snoozed, and then could not be run again");
        failure *raised = current_scope->failure;
        if (raised != failure_plain(ASYNC_FAILED)) {
            raised->is_snooze = true;
            raised->pause = ms < 0 ? 0 : ms < LONGEST_DELAY_MS ? ms : LONGEST_DELAY_MS;
        }
    }
}

const async_error *async_catch(void)
{
    scope *running = current_scope;
    if (!running || !running->failure)
        return NULL;
    failure_release(running->caught);
    running->caught = running->failure;
    running->failure = NULL;
    return &running->caught->error;
}

/* ---- Results ---- */

static async_future *take_reserve(size_t size, async_value_kind kind)
{
    async_future *call = current_scope ? current_scope->call : NULL;
    if (!call || !call->function->result.drop || size != call->function->result.size ||
        kind != call->function->result.kind)
        return NULL;
    async_future *reserve = future_get_inner(call);
    future_set_inner(call, NULL);
    return reserve;
}

async_future *async_result_value(const void *value, size_t size, async_value_kind kind)
{
    async_future *future = value_new(size);
    if (!future && !(future = take_reserve(size, kind)))
        return future_out_of_memory("ASYNC_RESULT");
    value_store(future, value, size, kind);
    return future;
}
