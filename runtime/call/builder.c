#include "call/builder.h"

#include "executor/admit.h"

#include <string.h>

/* A call's copies are not measured beforehand, and the smallest record is the fastest. So a thread
 * takes larger ones only for a while after its copies have not fitted. */
static THREAD_LOCAL unsigned large_records_left;
static THREAD_LOCAL size_t large_payload;

THREAD_LOCAL async_status last_status;

async_status async_last_status(void)
{
    return last_status;
}

RARE static void *reserve_result(async_abi_builder *builder, void *frame)
{
    if (builder->function->result.drop &&
        !(builder->call->inner = value_reserve(builder->function)))
        builder->status = ASYNC_NO_MEMORY;
    return frame;
}

static inline size_t least_payload(const async_abi_function *function)
{
    size_t payload = function->frame_size;
    return unlikely(function->frame_align > PAYLOAD_ALIGN)
               ? payload + function->frame_align - PAYLOAD_ALIGN
               : payload;
}

void *async_abi_begin(async_abi_builder *builder, const async_abi_function *function,
                      const void *origin)
{
    size_t payload = least_payload(function);
    if (unlikely(large_records_left > 0) && function->copies && payload < large_payload) {
        large_records_left--;
        payload = large_payload;
    }

    async_future *call = future_new(ROLE_CALL, &payload);
    if (unlikely(!call)) {
        *builder = (async_abi_builder){.function = function, .status = ASYNC_NO_MEMORY};
        return NULL;
    }
    call->function = function;
    atomic_init(&call->maker, current_body.id);
    call->blocks.origin = origin;
    char *frame = call_frame(call), *next = frame + function->frame_size;
    *builder = (async_abi_builder){
        .function = function,
        .call = call,
        .next = next,
        .end = unlikely(records_are_watched) ? next : (char *)future_payload(call) + payload};
    return unlikely(function->returns_future) ? reserve_result(builder, frame) : frame;
}

failure *builder_bind(async_abi_builder *builder, async_executor *executor)
{
    async_future *call = builder->call;
    failure *no_executor = NULL;
    if (!executor)
        executor = declared_resolve(builder->function->executor, &no_executor);
    call->executor = executor;
    bool needs_decoration = executor && executor->has_decorator;
    if (needs_decoration && decoration_add(call))
        decoration_load(call, NULL);
    async_error error = {.status = ASYNC_NO_MEMORY, .message = "no memory for the call"};
    if (no_executor)
        error = no_executor->error;
    else if (builder->status == ASYNC_INVALID)
        error = (async_error){.status = ASYNC_INVALID,
                              .message = "the number of elements to copy is negative or too large"};
    else if (builder->status == ASYNC_OK && call->decorated == needs_decoration)
        return NULL;
    failure *why = call_failure(call, error.status, error.message, false);
    failure_release(no_executor);
    return why;
}

async_status admit_or_refuse(async_future *call, failure *why)
{
    if (likely(!why))
        return executor_admit(call);
    async_status status = why->error.status;
    call_refuse(call, why);
    return status;
}

/* ---- Copies, which go behind the frame while they fit, then into blocks ---- */

enum { SMALLEST_BLOCK = 240, LARGE_RECORD_CALLS = 4096 };

static void *mark(async_abi_builder *builder, async_status problem)
{
    if (builder->status == ASYNC_OK)
        builder->status = problem;
    return NULL;
}

/* For a call whose record was `size` too small. If a small one would do, later calls get that. */
static void note_need(const async_abi_builder *builder, size_t size)
{
    size_t needed = (size_t)(builder->next - (char *)builder->call) + size;
    if (needed <= record_sizes[RECORD_SMALL_CLASSES - 1]) {
        large_payload = needed - sizeof(async_future);
        large_records_left = LARGE_RECORD_CALLS;
    }
}

static char *reserve_in_new_block(async_abi_builder *builder, size_t size, size_t align)
{
    size_t capacity = size + (align > RECORD_ALIGN ? align - RECORD_ALIGN : 0);
    if (capacity < SMALLEST_BLOCK && !records_are_watched)
        capacity = SMALLEST_BLOCK;
    if (builder->status == ASYNC_OK && !builder->call->has_blocks)
        note_need(builder, size);
    char *block = builder->status == ASYNC_OK ? future_add_block(builder->call, &capacity) : NULL;
    if (!block)
        return mark(builder, ASYNC_NO_MEMORY);
    char *start = block + padding_to(block, align);
    builder->next = start + size;
    builder->end = block + capacity;
    return start;
}

/* `size` is at most a little over PTRDIFF_MAX, so nothing here overflows. */
static inline char *reserve(async_abi_builder *builder, size_t size, size_t align)
{
    size_t padding = padding_to(builder->next, align);
    if (unlikely(padding + size > (size_t)(builder->end - builder->next)))
        return reserve_in_new_block(builder, size, align);
    char *start = builder->next + padding;
    builder->next = start + size;
    return start;
}

/* Reserves `count` elements, and `extra` more. Returns NULL if there is nothing to copy from. */
static inline char *reserve_array(async_abi_builder *builder, const void *source, long long count,
                                  size_t extra, size_t size, size_t align)
{
    ptrdiff_t bytes;
    if (unlikely(count < 0 ||
                 __builtin_mul_overflow((unsigned long long)count + extra, size, &bytes)))
        return mark(builder, ASYNC_INVALID);
    if (!source)
        return NULL;
    if (likely(!builder->function->stored))
        return reserve(builder, (size_t)bytes, align);
    size_t before = align > sizeof count ? align : sizeof count;
    char *start = reserve(builder, before + (size_t)bytes, align);
    if (!start)
        return NULL;
    memcpy(start + before - sizeof count, &count, sizeof count);
    return start + before;
}

size_t copy_count(const void *copy)
{
    long long count;
    memcpy(&count, (const char *)copy - sizeof count, sizeof count);
    return (size_t)count;
}

void *copy_blank(async_abi_builder *builder, size_t count, size_t size, size_t align)
{
    char *blank = reserve_array(builder, builder, (long long)count, 1, size, align);
    return blank ? memset(blank, 0, (count + 1) * size) : NULL;
}

void *async_abi_copy(async_abi_builder *builder, const void *source, long long count, size_t size,
                     size_t align)
{
    char *copy = reserve_array(builder, source, count, 0, size, align);
    return copy ? memcpy(copy, source, (size_t)count * size) : NULL;
}

void *async_abi_copy_chars(async_abi_builder *builder, const void *source, long long count)
{
    /* Aligned, since a buffer of bytes is often read as something else. */
    char *copy = reserve_array(builder, source, count, 1, 1, RECORD_ALIGN);
    if (!copy)
        return NULL;
    copy[count] = '\0';
    return memcpy(copy, source, (size_t)count);
}

char *async_abi_copy_string(async_abi_builder *builder, const char *source)
{
    if (!source)
        return NULL;
    size_t size = strlen(source) + 1;
    char *copy = reserve(builder, size, 1);
    return copy ? memcpy(copy, source, size) : NULL;
}

void *async_abi_copy_strings(async_abi_builder *builder, const void *source, long long count)
{
    const char *const *strings = source;
    char **copy =
        (void *)reserve_array(builder, source, count, 1, sizeof(char *), _Alignof(char *));
    if (!copy)
        return NULL;
    for (long long i = 0; i < count; i++)
        copy[i] = async_abi_copy_string(builder, strings[i]);
    copy[count] = NULL;
    return copy;
}

void *async_abi_copy_string_list(async_abi_builder *builder, const void *source)
{
    const char *const *strings = source;
    long long count = 0;
    while (strings && strings[count])
        count++;
    return async_abi_copy_strings(builder, source, count);
}

/* ---- Saving the copies, since an attempt may write to them ---- */

/* A stretch of copies as it was. Its bytes follow, and then the next; the last has no size. */
typedef struct {
    char *place;
    size_t size;
} saved_stretch;

static size_t saved_size(size_t size)
{
    return size == 0 ? 0
                     : sizeof(saved_stretch) +
                           (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
}

/* Saves to `out`, unless that is NULL. Returns the size that this takes. */
static size_t save_stretches(const async_abi_builder *built, future_block *block, char *out)
{
    async_future *call = built->call;
    size_t total = 0;
    for (bool is_newest = true;; block = block_next(block), is_newest = false) {
        char *start = block ? block->bytes : (char *)call_frame(call) + built->function->frame_size;
        char *end = is_newest             ? built->next
                    : block               ? start + block->size
                    : records_are_watched ? start
                    : call->size_class < RECORD_CLASSES
                        ? (char *)call + record_sizes[call->size_class]
                        : (char *)future_payload(call) + least_payload(built->function);
        saved_stretch stretch = {start, (size_t)(end - start)};
        if (out && stretch.size > 0) {
            memcpy(out + total, &stretch, sizeof stretch);
            memcpy(out + total + sizeof stretch, start, stretch.size);
        }
        total += saved_size(stretch.size);
        if (!block)
            return total;
    }
}

void copies_save(async_abi_builder *builder)
{
    const async_abi_builder built = *builder;
    future_block *newest = future_blocks(builder->call);
    size_t size = save_stretches(&built, newest, NULL);
    char *saved = reserve(builder, size + sizeof(saved_stretch), _Alignof(saved_stretch));
    if (saved)
        memset(saved + save_stretches(&built, newest, saved), 0, sizeof(saved_stretch));
    memcpy(call_frame(builder->call), &saved, sizeof saved);
}

void copies_restore(async_future *call)
{
    const char *saved;
    memcpy(&saved, call_frame(call), sizeof saved);
    for (saved_stretch each; memcpy(&each, saved, sizeof each), each.size > 0;
         saved += saved_size(each.size))
        memcpy(each.place, saved + sizeof each, each.size);
}

/* ---- Counts ---- */

int async_abi_refuse_count(async_abi_builder *builder)
{
    mark(builder, ASYNC_INVALID);
    return 0;
}

long long async_abi_calculate(async_abi_builder *builder, long long a, char operation, long long b)
{
    long long result;
    bool overflows = operation == '+'   ? __builtin_add_overflow(a, b, &result)
                     : operation == '-' ? __builtin_sub_overflow(a, b, &result)
                     : operation == '*'
                         ? __builtin_mul_overflow(a, b, &result)
                         : b < 0 || b > 62 || __builtin_mul_overflow(a, 1LL << b, &result);
    return overflows ? async_abi_refuse_count(builder) : result;
}
