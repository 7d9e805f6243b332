/* features NAME [COUNT]: prints the nanoseconds for one use of a feature, in rounds of COUNT.
 * A name that starts with "floor_" does the least that the feature of that name needs. */
#include "bench/features.h"
#include "bench/measure.h"
#include "bench/round.h"
#include "features_calls.async.h"

#include <asyncrt.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { KEYS = 10000, GROUP = 1000, LARGE_SIZE = 256 << 10, IN_FLIGHT = 16 };

static const char text[] = "thirty-one characters of text.!";
static int count = 200000;

void note_run(void)
{
    count_down();
}

/* ---- Calls ---- */

static void (*proxy)(int number, const char *text);

static void call_and_await_all(void)
{
    begin_round(count);
    for (int i = 0; i < count; i++)
        proxy(i, text);
    await_round();
}

static void over_some_keys(int number, const char *copied)
{
    in_order(number % KEYS, copied);
}

static void with_one_key(int number, const char *copied)
{
    (void)number;
    in_order(0, copied);
}

static void after_a_delay(int number, const char *copied)
{
    async_release(plain_async_with(&(async_options){.delay = 1 + number % 8}, number, copied));
}

static void with_a_long_text(int number, const char *copied)
{
    static char long_text[1000];
    if (!*long_text)
        memset(long_text, *copied, sizeof long_text - 1);
    plain(number, long_text);
}

static void through_a_loop(int number, const char *copied)
{
    static async_executor *loop;
    expect(loop || async_executor_find("loop", &loop) == ASYNC_OK, "the loop is there");
    on_loop(number, copied);
    if (number % GROUP == GROUP - 1 || number == count - 1)
        async_executor_run_pending(loop);
}

static void *count_down_and_end(void *unused)
{
    count_down();
    return unused;
}

static void on_a_bare_thread(int number, const char *copied)
{
    (void)number, (void)copied;
    pthread_t thread;
    expect(pthread_create(&thread, NULL, count_down_and_end, NULL) == 0, "a thread starts");
    pthread_detach(thread);
}

/* ---- Futures ---- */

static void finish(async_future *future)
{
    expect(async_wait(future) == ASYNC_OK, "it succeeds");
    async_release(future);
}

static void keep_promises(void)
{
    for (int i = 0; i < count; i++) {
        async_future *future;
        async_promise *promise = async_promise_new(&future);
        async_promise_complete(promise, NULL);
        async_promise_release(promise);
        finish(future);
    }
}

static async_future *do_nothing(async_future *source, void *context)
{
    (void)source, (void)context;
    return NULL;
}

/* Each chain is built, and then let go. */
static void run_chains(bool is_on_pool, int length)
{
    for (int made = 0; made < count; made += length) {
        async_future *last;
        async_promise *start = async_promise_new(&last);
        for (int i = 0; i < length; i++) {
            async_future *next = is_on_pool ? async_then_in(last, NULL, do_nothing, NULL)
                                            : async_then(last, do_nothing, NULL);
            async_release(last);
            last = next;
        }
        async_promise_complete(start, NULL);
        async_promise_release(start);
        finish(last);
    }
}

static void chain_here(void)
{
    run_chains(false, GROUP);
}

static void chain_on_pool(void)
{
    run_chains(true, GROUP);
}

static void chain_longer_on_pool(void)
{
    run_chains(true, 10 * GROUP);
}

static void gather(void)
{
    static async_future *calls[GROUP];
    for (int made = 0; made < count; made += GROUP) {
        for (int i = 0; i < GROUP; i++)
            calls[i] = plain_async(i, text);
        finish(async_all(calls, GROUP));
        for (int i = 0; i < GROUP; i++)
            async_release(calls[i]);
    }
}

/* ---- Schedules ---- */

static void find_firings(void)
{
    time_t next = 1700000000;
    for (int i = 0; i < count; i++)
        expect(async_cron_next("0 30 9 * * MON-FRI", "Europe/Berlin", next, &next) == ASYNC_OK,
               "there is a next time");
}

/* ---- Traces ---- */

/* Three readings of the clock, and as many bytes, which need no formatting. */
static void write_like_a_trace(void)
{
    enum { EVENT_BYTES = 315, EVENTS_IN_A_WRITE = 195 };
    static char events[EVENTS_IN_A_WRITE][EVENT_BYTES];
    static FILE *file;
    expect(file || (file = fopen("trace.json", "w")), "the file opens");
    for (int i = 0; i < count; i++) {
        memset(events[i % EVENTS_IN_A_WRITE], now() + now() > now(), EVENT_BYTES);
        if (i % EVENTS_IN_A_WRITE == EVENTS_IN_A_WRITE - 1)
            expect(write(fileno(file), events, sizeof events) == sizeof events, "it is written");
    }
}

/* ---- Large arguments ---- */

static char source[LARGE_SIZE];

static void call_with_large(void)
{
    async_future *calls[IN_FLIGHT];
    for (int made = 0; made < count; made += IN_FLIGHT) {
        for (int i = 0; i < IN_FLIGHT; i++)
            calls[i] = large_async(source, sizeof source);
        for (int i = 0; i < IN_FLIGHT; i++)
            finish(calls[i]);
    }
}

static void copy_large(void)
{
    static char targets[IN_FLIGHT][LARGE_SIZE];
    for (int i = 0; i < count; i++)
        __asm__ volatile("" : : "r"(memcpy(targets[i % IN_FLIGHT], source, LARGE_SIZE)) : "memory");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*proxy)(int number, const char *text);
        void (*round)(void);
    } features[] = {{"plain", plain, NULL},
                    {"long_text", with_a_long_text, NULL},
                    {"retry", retrying, NULL},
                    {"timeout", timed, NULL},
                    {"serial", over_some_keys, NULL},
                    {"serial_one_key", with_one_key, NULL},
                    {"serial_new_keys", in_order, NULL},
                    {"limit", limited, NULL},
                    {"rate", paced, NULL},
                    {"unique", merging, NULL},
                    {"delay", after_a_delay, NULL},
                    {"event", publish, NULL},
                    {"loop", through_a_loop, NULL},
                    {"thread_per_task", on_new_thread, NULL},
                    {"floor_thread_per_task", on_a_bare_thread, NULL},
                    {"promise", NULL, keep_promises},
                    {"then", NULL, chain_here},
                    {"then_in", NULL, chain_on_pool},
                    {"then_in_long", NULL, chain_longer_on_pool},
                    {"all", NULL, gather},
                    {"cron", NULL, find_firings},
                    {"floor_trace", NULL, write_like_a_trace},
                    {"large", NULL, call_with_large},
                    {"floor_large", NULL, copy_large}};
    expect(argc > 1, "a feature is named");
    count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : count;
    sem_init(&round_state.none_left, 0, 0);
    memset(source, 1, sizeof source);
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        if (strcmp(argv[1], features[i].name) != 0)
            continue;
        proxy = features[i].proxy;
        printf("%.1f\n", time_per_call(proxy ? call_and_await_all : features[i].round, count));
    }
    return 0;
}
