/* The API does not show the test mode's clock, so a chain of delayed calls counts milliseconds. */
#include "histories/service/service.h"
#include "test_mode.async.h"

#include <asyncrt_test.h>
#include <err.h>

/* @async */
void tick(long long time)
{
    simulated_time = time;
    async_release(tick_async_with(&(async_options){.delay = 1}, time + MS));
}

void enter_test_mode(void)
{
    if (async_test_begin() != ASYNC_OK)
        errx(1, "cannot enter the test mode");
    /* @direct */
    tick(0);
}
