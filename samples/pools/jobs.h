#ifndef JOBS_H
#define JOBS_H

#include <asyncrt.h>

/* Each waits for `go`, unless that is NULL, and then returns the name of its thread. */
async_future *on_default(async_future *go);
async_future *on_block(async_future *go);
async_future *on_abort(async_future *go);
async_future *on_caller_runs(async_future *go);
async_future *on_discard(async_future *go);
async_future *on_discard_oldest(async_future *go);

#endif
