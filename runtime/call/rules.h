/* The numbers of each function's policies, once the environment has had its say. */
#ifndef ASYNCRT_CALL_RULES_H
#define ASYNCRT_CALL_RULES_H

#include "future/future.h"
#include "os/fork.h"

/** Returns them, all 0 for a function without policies. The first time, it reports a bad variable,
 * and the annotation's numbers then hold. */
const async_abi_numbers *rules_of(const async_abi_function *function);

static inline bool rules_are_limited(const async_abi_numbers *numbers)
{
    return numbers->running > 0 || numbers->rate > 0;
}

/** Does that for every function. Returns ASYNC_INVALID if one has had a bad variable. */
async_status rules_check_all(void);

/** Returns the ms to wait after an attempt that has run and ended with `outcome`, or -1 if it is
 * the last. */
long rules_pause_after(const call_policy *policy, const failure *outcome);

/** Returns whether that outcome is the call's own doing, and so uses an attempt. */
static inline bool outcome_uses_attempt(const failure *outcome)
{
    return (outcome->error.status == ASYNC_FAILED && !outcome->is_snooze) || outcome->is_timeout;
}

void rules_fork(fork_stage stage);

#endif
