/* An event's listeners are a list in their order. A library that is opened later may add to it and
 * nothing ever leaves it, so publishing takes no lock. Each library may have its own definition of
 * an event, and the list is with the first that was used. */
#include "event/event.h"

#include "call/builder.h"
#include "future/report.h"
#include "os/thread.h"

#include <string.h>

/* The ABI header is C99, so it cannot say that the links are atomic. */
typedef _Atomic(async_abi_listener *) link;

static lock adding;
static async_abi_event *originals;

static link *as_link(async_abi_listener **pointer)
{
    return (link *)pointer;
}

/* Acquire: pairs with the release in async_abi_add_listener(). */
static async_abi_listener *follow(async_abi_listener **pointer)
{
    async_abi_listener *next = atomic_load_explicit(as_link(pointer), memory_order_acquire);
    tools_acquire(pointer);
    return next;
}

static _Atomic(async_abi_event *) *original_link(async_abi_event *event)
{
    return (_Atomic(async_abi_event *) *)&event->state.original;
}

RARE static async_abi_event *find_original(async_abi_event *event)
{
    bool has_namesake = false;
    lock_acquire(&adding);
    async_abi_event **place = &originals;
    for (; *place; place = &(*place)->state.next) {
        bool has_name = strcmp((*place)->name, event->name) == 0;
        if (has_name && strcmp((*place)->signature, event->signature) == 0)
            break;
        has_namesake |= has_name;
    }
    bool is_new = !*place;
    async_abi_event *original = is_new ? *place = event : *place;
    atomic_store(original_link(event), original);
    lock_release(&adding);
    if (is_new && has_namesake)
        report_problem(ASYNC_INVALID, NULL,
                       "two libraries declare the event '%s' with different parameters, so neither "
                       "reaches the other's listeners",
                       event->name);
    return original;
}

static async_abi_listener **listeners_of(async_abi_event *event)
{
    async_abi_event *original = atomic_load(original_link(event));
    return &(original ? original : find_original(event))->state.listeners;
}

static bool comes_before(const async_abi_listener *a, const async_abi_listener *b)
{
    return a->has_order && (!b->has_order || a->order < b->order);
}

void async_abi_add_listener(async_abi_listener *listener)
{
    async_abi_listener **place = listeners_of(listener->event);
    lock_acquire(&adding);
    async_abi_listener *next;
    while ((next = follow(place)) && next != listener && !comes_before(listener, next))
        place = &next->next;
    if (next != listener) {
        listener->next = next;
        tools_release(place);
        atomic_store_explicit(as_link(place), listener, memory_order_release);
    }
    lock_release(&adding);
}

static async_status deliver(const async_abi_listener *listener, void *arguments)
{
    scope own = {0};
    scope_enter(&own);
    listener->event->deliver(listener->function, arguments);
    failure *failed = scope_leave(&own);
    if (!failed)
        return listener->is_async ? last_status : ASYNC_OK;
    async_error error = failed->error;
    error.function = listener->name;
    report_error(&error);
    failure_release(failed);
    return error.status;
}

void async_abi_publish(async_abi_event *event, void *arguments)
{
    async_status first = ASYNC_OK;
    caller_state caller = caller_save();
    for (async_abi_listener *each = follow(listeners_of(event)); each; each = follow(&each->next)) {
        async_status status = deliver(each, arguments);
        first = first == ASYNC_OK ? status : first;
    }
    caller_restore(caller);
    last_status = first;
}

void events_fork(fork_stage stage)
{
    lock_fork(&adding, stage);
}
