#include "call/draft.h"

#include "call/retry.h"
#include "executor/admit.h"
#include "executor/declared.h"
#include "executor/decoration.h"
#include "executor/run.h"
#include "future/describe.h"
#include "future/report.h"
#include "future/value.h"

/* With the header, this is the second smallest record. It holds 64 bytes of arguments even if they
 * are strings, with their pointers and a result. */
enum { ROOMY_PAYLOAD = 112 };

THREAD_LOCAL unsigned roomy_calls_left;
THREAD_LOCAL async_status last_status;
THREAD_LOCAL int64_t current_firing;

async_status async_last_status(void)
{
    return last_status;
}

RARE static void *reserve_result(async_abi_draft *draft, void *frame)
{
    if (draft->function->result.drop && !value_reserve(draft->call))
        draft->status = ASYNC_NO_MEMORY;
    return frame;
}

void *async_abi_begin(async_abi_draft *draft, const async_abi_function *function)
{
    size_t payload = function->frame_size;
    if (unlikely(function->frame_align > RECORD_ALIGN))
        payload += function->frame_align - RECORD_ALIGN;
    if (unlikely(roomy_calls_left > 0) && function->copies && payload < ROOMY_PAYLOAD) {
        roomy_calls_left--;
        payload = ROOMY_PAYLOAD;
    }

    async_future *call = future_new(ROLE_CALL, &payload);
    if (unlikely(!call)) {
        *draft = (async_abi_draft){.function = function, .status = ASYNC_NO_MEMORY};
        return NULL;
    }
    call->function = function;
    char *frame = call_frame(call);
    *draft = (async_abi_draft){.function = function,
                               .call = call,
                               .room = frame + function->frame_size,
                               .room_end = (char *)future_payload(call) + payload};
    return unlikely(function->returns_future) ? reserve_result(draft, frame) : frame;
}

RARE static failure *explain(const async_abi_draft *draft, failure *no_executor)
{
    async_error error = {.status = ASYNC_NO_MEMORY, .message = "no memory for the call"};
    if (no_executor)
        error = no_executor->error;
    else if (draft->status == ASYNC_INVALID)
        error = (async_error){.status = ASYNC_INVALID,
                              .message = "the number of elements to copy is negative or too large"};
    failure *why = call_failure(draft->call, error.status, error.message, false);
    failure_release(no_executor);
    return why;
}

static inline async_future *bind(async_abi_draft *draft, async_executor *executor, failure **why)
{
    if (unlikely(!draft->call))
        return NULL;
    failure *no_executor = NULL;
    if (!executor)
        executor = declared_resolve(draft->function->executor, &no_executor);
    if (unlikely(!executor || !call_bind(draft->call, executor) || draft->status != ASYNC_OK))
        *why = explain(draft, no_executor);
    return draft->call;
}

async_status draft_dispatch(async_future *call, failure *why)
{
    if (likely(!why))
        return executor_admit(call);
    async_status status = why->error.status;
    call_refuse(call, why);
    return status;
}

static inline async_status dispatch(async_future *call, failure *why)
{
    const async_abi_function *function = call->function;
    if (unlikely(function->stored && function->stored->is_durable) && !why)
        return call_store(call);
    if (unlikely(function->retry) && !why)
        return retry_begin(call);
    return draft_dispatch(call, why);
}

async_future *draft_bind(async_abi_draft *draft, async_executor *executor, failure **why)
{
    return bind(draft, executor, why);
}

async_status draft_post(async_abi_draft *draft, async_executor *executor)
{
    failure *why = NULL;
    async_future *call = bind(draft, executor, &why);
    if (unlikely(!call))
        report_no_memory(draft->function->name);
    /* Stored last: a body or handler that runs on this thread may make calls of its own. */
    last_status = likely(call) ? dispatch(call, why) : ASYNC_NO_MEMORY;
    return last_status;
}

async_future *draft_submit(async_abi_draft *draft, async_executor *executor)
{
    failure *why = NULL;
    async_future *call = bind(draft, executor, &why);
    if (unlikely(!call))
        return future_out_of_memory(draft->function->name);
    atomic_store_explicit(&call->state, 2UL * FUTURE_REFERENCE, memory_order_relaxed);
    dispatch(call, why);
    return call;
}

void async_abi_post(async_abi_draft *draft)
{
    draft_post(draft, NULL);
}

async_future *async_abi_submit(async_abi_draft *draft)
{
    return draft_submit(draft, NULL);
}
