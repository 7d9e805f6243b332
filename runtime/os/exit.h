/* What the C library can tell of an exit(). */
#ifndef ASYNCRT_OS_EXIT_H
#define ASYNCRT_OS_EXIT_H

#include <stdbool.h>

typedef enum { EXIT_SUCCEEDS, EXIT_FAILS, EXIT_STATUS_UNKNOWN } exit_kind;

/** As atexit(). Each use must give the same handler. Only glibc tells the status. */
void exit_add_handler(void (*handler)(exit_kind kind));

/** Has exit() on the main thread, which this must be, call `function` before any exit handler. It
 * does nothing where the C library has no way to. */
void exit_before_handlers(void (*function)(void *unused));

/** Returns whether this thread is in a signal handler. Without glibc, that is a guess. */
bool exit_is_in_signal_handler(void);

#endif
