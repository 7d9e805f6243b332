/* Calls for a pool that takes only a pointer: one allocation each, and for a result a mutex and a
 * condition. The file that includes this defines hand_over(), which leads to run_boxed(). */
#ifndef TESTS_BENCH_PEERS_BOXED_H
#define TESTS_BENCH_PEERS_BOXED_H

#include "bench/peer.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct boxed {
    struct boxed *next;
    task body;
    int number; /* then the result */
    char text[TEXT_SIZE];
    bool is_awaited, is_done;
    struct {
        pthread_mutex_t mutex;
        pthread_cond_t done;
    } signal[];
} boxed;

static void hand_over(boxed *call);

static void run_boxed(boxed *call)
{
    call->number = call->body(call->number, call->text);
    if (!call->is_awaited) {
        free(call);
        return;
    }
    pthread_mutex_lock(&call->signal->mutex);
    call->is_done = true;
    pthread_cond_signal(&call->signal->done);
    pthread_mutex_unlock(&call->signal->mutex);
}

static boxed *box(task body, int number, const char *text, bool is_awaited)
{
    boxed *call = malloc(sizeof *call + (is_awaited ? sizeof *call->signal : 0));
    *call = (boxed){.body = body, .number = number, .is_awaited = is_awaited};
    memcpy(call->text, text, TEXT_SIZE);
    return call;
}

void peer_post(task body, int number, const char *text)
{
    hand_over(box(body, number, text, false));
}

void peer_flush(void)
{
}

void *peer_call(task body, int number, const char *text)
{
    boxed *call = box(body, number, text, true);
    pthread_mutex_init(&call->signal->mutex, NULL);
    pthread_cond_init(&call->signal->done, NULL);
    hand_over(call);
    return call;
}

int peer_get(void *handle)
{
    boxed *call = handle;
    pthread_mutex_lock(&call->signal->mutex);
    while (!call->is_done)
        pthread_cond_wait(&call->signal->done, &call->signal->mutex);
    pthread_mutex_unlock(&call->signal->mutex);
    pthread_cond_destroy(&call->signal->done);
    pthread_mutex_destroy(&call->signal->mutex);
    int result = call->number;
    free(call);
    return result;
}

#endif
