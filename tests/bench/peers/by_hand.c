/* The usual hand-written pool: a bounded list under one mutex. */
#include "bench/peers/boxed.h"

enum { CAPACITY = 1024 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_call = PTHREAD_COND_INITIALIZER, has_room = PTHREAD_COND_INITIALIZER;
static boxed *first, **end = &first;
static int queued;

static void hand_over(boxed *call)
{
    pthread_mutex_lock(&mutex);
    while (queued == CAPACITY)
        pthread_cond_wait(&has_room, &mutex);
    *end = call;
    end = &call->next;
    queued++;
    pthread_cond_signal(&has_call);
    pthread_mutex_unlock(&mutex);
}

static void *serve(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&mutex);
        while (!first)
            pthread_cond_wait(&has_call, &mutex);
        boxed *call = first;
        first = call->next;
        if (--queued == 0)
            end = &first;
        pthread_cond_signal(&has_room);
        pthread_mutex_unlock(&mutex);
        run_boxed(call);
    }
    return unused;
}

void peer_start(int workers)
{
    for (pthread_t thread; workers > 0; workers--)
        pthread_create(&thread, NULL, serve, NULL);
}
