/* An executor, and the registry of them all. Its state is in parts, each of which only its owner
 * changes.
 *
 * Its mode only advances:
 *   OPEN     -> DRAINING  shutdown or destroy, with `wait`: only tasks may still make calls
 *   DRAINING -> CLOSED    the drain is over, or `await` ran out; at once without `wait`
 *
 * Lock order: `lock`, then a deque's or the registry's. */
#ifndef ASYNCRT_EXECUTOR_EXECUTOR_H
#define ASYNCRT_EXECUTOR_EXECUTOR_H

#include "base/progress.h"
#include "executor/counters.h"
#include "executor/deque.h"

#include <pthread.h>

typedef enum { MODE_OPEN, MODE_DRAINING, MODE_CLOSED } executor_mode;

typedef enum {
    ORIGIN_DECLARED, /* by an annotation, or the built-in pool: it lasts for ever */
    ORIGIN_CREATED,  /* by async_executor_create() */
    ORIGIN_INTERNAL, /* the runtime's own: nameless to the program, and open in every mode */
} executor_origin;

/** Owned by room.c, but for `callers`. */
typedef struct {
    size_t places, taken; /* the second includes those that are free but not yet collected */
    size_t collected;     /* in all; only its changes matter */
    int callers;          /* that have dropped the lock before their call is accepted */
    list blocked;         /* callers waiting for room, the earliest first */
} room_state;

/** Owned by worker.c. */
typedef struct {
    int threads;   /* of its own, that have not retired */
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
    call_deque queue; /* the shared one */

    /* What seldom changes, and is read without the lock. */
    _Alignas(CACHE_LINE)
        atomic_bool has_own_calls; /* or with a priority, since all were last idle */
    atomic_bool takes_own_calls;   /* without asking; worker.c clears it */
    atomic_bool needs_rousing;     /* worker.c's: some workers sleep, and none searches */
    atomic_bool checks_in;   /* worker.c's: between calls, since it has spares or is shrinking */
    atomic_bool can_grow;    /* worker.c's: a pool with fewer */
    atomic_bool stands_by;   /* no thread has left since executor_stand_by() */
    atomic_bool stopping;    /* call/close.c's: no call starts, and tasks are interrupted */
    atomic_bool room_wanted; /* room.c's: a caller sleeps until there is room */

    /* What changes without the lock. */
    _Alignas(CACHE_LINE) atomic_size_t bytes; /* room.c's: of the calls that are weighed */
    atomic_int waiting, spares;               /* see executor/waiter.h */

    _Alignas(CACHE_LINE) lock lock; /* guards the rest, and the config's `core` and `max` */
    _Atomic executor_mode mode;     /* call/close.c's */
    bool used;
    bool loop_signalled;
    int resuming; /* waiter.c's: threads whose wait is over, but for their turn */
    room_state room;
    workers_state workers;
    call_counters counters;
    struct {        /* context.c's */
        list all;   /* every thread that is working for it, or has still to run its stop hook */
        int guests; /* of those, the ones that are not among `workers.threads` */
    } contexts;
    struct { /* call/policy.c's: the calls that are held for a time */
        list calls;
        size_t counts[PHASES];
    } holds;
    struct {                  /* call/close.c's */
        atomic_int observers; /* threads that wait for it to become idle */
        instant deadline;     /* when `await` runs out */
        bool overdue;         /* and that has been reported */
        bool is_over;         /* nobody will join the threads that end from now on */
        bool has_held;        /* some call waited for a key or a limit, at the last look */
    } drain;
} executor_state;

struct async_executor {
    executor_state state;

    /* Constant once it is registered, but for `core` and `max`. It owns the strings. */
    const struct executor_kind *kind;
    async_executor_config config;
    char *name;
    char *prefix;
    failure *fault; /* a bad setting, with which it refuses every call; or NULL */
    executor_origin origin;
    bool has_decorator; /* or is timed */
    bool is_timed;
    int loop_fd;

    _Atomic(const void *) loop_thread; /* see context.c */
    const void *inherited[3];          /* after a fork: keeps calls reachable, for leak checkers */
    _Alignas(CACHE_LINE) atomic_size_t references;
    list_node registration; /* under the registry's lock */
    atomic_bool destroyed;  /* so another may have its name */
};

static inline void executor_lock(async_executor *executor)
{
    lock_acquire(&executor->state.lock);
}

static inline void executor_unlock(async_executor *executor)
{
    lock_release(&executor->state.lock);
}

static inline bool executor_is_stopping(const async_executor *executor)
{
    return atomic_load_explicit(&executor->state.stopping, memory_order_relaxed);
}

/** As deques_evict(), with no lock held. */
async_future *executor_evict(async_executor *executor, bool (*is_chosen)(const async_future *call));

/** Returns the lowest priority that it seems to have queued, or the highest if it has no call. */
call_priority executor_lowest_queued(const async_executor *executor);

/* ---- These need the executor's lock ---- */

static inline int executor_idle_workers(const async_executor *executor)
{
    return executor->state.workers.searchers + executor->state.workers.sleeper_count;
}

/** Counts the threads that are running something for it. */
static inline int executor_active(const async_executor *executor)
{
    const executor_state *state = &executor->state;
    return state->workers.threads - executor_idle_workers(executor) + state->contexts.guests;
}

static inline int executor_threads(const async_executor *executor)
{
    return executor->state.workers.threads;
}

static inline bool executor_is_open(const async_executor *executor)
{
    return !executor->fault && executor->state.mode == MODE_OPEN;
}

/** Counts the calls in all its deques. */
static inline size_t executor_queued(async_executor *executor)
{
    return deques_length(&executor->state.queue);
}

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
    bool (*has_store_locked)(void); /* this thread has, so `store` could only fail */
    bool (*start_search)(void);     /* for deadlocks, on the timer; false if it cannot now */
    const call_timer *timer;
} upper_layers;

extern upper_layers executor_hooks;

/** Needs the executor's lock. */
static inline void executor_note_use(async_executor *executor)
{
    if (unlikely(!executor->state.used))
        executor_hooks.on_first_use();
    executor->state.used = true;
}

/* ---- Building ---- */

/** Returns an executor with one reference, with no kind and not yet registered, or NULL for lack of
 * memory. The environment overrides `config`. If `fault` is given, which it takes over, or a
 * setting is bad, it has a fault. `may_persist` says that asyncgen has prepared for that policy. */
async_executor *executor_new(const char *name, async_executor_config config, executor_origin origin,
                             bool may_persist, failure *fault);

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

/** Returns a reference to the executor of a call that is queued or held, or else NULL. */
async_executor *executor_retain_for(async_future *call);

/** Lists a new executor. Returns false if it is a created one and its name is taken. */
bool registry_add(async_executor *executor);

/** Returns the created executor of that name, borrowed, or NULL. */
async_executor *registry_find_created(const char *name);

/** Steps through all executors, from and to NULL. Each is retained until the next step. */
async_executor *registry_next(async_executor *previous);

/** Sets the mode in which executors made from now on begin. */
void registry_advance_mode(executor_mode mode);
bool registry_is_shutting_down(void);

void registry_fork(fork_stage stage);

/* ---- A fatal exit() halts all executors ---- */

typedef struct {
    atomic_bool is_on;
    _Atomic body_id spared;   /* the calls that this body has made still run; 0 for none */
    atomic_size_t dropped;    /* counts the others */
    _Atomic instant deadline; /* for those that are running */
} halt_state;

extern halt_state halt;

static inline bool call_is_spared(const async_future *call)
{
    body_id maker = HINT(call->maker);
    return maker != 0 && maker == halt.spared;
}

/** A plain call on one of the runtime's own pools does not, being a timed action (call/alarm.h). */
static inline bool call_heeds_stop(const async_future *call)
{
    return !call_is_spared(call) &&
           !(call->executor && call->executor->origin == ORIGIN_INTERNAL && !call->has_policy);
}

/** Returns whether shutdown keeps the call from starting. A callback may have no executor. */
static inline bool call_is_stopped(const async_future *call)
{
    return unlikely(call->executor ? executor_is_stopping(call->executor) : halt.is_on) &&
           call_heeds_stop(call);
}

/** Announces progress if anybody waits for this executor. Needs its lock. */
static inline void progress_note(const async_executor *executor)
{
    const executor_state *state = &executor->state;
    if (unlikely(state->drain.observers > 0 || state->mode != MODE_OPEN || state->spares > 0))
        progress_announce();
}

#endif
