/* A future, which for a call is also its record: this header, then its arguments, then copies.
 * A void call is a future whose only reference is its runner's.
 *
 * `state` holds the reference count and flags. Only a policy ever clears one, between attempts. The
 * outcome takes two steps:
 *
 *   pending -> SETTLED   whoever sets it first decides the outcome: the runner, a cancel, a
 *                        rejection, a deadline, or the future that this one follows
 *   SETTLED -> DONE      the same thread, once `failure` is stored
 *
 * Cancelling a running call only sets CANCELLED, because C cannot unwind the body. Whoever settles
 * it later finds the flag, and makes the outcome ASYNC_CANCELLED. */
#ifndef ASYNCRT_FUTURE_FUTURE_H
#define ASYNCRT_FUTURE_FUTURE_H

#include "base/failure.h"
#include "base/list.h"
#include "base/records.h"
#include "os/tools.h"

#include <asyncrt.h>
#include <asyncrt_abi.h>
#include <string.h>

enum {
    FUTURE_SETTLED = 1 << 0,
    FUTURE_DONE = 1 << 1,
    FUTURE_HAS_SLEEPER = 1 << 2, /* `watchers` may hold a sleeping thread */
    FUTURE_CANCELLED = 1 << 3,   /* a cancel came before it was settled */
    FUTURE_INTERRUPT = 1 << 4,   /* and asked the body to stop */
    FUTURE_CLAIMED = 1 << 5,     /* not a call: the source of its outcome is chosen */
    FUTURE_FOLLOWS = 1 << 6,     /* it takes the outcome of `inner`, and passes cancels on */
    FUTURE_OBSERVED = 1 << 7,    /* somebody has read its failure */
    FUTURE_TAKEN = 1 << 8,       /* a result with one owner has found that owner */
    FUTURE_STALLED = 1 << 9,     /* its body waits for shutdown, which so cannot wait for it */
    FUTURE_HAS_WORK = 1 << 10,   /* a watcher is more than a sleeping thread */
    FUTURE_HAS_DEADLINE = 1 << 11,
    FUTURE_HAS_POLICY = 1 << 12, /* its first block is a call_policy */
    FUTURE_STARTED = 1 << 13, /* only if shared, with a policy: its body has begun, once at least */
    FUTURE_TIMED_OUT = 1 << 14, /* the present attempt has been asked to stop */
    FUTURE_REFERENCE = 1 << 15,
    FUTURE_WATCHED = FUTURE_HAS_SLEEPER | FUTURE_HAS_WORK,
};

typedef enum {
    ROLE_CALL,      /* an executor ends it */
    ROLE_VALUE,     /* born done */
    ROLE_PROMISE,   /* the program ends it */
    ROLE_DEPENDENT, /* other futures end it; a stage becomes a call once it is CLAIMED */
} future_role;

/** Where a call is queued. Each later value names a worker's deque. */
enum { QUEUED_NOWHERE, QUEUED_IN_SHARED, QUEUED_IN_FIRST_DEQUE };

typedef union {
    async_future **slot; /* in the shared queue */
    size_t position;     /* in a deque */
} queue_place;

typedef union {
    struct future_block *block;
    const void *origin; /* ends the chain: the address from which the call was made, or NULL */
} block_link;

/** More memory that a call owns: copies that did not fit its record, or its decorator's value. */
typedef struct future_block {
    block_link next;
    __extension__ uint64_t size_class : 8;
    __extension__ uint64_t is_last : 1;
    __extension__ uint64_t size : 55; /* of `bytes` */
    _Alignas(RECORD_ALIGN) char bytes[];
} future_block;

struct async_future {
    _Alignas(RECORD_ALIGN) atomic_ulong state;
    record_class size_class;
    __extension__ uint8_t role : 2; /* these three are constant, so any thread may read them */
    bool is_awaited : 1;            /* the first thing that its caller does with it is to wait */
    bool is_race : 1;               /* it may end without `inner` */
    atomic_uchar generation;        /* of the process that made it: see future_disown() */
    atomic_uchar queued;            /* changes under its queue's locks */
    bool has_result;                /* the body ran */
    bool decorated : 1;             /* a block holds what the decorator captured */
    bool essential : 1;             /* no policy may drop it, and it never waits for capacity */
    bool never_waits : 1;           /* in place of waiting for capacity, it goes over the limit */
    bool is_weighed : 1;            /* it counts against its executor's `queue_bytes` */
    bool has_blocks : 1;
    uint16_t retries; /* attempts before this one */

    const async_abi_function *function; /* NULL unless it is a call or a stage */
    async_executor *executor;           /* may dangle once the call has ended */
    union {
        queue_place place; /* while `queued`; but see queue_place_of() */
        failure *failure;  /* once DONE; NULL is success */
    };
    async_future *inner; /* what it waits for, then what holds its value; under watch_lock() */
    list watchers;       /* under watch_lock() */
    block_link blocks;
};

typedef struct call_policy call_policy;
typedef struct agenda agenda;

/** What a policy does with its call. Each step has the runner's reference, and passes it on by
 * exactly one of policy_admit(), policy_hold() and policy_finish(), in call/policy.h. */
typedef struct {
    /* The call has run or been refused, with `outcome`, which this takes over. */
    void (*ended)(call_policy *self, failure *outcome, agenda *later);
    /* Asked just before the body starts. Returns the failure to refuse the call with, or NULL. May
     * be NULL. */
    failure *(*starting)(call_policy *self);
    /* Its hold is over or called off. NULL if it is never held. */
    void (*resume)(call_policy *self);
    /* For a call that `needs_screening`, under the lock of its queue's head. Returns true to leave
     * it there, or has taken it with executor_set_aside(). May be NULL. */
    bool (*screen)(call_policy *self, bool may_allocate);
} policy_steps;

typedef enum {
    HELD_UNCOUNTED,
    HELD_FOR_DELAY,
    HELD_FOR_RETRY,
    HELD_FOR_KEY,
    HELD_FOR_LIMIT,
    HOLD_REASONS
} hold_reason;

/** The state of a call that need not end when it has run. It starts that of the policy itself. */
struct call_policy {
    const policy_steps *steps;
    async_future *call;
    struct call_key *key; /* of @serial, or NULL; here, so that the queue can prefetch it */
    queue_place place;
    bool keeps_arguments; /* the policy lets go of them, since they serve several attempts */
    bool is_gated;        /* this starts a gated_call */
    bool has_run;         /* since it was last admitted */
    bool is_due;          /* it has been resumed by the timer */
    bool follows_wall_clock;
    uint8_t reason; /* a hold_reason, for its next or present wait for a time */
    uint8_t generation;
    atomic_bool needs_screening; /* see executor/queue.h */
    list_node held;              /* these two are under the lock of call/policy.c */
    struct timed_action *release;
};

/* A century, or what a long holds. Stores add it to a date. */
#define LONGEST_DELAY_MS ((long)(sizeof(long) > 4 ? INT64_C(3155760000000) : __LONG_MAX__ - 1))

static inline bool function_retries(const async_abi_function *function)
{
    return function->policies && function->policies->retries;
}

/** Counts forks, so that a child can tell its parent's futures. */
extern uint8_t future_generation;

/** Returns a pending future with one reference and `*payload` bytes behind it, or NULL.
 * Raises `*payload` to what there is room for. */
static inline async_future *future_new(future_role role, size_t *payload)
{
    size_t size = sizeof(async_future) + *payload;
    record_class size_class = record_class_for(&size);
    async_future *future = record_allocate(size_class, size);
    if (unlikely(!future))
        return NULL;
    *payload = size - sizeof *future;
    *future = (async_future){.state = FUTURE_REFERENCE,
                             .size_class = size_class,
                             .role = role & 3U,
                             .generation = future_generation};
    return future;
}

static inline void *future_payload(async_future *future)
{
    return future + 1;
}

static inline void *call_frame(async_future *call)
{
    char *payload = future_payload(call);
    size_t align = call->function->frame_align;
    return unlikely(align > RECORD_ALIGN) ? payload + padding_to(payload, align) : payload;
}

/** These two step through its blocks, the newest first, to NULL. */
static inline future_block *future_blocks(const async_future *future)
{
    return unlikely(future->has_blocks) ? future->blocks.block : NULL;
}

static inline future_block *block_next(const future_block *block)
{
    return block->is_last ? NULL : block->next.block;
}

static inline const void **call_origin(async_future *call)
{
    block_link *link = &call->blocks;
    for (future_block *each = future_blocks(call); each; each = block_next(each))
        link = &each->next;
    return &link->origin;
}

/** Acquire: once DONE shows, so do the result and `failure`. Pairs with the setting of DONE. */
static inline unsigned long future_state(const async_future *future)
{
    unsigned long state = atomic_load_explicit(&future->state, memory_order_acquire);
    tools_acquire(future);
    return state;
}

/** Returns NULL for a plain call. */
static inline call_policy *call_policy_of(const async_future *call)
{
    /* Acquire: a call that only retries gets its policy when it first fails. */
    return unlikely(future_state(call) & FUTURE_HAS_POLICY)
               ? (call_policy *)(void *)call->blocks.block->bytes
               : NULL;
}

/** Takes NULL too. */
static inline bool policy_needs_screening(const call_policy *policy)
{
    return unlikely(policy) && atomic_load_explicit(&policy->needs_screening, memory_order_acquire);
}

static inline bool call_needs_screening(const async_future *call)
{
    return policy_needs_screening(call_policy_of(call));
}

/** Sets flags, and returns the state before. */
static inline unsigned long future_mark(async_future *future, unsigned long flags)
{
    tools_release(future);
    unsigned long before = atomic_fetch_or_explicit(&future->state, flags, memory_order_acq_rel);
    tools_acquire(future);
    return before;
}

/** The same, and takes that many references in the same step. */
static inline unsigned long future_mark_and_retain(async_future *future, unsigned long flags,
                                                   unsigned long references)
{
    unsigned long before = future_state(future);
    tools_release(future);
    while (!atomic_compare_exchange_weak(&future->state, &before,
                                         (before | flags) + references * FUTURE_REFERENCE))
        continue;
    tools_acquire(future);
    return before;
}

/** Returns whether the caller's reference is the only one, so that nobody else can look. */
static inline bool future_is_private(unsigned long state)
{
    return state < 2UL * FUTURE_REFERENCE;
}

/** For its runner: returns whether the program has the call's future, or may get it by a merge. */
static inline bool call_is_shared(const async_future *call, unsigned long state)
{
    const async_abi_policies *policies = call->function->policies;
    return !future_is_private(state) || (policies && policies->unique_key);
}

/** Returns `*size` more bytes that the future owns, or NULL. Raises `*size` to what there is. */
void *future_add_block(async_future *future, size_t *size);

void future_destroy_slowly(async_future *future);

/** Reports its failure if nobody read it, and frees it. No reference may be left. */
static inline void future_destroy(async_future *future)
{
    if (unlikely(future->inner || future->failure || future->has_blocks ||
                 (future->function && future->function->result.drop)))
        future_destroy_slowly(future);
    else
        record_free(future, future->size_class);
}

/** Returns a reference to a shared future that has failed with ASYNC_NO_MEMORY. */
async_future *future_shared_no_memory(void);

/** The same for the program. As nobody can tell whether it reads that future, this reports at once
 * that `function` had no memory. */
async_future *future_out_of_memory(const char *function);

/* ---- Results. One lies in its call's frame, or at the end of a chain of `inner`s. ---- */

async_status value_read_slowly(async_future *future, void *out, size_t size, async_value_kind kind);

/** Copies out the result of a future that has succeeded. */
static inline async_status value_read(async_future *future, void *out, size_t size,
                                      async_value_kind kind)
{
    const async_abi_function *function = future->function;
    if (unlikely(!function || function->returns_future || function->result.drop || future->inner ||
                 !future->has_result || function->result.size != size ||
                 function->result.kind != kind))
        return value_read_slowly(future, out, size, kind);
    const char *value = (char *)call_frame(future) + function->result.offset;
    if (size == sizeof(uint64_t)) /* known sizes need no call */
        memcpy(out, value, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(out, value, sizeof(uint32_t));
    else
        memcpy(out, value, size);
    return ASYNC_OK;
}

/** For a call that will run again: frees the result of the attempt that has failed. */
void value_forget(async_future *call);

/** Returns a future that is done and has space for a value of `size` bytes, or NULL. */
async_future *value_new(size_t size);
void value_store(async_future *future, const void *value, size_t size, async_value_kind kind);

/** Returns a future for a body's ASYNC_RESULT(), to be set aside as the `inner` of its call; or
 * NULL. A result that must be dropped would leak if there were no memory for one. */
static inline async_future *value_reserve(const async_abi_function *function)
{
    return value_new(function->result.size);
}

/** Returns a new future that has failed with `outcome`, which it takes over. */
async_future *value_failed(failure *outcome);

/* ---- Failures ---- */

typedef struct {
    char text[512];
} argument_text;

/** Writes a call's arguments as `to="a@example.org", id=7`, cut short if they are long.
 * The call must not be running on another thread. */
const char *describe_arguments(async_future *call, argument_text *buffer);

/** Returns `error` with the call's function and arguments, and the executor's name or NULL. */
failure *describe_failure(async_future *call, const char *executor, async_error error,
                          bool expected);

/** Names only the function, if there is one, so it is safe while the body runs. */
failure *describe_briefly(const async_future *future, async_status status, const char *message,
                          bool expected);

#endif
