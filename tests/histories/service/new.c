/* The next release: other signatures, names, executors and schedules. */
#include "common.async.h"
#include "histories/service/service.h"
#include "new.async.h"

/* @executor("post", core = 2) */

/* @async("work") @durable(crashes = 99) @serial(call.key) @retry(attempts = 3, backoff = 10ms)
 * @default(cents = 0) */
void book(long cents, plan call)
{
    (void)cents;
    perform(BOOK, call);
}

/* @async("post") @durable(crashes = 99, was = "ship") @serial(call.key) */
void dispatch(plan call)
{
    perform(SHIP, call);
}

/* @async("post") @durable(crashes = 99) @serial(call.key) @unique(call.key)
 * @retry(attempts = 2, backoff = 10ms) */
void publish(plan call)
{
    perform(PUBLISH, call);
}

/* @async("work") @durable(crashes = 99) @unique(call.key) @retry(attempts = 2, backoff = 10ms) */
void reindex(plan call, int depth)
{
    (void)depth;
    perform(INDEX, call);
}

/* @scheduled(fixed_rate = 90ms) @durable(crashes = 99, was = "sweep") */
void tidy(void)
{
    perform_job(SWEEP);
}

/* @scheduled(fixed_delay = 70ms) @durable(crashes = 99) */
void purge(void)
{
    perform_job(PURGE);
}

/* @scheduled(cron = "0-59 * * * * *", missed = skip) @durable(crashes = 99, was = "bill") */
void charge(void)
{
    perform_job(BILL);
}

static async_future *book_some_cents(const async_options *options, plan call)
{
    return book_async_with(options, 99, call);
}

static async_future *reindex_deeply(const async_options *options, plan call)
{
    return reindex_async_with(options, call, 9);
}

proxy *const proxies[FIRST_JOB] = {
    note_async_with, meter_async_with, book_some_cents,    dispatch_async_with, publish_async_with,
    reindex_deeply,  fetch_async_with, convert_async_with, pay_async_with,
};
