#include "executor/loop.h"

#include "executor/declared.h"
#include "executor/kinds.h"
#include "executor/run.h"
#include "os/wakeup.h"

/* ---- The loop's thread ---- */

void loop_abandon_all(void)
{
    for (async_executor *each = NULL; (each = registry_next(each));) {
        if (context_stop_attending(each)) {
            executor_lock(each);
            room_wake_all(each);
            progress_note(each);
            executor_unlock(each);
        }
    }
}

static void on_thread_end(void *unused)
{
    (void)unused;
    loop_abandon_all();
}

static pthread_key_t thread_end_key;
static bool has_thread_end_key;

static void create_thread_end_key(void)
{
    has_thread_end_key = pthread_key_create(&thread_end_key, on_thread_end) == 0;
}

/* Returns the executor if it is a loop, with this thread as its thread. */
static async_executor *take_on(async_executor *given)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    async_executor *executor = declared_or_default(given);
    if (!executor)
        return NULL;
    if (executor->config.kind != ASYNC_LOOP) {
        report_problem(ASYNC_INVALID, executor->name, "only kind = loop can be polled");
        return NULL;
    }
    if (atomic_load(&executor->loop_thread) != context_thread_token()) {
        pthread_once(&once, create_thread_end_key);
        if (has_thread_end_key)
            pthread_setspecific(thread_end_key, executor);
        context_attend(executor);
    }
    return executor;
}

int async_executor_fd(async_executor *executor)
{
    const async_executor *loop = take_on(executor);
    return loop ? loop->loop_fd : -1;
}

/* ---- Running ---- */

/* Returns how many calls it has run. */
static size_t run_queued(async_executor *executor)
{
    executor_state *state = &executor->state;
    worker_context guest;
    executor_lock(executor);
    context_begin_guest(&guest, executor);
    /* No more than are queued now, so that calls which queue calls cannot starve the loop. */
    size_t due = executor_queued(executor), ran = 0;
    executor_unlock(executor);
    for (async_future *call; ran < due && (call = deques_take_next(&executor->state.queue)); ran++)
        call_run_here(call);

    /* Writing again gives an edge-triggered poller its edge. */
    executor_lock(executor);
    if (state->loop_signalled)
        wakeup_clear(executor->loop_fd);
    state->loop_signalled = false;
    ring_note_pause(&state->queue.ring);
    if (deques_have_call(&state->queue, PRIORITY_LOW))
        loop_signal(executor);
    else
        deque_shrink(&executor->state.queue);
    executor_unlock(executor);
    context_end_guest(&guest);
    return ran;
}

size_t async_executor_run_pending(async_executor *executor)
{
    async_executor *loop = take_on(executor);
    return loop ? run_queued(loop) : 0;
}

void loop_serve(async_executor *executor)
{
    const void *thread = atomic_load(&executor->loop_thread);
    if (executor->config.kind == ASYNC_LOOP && (!thread || thread == context_thread_token()) &&
        deques_have_call(&executor->state.queue, PRIORITY_LOW))
        run_queued(executor);
}
