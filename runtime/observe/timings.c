#include "observe/timings.h"

#include "config/settings.h"
#include "future/report.h"
#include "observe/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECENT_NAMES = 1021 };

static struct {
    lock lock;
    size_t count;
    function_timings functions[MOST_TIMED_FUNCTIONS];
    function_timings *recent[RECENT_NAMES]; /* by the address of the name */
    const char *_Atomic complaint;
} timings;

static bool timings_are_wanted(void)
{
    const char *wanted = getenv("ASYNC_TIMINGS");
    bool is_true = false;
    if (wanted && !settings_parse_flag(wanted, &is_true))
        timings.complaint = "ASYNC_TIMINGS must be 'true' or 'false'";
    int error = trace_open();
    if (error) {
        static char text[400]; /* only one attempt is ever made */
        snprintf(text, sizeof text, "cannot create the file '%.200s' for ASYNC_TRACE: %s",
                 getenv("ASYNC_TRACE"), strerror(error));
        timings.complaint = text;
    }
    return is_true || trace_is_on();
}

async_status timings_complain(void)
{
    const char *complaint = atomic_exchange(&timings.complaint, NULL);
    return complaint ? report_problem(ASYNC_INVALID, NULL, "%s", complaint) : ASYNC_OK;
}

static call_times timings_note_call(void)
{
    return (call_times){.made = clock_now(), .caller = trace_note_thread()};
}

static void count(histogram *times, instant length)
{
    int bucket = 0;
    for (instant limit = MICROSECOND; length > limit && bucket < TIMING_BUCKETS - 1; limit *= 10)
        bucket++;
    times->counts[bucket]++;
    times->nanoseconds += length % SECOND;
    times->seconds += length / SECOND + times->nanoseconds / SECOND;
    times->nanoseconds %= SECOND;
}

/* Needs the lock. Returns NULL if there is no capacity for another. */
static function_timings *find_or_add(const char *function)
{
    for (size_t i = 0; i < timings.count; i++) {
        if (strcmp(timings.functions[i].function, function) == 0)
            return &timings.functions[i];
    }
    char *name = timings.count < MOST_TIMED_FUNCTIONS ? strdup(function) : NULL;
    if (!name)
        return NULL;
    timings.functions[timings.count].function = name;
    return &timings.functions[timings.count++];
}

static void timings_note_run(const call_times *times, timed_run run)
{
    instant now = clock_now();
    if (trace_is_on())
        trace_run(&run, times, now);
    lock_acquire(&timings.lock);
    function_timings **recent = &timings.recent[(uintptr_t)run.function % RECENT_NAMES];
    if (!*recent || strcmp((*recent)->function, run.function) != 0)
        *recent = find_or_add(run.function);
    function_timings *own = *recent;
    if (own) {
        count(&own->wait, times->started - times->made);
        count(&own->run, now - times->started);
    }
    lock_release(&timings.lock);
}

const call_timer timings_timer = {timings_are_wanted, timings_note_call, timings_note_run};

bool timings_read(size_t index, function_timings *copy)
{
    lock_acquire(&timings.lock);
    bool exists = index < timings.count;
    if (exists)
        *copy = timings.functions[index];
    lock_release(&timings.lock);
    return exists;
}

void timings_fork(fork_stage stage)
{
    lock_fork(&timings.lock, stage);
    trace_fork(stage);
}
