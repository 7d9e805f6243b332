#include "executor/decoration.h"

#include "executor/context.h"

typedef struct {
    void *captured;
    void *previous;
    void (*release)(void *captured, void *context); /* the executor may be gone by then */
    void *context;
    call_times times; /* if the executor is timed */
} decoration;

static decoration *decoration_of(async_future *call)
{
    future_block *first = call->blocks.block;
    return (decoration *)(void *)(call->has_policy ? first->next.block : first)->bytes;
}

bool decoration_add(async_future *call)
{
    call->decorated = future_add_block(call, &(size_t){sizeof(decoration)}) != NULL;
    return call->decorated;
}

/* A durable call is only stored. What runs is made anew from its row, as a call that was accepted
 * before. */
static call_times note_call(const async_future *call)
{
    const async_abi_function *function = call->function;
    bool will_run =
        call->admission == ADMIT_ALWAYS || !function->stored || !function->stored->is_durable;
    return call->executor->is_timed && will_run ? executor_hooks.timer->note_call()
                                                : (call_times){0};
}

void decoration_load(async_future *call, const char *text)
{
    const async_executor_config *config = &call->executor->config;
    *decoration_of(call) = (decoration){
        .captured = text && config->decorator.load ? config->decorator.load(text, config->context)
                    : config->decorator.capture    ? config->decorator.capture(config->context)
                                                   : NULL,
        .release = config->decorator.release,
        .context = config->context,
        .times = note_call(call)};
}

char *decoration_save(async_future *call)
{
    const async_executor_config *config = &call->executor->config;
    return call->decorated && config->decorator.save
               ? config->decorator.save(decoration_of(call)->captured, config->context)
               : NULL;
}

void decoration_note_retry(async_future *call)
{
    decoration_of(call)->times = note_call(call);
}

void decoration_install(async_future *call)
{
    decoration *own = decoration_of(call);
    if (call->executor->config.decorator.install)
        own->previous = call->executor->config.decorator.install(own->captured, own->context);
    if (call->executor->is_timed)
        own->times.started = clock_now();
}

/* It leaves out other workers' deques, since each look would cost a cache miss. */
static bool has_more_queued(const async_future *call)
{
    const call_deque *own = context_deque_in(call->executor);
    const call_deque *shared = deque_for(&call->executor->state.queue, call->priority);
    return (own && !ring_is_empty(&own->ring)) || (shared && !ring_is_empty(&shared->ring));
}

void decoration_restore(async_future *call, const failure *outcome)
{
    const decoration *own = decoration_of(call);
    const call_policy *policy = call_policy_of(call);
    if (call->executor->is_timed)
        executor_hooks.timer->note_run(&own->times,
                                       (timed_run){call->function->name, call->executor->name,
                                                   policy ? policy->retries + 1 : 1,
                                                   outcome ? outcome->error.message : NULL,
                                                   has_more_queued(call)});
    if (call->executor->config.decorator.restore)
        call->executor->config.decorator.restore(own->previous, own->context);
}

void decoration_release(async_future *call)
{
    const decoration *own = decoration_of(call);
    if (own->release)
        own->release(own->captured, own->context);
}
