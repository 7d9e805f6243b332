/* When a worker does better to hold back. Very short calls cost less than moving a cache line, so
 * they go fastest when one worker takes them, in batches, some way behind the caller.
 * None of this bears on correctness: every delay here is short, and ends by itself. */
#ifndef ASYNCRT_EXECUTOR_BACKOFF_H
#define ASYNCRT_EXECUTOR_BACKOFF_H

#include "executor/ring.h"

/** How many calls had come through the shared queue, at some time. All zeros is no reading. */
typedef struct {
    instant time;
    ring_position position;
} backoff_reading;

/** What a worker has seen since it was last idle. All zeros is a fresh start. */
typedef struct {
    bool has_popped;
    ring_position position;  /* after its last pop */
    ring_position batch_end; /* the same, when it last ran out of calls that it knew of */
    unsigned overtakes;      /* pops before which another worker had taken calls */
    backoff_reading reading;
} backoff;

/** Takes a new reading. Returns whether calls have gone too fast to share since the last one. */
static inline bool backoff_is_fast(backoff_reading *last, const call_ring *queue)
{
    enum { FAST_CALL_NS = 250 };
    backoff_reading before = *last;
    *last = (backoff_reading){spin_clock(), ring_head(queue)};
    return before.time != 0 &&
           last->time - before.time < (instant)FAST_CALL_NS * (last->position - before.position);
}

/** For a thread that is too close behind a caller, and would take its cache lines away. */
static inline void backoff_give_head_start(void)
{
    enum { PAUSES = 56 };
    if (spin_can_help())
        spin_pause(PAUSES);
}

/** Follows the run of a call whose pop left the head at `position`, with or without more calls in
 * sight. Returns whether to stand aside. */
static inline bool backoff_after_call(backoff *seen, const call_ring *queue, ring_position position,
                                      bool saw_more)
{
    enum { LONG_BATCH = 96, OVERTAKES_PER_READING = 16 };
    ring_position previous = seen->position;
    seen->position = position;
    if (!seen->has_popped) { /* a lone call, perhaps with its caller waiting */
        seen->has_popped = true;
        seen->batch_end = position;
        return false;
    }
    if (unlikely(position != previous + 1) && seen->overtakes++ % OVERTAKES_PER_READING == 0 &&
        backoff_is_fast(&seen->reading, queue))
        return true;
    if (unlikely(!saw_more)) {
        if (position - seen->batch_end < LONG_BATCH)
            backoff_give_head_start();
        seen->batch_end = position;
    }
    return false;
}

/** Naps for as long as other workers keep up that speed. */
static inline void backoff_stand_aside(const call_ring *queue)
{
    backoff_reading last = {0};
    backoff_is_fast(&last, queue);
    do
        spin_nap(200 * MICROSECOND);
    while (backoff_is_fast(&last, queue));
}

#endif
