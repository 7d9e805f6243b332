/* Calls made by hand, from a function and its context. */
#include "call/draft.h"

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

static async_abi_draft pack(const async_abi_function *function, task_frame task)
{
    async_abi_draft draft;
    task_frame *frame = async_abi_begin(&draft, function);
    if (frame)
        *frame = task;
    else
        discard_task(&task);
    return draft;
}

async_status async_execute(async_executor *executor, void (*task)(void *context), void *context,
                           void (*discard)(void *context))
{
    async_abi_draft draft =
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard});
    return draft_post(&draft, executor);
}

async_future *async_submit(async_executor *executor, void (*task)(void *context), void *context,
                           void (*discard)(void *context))
{
    async_abi_draft draft =
        pack(&plain_task, (task_frame){.plain = task, .context = context, .discard = discard});
    return draft_submit(&draft, executor);
}

async_future *async_supply(async_executor *executor, async_future *(*task)(void *context),
                           void *context, void (*discard)(void *context))
{
    async_abi_draft draft = pack(
        &supplying_task, (task_frame){.supplying = task, .context = context, .discard = discard});
    return draft_submit(&draft, executor);
}
