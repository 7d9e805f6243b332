/* Signals, for the programs that ask: the library installs no handler by itself. */
#ifndef ASYNCRT_LIFECYCLE_SIGNALS_H
#define ASYNCRT_LIFECYCLE_SIGNALS_H

#include "os/fork.h"

/** A child gets back the handlers that the program had. */
void signals_fork(fork_stage stage);

#endif
