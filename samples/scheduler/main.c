/* Two jobs that fan their work out to a pool, until SIGINT or SIGTERM. To see the nightly one at
 * once, override its schedule: ASYNC_ARCHIVE_ALL_CRON='* * * * * *' scheduler */
#include "main.async.h"

#include <stdio.h>

enum { SENSORS = 3 };

/* @executor("sensors", core = 3) */

/* @async("sensors") */
static void visit(int sensor, const char *purpose)
{
    printf("%s sensor %d on %s\n", purpose, sensor, async_thread_name());
}

/* Waiting for the calls makes them part of the run, so they never overlap with the next one. */
static void visit_all(const char *purpose)
{
    async_future *visits[SENSORS];
    for (int i = 0; i < SENSORS; i++)
        visits[i] = visit_async(i, purpose);
    for (int i = 0; i < SENSORS; i++) {
        async_wait(visits[i]);
        async_release(visits[i]);
    }
    fflush(stdout);
}

/* @scheduled(fixed_rate = 500ms) */
static void poll_all(void)
{
    visit_all("polled");
}

/* @scheduled(cron = "0 30 2 * * *", zone = "UTC") */
static void archive_all(void)
{
    visit_all("archived");
}

int main(void)
{
    if (async_start() != ASYNC_OK || async_shutdown_on_signal() != ASYNC_OK)
        return 1;
    printf("stopped\n");
    return 0;
}
