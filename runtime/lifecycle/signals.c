#include "lifecycle/signals.h"

#include "os/compiler.h"

#include <asyncrt.h>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <unistd.h>

static const int stop_signals[] = {SIGINT, SIGTERM};

static struct {
    sem_t requested;
    atomic_bool is_requested, is_handled;
    struct sigaction previous[LENGTH_OF(stop_signals)];
} stop;

/* The first process of a container is sent no signal that it does not handle. */
static void end_process(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number);
}

static void on_stop_signal(int number)
{
    if (atomic_exchange(&stop.is_requested, true))
        end_process(number);
    int saved = errno;
    sem_post(&stop.requested);
    errno = saved;
}

static void restore_actions(bool only_handlers)
{
    for (size_t i = 0; i < LENGTH_OF(stop_signals); i++) {
        const struct sigaction *previous = &stop.previous[i];
        if (!only_handlers || (previous->sa_handler != SIG_DFL && previous->sa_handler != SIG_IGN))
            sigaction(stop_signals[i], previous, NULL);
    }
}

/* A handler and not sigwait(), which works only if the program's other threads block these too. */
async_status async_shutdown_on_signal(void)
{
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < LENGTH_OF(stop_signals); i++) {
        sigaddset(&action.sa_mask, stop_signals[i]);
        sigaction(stop_signals[i], NULL, &stop.previous[i]);
    }
    sem_init(&stop.requested, 0, 0);
    stop.is_requested = false;
    stop.is_handled = true;
    for (size_t i = 0; i < LENGTH_OF(stop_signals); i++)
        sigaction(stop_signals[i], &action, NULL);
    sigset_t previous_mask;
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, &previous_mask);

    while (sem_wait(&stop.requested) != 0)
        continue;

    restore_actions(true);
    async_status status = async_shutdown();
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    restore_actions(false);
    stop.is_handled = false;
    return status;
}

void signals_fork(fork_stage stage)
{
    if (stage == FORK_CHILD && atomic_exchange(&stop.is_handled, false))
        restore_actions(false);
}

int async_spawn(char *const arguments[])
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    pid_t child = -1;
    int error = posix_spawnattr_init(&attributes);
    if (!error) {
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
        error = posix_spawnp(&child, arguments[0], NULL, &attributes, arguments, environ);
        posix_spawnattr_destroy(&attributes);
    }
    if (error)
        errno = error;
    return error ? -1 : child;
}
