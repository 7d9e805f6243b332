#include "future/future.h"

#include "future/report.h"

uint8_t future_generation;

/* ---- Results. One lies in its call's frame, or in the box of an ASYNC_RESULT(). ---- */

typedef struct {
    size_t size;
    async_value_kind kind;
    _Alignas(PAYLOAD_ALIGN) char bytes[];
} boxed_value;

/* Returns its result if that is of the given type, or NULL. */
static inline void *find_result(async_future *holder, size_t size, async_value_kind kind)
{
    const async_abi_function *function = holder->function;
    if (!holder->has_result || (function && function->returns_future))
        return NULL;
    if (function) {
        bool fits = function->result.size == size && function->result.kind == kind;
        return fits ? (char *)call_frame(holder) + function->result.offset : NULL;
    }
    boxed_value *boxed = future_payload(holder);
    return boxed->size == size && boxed->kind == kind ? boxed->bytes : NULL;
}

static bool take(async_future *holder)
{
    return !(future_mark(holder, FUTURE_TAKEN) & FUTURE_TAKEN);
}

async_status value_read(async_future *future, void *out, size_t size, async_value_kind kind)
{
    async_future *holder = future_holder(future);
    const void *bytes = find_result(holder, size, kind);
    if (unlikely(!bytes)) {
        bool was_null =
            !holder->has_result || (holder->function && holder->function->returns_future);
        if (!was_null || kind != ASYNC_VALUE_POINTER)
            return ASYNC_WRONG_TYPE;
        memset(out, 0, size); /* a NULL future gives a NULL pointer */
        return ASYNC_OK;
    }
    if (unlikely(future_has_one_owner(future)) && !take(holder))
        return ASYNC_INVALID;
    memcpy(out, bytes, size);
    return ASYNC_OK;
}

/* Frees a result that nobody took, for a call with a `drop` function. It may have failed. */
static void drop_untaken(async_future *call)
{
    async_future *inner = call->inner;
    if (inner && (future_flags(inner) & (FUTURE_DONE | FUTURE_FAILED)) != FUTURE_DONE)
        return;
    async_future *holder = inner ? future_holder(inner) : call;
    void *bytes = find_result(holder, call->function->result.size, call->function->result.kind);
    if (bytes && take(holder))
        call->function->result.drop(bytes);
}

void value_forget(async_future *call)
{
    if (call->function->result.drop)
        drop_untaken(call);
    call->has_result = false;
    future_unmark(call, FUTURE_TAKEN);
}

static async_future *new_done_future(size_t payload, unsigned long flags)
{
    async_future *future = future_new(ROLE_VALUE, &payload);
    if (future) {
        atomic_init(&future->flags, FUTURE_BORN_DONE | flags);
        atomic_init(&future->phase, PHASE_ENDED);
    }
    return future;
}

async_future *value_new(size_t size)
{
    return new_done_future(sizeof(boxed_value) + size, 0);
}

void value_store(async_future *future, const void *value, size_t size, async_value_kind kind)
{
    boxed_value *boxed = future_payload(future);
    boxed->size = size;
    boxed->kind = kind;
    memcpy(boxed->bytes, value, size);
    future->has_result = true;
}

async_future *value_failed(failure *outcome)
{
    async_future *future = new_done_future(0, FUTURE_FAILED);
    if (!future) {
        failure_release(outcome);
        return future_out_of_memory("async_failed");
    }
    future->failure = outcome;
    return future;
}

async_future *async_failed(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure *outcome =
        failure_format((async_error){.status = ASYNC_FAILED, .code = code}, format, arguments);
    va_end(arguments);
    return value_failed(outcome);
}

async_future *future_shared_no_memory(void)
{
    static async_future shared = {.flags = FUTURE_BORN_DONE | FUTURE_FAILED,
                                  .phase = PHASE_ENDED,
                                  .role = ROLE_VALUE,
                                  .failure = &failure_no_memory};
    return async_retain(&shared);
}

async_future *future_out_of_memory(const char *function)
{
    report_no_memory(function);
    return future_shared_no_memory();
}

/* ---- Memory ---- */

void *future_add_block(async_future *future, size_t *size)
{
    size_t total = sizeof(future_block) + *size;
    record_class size_class = records_are_watched ? RECORD_FROM_HEAP : record_class_for(&total);
    future_block *block = record_allocate(size_class, total);
    if (!block)
        return NULL;
    block->next = future->blocks;
    block->is_last = !future->has_blocks;
    block->size_class = size_class;
    *size = total - sizeof *block;
    block->size = *size & ((UINT64_C(1) << 55) - 1);
    future->blocks.block = block;
    future->has_blocks = true;
    return block->bytes;
}

async_future *async_retain(async_future *future)
{
    if (future) {
        tools_check(future);
        atomic_fetch_add_explicit(&future->flags, FUTURE_REFERENCE, memory_order_relaxed);
    }
    return future;
}

/* Returns whether that was the last reference. */
static inline bool drop_reference(async_future *future)
{
    if (future_is_private(future_flags(future)))
        return true;
    /* Acquire and release: each holder's use comes before the last holder's destruction. */
    tools_release(future);
    bool is_last = future_is_private(
        atomic_fetch_sub_explicit(&future->flags, FUTURE_REFERENCE, memory_order_acq_rel));
    if (is_last)
        tools_acquire(future);
    return is_last;
}

/* Drops a result that nobody took, reports a failure that nobody read, and frees the future. */
static inline void destroy(async_future *future)
{
    if (unlikely(future->function && future->function->result.drop))
        drop_untaken(future);
    failure *outcome = future_failure(future);
    if (outcome) {
        if (!(future_flags(future) & FUTURE_OBSERVED) && !outcome->expected)
            report_error(&outcome->error);
        failure_release(outcome);
    }
    for (future_block *block = future_blocks(future), *next; block; block = next) {
        next = block_next(block);
        record_free(block, block->size_class);
    }
    record_free(future, future->size_class);
}

void async_release(async_future *future)
{
    if (future)
        tools_check(future);
    /* A loop, because a chain of futures that follow each other can be as long as memory allows. */
    for (async_future *inner; future && drop_reference(future); future = inner) {
        inner = future->inner;
        destroy(future);
    }
}
