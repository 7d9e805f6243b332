#include "os/exit.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static void (*_Atomic the_handler)(exit_kind kind);

#ifdef __GLIBC__

#include <unwind.h>

static void handle(int status, void *unused)
{
    (void)unused;
    atomic_load (&the_handler)(status == EXIT_SUCCESS ? EXIT_SUCCEEDS : EXIT_FAILS);
}

void exit_add_handler(void (*handler)(exit_kind kind))
{
    the_handler = handler;
    on_exit(handle, NULL);
}

/* glibc's, for C++'s thread_local. exit() runs these first, and pthread_exit() in main does not. */
int add_thread_destructor(void (*function)(void *), void *argument,
                          void *in_library) __asm__("__cxa_thread_atexit_impl");

void exit_before_handlers(void (*function)(void *unused))
{
    static char in_this_library;
    add_thread_destructor(function, NULL, &in_this_library);
}

static _Unwind_Reason_Code look_for_interruption(struct _Unwind_Context *frame, void *found)
{
    _Unwind_GetIPInfo(frame, found);
    return *(const int *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* A blocked signal proves nothing, so this looks for a frame that a signal has interrupted. */
bool exit_is_in_signal_handler(void)
{
    int found = 0;
    _Unwind_Backtrace(look_for_interruption, &found);
    return found;
}

#else

static void handle(void)
{
    atomic_load (&the_handler)(EXIT_STATUS_UNKNOWN);
}

void exit_add_handler(void (*handler)(exit_kind kind))
{
    the_handler = handler;
    atexit(handle);
}

void exit_before_handlers(void (*function)(void *unused))
{
    (void)function;
}

bool exit_is_in_signal_handler(void)
{
    sigset_t blocked;
    return pthread_sigmask(SIG_SETMASK, NULL, &blocked) == 0 && !sigisemptyset(&blocked);
}

#endif
