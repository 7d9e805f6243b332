#include "future/future.h"

#include "base/scalar.h"
#include "base/text.h"
#include "future/report.h"

#include <inttypes.h>
#include <string.h>

/* ---- Results ---- */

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

async_status value_read_slowly(async_future *future, void *out, size_t size, async_value_kind kind)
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

/* For a call with a `drop` function and no references: frees the result if nobody took it. */
static void value_drop_untaken(async_future *call)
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

void value_forget(async_future *call)
{
    if (call->function->result.drop)
        value_drop_untaken(call);
    call->has_result = false;
    atomic_fetch_and(&call->state, ~(unsigned long)FUTURE_TAKEN);
}

static async_future *new_done_future(size_t payload)
{
    async_future *future = future_new(ROLE_VALUE, &payload);
    if (future)
        atomic_init(&future->state, FUTURE_REFERENCE | FUTURE_SETTLED | FUTURE_DONE);
    return future;
}

async_future *value_new(size_t size)
{
    return new_done_future(sizeof(boxed_value) + size);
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

uint8_t future_generation;

/* ---- Memory ---- */

async_future *future_shared_no_memory(void)
{
    static async_future shared = {.state = FUTURE_REFERENCE | FUTURE_SETTLED | FUTURE_DONE,
                                  .role = ROLE_VALUE,
                                  .failure = &failure_no_memory};
    return async_retain(&shared);
}

async_future *future_out_of_memory(const char *function)
{
    report_no_memory(function);
    return future_shared_no_memory();
}

async_future *async_retain(async_future *future)
{
    if (future) {
        tools_check(future);
        atomic_fetch_add_explicit(&future->state, FUTURE_REFERENCE, memory_order_relaxed);
    }
    return future;
}

/* Returns whether that was the last reference. */
static bool drop_reference(async_future *future)
{
    if (future_is_private(future_state(future)))
        return true;
    /* Acquire and release: each holder's use comes before the last holder's destruction. */
    tools_release(future);
    bool is_last = future_is_private(
        atomic_fetch_sub_explicit(&future->state, FUTURE_REFERENCE, memory_order_acq_rel));
    if (is_last)
        tools_acquire(future);
    return is_last;
}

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

static void free_blocks(future_block *block)
{
    while (block) {
        future_block *next = block_next(block);
        record_free(block, block->size_class);
        block = next;
    }
}

void future_destroy_slowly(async_future *future)
{
    /* A loop, because a chain of futures that follow each other can be as long as memory allows. */
    do {
        async_future *inner = future->inner;
        if (unlikely(future->function && future->function->result.drop))
            value_drop_untaken(future);
        if (unlikely(future->failure)) {
            if (!(future_state(future) & FUTURE_OBSERVED) && !future->failure->expected)
                report_error(&future->failure->error);
            failure_release(future->failure);
        }
        free_blocks(future_blocks(future));
        record_free(future, future->size_class);
        future = inner;
    } while (future && drop_reference(future));
}

void async_release(async_future *future)
{
    if (!future)
        return;
    tools_check(future);
    if (drop_reference(future))
        future_destroy(future);
}

/* ---- Failures ---- */

enum { LONGEST_STRING = 64 };

static void append_string(text_buffer *out, const char *text)
{
    text_printf(out, "\"");
    size_t i = 0;
    /* Past the limit, only the rest of a UTF-8 character. */
    for (; text[i] && (i < LONGEST_STRING || (i < LONGEST_STRING + 3 && (text[i] & 0xC0) == 0x80));
         i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte == '"' || byte == '\\')
            text_printf(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7F)
            text_printf(out, "\\%03o", byte);
        else
            text_printf(out, "%c", byte);
    }
    text_printf(out, "\"%s", text[i] ? "..." : "");
}

static void append_value(text_buffer *out, const async_abi_field *parameter, const char *frame)
{
    const char *bytes = frame + parameter->offset;
    size_t size = parameter->size;
    if (parameter->format == ASYNC_ABI_BOOL)
        text_printf(out, "%s", scalar_unsigned(bytes, size) ? "true" : "false");
    else if (parameter->format == ASYNC_ABI_SIGNED)
        text_printf(out, "%" PRId64, scalar_signed(bytes, size));
    else if (parameter->format == ASYNC_ABI_UNSIGNED)
        text_printf(out, "%" PRIu64, scalar_unsigned(bytes, size));
    else if (parameter->format == ASYNC_ABI_REAL)
        text_printf(out, "%Lg", scalar_real(bytes, size));
    else if (parameter->format < ASYNC_ABI_POINTER)
        text_printf(out, "{...}");
    else if (!scalar_load(bytes, size).pointer)
        text_printf(out, "NULL");
    else if (parameter->format == ASYNC_ABI_STRING)
        append_string(out, scalar_load(bytes, size).pointer);
    else
        text_printf(out, "%p", (const void *)scalar_load(bytes, size).pointer);
}

const char *describe_arguments(async_future *call, argument_text *buffer)
{
    const async_abi_function *function = call->function;
    text_buffer out = text_in_array(buffer->text, sizeof buffer->text);
    for (size_t i = 0; i < function->parameter_count; i++) {
        text_printf(&out, "%s%s=", i > 0 ? ", " : "", function->parameters[i].name);
        append_value(&out, &function->parameters[i], call_frame(call));
    }
    if (out.status != ASYNC_OK)
        memset(buffer->text + out.longest - 3, '.', 3);
    return buffer->text;
}

failure *describe_failure(async_future *call, const char *executor, async_error error,
                          bool expected)
{
    argument_text arguments;
    error.function = call->function->name;
    error.arguments = describe_arguments(call, &arguments);
    error.executor = executor;
    return failure_copy(&error, expected);
}

failure *describe_briefly(const async_future *future, async_status status, const char *message,
                          bool expected)
{
    const char *function =
        future->role == ROLE_CALL && future->function ? future->function->name : NULL;
    return failure_copy(&(async_error){.status = status, .message = message, .function = function},
                        expected);
}
