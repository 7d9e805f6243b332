#include "os/wall_clock.h"

#include "os/descriptors.h"
#include "os/lock.h"
#include "os/thread.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { WATCHER_STACK = 1 << 20 };

/* The kernel cancels a timer on this descriptor whenever the clock jumps. It is set for the far
 * future, and made to expire only to end the thread. */
static struct {
    lock lock;
    bool running;
    int descriptor;
    pthread_t thread;
} watch;

void (*wall_clock_on_change)(void);

int64_t wall_clock_now(void)
{
    return is_simulated() ? simulated_time.now + simulated_time.wall_offset
                          : clock_read(CLOCK_REALTIME);
}

static void *watch_clock(void *unused)
{
    thread_begin("async-clock");
    for (uint64_t expirations; read(watch.descriptor, &expirations, sizeof expirations) < 0;) {
        if (errno == ECANCELED)
            wall_clock_on_change();
        else if (errno != EINTR)
            break;
    }
    thread_end();
    return unused;
}

static int start_watching(void)
{
    const time_t last = sizeof(time_t) > 4 ? (time_t)(INT64_MAX / SECOND) : INT32_MAX;
    unsigned occupied = descriptors_occupy_standard();
    watch.descriptor = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    descriptors_vacate(occupied);
    if (watch.descriptor < 0)
        return errno;
    int error = timerfd_settime(watch.descriptor, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                                &(struct itimerspec){.it_value.tv_sec = last}, NULL) != 0
                    ? errno
                    : thread_start(&watch.thread, WATCHER_STACK, watch_clock, NULL);
    if (error)
        close(watch.descriptor);
    return error;
}

int wall_clock_watch(void)
{
    int error = 0;
    lock_acquire(&watch.lock);
    if (!watch.running && !is_simulated()) {
        error = start_watching();
        watch.running = error == 0;
    }
    lock_release(&watch.lock);
    return error;
}

void wall_clock_unwatch(void)
{
    lock_acquire(&watch.lock);
    if (watch.running) {
        timerfd_settime(watch.descriptor, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
        pthread_join(watch.thread, NULL);
        close(watch.descriptor);
        watch.running = false;
    }
    lock_release(&watch.lock);
}

void wall_clock_fork(fork_stage stage)
{
    lock_fork(&watch.lock, stage);
    if (stage == FORK_CHILD && watch.running) {
        close(watch.descriptor);
        watch.running = false;
    }
}
