/* @async_file
 * @executor("pool", core = 2, queue = 2000000) */
#include "bench/footprint.h"

void take_small(int number, const char *text)
{
    (void)number, (void)text;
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
