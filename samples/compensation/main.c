/* As samples/events, but a rejected event is stored, and replayed when the listener has room.
 * It places an order for each argument, and runs until Ctrl-C. To see a call die and be retried:
 *
 *   FULL_MAILBOX=c@example.org compensation a@example.org b@example.org c@example.org
 *   asyncctl -p compensation list
 *   asyncctl -p compensation retry --state dead
 *   compensation
 */
#include "orders.h"

#include <stdio.h>

/* @event */
void order_placed(int id, const char *customer); /* NOLINT(readability-redundant-declaration) */

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    async_promise *mail_server = async_promise_new(&mail_server_ready);
    if (async_start() != ASYNC_OK)
        return 1;

    for (int id = 1; id < argc; id++) {
        order_placed(id, argv[id]);
        printf("published order %d: %s\n", id, async_status_name(async_last_status()));
    }
    async_promise_complete(mail_server, NULL);
    async_promise_release(mail_server);

    async_status stopped = async_shutdown_on_signal();
    async_release(mail_server_ready);
    return stopped != ASYNC_OK;
}
