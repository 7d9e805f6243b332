#include "call/rules.h"

#include "config/environment.h"
#include "future/report.h"
#include "os/lock.h"

enum { DEFAULT_ATTEMPTS = 3, DEFAULT_BACKOFF_MS = 1000, DEFAULT_MAX_BACKOFF_MS = 30000 };

static struct {
    lock lock;
    async_abi_policies *first;
} functions;

void async_abi_add_policies(async_abi_policies *policies)
{
    lock_acquire(&functions.lock);
    if (!policies->state.is_listed) {
        policies->state.is_listed = true;
        policies->state.next = functions.first;
        functions.first = policies;
    }
    lock_release(&functions.lock);
}

/* The ABI header is C99, so it cannot say that this is atomic. */
static atomic_bool *is_final(async_abi_policies *policies)
{
    return (atomic_bool *)&policies->state.is_final;
}

/* Returns whether the environment is good. */
RARE static bool apply_environment(async_abi_policies *policies)
{
    failure *why = NULL;
    lock_acquire(&functions.lock);
    if (!atomic_load(is_final(policies))) {
        why = environment_apply_to_function(policies->name, &policies->numbers);
        policies->state.has_fault = why != NULL;
        tools_release(policies);
        atomic_store_explicit(is_final(policies), true, memory_order_release);
    }
    bool is_good = !policies->state.has_fault;
    lock_release(&functions.lock);
    report_failure(why);
    return is_good;
}

const async_abi_numbers *rules_of(const async_abi_function *function)
{
    static const async_abi_numbers none;
    async_abi_policies *policies = function->policies;
    if (!policies)
        return &none;
    if (unlikely(!atomic_load_explicit(is_final(policies), memory_order_acquire)))
        apply_environment(policies);
    tools_acquire(policies);
    return &policies->numbers;
}

async_status rules_check_all(void)
{
    lock_acquire(&functions.lock);
    async_abi_policies *each = functions.first;
    lock_release(&functions.lock);
    bool are_good = true;
    for (; each; each = each->state.next)
        are_good &= apply_environment(each);
    return are_good ? ASYNC_OK : ASYNC_INVALID;
}

void rules_fork(fork_stage stage)
{
    lock_fork(&functions.lock, stage);
}

/* ---- Backoff ---- */

/* Calls that failed together must not come back together. They differ in address and time. */
static uint64_t scatter(const async_future *call, int retries)
{
    uint64_t bits = (uintptr_t)call ^ (uint64_t)clock_now() ^ (uint64_t)retries << 48;
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return bits >> 16;
}

/* From the back-off, doubled for each earlier failure, to half as much again. At the maximum, that
 * range is moved down to end there. */
static long backoff_ms(const async_future *call, int retries, const async_abi_numbers *policy)
{
    int64_t least = policy->backoff >= 0 ? policy->backoff : DEFAULT_BACKOFF_MS;
    int64_t most = policy->max_backoff >= 0         ? policy->max_backoff
                   : least > DEFAULT_MAX_BACKOFF_MS ? least
                                                    : DEFAULT_MAX_BACKOFF_MS;
    least = least < most ? least : most;
    int64_t ms = least;
    for (int failures = 0; failures < retries && ms > 0 && ms < most; failures++)
        ms *= 2;
    int64_t upper = ms + ms / 2 < most ? ms + ms / 2 : most;
    int64_t lower = upper - upper / 3 > least ? upper - upper / 3 : least;
    return (long)(lower + (int64_t)(scatter(call, retries) % (uint64_t)(upper - lower + 1)));
}

long rules_pause_after(const call_policy *policy, const failure *outcome)
{
    const async_future *call = policy->call;
    if (outcome && outcome->is_snooze)
        return outcome->pause;
    const async_abi_numbers *numbers = rules_of(call->function);
    if (!outcome || !outcome_uses_attempt(outcome) || outcome->is_permanent ||
        policy->retries + 1 >=
            (numbers->attempts == NUMBER_NOT_GIVEN ? DEFAULT_ATTEMPTS : numbers->attempts))
        return -1;
    return backoff_ms(call, policy->retries, numbers);
}
