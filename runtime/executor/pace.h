/* When a worker does better to hold back. Very short calls cost less than moving a cache line, so
 * they go fastest when one worker takes them, in batches, some way behind the caller.
 * None of this bears on correctness: every delay here is short, and ends by itself. */
#ifndef ASYNCRT_EXECUTOR_PACE_H
#define ASYNCRT_EXECUTOR_PACE_H

#include "base/spin.h"
#include "executor/queue.h"

/** How far the queue's head had got at some time. All zeros is no reading. */
typedef struct {
    instant time;
    size_t position;
} pace_reading;

/** What a worker has seen since it was last idle. All zeros is a fresh start. */
typedef struct {
    size_t position;    /* after its last pop */
    unsigned overtakes; /* pops before which another worker had taken calls */
    pace_reading reading;
} pace;

enum { PACE_BATCH_PAUSES = 48, PACE_OVERTAKES_PER_READING = 16 };

/** Takes a new reading. Returns whether calls have gone too fast to share since the last one. */
bool pace_is_fast(pace_reading *last, const call_queue *queue);

/** Call it after running a call. Returns whether to stand aside. */
static inline bool pace_after_call(pace *seen, const call_queue *queue, queue_view view)
{
    size_t previous = seen->position;
    seen->position = view.position;
    if (previous == 0) /* a lone call, perhaps with its caller waiting */
        return false;
    if (unlikely(view.position != previous + 1) &&
        seen->overtakes++ % PACE_OVERTAKES_PER_READING == 0 && pace_is_fast(&seen->reading, queue))
        return true;
    if (unlikely(view.calls_left == 0) && spin_can_help())
        spin_pause(PACE_BATCH_PAUSES);
    return false;
}

/** Naps for as long as other workers keep up that speed. */
void pace_stand_aside(const call_queue *queue);

#endif
