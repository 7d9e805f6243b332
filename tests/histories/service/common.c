/* The functions that both releases have alike. No call kills its process, so none is to die of the
 * story's kills: hence `crashes`, here and in the releases. */
#include "histories/service/service.h"

/* @executor("work", core = 4) */
/* @executor("single", core = 1) */

/* @async("single") @durable(crashes = 99) */
void note(plan call)
{
    perform(NOTE, call);
}

/* @async("single") @durable(crashes = 99) @limit(rate = 1000, per = 1s) */
void meter(plan call)
{
    perform(METER, call);
}

/* @async("work") @durable(crashes = 99) @limit(running = 2, rate = 3, per = 40ms)
 * @retry(attempts = 2, backoff = 10ms) */
void fetch(plan call)
{
    perform(FETCH, call);
}

/* @async("work") @durable(crashes = 99) @timeout(30ms) @retry(attempts = 2, backoff = 10ms) */
void convert(plan call)
{
    perform(CONVERT, call);
}

/* @async("work") @durable(crashes = 99) @retry(attempts = 2, backoff = 10ms)
 * @limit(running = 2, rate = 3, per = 60ms, scope = store) */
void pay(plan call)
{
    perform(PAY, call);
}
