/* The runtime's own threads. */
#ifndef ASYNCRT_BASE_THREAD_H
#define ASYNCRT_BASE_THREAD_H

#include "base/fork.h"

#include <pthread.h>
#include <stdbool.h>

/** Starts a joinable thread with asynchronous signals blocked. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, size_t stack, void *(*run)(void *), void *argument);

/** Names the calling thread, which keeps `name` until it passes NULL. */
void thread_set_name(const char *name);

/** In a child forked by one of these threads, unblocks the signals again. */
void thread_fork(fork_stage stage);

#endif
