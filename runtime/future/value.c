#include "future/value.h"

#include "future/scope.h"
#include "future/watch.h"

#include <string.h>

/* The payload of ASYNC_RESULT(). */
typedef struct {
    size_t size;
    async_value_kind kind;
    _Alignas(RECORD_ALIGN) char bytes[];
} boxed_value;

typedef struct {
    async_future *holder;
    void *bytes;
    size_t size;
    async_value_kind kind;
    bool has_one_owner;
} result;

static result find_result(async_future *future)
{
    result found = {0};
    for (;; future = future->inner) {
        found.has_one_owner |= future->function && future->function->result.drop;
        if (!future->inner)
            break;
    }
    found.holder = future;
    const async_abi_function *function = future->function;
    if (function && !function->returns_future && future->has_result) {
        found.bytes = (char *)call_frame(future) + function->result.offset;
        found.size = function->result.size;
        found.kind = function->result.kind;
    } else if (future->role == ROLE_VALUE && future->has_result) {
        boxed_value *boxed = future_payload(future);
        found.bytes = boxed->bytes;
        found.size = boxed->size;
        found.kind = boxed->kind;
    }
    return found;
}

static bool take(result *found)
{
    return !(future_mark(found->holder, FUTURE_TAKEN) & FUTURE_TAKEN);
}

async_status value_read(async_future *future, void *out, size_t size, async_value_kind kind)
{
    result found = find_result(future);
    if (unlikely(!found.bytes && kind == ASYNC_VALUE_POINTER)) { /* a NULL future gives NULL */
        memset(out, 0, size);
        return ASYNC_OK;
    }
    if (unlikely(!found.bytes || found.size != size || found.kind != kind))
        return ASYNC_WRONG_TYPE;
    if (unlikely(found.has_one_owner) && !take(&found))
        return ASYNC_INVALID;
    memcpy(out, found.bytes, size);
    return ASYNC_OK;
}

void value_drop_untaken(async_future *call)
{
    /* After a failure, a chain may lead to a future that is still pending, or to a mere input. */
    for (const async_future *link = call->inner; link; link = link->inner) {
        if (!(future_state(link) & FUTURE_DONE) || link->failure)
            return;
    }
    const async_abi_function *function = call->function;
    result found = find_result(call);
    if (found.bytes && found.size == function->result.size && found.kind == function->result.kind &&
        take(&found))
        function->result.drop(found.bytes);
}

static async_future *new_done_future(size_t payload)
{
    async_future *future = future_new(ROLE_VALUE, &payload);
    if (future)
        atomic_init(&future->state, FUTURE_REFERENCE | FUTURE_SETTLED | FUTURE_DONE);
    return future;
}

bool value_reserve(async_future *call)
{
    call->inner = new_done_future(sizeof(boxed_value) + call->function->result.size);
    return call->inner != NULL;
}

static async_future *take_reserve(size_t size, async_value_kind kind)
{
    async_future *call = current_scope ? current_scope->call : NULL;
    if (!call || size != call->function->result.size || kind != call->function->result.kind)
        return NULL;
    async_future *reserve = future_get_inner(call);
    future_set_inner(call, NULL);
    return reserve;
}

async_future *async_result_value(const void *value, size_t size, async_value_kind kind)
{
    async_future *future = new_done_future(sizeof(boxed_value) + size);
    if (!future && !(future = take_reserve(size, kind)))
        return future_out_of_memory("ASYNC_RESULT");
    boxed_value *boxed = future_payload(future);
    boxed->size = size;
    boxed->kind = kind;
    memcpy(boxed->bytes, value, size);
    future->has_result = true;
    return future;
}

async_future *value_failed(failure *outcome)
{
    async_future *future = new_done_future(0);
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
