#include "executor/pace.h"

#define FAST_CALL INT64_C(250) /* nanoseconds */
#define NAP (200 * MICROSECOND)

bool pace_is_fast(pace_reading *last, const call_queue *queue)
{
    pace_reading before = *last;
    *last = (pace_reading){spin_clock(),
                           atomic_load_explicit(&queue->head.position, memory_order_relaxed)};
    return before.time != 0 &&
           last->time - before.time < FAST_CALL * (instant)(last->position - before.position);
}

void pace_stand_aside(const call_queue *queue)
{
    pace_reading last = {0};
    pace_is_fast(&last, queue);
    do
        spin_nap(NAP);
    while (pace_is_fast(&last, queue));
}
