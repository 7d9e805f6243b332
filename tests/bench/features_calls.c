/* @executor("pool", core = 2, primary = true)
 * @executor("loop", kind = loop)
 * @executor("threads", kind = thread_per_task) */
#include "bench/features.h"

/* @async */
void plain(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @retry */
void retrying(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @timeout(10s) */
void timed(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @serial(number) */
void in_order(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @limit(running = 1) */
void limited(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @limit(rate = 100000, per = 1ms) */
void paced(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @unique(number) */
void merging(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async("loop") */
void on_loop(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async("threads") */
void on_new_thread(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @event */
void happened(int number, const char *text);

void publish(int number, const char *text)
{
    happened(number, text);
}

/* @async @listener(happened) */
static void hear(int number, const char *text)
{
    (void)number, (void)text;
    note_run();
}

/* @async @copy(bytes[size]) */
void large(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
}
