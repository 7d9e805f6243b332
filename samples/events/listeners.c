#include "orders.h"

#include <stdio.h>

/* @executor("mail", core = 1, queue = 0, reject = discard) */

async_future *mail_server_ready;

/* @listener(order_placed, order = 1) */
static void log_order(int id, const char *customer)
{
    printf("logged order %d from %s\n", id, customer);
}

/* @listener(order_placed, order = 2) @async("mail") */
static void confirm_order(int id, const char *customer)
{
    async_wait(mail_server_ready);
    printf("confirmed order %d to %s on %s\n", id, customer, async_thread_name());
}
