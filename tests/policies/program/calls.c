#include "policies/program/calls.h"

#include "calls.async.h"

#include <asyncrt_test.h>
#include <stdint.h>
#include <string.h>

/* @executor("work", core = 4, primary)
 * @executor("here", kind = inline)
 * @executor("kept", reject = persist) */

void (*body)(int key, int number);

void ignore_error(const async_error *error, void *context)
{
    (void)error, (void)context;
}

static void overwrite(const char *bytes, size_t size)
{
    memset((char *)(uintptr_t)bytes, 'x', size); // NOLINT(performance-no-int-to-ptr)
}

static void retain(ticket *own)
{
    own->references++;
}

static void release(ticket *own)
{
    own->references--;
}

static void discard(ticket *own)
{
    own->discards++;
}

/* @async */
void plain(int key, int number)
{
    body(key, number);
}

/* @async @retry(attempts = 3, backoff = 1s, max_backoff = 1s) */
void retrying(int key, int number)
{
    body(key, number);
}

/* @async @timeout(50ms) @retry(attempts = 2, backoff = 1s, max_backoff = 1s) */
void timed(int key, int number)
{
    body(key, number);
}

/* @async @serial(key) @retry(attempts = 2, backoff = 1s, max_backoff = 1s) */
void in_order(int key, int number)
{
    body(key, number);
}

/* @async @serial(key + 0) */
void also_in_order(long key, int number)
{
    body((int)key, number);
}

/* @async @limit(running = 2) */
void two_at_once(int key, int number)
{
    body(key, number);
}

/* @async @limit(rate = 1, per = 1ms) */
void paced(int key, int number)
{
    body(key, number);
}

/* @async @limit(rate = 2, per = 1s) */
void two_a_second(int key, int number)
{
    body(key, number);
}

/* @durable @unique(key) @retry(attempts = 2, backoff = 1s, max_backoff = 1s) */
void stored(int key, int number)
{
    body(key, number);
}

/* @async @serial(key) @unique(number / 10) */
void unique_in_order(int key, int number)
{
    body(key, number);
}

/* @async @unique(name) */
void by_name(const char *name, int number)
{
    body(name ? *name : 0, number);
}

/* @async @unique(owner.name) */
void by_member(account owner, int number)
{
    body(owner.name[0], number);
}

/* @async @share(own) @unique(own) */
void by_address(ticket *own, int number)
{
    body(own->references, number);
}

/* @async @retain(own, retain, release) @serial(key) @unique(number / 2) @timeout(5ms)
 * @limit(running = 3, rate = 200, per = 1ms) @retry(attempts = 3, backoff = 0ms) */
void with_all(int key, int number, ticket *own)
{
    (void)own;
    body(key, number);
}

/* @async @retain(own, retain, release) @serial(key) @limit(running = 2)
 * @retry(attempts = 3, backoff = 0ms) */
void without_a_rate(int key, int number, ticket *own)
{
    (void)own;
    body(key, number);
}

/* @async @move(moved, discard) @unique(key) */
int merging(int key, int number, ticket *moved)
{
    (void)moved;
    body(key, number);
    return number;
}

/* @async @copy(text, large[size]) @retry(attempts = 3, backoff = 0ms) */
void scribble(const char *text, const char *large, size_t size)
{
    if (strcmp(text, "as given") != 0 || strcmp(large + size - sizeof "as given", "as given") != 0)
        async_fail_permanently(1, "changed");
    else if (async_attempt() < 3)
        async_fail(2, "again");
    overwrite(text, strlen(text));
    overwrite(large, size);
}

/* @async @serial(key) */
async_future *follow_own_key(int key)
{
    return in_order_async(key, 0);
}

/* @async */
static async_future *go_between(int key)
{
    return in_order_async(key, 0);
}

/* @async @serial(key) */
async_future *follow_own_key_indirectly(int key)
{
    return ASYNC_PROXY(go_between)(key);
}

/* @async @serial(key) */
async_future *follow_plain(int key, int number)
{
    return plain_async(key, number);
}

/* @async("here") @limit(running = 5) */
async_future *hand_on(int key)
{
    return in_order_async(key, 0);
}

/* @async("kept") @serial(key) @retry @limit(rate = 1, per = 1h) */
void kept_hourly(int key, int number)
{
    body(key, number);
}

/* @async("kept") @serial(key) @retry(attempts = 2, backoff = 1s) */
void kept_in_order(int key, int number)
{
    body(key, number);
}

/* @async @share(future) @timeout(50ms) */
async_future *timed_future(async_future *future, long ms)
{
    async_test_advance(ms);
    return async_retain(future);
}

static void drop(int number)
{
    body(0, number);
}

/* @async @drop(drop) */
int dropping(int number)
{
    return number;
}

/* @event */
void happened(int key, int number);

void publish(int key, int number)
{
    happened(key, number);
}

/* @listener(happened) @async @serial(key) */
static void hear(int key, int number)
{
    body(key, number);
}

/* @scheduled(cron = "-") @durable */
static void nightly(void)
{
    body(0, 0);
}
