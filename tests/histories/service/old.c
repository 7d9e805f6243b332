/* What the next release changes. */
#include "common.async.h"
#include "histories/service/service.h"
#include "old.async.h"

/* @async("work") @durable(crashes = 99) @serial(call.key) @retry(attempts = 3, backoff = 10ms) */
void book(plan call)
{
    perform(BOOK, call);
}

/* @async("work") @durable(crashes = 99) @serial(call.key) */
void ship(plan call)
{
    perform(SHIP, call);
}

/* @async("work") @durable(crashes = 99) @serial(call.key) @unique(call.key)
 * @retry(attempts = 2, backoff = 10ms) */
void publish(plan call)
{
    perform(PUBLISH, call);
}

/* @async("work") @durable(crashes = 99) @unique(call.key) @retry(attempts = 2, backoff = 10ms) */
void reindex(plan call)
{
    perform(INDEX, call);
}

/* @scheduled(fixed_rate = 60ms) @durable(crashes = 99) */
void sweep(void)
{
    perform_job(SWEEP);
}

/* @scheduled(fixed_delay = 50ms) @durable(crashes = 99) */
void purge(void)
{
    perform_job(PURGE);
}

/* @scheduled(cron = "* * * * * *") @durable(crashes = 99) */
void bill(void)
{
    perform_job(BILL);
}

proxy *const proxies[FIRST_JOB] = {
    note_async_with,    meter_async_with, book_async_with,    ship_async_with, publish_async_with,
    reindex_async_with, fetch_async_with, convert_async_with, pay_async_with,
};
