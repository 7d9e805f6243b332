#include "orders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* @executor("mail", core = 1, queue = 0, reject = persist) */

async_future *mail_server_ready;

/* @listener(order_placed, order = 1) */
static void log_order(int id, const char *customer)
{
    printf("logged order %d from %s\n", id, customer);
}

/* @listener(order_placed, order = 2) @async("mail") @retry(attempts = 2, backoff = 10ms) */
static void confirm_order(int id, const char *customer)
{
    async_wait(mail_server_ready);
    const char *full_mailbox = getenv("FULL_MAILBOX");
    if (full_mailbox && strcmp(customer, full_mailbox) == 0)
        async_fail(452, "the mailbox is full");
    else
        printf("confirmed order %d to %s%s\n", id, customer,
               async_call_id() ? ", from the store" : "");
}
