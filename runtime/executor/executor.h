/* An executor, and the registry of them all. Its state is in parts, each of which only its owner
 * changes; no other folder names them.
 *
 * Phases only advance:
 *   OPEN     -> DRAINING  shutdown or destroy, with `wait`: only tasks may still make calls
 *   DRAINING -> CLOSED    the drain is over, or `await` ran out; at once without `wait`
 *
 * Lock order: `lock`, then the queue's head, a deque's or the registry's. */
#ifndef ASYNCRT_EXECUTOR_EXECUTOR_H
#define ASYNCRT_EXECUTOR_EXECUTOR_H

#include "executor/counters.h"
#include "executor/deque.h"

#include <pthread.h>

typedef enum { PHASE_OPEN, PHASE_DRAINING, PHASE_CLOSED } executor_phase;

typedef enum {
    ORIGIN_DECLARED, /* by an annotation, or the built-in pool: it lasts for ever */
    ORIGIN_CREATED,  /* by async_executor_create() */
    ORIGIN_INTERNAL, /* the runtime's own: nameless to the program, and open in every phase */
} executor_origin;

/** A thread asleep in one of an executor's lists. */
typedef struct {
    list_node node;
    latch gate;
} executor_sleeper;

/** Owned by capacity.c. */
typedef struct {
    size_t accepted;    /* places ever taken, by calls or as the spares of open deques */
    size_t known_ended; /* spares a look at the workers' line for each call */
    size_t extra;       /* for calls whose threads have been excused */
    int reserved;       /* for stored calls that are claimed, or about to be */
    size_t held;        /* for a key or a limit, or gone from there to a deque */
    int open_deques;
    size_t bytes; /* of the calls ever queued that are not small */
    size_t known_bytes_left;
    list blocked; /* callers waiting for capacity, the earliest first */
} capacity_state;

/** Owned by worker.c. */
typedef struct {
    int threads;   /* workers that will take another call */
    int searchers; /* of those, idle and awake: each will look at the queue again */
    int sleeper_count;
    int peak_threads;
    bool has_poller; /* a searcher is polling */
    bool has_unjoined;
    pthread_t unjoined; /* the last worker to end; the next one, or shutdown, joins it */
    list sleepers;      /* idle workers, the latest first so that the others can time out */
    unsigned long long threads_named;
} workers_state;

/** What starts afresh in a forked child. */
typedef struct {
    call_queue queue;

    /* What seldom changes. */
    _Alignas(CACHE_LINE) deque_list deques;
    atomic_bool needs_rousing; /* worker.c's: some workers sleep, and none searches */
    atomic_bool oversized;     /* worker.c's: there are more threads than `max` */
    atomic_bool can_grow;      /* worker.c's: a pool with fewer */
    atomic_bool stands_by;     /* worker.c's: no thread has left since executor_stand_by() */
    atomic_bool stopping;      /* drain.c's: shut down without `wait`, so tasks are interrupted */

    /* What workers use for each call, away from the callers' line, and without the lock. */
    _Alignas(CACHE_LINE) atomic_size_t ended; /* these three are capacity.c's */
    atomic_size_t bytes_left;    /* of `capacity.bytes`, those that have left the queue */
    atomic_bool capacity_wanted; /* a caller is blocked */

    _Alignas(CACHE_LINE) lock lock; /* guards the rest, and the config's `core` and `max` */
    executor_phase phase;           /* drain.c's */
    capacity_state capacity;
    workers_state workers;
    call_counters counters;
    struct {        /* context.c's */
        list all;   /* every thread that is working for it, or has still to run its stop hook */
        int guests; /* of those, borrowed threads */
    } contexts;
    struct {              /* drain.c's */
        int observers;    /* threads that wait for it to become idle */
        instant deadline; /* when `await` runs out */
        bool overdue;     /* and that has been reported */
    } drain;
    bool used;
    bool loop_signalled;

    _Alignas(CACHE_LINE) atomic_size_t holds[HOLD_REASONS]; /* its calls that are held now */
} executor_state;

struct async_executor {
    executor_state state;

    /* Constant once it is registered, but for `core` and `max`. It owns the strings. */
    async_executor_config config;
    char *name;
    char *prefix;
    failure *fault; /* a bad setting, with which it refuses every call; or NULL */
    executor_origin origin;
    bool has_decorator; /* or is timed */
    bool is_timed;
    bool only_blocks; /* a pool whose callers wait when it is full */
    int loop_fd;

    _Atomic(const void *) loop_thread; /* see loop.c */
    const void *inherited_queues[3];   /* after a fork: keeps them reachable, for leak checkers */
    _Alignas(CACHE_LINE) atomic_size_t references;
    list_node registration; /* these two are under the registry's lock */
    bool destroyed;
};

static inline void executor_lock(async_executor *executor)
{
    lock_acquire(&executor->state.lock);
}

static inline void executor_unlock(async_executor *executor)
{
    lock_release(&executor->state.lock);
}

/** Returns whether it has been shut down without `wait`. */
static inline bool executor_is_stopping(const async_executor *executor)
{
    return atomic_load_explicit(&executor->state.stopping, memory_order_relaxed);
}

/** Counts the threads that are running something for it. Needs the executor's lock. */
static inline int executor_active(const async_executor *executor)
{
    const executor_state *state = &executor->state;
    return state->workers.threads - state->workers.searchers - state->workers.sleeper_count +
           state->contexts.guests;
}

/** Counts the calls in its shared queue and its deques. Needs its lock. */
static inline size_t executor_queued(async_executor *executor)
{
    return queue_length(&executor->state.queue) + deques_length(&executor->state.deques);
}

/** Counts the calls that it has been given. Needs its lock. */
static inline unsigned long long executor_submitted(const async_executor *executor)
{
    return counters_read(&executor->state.counters, COUNT_SUBMITTED) +
           deques_pushes(&executor->state.deques, false);
}

/** Counts the accepted calls that wait for a key or a limit. Needs its lock. A queued call can
 * become one of them even so, so count those first. */
static inline size_t executor_gated(const async_executor *executor)
{
    const executor_state *state = &executor->state;
    size_t released = (size_t)deques_pushes(&state->deques, true);
    return state->capacity.held + queue_count_set_aside(&state->queue) - released;
}

/** See queue_screen() and queue_set_aside(). */
static inline void executor_screen(async_executor *executor)
{
    queue_screen(&executor->state.queue, true);
}

static inline void executor_set_aside(async_future *call)
{
    queue_set_aside(&call->executor->state.queue, call);
}

/** Removes one of its calls and returns true, if that is still queued. Needs its lock. */
static inline bool executor_withdraw(async_executor *executor, async_future *call)
{
    return deques_withdraw(&executor->state.deques, call) ||
           queue_withdraw(&executor->state.queue, call);
}

static inline size_t executor_holds(const async_executor *executor, hold_reason reason)
{
    return atomic_load_explicit(&executor->state.holds[reason], memory_order_relaxed);
}

/** Counts a call of it that is held from now on, for 1, or is no longer, for -1. Needs the lock
 * under which calls are held for that reason. */
static inline void executor_count_hold(async_executor *executor, hold_reason reason, int change)
{
    atomic_store_explicit(&executor->state.holds[reason],
                          executor_holds(executor, reason) + (size_t)change, memory_order_relaxed);
}

/** Makes the descriptor readable. Needs the executor's lock. */
void loop_signal(async_executor *executor);

/* ---- What executors need of the layers above, which lifecycle/process.c fills in ---- */

typedef struct {
    instant made, started;
    int caller; /* the thread's number, if there is a trace */
} call_times;

typedef struct {
    const char *function, *executor;
    int attempt;
    const char *error; /* or NULL */
    bool is_followed;  /* more calls are queued */
} timed_run;

typedef struct {
    bool (*is_wanted)(void); /* asked as each executor is built */
    call_times (*note_call)(void);
    void (*note_run)(const call_times *times, timed_run run);
} call_timer;

typedef struct {
    void (*on_first_use)(void); /* there will be something to finish at exit */
    /* Each ends a call by storing it and returns ASYNC_OK, or refuses it with the status returned.
     * The first is for one that its executor could not take, and its `options` may be NULL. */
    async_status (*store)(async_future *call, const async_options *options);
    async_status (*store_durable)(async_future *call, const async_options *options);
    bool (*has_store_locked)(void);       /* this thread has, so `store` could only fail */
    bool (*end_hold)(async_future *call); /* resumes it, and returns true, if it is held */
    /* Refuses those that wait for a key or a limit. Unless it `is_overdue`, it may leave some to be
     * stored in their turn. */
    void (*end_holds)(async_executor *closed, bool is_overdue);
    void (*stall)(async_future *call);          /* its body waits for shutdown */
    void (*begin_retrying)(async_future *call); /* gives a policy to one that has just failed */
    failure *(*check_result)(async_future *call, async_future *returned); /* that it can end */
    call_timer timer;
} upper_layers;

extern upper_layers executor_hooks;

/* ---- Building ---- */

/** Returns an executor with one reference, not yet registered, or NULL for lack of memory.
 * The environment overrides `config`. If `fault` is given, which it takes over, or a setting is
 * bad, the executor has a fault. `may_persist` says that asyncgen has prepared for that policy. */
async_executor *executor_build(const char *name, async_executor_config config,
                               executor_origin origin, bool may_persist, failure *fault);

void executor_free(async_executor *executor);

/* ---- The registry ---- */

/** For a caller who already has a reference, or has the executor from one who does. */
static inline async_executor *executor_retain(async_executor *executor)
{
    if (executor->origin == ORIGIN_CREATED) /* the others last for ever */
        atomic_fetch_add_explicit(&executor->references, 1, memory_order_relaxed);
    return executor;
}

void executor_release(async_executor *executor);

/** Lists a new executor. Returns false if it is a created one and its name is taken. */
bool registry_add(async_executor *executor);

/** Takes a created executor's name back, and drops its owner's reference. */
void registry_destroy(async_executor *executor);

/** Returns the created executor of that name, borrowed, or NULL. */
async_executor *registry_find_created(const char *name);

/** Returns an executor that is not destroyed and passes `test`, or NULL. Only compare it. */
const async_executor *registry_find(bool (*test)(const async_executor *executor));

/** Returns false once it has been destroyed, after which another may have its name. */
bool registry_is_named(const async_executor *executor);

/** Steps through all executors, from and to NULL. Each is retained until the next step. */
async_executor *registry_next(async_executor *previous);

/** Returns a reference to the executor in whose queue the call is, or NULL. */
async_executor *registry_retain_queue_of(async_future *call);

/** Sets the phase in which executors made from now on begin. */
void registry_advance_phase(executor_phase phase);
bool registry_is_shutting_down(void);

/** Needs the executor's lock. */
void executor_note_use(async_executor *executor);

void registry_fork(fork_stage stage);

/* ---- Progress ---- */

/* Waiting for executors to get on. All such waits sleep on one word, because shutdown watches every
 * executor at once: read the ticket, look at the executors, then wait. */

unsigned progress_ticket(void);
void progress_wait(unsigned ticket, instant deadline);
void progress_announce(void);

/** Announces progress if anybody waits for this executor. Needs its lock. */
static inline void progress_note(const async_executor *executor)
{
    if (unlikely(executor->state.drain.observers > 0 || executor->state.phase != PHASE_OPEN))
        progress_announce();
}

#endif
