#include "store/shop/calls.h"

#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* @executor("work", core = 2, primary) */
/* @executor("mail", core = 1, queue = 0, reject = persist) */

sem_t bodies_run;
async_future *mail_gate;

void append_number(const char *path, long long number)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (dprintf(file, "%lld\n", number) < 0)
        abort();
    close(file);
}

/* @durable */
void note(int number)
{
    append_number("ran", number);
    append_number("ids", async_call_id());
    sem_post(&bodies_run);
}

/* @durable */
void second_note(int number)
{
    append_number("ran", number);
    sem_post(&bodies_run);
}

/* @durable */
void linger(int number)
{
    append_number("lingers", number);
    sem_post(&bodies_run);
    while (access("go", F_OK) != 0) {
        if (async_sleep(5) == ASYNC_INTERRUPTED) {
            append_number("interrupted", number);
            return;
        }
    }
    append_number("lingered", number);
}

static void add_to_history(const char *event, int number)
{
    int file = open("history", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    dprintf(file, "%s %d %d\n", event, getpid(), number);
    close(file);
}

/* @durable(crashes = 2) */
void poison(bool exits)
{
    add_to_history("down", 0);
    if (exits)
        exit(1);
    raise(SIGKILL);
}

/* @durable(crashes = 2) @async("mail") */
void late_poison(void)
{
    async_sleep(50);
    raise(SIGKILL);
}

/* @durable */
void work(int number)
{
    add_to_history("run", number);
    if (async_sleep(number % 50 == 0 ? 700 : number % 3) == ASYNC_OK)
        append_number("ran", number);
}

/* A loop's body belongs to the call that runs the loop. */
/* @parallel(i) */
static void describe_attempt(int i)
{
    (void)i;
    printf("attempt %d of call %lld\n", async_attempt(), async_call_id());
}

/* @durable @retry(attempts = 3, backoff = 1ms) */
void charge(int failures)
{
    describe_attempt_for(0, 1);
    if (async_attempt() <= failures && access("fixed", F_OK) != 0)
        async_fail(402, "it's \"declined\"; \xff\033[2J");
    sem_post(&bodies_run);
}

/* @durable */
void stick(void)
{
    bool is_first = open("stuck", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) >= 0;
    append_number("sticks", async_call_id());
    sem_post(&bodies_run);
    if (is_first)
        pause();
}

/* @durable @scheduled(cron = "-") */
static void tick(void)
{
    append_number("ticks", async_call_id());
    sem_post(&bodies_run);
}

/* @async("mail") */
void mail(int number)
{
    async_wait(mail_gate);
    printf("mail %d%s\n", number, async_call_id() ? " from the store" : "");
    sem_post(&bodies_run);
}

/* @async("mail") @retry(backoff = 1h) */
void remind(void)
{
    if (async_call_id() == 0)
        async_fail(1, "not yet");
    sem_post(&bodies_run);
}

/* @event */
void order_placed(int number);

void publish_order(int number)
{
    order_placed(number);
}

/* @listener(order_placed, order = 1) */
static void log_order(int number)
{
    printf("logged %d\n", number);
}

/* @listener(order_placed, order = 2) @async("mail") */
static void confirm_order(int number)
{
    async_wait(mail_gate);
    printf("confirmed %d\n", number);
    sem_post(&bodies_run);
}

/* @durable */
void take_text(const char *text)
{
    printf("%zu bytes\n", strlen(text));
    sem_post(&bodies_run);
}

/* ---- Hard values ---- */

static const part hard_parts[] = {{"caf\xc3\xa9 '); DROP TABLE async_calls; --\n\"\\", 0.1F},
                                  {"\xff\xfe", FLT_MIN},
                                  {NULL, -NAN}};
static const parcel hard_parcel = {
    INT64_MIN, UINT64_MAX,   {NAN, -INFINITY, -0.0, 0.1, DBL_MAX, DBL_TRUE_MIN},
    "a\0b",    {true, -128}, hard_parts,
    3};
static const char hard_bytes[] = {'x', 0, 'y'};

static bool is_same(const void *left, const void *right, size_t size)
{
    return left && right ? memcmp(left, right, size) == 0 : left == right;
}

#define IS_SAME(left, right) is_same(&(left), &(right), sizeof(left))

/* @durable @copy(got, got->parts[got->part_count], got->parts->name, bytes[size]) */
static void take_hard_values(const parcel *got, const void *bytes, size_t size)
{
    const parcel *sent = &hard_parcel;
    bool is_exact = got->least == sent->least && got->most == sent->most &&
                    IS_SAME(got->reals, sent->reals) && IS_SAME(got->tag, sent->tag) &&
                    got->nested.is_urgent && got->nested.level == sent->nested.level &&
                    got->part_count == sent->part_count && size == sizeof hard_bytes &&
                    is_same(bytes, hard_bytes, size);
    for (int i = 0; is_exact && i < sent->part_count; i++) {
        const char *name = hard_parts[i].name;
        is_exact = is_same(got->parts[i].name, name, name ? strlen(name) + 1 : 0) &&
                   IS_SAME(got->parts[i].weight, hard_parts[i].weight);
    }
    puts(is_exact ? "exact" : "changed");
    sem_post(&bodies_run);
}

void send_hard_values(void)
{
    async_future *stored = take_hard_values_async(&hard_parcel, hard_bytes, sizeof hard_bytes);
    puts(async_status_name(async_wait(stored)));
    async_release(stored);
}
