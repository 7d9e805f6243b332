/* Where every call that a program makes sets out: to the store, or by its policy to an executor. */
#include "call/attempts.h"
#include "call/builder.h"
#include "executor/admit.h"
#include "os/thread.h"

static bool is_durable(const async_abi_function *function)
{
    return function->stored && function->stored->is_durable;
}

static inline bool has_terms(const async_options *options)
{
    return options->delay || options->at || options->timeout || options->batch || options->after ||
           options->priority;
}

static inline async_status admit(async_future *call, const async_options *options)
{
    return unlikely(call->function->policies || has_terms(options)) ? attempts_begin(call, options)
                                                                    : executor_admit(call);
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
    if ((unsigned)options->priority > ASYNC_HIGH)
        return "a priority is ASYNC_LOW, ASYNC_NORMAL or ASYNC_HIGH";
    if ((options->batch || options->after) && !is_durable(function))
        return "the options 'batch' and 'after' are only for @durable calls";
    if (options->batch && options->after && strcmp(options->batch, options->after) == 0)
        return "it cannot come after its own batch";
    return options->executor && is_durable(function) ? "a stored call cannot be given an executor"
                                                     : NULL;
}

__attribute__((noinline)) static async_status
submit_slowly(async_abi_builder *builder, const async_options *options, async_future **future)
{
    const async_abi_function *function = builder->function;
    async_future *call = builder->call;
    if (future)
        *future = call ? async_retain(call) : future_shared_no_memory();
    if (!call) {
        report_no_memory(function->name);
        return ASYNC_NO_MEMORY;
    }
    caller_state caller = caller_save();
    failure *why = builder_bind(builder, options->executor);
    const char *mistake = why ? NULL : check_options(function, options);
    async_status status;
    if (why || mistake)
        status =
            admit_or_refuse(call, why ? why : call_failure(call, ASYNC_INVALID, mistake, false));
    else if (is_durable(function))
        status = executor_hooks.store_durable(call, options);
    else
        status = admit(call, options);
    caller_restore(caller);
    return status;
}

/* Returns the status for async_last_status(). With `future`, it stores a reference there. The quick
 * way is for a call whose binding cannot fail, and runs none of the program's code. */
static ALWAYS_INLINE async_status submit(async_abi_builder *builder, const async_options *options,
                                         async_future **future)
{
    const async_abi_function *function = builder->function;
    if (function_retries(function) && function->copies && builder->status == ASYNC_OK &&
        !is_durable(function))
        copies_save(builder);
    async_executor *executor =
        options->executor ? options->executor : declared_if_built(function->executor);
    if (unlikely(builder->status != ASYNC_OK || !executor || executor->has_decorator ||
                 is_durable(function) || has_terms(options)))
        return submit_slowly(builder, options, future);
    builder->call->executor = executor;
    if (future) {
        *future = builder->call;
        atomic_store_explicit(&builder->call->flags, 2UL * FUTURE_REFERENCE, memory_order_relaxed);
    }
    return admit(builder->call, options);
}

static const async_options no_options;

async_future *async_abi_submit(async_abi_builder *builder, const async_options *options)
{
    async_future *future = NULL;
    /* Stored last: a body or handler that runs on this thread may make calls of its own. */
    if (options == ASYNC_ABI_POST)
        last_status = submit(builder, &no_options, NULL);
    else if (!options)
        submit(builder, &no_options, &future);
    else
        submit(builder, options, &future);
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

static async_abi_builder pack(const async_abi_function *function, task_frame task,
                              const void *origin)
{
    async_abi_builder builder;
    task_frame *frame = async_abi_begin(&builder, function, origin);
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
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard},
             ASYNC_ABI_ORIGIN);
    last_status = submit(&builder, &(async_options){.executor = executor}, NULL);
    return last_status;
}

async_future *async_submit(async_executor *executor, void (*task)(void *context), void *context,
                           void (*discard)(void *context))
{
    async_abi_builder builder =
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard},
             ASYNC_ABI_ORIGIN);
    return async_abi_submit(&builder, &(async_options){.executor = executor});
}

async_future *async_supply(async_executor *executor, async_future *(*task)(void *context),
                           void *context, void (*discard)(void *context))
{
    async_abi_builder builder = pack(
        &supplying_task, (task_frame){.supplying = task, .context = context, .discard = discard},
        ASYNC_ABI_ORIGIN);
    return async_abi_submit(&builder, &(async_options){.executor = executor});
}
