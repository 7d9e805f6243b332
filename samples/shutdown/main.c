/* shutdown [PORT [MS]]: makes 300 calls that each take MS and then write to Redis, and returns from
 * main at once. All finish before the connection closes. With ASYNC_ORDERS_WAIT=false they are
 * interrupted or cancelled instead, and each is reported. */
#include "orders.h"

#include <asyncrt.h>
#include <stdio.h>
#include <stdlib.h>

static void report(const async_error *error, void *context)
{
    (void)context;
    printf("%s: %s(%s)\n", async_status_name(error->status), error->function, error->arguments);
}

int main(int argc, char **argv)
{
    async_set_error_handler(report, NULL);
    if (!orders_connect(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 6379))
        return 1;
    long ms = argc > 2 ? strtol(argv[2], NULL, 10) : 10;
    for (int id = 1; id <= 300; id++)
        record_order(id, ms);
    printf("leaving main\n");
    return 0;
}
