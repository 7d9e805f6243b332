/* What is running and queued, for a person. It allocates nothing, since the thread that a debugger
 * calls it on may be inside malloc(), and it writes only once it has dropped the executor's lock.
 */
#include "executor/registry.h"
#include "executor/run.h"
#include "executor/shift.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_QUEUED = 20 };

typedef struct {
    char text[16384];
    size_t length;
    instant now;
    size_t queued; /* calls listed */
} page;

ASYNC_PRINTF(2, 3) static void add(page *out, const char *format, ...)
{
    size_t room = sizeof out->text - out->length;
    va_list values;
    va_start(values, format);
    int length = vsnprintf(out->text + out->length, room, format, values);
    va_end(values);
    if (length > 0 && (size_t)length < room)
        out->length += (size_t)length;
}

static void end_with_age(page *out, instant since)
{
    if (since != NEVER)
        add(out, " for %lld ms", (long long)((out->now - since) / MILLISECOND));
    add(out, "\n");
}

static bool add_queued(async_future *call, void *context)
{
    page *out = context;
    add(out, "  queued: %s", call->function->name);
    end_with_age(out, call_made_at(call));
    return ++out->queued == MOST_QUEUED;
}

static void add_executor(page *out, async_executor *executor)
{
    executor_state *state = &executor->state;
    executor_lock(executor);
    out->now = clock_now();
    size_t queued = queue_length(&state->queue), blocked = 0;
    for (const list_node *node = state->blocked.first; node; node = node->next)
        blocked++;
    add(out, "executor '%s': threads %d, queued %zu, callers waiting for room %zu\n",
        executor->name, state->threads, queued, blocked);
    for (list_node *node = state->shifts.first; node; node = node->next) {
        const shift *each = CONTAINER_OF(node, shift, node);
        const async_abi_function *running = atomic_load(&each->running);
        instant since = atomic_load(&each->running_since);
        if (running) {
            add(out, "  running: %s on %s", running->name,
                each->thread ? each->thread : "a borrowed thread");
            end_with_age(out, executor->is_timed && since != 0 ? since : NEVER);
        }
    }
    queue_search(&state->queue, add_queued, out);
    executor_unlock(executor);
    if (out->queued == MOST_QUEUED && queued > MOST_QUEUED)
        add(out, "  and %zu more\n", queued - MOST_QUEUED);
}

void async_dump(int descriptor)
{
    for (async_executor *each = NULL; (each = registry_next(each));) {
        page out = {0};
        add_executor(&out, each);
        ssize_t written = 0;
        for (size_t at = 0; at < out.length && written >= 0; at += (size_t)written)
            written = write(descriptor, out.text + at, out.length - at);
    }
}
