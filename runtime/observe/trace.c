#include "observe/trace.h"

#include "base/text.h"
#include "base/timer.h"
#include "os/descriptors.h"
#include "os/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 64 << 10,
    LONGEST_PIECE = 256,
    LONGEST_BATCH_MS = 5,
    /* Calls are written one by one unless they use up a credit, which time renews. */
    WRITE_COST = 50 * MICROSECOND,
    MOST_CREDIT = 1000 * WRITE_COST,
};

static struct {
    lock lock;
    atomic_bool is_on;
    bool was_opened, has_alarm;
    int descriptor;
    char process[32]; /* what lies between each event's phase and its thread */
    int process_length;
    uint64_t arrows;
    instant credit_spent_until;
    timer_alarm alarm;
    char *buffer, *end; /* one of `buffers`, and where its text ends */
    char digits[1000][4];

    /* One thread fills a buffer while another writes the one before. Taken after `lock`. */
    _Alignas(CACHE_LINE) lock writing;
    int error; /* the first */
    char buffers[2][BUFFER_SIZE + LONGEST_PIECE];
} trace;

static THREAD_LOCAL pid_t named_thread;

/* ---- These need the lock ---- */

/* Writes the buffer, and goes on with the other. It drops the lock first if it `unlocks`. */
static void flush(bool unlocks)
{
    const char *at = trace.buffer, *end = trace.end;
    lock_acquire(&trace.writing);
    trace.buffer = trace.end = trace.buffers[trace.buffer == trace.buffers[0]];
    if (unlocks)
        lock_release(&trace.lock);
    caller_state caller = caller_save();
    while (at < end) {
        ssize_t written = write(trace.descriptor, at, (size_t)(end - at));
        if (written < 0 && errno != EINTR) {
            trace.error = trace.error ? trace.error : errno;
            break;
        }
        at += written < 0 ? 0 : written;
    }
    caller_restore(caller);
    lock_release(&trace.writing);
}

/* Each of these takes where the text ends, and returns where it ends now. That leaves room for
 * LONGEST_PIECE more bytes after a string. */

#define put(at, literal) ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static char *make_room(char *at)
{
    if (likely(at < trace.buffer + BUFFER_SIZE))
        return at;
    trace.end = at;
    flush(false);
    return trace.end;
}

static char *put_string(char *at, const char *text)
{
    *at++ = '"';
    for (; *text; at = make_room(at)) {
        unsigned char byte = (unsigned char)*text;
        if (likely(byte > '"' && byte < 0x80 && byte != '\\')) {
            *at++ = *text++;
            continue;
        }
        size_t length = byte < 0x80 ? 1 : utf8_length(text, strnlen(text, 4));
        if (length == 0) {
            at = put(at, "\\ufffd");
        } else if (byte < ' ' || byte == '"' || byte == '\\') {
            at = put(at, "\\u00");
            *at++ = (char)('0' + byte / 16);
            *at++ = "0123456789abcdef"[byte % 16];
        } else {
            for (size_t i = 0; i < length; i++)
                *at++ = text[i];
        }
        text += length > 0 ? length : 1;
    }
    *at++ = '"';
    return make_room(at);
}

static char *put_three_digits(char *at, uint64_t number)
{
    return (char *)memcpy(at, trace.digits[number % 1000], sizeof *trace.digits) + 3;
}

static char *put_number(char *at, uint64_t number)
{
    if (number >= 1000)
        return put_three_digits(put_number(at, number / 1000), number);
    size_t zeros = (size_t)(number < 100) + (number < 10);
    return (char *)memcpy(at, (const char *)trace.digits + 4 * number + zeros, 4) + 3 - zeros;
}

/* In microseconds: a whole number with a point put in, which no locale changes. */
static char *put_time(char *at, instant time)
{
    return put_three_digits(put(put_number(at, (uint64_t)time / 1000), "."), (uint64_t)time);
}

static char *begin_event(char *at, char phase, int thread)
{
    at = put(at, ",\n{\"ph\":\"");
    *at++ = phase;
    memcpy(at, trace.process, sizeof trace.process);
    return put_number(at + trace.process_length, (uint64_t)thread);
}

static void name_this_thread(void)
{
    if (named_thread != 0)
        return;
    named_thread = thread_id();
    char *at = begin_event(make_room(trace.end), 'M', named_thread);
    at = put_string(put(at, ",\"name\":\"thread_name\",\"args\":{\"name\":"), async_thread_name());
    trace.end = put(at, "}}");
}

/* The slice where the call was made, with an arrow to that of its run. */
static void put_slices(const timed_run *run, const call_times *times, instant end)
{
    uint64_t arrow = ++trace.arrows;
    char *at = begin_event(make_room(trace.end), 'X', times->caller);
    at = put_time(put(at, ",\"name\":\"call\",\"cat\":\"call\",\"ts\":"), times->made);
    at = put_number(put(at, ",\"dur\":0,\"bind_id\":"), arrow);
    at = put_string(put(at, ",\"flow_out\":true,\"args\":{\"function\":"), run->function);

    at = begin_event(put(at, "}}"), 'X', named_thread);
    at = put_string(put(at, ",\"name\":"), run->function);
    at = run->error ? put(at, ",\"cat\":\"failed\",\"ts\":") : put(at, ",\"cat\":\"run\",\"ts\":");
    at = put_time(put(put_time(at, times->started), ",\"dur\":"), end - times->started);
    at = put_number(put(at, ",\"bind_id\":"), arrow);
    at = put_number(put(at, ",\"flow_in\":true,\"args\":{\"attempt\":"), (uint64_t)run->attempt);
    if (run->error)
        at = put_string(put(at, ",\"error\":"), run->error);
    at = put_string(put(at, ",\"executor\":"), run->executor);
    trace.end = put(at, "}}");
}

static void end_batch(timer_alarm *alarm)
{
    lock_acquire(&trace.lock);
    timer_cancel(alarm);
    trace.has_alarm = false;
    if (trace.is_on)
        flush(false);
    lock_release(&trace.lock);
}

/* Returns whether what is in the buffer may wait, and then sees to it that that is not for long. */
static bool may_batch(instant now)
{
    if (trace.credit_spent_until < now + MOST_CREDIT && !trace.has_alarm) {
        trace.credit_spent_until =
            (trace.credit_spent_until > now ? trace.credit_spent_until : now) + WRITE_COST;
        return false;
    }
    return trace.has_alarm =
               trace.has_alarm || timer_set(&trace.alarm, clock_add(now, LONGEST_BATCH_MS));
}

/* ---- Events ---- */

bool trace_is_on(void)
{
    return atomic_load_explicit(&trace.is_on, memory_order_relaxed);
}

int trace_note_thread(void)
{
    if (named_thread == 0 && trace_is_on()) {
        lock_acquire(&trace.lock);
        if (trace.is_on)
            name_this_thread();
        lock_release(&trace.lock);
    }
    return named_thread;
}

void trace_run(const timed_run *run, const call_times *times, instant end)
{
    lock_acquire(&trace.lock);
    if (!trace.is_on) {
        lock_release(&trace.lock);
        return;
    }
    name_this_thread();
    put_slices(run, times, end);
    /* So that no write ends in the middle of an event, unless that is very long. */
    bool is_nearly_full = trace.end > trace.buffer + BUFFER_SIZE - 16 * LONGEST_PIECE;
    if (!run->is_followed || !may_batch(end) || is_nearly_full)
        flush(true);
    else
        lock_release(&trace.lock);
}

void trace_flush(void)
{
    if (trace_is_on())
        end_batch(&trace.alarm);
}

/* ---- The file ---- */

int trace_open(void)
{
    int error = 0;
    lock_acquire(&trace.lock);
    const char *path = trace.was_opened ? NULL : secure_getenv("ASYNC_TRACE");
    trace.was_opened = true;
    if (path && *path) {
        unsigned occupied = descriptors_occupy_standard();
        trace.descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        error = trace.descriptor < 0 ? errno : 0;
        descriptors_vacate(occupied);
    }
    if (path && *path && !error) {
        trace.process_length =
            snprintf(trace.process, sizeof trace.process, "\",\"pid\":%d,\"tid\":", getpid());
        for (int i = 0; i < 1000; i++)
            snprintf(trace.digits[i], sizeof *trace.digits, "%03d", i);
        trace.buffer = trace.buffers[0];
        char *at = put_number(put(trace.buffer, "[{\"ph\":\"M\",\"pid\":"), (uint64_t)getpid());
        at = put_string(put(at, ",\"name\":\"process_name\",\"args\":{\"name\":"), program_name());
        trace.end = put(at, "}}");
        trace.alarm.ring = end_batch;
        trace.is_on = true;
    }
    lock_release(&trace.lock);
    return error;
}

int trace_close(void)
{
    lock_acquire(&trace.lock);
    if (trace.is_on) {
        trace.is_on = false;
        timer_cancel(&trace.alarm);
        trace.end = put(trace.end, "]\n");
        flush(false);
        if (close(trace.descriptor) != 0)
            trace.error = errno;
    }
    int error = trace.error;
    lock_release(&trace.lock);
    return error;
}

/* The file, and what is in the buffer, are the parent's. */
void trace_fork(fork_stage stage)
{
    lock_fork(&trace.lock, stage);
    lock_fork(&trace.writing, stage);
    if (stage == FORK_CHILD && trace.is_on) {
        close(trace.descriptor);
        trace.is_on = false;
    }
}
