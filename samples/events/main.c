/* Two events for a listener on one thread with no queue: the second is rejected, and the publisher
 * is told. The other listener still gets both. */
#include "orders.h"

#include <stdio.h>

/* @event */
void order_placed(int id, const char *customer); /* NOLINT(readability-redundant-declaration) */

int main(void)
{
    async_promise *mail_server = async_promise_new(&mail_server_ready);
    for (int id = 1; id <= 2; id++) {
        order_placed(id, "a@example.org");
        printf("published order %d: %s\n", id, async_status_name(async_last_status()));
    }
    async_promise_complete(mail_server, NULL);
    async_promise_release(mail_server);

    async_shutdown();
    async_release(mail_server_ready);
    return 0;
}
