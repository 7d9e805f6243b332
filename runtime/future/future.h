/* A future, which for a call is also its record: this header, then its arguments, then copies.
 * A void call is a future whose only reference is its runner's.
 *
 * One thread at a time has the *runner's reference* to a call, and only that thread changes its
 * `phase`. While a call waits in some list, the list has that reference, and whoever takes the call
 * out under the list's lock gets it. Every call ends in call_finish(), in executor/finish.h.
 *
 * Other threads only make requests, in `flags`. A cancel sets its flag and then reads the phase; a
 * runner stores a waiting phase and then reads the flags. So one of them sees the other.
 *
 * The outcome is apart from the phase, since a deadline can decide it while the body still runs:
 *
 *   pending -> SETTLED   whoever sets this first decides the outcome
 *   SETTLED -> DONE      the same thread, once the outcome is stored */
#ifndef ASYNCRT_FUTURE_FUTURE_H
#define ASYNCRT_FUTURE_FUTURE_H

#include "base/failure.h"
#include "base/list.h"
#include "base/records.h"
#include "os/tools.h"

#include <asyncrt.h>
#include <asyncrt_abi.h>
#include <string.h>

typedef enum {
    PHASE_MOVING,  /* a thread is building it, or taking it from one phase to the next */
    PHASE_PENDING, /* a stage, a combination or a promise waits for its input */
    PHASE_HELD_FOR_DELAY,
    PHASE_HELD_FOR_RETRY,
    PHASE_HELD_FOR_SCHEDULE, /* a job between its runs, or a stored call that must run alone */
    PHASE_HELD_FOR_KEY,
    PHASE_HELD_FOR_LIMIT,
    PHASE_QUEUED,
    PHASE_RUNNING,
    PHASE_FOLLOWING, /* it takes the outcome of `inner`, and passes cancels on to that */
    PHASE_ENDED,
    PHASE_DROPPED, /* by a fatal exit(): it never runs, and its future never ends */
    PHASES
} call_phase;

static inline bool phase_is_held_for_time(call_phase phase)
{
    return phase >= PHASE_HELD_FOR_DELAY && phase <= PHASE_HELD_FOR_SCHEDULE;
}

static inline bool phase_is_held_at_gate(call_phase phase)
{
    return phase == PHASE_HELD_FOR_KEY || phase == PHASE_HELD_FOR_LIMIT;
}

enum {
    /* The outcome. */
    FUTURE_SETTLED = 1 << 0,
    FUTURE_DONE = 1 << 1,
    FUTURE_FAILED = 1 << 2,
    FUTURE_OBSERVED = 1 << 3,  /* somebody has read its failure */
    FUTURE_ONE_OWNER = 1 << 4, /* its result has come through a function with @drop */
    FUTURE_TAKEN = 1 << 5,     /* such a result has found its owner */

    /* Requests to its runner. */
    FUTURE_CANCELLED = 1 << 6,
    FUTURE_INTERRUPT = 1 << 7,
    FUTURE_TIMED_OUT = 1 << 8, /* the present attempt is to stop */
    FUTURE_STARTED = 1 << 9,   /* with a policy: a request to withdraw it would come too late */

    /* Who else is there. */
    FUTURE_HAS_SLEEPER = 1 << 10, /* among its watchers */
    FUTURE_HAS_HELPER = 1 << 11,  /* a sleeper who wants to know when its phase changes */
    FUTURE_HAS_WORK = 1 << 12,    /* a watcher that is no sleeper */
    FUTURE_HAS_DEADLINE = 1 << 13,
    FUTURE_EXPLORED = 1 << 14, /* a waiter has its blockers in view: see call/wait.c */
    FUTURE_REFERENCE = 1 << 15,

    FUTURE_WATCHED = FUTURE_HAS_SLEEPER | FUTURE_HAS_WORK,
    FUTURE_CALLED_OFF = FUTURE_CANCELLED | FUTURE_SETTLED,
    FUTURE_BORN_DONE = FUTURE_REFERENCE | FUTURE_SETTLED | FUTURE_DONE,
};

typedef enum {
    ROLE_CALL,
    ROLE_STAGE, /* a call that is pending until its source has ended */
    ROLE_VALUE, /* born done */
    ROLE_PROMISE,
    ROLE_ALL,
    ROLE_ANY,
} future_role;

/** What a full executor does with a call. */
typedef enum {
    ADMIT_BY_POLICY,
    ADMIT_WITHOUT_WAITING, /* the same, but it goes over the limit where a caller would wait */
    ADMIT_ALWAYS,          /* it was accepted before, so no policy may drop or store it */
} admission_rule;

/** As async_priority, but with no value for "not set", and so that the usual one is 0. */
typedef enum { PRIORITY_LOW = -1, PRIORITY_NORMAL, PRIORITY_HIGH } call_priority;

typedef enum { ARGUMENTS_NONE, ARGUMENTS_UNUSED, ARGUMENTS_USED } arguments_state;

typedef union {
    struct future_block *block;
    const void *origin; /* ends the chain: the address from which the call was made, or NULL */
} block_link;

/** More memory that a call owns: copies that did not fit its record, its decoration, its policy. */
typedef struct future_block {
    block_link next;
    __extension__ uint64_t size_class : 8;
    __extension__ uint64_t is_last : 1;
    __extension__ uint64_t size : 55; /* of `bytes` */
    _Alignas(RECORD_ALIGN) char bytes[];
} future_block;

/** Tells the runs of bodies apart. 0 is code outside any. */
typedef uint32_t body_id;

/** What a waiting worker may conclude from groups. It is a hint, which errs towards the first. */
typedef enum {
    NOT_GROUPED,
    GROUPED_BY_MAKER, /* the body that has made it will wait for it */
    OWNS_GROUP        /* it is running, and may have made such calls */
} grouping;

/** A group, as its members see it. It lasts until they have ended. */
typedef struct supervisor {
    /* Runs on the thread that decides the outcome, before the member is done. */
    void (*on_failure)(struct supervisor *self, async_future *member, const failure *outcome);
    /* Runs on the owner's thread: see scope_pass_on_interrupts(). */
    void (*on_interrupt)(struct supervisor *self);
    const struct scope *owner; /* only to compare */
} supervisor;

enum { PAYLOAD_ALIGN = 8 };

struct async_future {
    _Alignas(PAYLOAD_ALIGN) atomic_ulong flags; /* and the count of references, above them */
    atomic_uchar phase;
    atomic_uchar generation; /* of the process that made it: see future_disown() */

    /* Constant once the call has been admitted, or has merged. */
    __extension__ uint8_t role : 3;
    signed int priority : 2; /* a call_priority */
    bool has_blocks : 1;
    bool has_policy : 1; /* in its first block */
    bool decorated : 1;  /* the first block that is no policy holds what the decorator captured */
    record_class size_class;

    /* The runner's: what the call has, and must give back as it ends. */
    __extension__ uint8_t arguments : 2;
    __extension__ uint8_t admission : 2;
    bool has_place : 1;    /* in its executor: see executor/room.h */
    bool is_weighed : 1;   /* it counts against `queue_bytes` */
    bool owes_outcome : 1; /* it is among the submitted calls, and not yet among their outcomes */
    bool has_result : 1;

    atomic_uchar grouping;
    atomic_ushort lane; /* while it is queued: 0 for the shared queue, or a deque's number */
    union {
        atomic_uint position; /* while it is queued */
        atomic_uint body;     /* while it runs: its family */
    };
    _Atomic body_id maker; /* its id, or once GROUPED_BY_MAKER its family */

    const async_abi_function *function; /* NULL unless it is a call or a stage */
    async_executor *executor;           /* may dangle once the call has ended */
    union {                             /* once DONE */
        failure *failure;               /* if FAILED */
        async_future *holder;           /* else the last of its chain of `inner`s, or NULL */
    };
    async_future *inner; /* a reference to where its outcome comes from; under watch_lock() */
    list watchers;       /* under watch_lock() */
    _Atomic(supervisor *) supervisor; /* set once, by the group that it joins */
    block_link blocks;
};

/* ---- Policies ---- */

typedef struct call_policy call_policy;
typedef struct agenda agenda;

/** What a policy does with its call. All but `ended` may be NULL. */
typedef struct {
    /* The body is about to start. Returns the failure to refuse the call with, or NULL. */
    failure *(*starting)(call_policy *self);
    /* The call has run or been refused. Takes over `outcome` and the runner's reference, and either
     * finishes the call or holds it for another run. */
    void (*ended)(call_policy *self, failure *outcome, agenda *later);
    /* Its hold for a time is over or called off. Takes over the runner's reference. */
    void (*resume)(call_policy *self);
    /* For any thread: if the call is held, ends that at once, and returns true. */
    bool (*end_hold)(call_policy *self);
    /* The call will not end before shutdown has, so it must let the calls behind it pass. */
    void (*excuse)(call_policy *self, agenda *later);
} policy_steps;

/** The state of a call that need not end when it has run. It starts that of the policy itself. */
struct call_policy {
    const policy_steps *steps;
    async_future *call;
    list_node node;   /* in the list in which it is held */
    uint16_t retries; /* attempts before this one */
    uint8_t generation;
    bool may_run_again; /* so it keeps its arguments until it ends */
    bool needs_permits; /* see call/gate.h */
    bool has_run;       /* since it was last admitted */
    bool follows_wall_clock;
    bool has_given_up;            /* it is being refused or stored, and then ends */
    struct timed_action *release; /* of a hold for a time, under its executor's lock */
};

/* A century, or what a long holds. Stores add it to a date. */
#define LONGEST_DELAY_MS ((long)(sizeof(long) > 4 ? INT64_C(3155760000000) : __LONG_MAX__ - 1))

static inline bool function_retries(const async_abi_function *function)
{
    return function->policies && function->policies->retries;
}

/** `chosen` is the call's own, or 0. */
static inline call_priority priority_of(const async_abi_function *function, async_priority chosen)
{
    if (!chosen && function->policies)
        chosen = function->policies->priority;
    return chosen == ASYNC_HIGH  ? PRIORITY_HIGH
           : chosen == ASYNC_LOW ? PRIORITY_LOW
                                 : PRIORITY_NORMAL;
}

static inline void call_set_priority(async_future *call, call_priority priority)
{
    call->priority = priority > 0 ? 1 : priority < 0 ? -1 : 0;
}

/** Counts forks, so that a child can tell its parent's futures. */
extern uint8_t future_generation;

/** Returns NULL for a plain call, and in a forked child for a call of its parent's. */
static inline call_policy *call_policy_of(const async_future *call)
{
    call_policy *policy = unlikely(call->has_policy) ? (void *)call->blocks.block->bytes : NULL;
    return policy && policy->generation == future_generation ? policy : NULL;
}

/* ---- The record ---- */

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
    *future = (async_future){.flags = FUTURE_REFERENCE,
                             .phase = role == ROLE_CALL ? PHASE_MOVING : PHASE_PENDING,
                             .generation = future_generation,
                             .role = role & 7U,
                             .size_class = size_class,
                             .arguments = role == ROLE_CALL ? ARGUMENTS_UNUSED : ARGUMENTS_NONE};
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
    return unlikely(align > PAYLOAD_ALIGN) ? payload + padding_to(payload, align) : payload;
}

/** Returns `*size` more bytes that the future owns, or NULL. Raises `*size` to what there is. */
void *future_add_block(async_future *future, size_t *size);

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

/* ---- The phase and the flags ---- */

static inline call_phase call_phase_of(const async_future *call)
{
    return (call_phase)atomic_load(&call->phase);
}

/** For its runner, and a phase in which no request needs an answer. See call_enter() for others. */
static inline void call_set_phase(async_future *call, call_phase phase)
{
    atomic_store_explicit(&call->phase, (unsigned char)phase, memory_order_release);
}

/** Once DONE shows, so does the outcome. Pairs with the setting of DONE. */
static inline unsigned long future_flags(const async_future *future)
{
    unsigned long flags = atomic_load(&future->flags);
    tools_acquire(future);
    return flags;
}

/** Sets flags, and returns them all as they were before. */
static inline unsigned long future_mark(async_future *future, unsigned long flags)
{
    tools_release(future);
    unsigned long before = atomic_fetch_or(&future->flags, flags);
    tools_acquire(future);
    return before;
}

static inline unsigned long future_unmark(async_future *future, unsigned long flags)
{
    return atomic_fetch_and(&future->flags, ~flags);
}

/** Returns whether the caller's reference is the only one. */
static inline bool future_is_private(unsigned long flags)
{
    return flags < 2UL * FUTURE_REFERENCE;
}

/** Returns whether a cancel or a deadline wants no more of the call. */
static inline bool call_is_called_off(const async_future *call)
{
    return future_flags(call) & FUTURE_CALLED_OFF;
}

/** Returns NULL unless it has ended without success. */
static inline failure *future_failure(const async_future *future)
{
    return unlikely(future_flags(future) & FUTURE_FAILED) ? future->failure : NULL;
}

/** For a future that has succeeded: returns the one in which its result lies. */
static inline async_future *future_holder(async_future *future)
{
    return future->holder ? future->holder : future;
}

static inline bool future_has_one_owner(const async_future *future)
{
    return (future->function && future->function->result.drop) ||
           (future_flags(future) & FUTURE_ONE_OWNER);
}

/* ---- Results ---- */

/** Copies out the result of a future that has succeeded. */
async_status value_read(async_future *future, void *out, size_t size, async_value_kind kind);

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

/** Returns a reference to a shared future that has failed with ASYNC_NO_MEMORY. */
async_future *future_shared_no_memory(void);

/** The same for the program. As nobody can tell whether it reads that future, this reports at once
 * that `function` had no memory. */
async_future *future_out_of_memory(const char *function);

#endif
