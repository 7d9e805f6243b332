/* Asking when a cron expression matches, without a job. */
#include "base/cron.h"

#include <errno.h>
#include <stdlib.h>

async_status async_cron_next(const char *expression, const char *zone, time_t from, time_t *next)
{
    cron schedule;
    problem why;
    int64_t start = from;
    if (!expression || !cron_parse(expression, &schedule, &why) || start < -CRON_FARTHEST ||
        start > CRON_FARTHEST)
        return ASYNC_INVALID;
    time_zone *loaded = zone_load(zone, &why);
    if (!loaded)
        return errno == ENOMEM ? ASYNC_NO_MEMORY : ASYNC_INVALID;
    int64_t found;
    *next =
        cron_next(&schedule, loaded, start, &found) && (time_t)found == found ? (time_t)found : -1;
    free(loaded);
    return ASYNC_OK;
}
