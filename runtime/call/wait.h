/* Waiting for a result. <asyncrt.h> has the functions for the program. */
#ifndef ASYNCRT_CALL_WAIT_H
#define ASYNCRT_CALL_WAIT_H

#include "executor/waiter.h"

/** Does what the search has told a waiter to, if that is to run a call or to be excused. */
void wait_obey(waiter *self);

#endif
