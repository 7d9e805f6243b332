/* @async_file
 * @executor("pool", core = 2, queue = 2000000) */
#include "bench/footprint.h"

void take_small(int number, const char *text)
{
    (void)number, (void)text;
}

/* @serial(key) */
void take_in_turn(int key)
{
    (void)key;
}

/* @unique(key) */
void take_once(int key)
{
    (void)key;
}

/* @copy(bytes[size]) */
void take_large(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
}

/* @retain(until, async_retain, async_release) */
void hold_worker(async_future *until)
{
    async_wait(until);
}
