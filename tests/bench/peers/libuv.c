/* uv_queue_work(), whose queue has no bound. A loop belongs to one thread, so each caller has its
 * own, and results come back through it. */
#include "bench/peer.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

typedef struct {
    uv_work_t request;
    task body;
    int number; /* then the result */
    char text[TEXT_SIZE];
    bool is_awaited, is_done;
} work;

static _Thread_local uv_loop_t loop;
static _Thread_local bool has_loop;

void peer_start(int workers)
{
    char size[16];
    snprintf(size, sizeof size, "%d", workers);
    setenv("UV_THREADPOOL_SIZE", size, true);
}

static void on_worker(uv_work_t *request)
{
    work *call = request->data;
    call->number = call->body(call->number, call->text);
}

static void on_loop(uv_work_t *request, int status)
{
    work *call = request->data;
    call->is_done = status == 0;
    if (!call->is_awaited)
        free(call);
}

static work *queue(task body, int number, const char *text, bool is_awaited)
{
    if (!has_loop)
        has_loop = uv_loop_init(&loop) == 0;
    work *call = malloc(sizeof *call);
    call->request.data = call;
    call->body = body;
    call->number = number;
    call->is_awaited = is_awaited;
    call->is_done = false;
    memcpy(call->text, text, TEXT_SIZE);
    uv_queue_work(&loop, &call->request, on_worker, on_loop);
    return call;
}

void peer_post(task body, int number, const char *text)
{
    queue(body, number, text, false);
} /* NOLINT(clang-analyzer-unix.Malloc): on_loop() frees it */

void peer_flush(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    has_loop = uv_loop_close(&loop) != 0;
}

void *peer_call(task body, int number, const char *text)
{
    return queue(body, number, text, true);
}

int peer_get(void *handle)
{
    work *call = handle;
    while (!call->is_done)
        uv_run(&loop, UV_RUN_ONCE);
    int result = call->number;
    free(call);
    return result;
}
