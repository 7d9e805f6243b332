#include "report.h"

#include <asyncrt.h>
#include <stdio.h>

/* A server must not wait for room, so this pool rejects what it cannot hold. */
/* @executor("reports", core = 2, max = 8, queue = 16, reject = discard) */

/* @async("reports") */
void build_report(unsigned long id, const char *path)
{
    async_sleep(20); /* the slow part */
    printf("built %lu for %s on %s\n", id, path, async_thread_name());
}
