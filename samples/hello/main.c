/* main.c: calls from another file reach the proxies. */
#include "mail.async.h"
#include "mail.h"

#include <stdio.h>

static void report(const async_error *error, void *stream)
{
    fprintf(stream, "[%s] handler: %s failed with %d: %s\n", async_thread_name(), error->function,
            error->code, error->message);
}

int main(void)
{
    async_set_error_handler(report, stdout);

    send_mail_now("self-call@example.org"); /* runs on this thread */
    send_mail("proxied@example.org");       /* returns at once, and runs on the pool */
    send_mail("nobody");                    /* fails there: the handler is told */

    async_future *future = postage_async(40);
    double price;
    async_status status = postage_await(future, &price);
    async_release(future);
    if (status != ASYNC_OK)
        return 1;
    printf("[%s] the future's value: %.2f\n", async_thread_name(), price);
    return 0;
}
