/* The runtime's own threads. */
#ifndef ASYNCRT_OS_THREAD_H
#define ASYNCRT_OS_THREAD_H

#include "os/clock.h"
#include "os/fork.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/** Starts a joinable thread with asynchronous signals blocked, and `stack` bytes besides its
 * thread-local data. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, size_t stack, void *(*run)(void *), void *argument);

/** The first and the last thing that such a thread does. It keeps `name` in between, and takes the
 * main thread's CPUs and priority, and the floating-point modes that the program started with. */
void thread_begin(const char *name);
void thread_end(void);

/** Joins a thread if it ends within `ms`, and otherwise detaches it. */
static inline void thread_join_or_detach(pthread_t thread, long ms)
{
    int64_t end = clock_read(CLOCK_REALTIME) + ms * MILLISECOND;
    if (pthread_timedjoin_np(thread, NULL, &(struct timespec){end / SECOND, end % SECOND}) != 0)
        pthread_detach(thread);
}

/** Returns whether this process has ever started one. */
bool threads_have_started(void);

/** Returns false once the main thread has ended and all that are left are the runtime's. */
bool threads_of_program_remain(void);

/** What a call must leave as it was. */
typedef struct {
    int error_number, cancel_state;
} caller_state;

/** Goes around whatever may set errno or be a cancellation point. */
static inline caller_state caller_save(void)
{
    caller_state saved = {errno, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
    return saved;
}

static inline void caller_restore(caller_state saved)
{
    pthread_setcancelstate(saved.cancel_state, &saved.cancel_state);
    errno = saved.error_number;
}

/** The system's number for this thread, and the last part of the program's path. */
int thread_id(void);
const char *program_name(void);

/** Returns the last part of the path of the loaded file that holds `address`, and stores the
 * address as it is in that file; or returns NULL. It allocates nothing. */
const char *code_file_of(const void *address, uintptr_t *offset);

/** In a child forked by one of these threads, unblocks the signals again. */
void thread_fork(fork_stage stage);

/* ---- CPUs ---- */

int cpus_in_affinity(void);

/** Returns the tightest CPU quota on a process's cgroup or its ancestors, rounded up, or INT_MAX.
 * `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup. */
int cpus_in_quota(const char *membership, const char *root);

/** The lesser of the two, and at least 1. */
int cpus_usable(void);

#endif
