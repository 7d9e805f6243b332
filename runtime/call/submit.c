/* Where every call that a program makes sets out: to the store, or by its policy to an executor. */
#include "call/attempts.h"
#include "call/builder.h"
#include "executor/admit.h"
#include "os/thread.h"

static bool is_durable(const async_abi_function *function)
{
    return function->stored && function->stored->is_durable;
}

static inline void save_for_retries(async_abi_builder *builder)
{
    const async_abi_function *function = builder->function;
    if (function_retries(function) && function->copies && builder->status == ASYNC_OK &&
        !is_durable(function))
        copies_save(builder);
}

/* Returns what is wrong with them, or NULL. */
static const char *check_options(const async_abi_function *function, const async_options *options)
{
    if (options->delay < 0 || options->at < 0 || options->timeout < 0)
        return "an option is negative";
    if (options->delay > LONGEST_DELAY_MS || options->at >= NEVER / SECOND)
        return "it would start over a century from now; 'delay' is in ms, and 'at' in seconds";
    if (options->delay != 0 && options->at != 0)
        return "the options 'delay' and 'at' exclude each other";
    return options->executor && is_durable(function) ? "a stored call cannot be given an executor"
                                                     : NULL;
}

/* Returns the status for async_last_status(). With `future`, it stores a reference there. */
__attribute__((noinline)) static async_status
submit_slowly(async_abi_builder *builder, const async_options *options, async_future **future)
{
    caller_state caller = caller_save();
    failure *why = NULL;
    async_future *call = builder_bind(builder, options->executor, &why);
    const async_abi_function *function = builder->function;
    if (future)
        *future = call ? async_retain(call) : future_shared_no_memory();
    const char *mistake = call && !why ? check_options(function, options) : NULL;
    async_status status = ASYNC_NO_MEMORY;
    if (!call)
        report_no_memory(function->name);
    else if (why || mistake)
        status =
            admit_or_refuse(call, why ? why : call_failure(call, ASYNC_INVALID, mistake, false));
    else if (is_durable(function))
        status = executor_hooks.store_durable(call, options);
    else if (function->policies || options->delay || options->at || options->timeout)
        status = attempts_begin(call, options, 0);
    else
        status = executor_admit(call);
    caller_restore(caller);
    return status;
}

/* Binds the call and returns true, if that runs none of the program's code and cannot fail. */
static inline bool bind_quickly(async_abi_builder *builder, async_executor *executor)
{
    const async_abi_function *function = builder->function;
    save_for_retries(builder);
    executor = executor ? executor : declared_if_built(function->executor);
    if (unlikely(builder->status != ASYNC_OK || !executor || executor->has_decorator ||
                 is_durable(function)))
        return false;
    builder->call->executor = executor;
    return true;
}

static inline async_status admit(async_abi_builder *builder)
{
    static const async_options none;
    return likely(!builder->function->policies) ? executor_admit(builder->call)
                                                : attempts_begin(builder->call, &none, 0);
}

static inline async_status post_call(async_abi_builder *builder, async_executor *executor)
{
    /* Stored last: a body or handler that runs on this thread may make calls of its own. */
    last_status = bind_quickly(builder, executor)
                      ? admit(builder)
                      : submit_slowly(builder, &(async_options){.executor = executor}, NULL);
    return last_status;
}

static ALWAYS_INLINE async_future *submit_call(async_abi_builder *builder, async_executor *executor)
{
    async_future *call = builder->call;
    if (bind_quickly(builder, executor)) {
        atomic_store_explicit(&call->flags, 2UL * FUTURE_REFERENCE, memory_order_relaxed);
        admit(builder);
    } else {
        submit_slowly(builder, &(async_options){.executor = executor}, &call);
    }
    return call;
}

void async_abi_post(async_abi_builder *builder)
{
    post_call(builder, NULL);
}

async_future *async_abi_submit(async_abi_builder *builder)
{
    return submit_call(builder, NULL);
}

async_future *async_abi_submit_awaited(async_abi_builder *builder)
{
    if (likely(builder->status == ASYNC_OK))
        builder->call->is_awaited = true;
    return submit_call(builder, NULL);
}

async_future *async_abi_submit_with(async_abi_builder *builder, const async_options *options)
{
    if (!options || (!options->delay && !options->at && !options->timeout))
        return submit_call(builder, options ? options->executor : NULL);
    async_future *future;
    save_for_retries(builder);
    submit_slowly(builder, options, &future);
    return future;
}

/* ---- Calls made by hand, from a function and its context ---- */

typedef struct {
    union {
        void (*plain)(void *context);
        async_future *(*supplying)(void *context);
    };
    void *context;
    void (*discard)(void *context);
    async_future *result;
} task_frame;

static void run_plain(void *frame)
{
    const task_frame *task = frame;
    task->plain(task->context);
}

static void run_supplying(void *frame)
{
    task_frame *task = frame;
    task->result = task->supplying(task->context);
}

static void discard_task(void *frame)
{
    const task_frame *task = frame;
    if (task->discard)
        task->discard(task->context);
}

static const async_abi_function plain_task = {
    .name = "task", FRAME(task_frame), .run = run_plain, .discard = discard_task};

static const async_abi_function supplying_task = {.name = "task",
                                                  FRAME(task_frame),
                                                  .returns_future = true,
                                                  .run = run_supplying,
                                                  .discard = discard_task,
                                                  .result.offset = offsetof(task_frame, result)};

static async_abi_builder pack(const async_abi_function *function, task_frame task)
{
    async_abi_builder builder;
    task_frame *frame = async_abi_begin(&builder, function);
    if (frame)
        *frame = task;
    else
        discard_task(&task);
    return builder;
}

async_status async_execute(async_executor *executor, void (*task)(void *context), void *context,
                           void (*discard)(void *context))
{
    async_abi_builder builder =
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard});
    ASYNC_ABI_NOTE_ORIGIN(&builder);
    return post_call(&builder, executor);
}

async_future *async_submit(async_executor *executor, void (*task)(void *context), void *context,
                           void (*discard)(void *context))
{
    async_abi_builder builder =
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard});
    ASYNC_ABI_NOTE_ORIGIN(&builder);
    return submit_call(&builder, executor);
}

async_future *async_supply(async_executor *executor, async_future *(*task)(void *context),
                           void *context, void (*discard)(void *context))
{
    async_abi_builder builder = pack(
        &supplying_task, (task_frame){.supplying = task, .context = context, .discard = discard});
    ASYNC_ABI_NOTE_ORIGIN(&builder);
    return submit_call(&builder, executor);
}
