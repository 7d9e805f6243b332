#include "base/futex.h"

#if !FUTEX_IS_NATIVE

#include "base/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

/* Words share buckets, so a wake is a broadcast, and the others see it as spurious. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} bucket;

static bucket buckets[61];
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void init_buckets(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    for (size_t i = 0; i < LENGTH_OF(buckets); i++) {
        pthread_mutex_init(&buckets[i].mutex, NULL);
        pthread_cond_init(&buckets[i].changed, &monotonic);
    }
    pthread_condattr_destroy(&monotonic);
}

static bucket *lock_bucket(const atomic_uint *word)
{
    pthread_once(&once, init_buckets);
    bucket *found = &buckets[(uintptr_t)word % LENGTH_OF(buckets)];
    pthread_mutex_lock(&found->mutex);
    return found;
}

bool futex_wait(atomic_uint *word, unsigned expected, instant deadline)
{
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    bucket *shared = lock_bucket(word);
    int error = 0;
    if (atomic_load(word) == expected)
        error = deadline == NEVER
                    ? pthread_cond_wait(&shared->changed, &shared->mutex)
                    : pthread_cond_timedwait(&shared->changed, &shared->mutex, &until);
    pthread_mutex_unlock(&shared->mutex);
    return error != ETIMEDOUT;
}

void futex_wake(atomic_uint *word, int count)
{
    (void)count;
    bucket *shared = lock_bucket(word);
    pthread_cond_broadcast(&shared->changed);
    pthread_mutex_unlock(&shared->mutex);
}

void futex_fork(fork_stage stage)
{
    if (stage == FORK_CHILD)
        init_buckets();
}

#endif
