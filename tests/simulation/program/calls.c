#include "simulation/program/calls.h"

#include "calls.async.h"

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) */
async_future *plain(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @serial(key) */
async_future *serial(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @limit(running = 1) */
async_future *limited(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @limit(rate = 1, per = 1s) */
async_future *rated(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @unique(key) */
async_future *unique(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @retry */
async_future *retried(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @timeout(1s) */
async_future *timed(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size]) @serial(key) @retry */
async_future *serial_retried(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

/* @async @retain(call, hold_call, drop_call) @copy(bytes[size])
 * @serial(key) @limit(running = 1, rate = 1, per = 1s) @retry @timeout(1s) */
async_future *mixed(const struct node *call, int key, const char *bytes, size_t size)
{
    return run_call(call, key, bytes, size);
}

proxy *const proxies[] = {plain_async_with, serial_async_with,         limited_async_with,
                          rated_async_with, unique_async_with,         retried_async_with,
                          timed_async_with, serial_retried_async_with, mixed_async_with};
