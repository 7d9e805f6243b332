/* @timeout: interrupts an attempt that has gone on for too long. */
#ifndef ASYNCRT_CALL_TIMEOUT_H
#define ASYNCRT_CALL_TIMEOUT_H

#include "call/permit.h"

/** Starts the clock of an attempt. Returns false for lack of memory or threads. */
bool timeout_begin(gated_call *self);

/** Stops it. Takes over the attempt's outcome, and returns that as the timeout has made it. */
failure *timeout_end(gated_call *self, failure *outcome);

#endif
