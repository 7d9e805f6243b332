/* A future's memory: its references, its blocks, and what happens when it goes. */
#include "future/future.h"

#include "future/report.h"
#include "future/value.h"

uint8_t future_generation;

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
    if (future)
        atomic_fetch_add_explicit(&future->state, FUTURE_REFERENCE, memory_order_relaxed);
    return future;
}

/* Returns whether that was the last reference. */
static bool drop_reference(async_future *future)
{
    /* Acquire and release: each holder's use comes before the last holder's destruction. */
    return future_is_private(future_state(future)) ||
           future_is_private(
               atomic_fetch_sub_explicit(&future->state, FUTURE_REFERENCE, memory_order_acq_rel));
}

void *future_add_block(async_future *future, size_t *size)
{
    size_t total = sizeof(future_block) + *size;
    record_class size_class = record_class_for(&total);
    future_block *block = record_allocate(size_class, total);
    if (!block)
        return NULL;
    block->next = future->blocks;
    block->size_class = size_class;
    future->blocks = block;
    *size = total - sizeof *block;
    return block->bytes;
}

static void free_blocks(future_block *block)
{
    while (block) {
        future_block *next = block->next;
        record_free(block, block->size_class);
        block = next;
    }
}

void future_destroy(async_future *future)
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
        free_blocks(future->blocks);
        record_free(future, future->size_class);
        future = inner;
    } while (future && drop_reference(future));
}

void async_release(async_future *future)
{
    if (future && drop_reference(future))
        future_destroy(future);
}
