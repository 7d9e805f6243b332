/* service NUMBER [test]: takes orders from stdin, and shuts down when they end. */
#include "histories/service/service.h"

#include <asyncrt_test.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

int this_process;

static void make_call(event news)
{
    async_options options = {.delay = news.call.delay_ms};
    async_future *future = proxies[news.call.function](&options, news.call);
    async_status status = async_wait_for(future, 0);
    bool is_refused =
        status == ASYNC_REJECTED || status == ASYNC_INVALID || status == ASYNC_STORE_FAILED;
    if (is_refused)
        warnx("call %d: %s", news.call.id, async_error_of(future)->message);
    async_release(future);

    news.kind = is_refused ? REFUSED : ACCEPTED;
    news.value = (int)status;
    record(news);
}

static void obey(event order)
{
    order.process = this_process;
    if (order.kind != ANSWERING && order.kind != ADVANCING)
        record(order);

    switch (order.kind) {
    case SERVING:
        if (async_start() != ASYNC_OK)
            errx(1, "cannot start");
        break;
    case MADE:
        make_call(order);
        break;
    case BEGINNING:
        begin_transaction(order.value);
        break;
    case COMMITTING:
        end_transaction("COMMIT");
        record((event){.kind = COMMITTED, .process = this_process});
        break;
    case ROLLING_BACK:
        end_transaction("ROLLBACK");
        break;
    case ADVANCING:
        async_test_advance(order.value);
        break;
    default:
        if (write(STDOUT_FILENO, "", 1) != 1)
            err(1, "cannot answer");
    }
}

int main(int argc, char **argv)
{
    this_process = (int)strtol(argv[1], NULL, 10);
    if (argc > 2)
        enter_test_mode();
    for (event order; fread(&order, sizeof order, 1, stdin) == 1;)
        obey(order);
    return async_shutdown() != ASYNC_OK;
}
