/* A parallel loop. Each thread that takes part has a slot, and each slot a share of the range, so a
 * loop that is run again finds its data in the same caches. A thread takes chunks from its own
 * share and then from the others', so the loop ends even if no helper ever comes.
 *
 * The range is counted in units. A unit is one index, or in a reduction one of a fixed number of
 * blocks, whose results the caller then folds in order. */
#ifndef ASYNCRT_CALL_PARALLEL_H
#define ASYNCRT_CALL_PARALLEL_H

#include <stdbool.h>

/** For exit(): stops the loops whose body this thread is in. Returns whether there are any. */
bool loops_stop_on_this_thread(void);

#endif
