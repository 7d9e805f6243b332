/* A function for each thing that generated code does. */
#include "sweep/program/calls.h"

#include "calls.async.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* @executor("work", primary) */
/* @executor("overflow", core = 1, queue = 0, reject = persist) */

ticket *tickets;

static char text_of_dots[LONG_TEXT + 1];

static void fill_text(void)
{
    memset(text_of_dots, '.', LONG_TEXT);
}

const char *long_text(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_text);
    return text_of_dots;
}

static void count_run(ticket *own, const char *text)
{
    if (!text || strcmp(text, long_text()) != 0)
        abort();
    own->runs++;
}

static void discard(ticket *own)
{
    own->discards++;
}

static void retain(ticket *own)
{
    own->references++;
}

static void release(ticket *own)
{
    own->references--;
}

static void drop(ticket *own)
{
    own->drops++;
}

/* ---- Arguments and results ---- */

const letter sample_letter = {"name", (const char *const[]){text_of_dots, "last", NULL}};

/* @async @copy(sent, sent->name, sent->lines)
 * @move(moved, discard) @retain(retained, retain, release) */
void deliver(const letter *sent, ticket *moved, ticket *retained)
{
    if (strcmp(sent->name, "name") != 0 || strcmp(sent->lines[1], "last") != 0 || sent->lines[2] ||
        retained->references < 1)
        abort();
    count_run(moved, sent->lines[0]);
}

/* @async @drop(drop) */
ticket *issue(int number)
{
    tickets[number].results++;
    return &tickets[number];
}

/* @async @drop(drop) */
async_future *issue_boxed(int number)
{
    async_future *same_size = ASYNC_RESULT((size_t)0);
    /* @direct */
    async_future *result = ASYNC_RESULT(issue(number));
    async_release(same_size);
    return result;
}

/* @async @drop(drop) */
async_future *issue_through_another_call(int number)
{
    return issue_async(number);
}

/* @async @retry(attempts = 3, backoff = 0ms) @retain(retained, retain, release) */
void insist(const char *text, ticket *retained)
{
    count_run(retained, text);
    if (async_attempt() < 3)
        async_fail(1, "attempt %d", async_attempt());
}

static void fail_once_in_order(int number, const char *text, ticket *retained)
{
    static atomic_int inside, last;
    if (inside++ != 0 || (number < last && number != 0))
        abort();
    last = number != 0 ? number : last;
    if (async_attempt() == 1)
        async_fail(1, "once");
    else
        count_run(retained, text);
    inside--;
}

/* @async @retain(retained, retain, release) @serial(text) @unique(number) @timeout(1h)
 * @limit(running = 1, rate = 2, per = 1ms) @retry(attempts = 2, backoff = 0ms) */
void guarded(int number, const char *text, ticket *retained)
{
    fail_once_in_order(number, text, retained);
}

/* @async @retain(retained, retain, release) @serial(text) @unique(number) @timeout(1h)
 * @limit(running = 1) @retry(attempts = 2, backoff = 0ms) */
void guarded_without_rate(int number, const char *text, ticket *retained)
{
    fail_once_in_order(number, text, retained);
}

/* ---- Events and jobs ---- */

/* @event */
void announced(const char *text);

void announce(const char *text)
{
    announced(text);
}

/* @listener(announced, order = 1) @async */
static void hear_first(const char *text)
{
    count_run(&tickets[0], text);
}

/* @listener(announced, order = 2) @async */
static void hear_second(const char *text)
{
    count_run(&tickets[1], text);
}

/* @listener(announced) */
static void hear_directly(const char *text)
{
    count_run(&tickets[2], text);
}

/* @scheduled(cron = "-") */
static void tick(void)
{
    tickets[0].runs++;
}

/* ---- Stored calls ---- */

/* @durable @retry(backoff = 0ms) */
void record(int number, const char *text)
{
    if (number == 0 && async_attempt() == 1)
        async_fail(1, "not yet");
    else
        count_run(&tickets[number], text);
}

/* @async("overflow") */
void record_if_busy(int number, const char *text)
{
    count_run(&tickets[number], text);
}
