/* service NUMBER [test]: takes orders from stdin, and shuts down when they end. */
#include "histories/service/service.h"

#include <asyncrt_test.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

int this_process;

typedef struct {
    char text[24];
} batch_name;

static const char *name_batch(batch_name *name, int number)
{
    snprintf(name->text, sizeof name->text, BATCH_NAME, number);
    return number ? name->text : NULL;
}

void make_call(event news)
{
    batch_name batch, after;
    async_options options = {.delay = news.call.delay_ms,
                             .batch = name_batch(&batch, news.call.batch),
                             .after = name_batch(&after, news.call.after)};
    if (news.call.priority)
        options.priority = news.call.priority > 0 ? ASYNC_HIGH : ASYNC_LOW;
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

static void tally_batch(int batch)
{
    async_batch_counts it;
    if (async_batch_count(name_batch(&(batch_name){""}, batch), &it) != ASYNC_OK)
        errx(1, "cannot count a batch");
    record((event){.kind = TALLIED,
                   .process = this_process,
                   .value = batch,
                   .counts = {(int)it.pending, (int)it.running, (int)it.done, (int)it.dead,
                              (int)it.cancelled}});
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
    case TALLYING:
        tally_batch(order.value);
        break;
    case CANCELLING:
        if (async_batch_cancel(name_batch(&(batch_name){""}, order.value)) != ASYNC_OK)
            errx(1, "cannot cancel a batch");
        record((event){.kind = CANCELLED, .process = this_process, .value = order.value});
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
