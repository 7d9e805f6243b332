/* asyncrt: executors and futures for C, and the runtime behind asyncgen's proxies.
 *
 * Unless its comment says otherwise, a function may be called from any thread at any time,
 * borrows its pointer arguments until it returns, and is not safe in a signal handler.
 * Times are milliseconds on the monotonic clock. */
#ifndef ASYNCRT_H
#define ASYNCRT_H

#include <asyncrt_base.h> /* async_status, async_future and async_get() */
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ASYNC_VERSION "0.3.0"

/* Whatever the includer has in force, these structs are laid out as the library has them. */
#pragma pack(push)
#pragma pack()

/* ---- Calls from a function's own file ---- */

/** The function `f` as other files see it, static or not: `ASYNC_PROXY(flush)(fd);` queues the
 * call. Generated code defines this for itself. The definition here lets editors check the plain
 * source, which then does not link. */
#ifndef ASYNC_PROXY
#define ASYNC_PROXY(f)                                                                             \
    (1 ? __extension__(__typeof__(&(f)))(__UINTPTR_TYPE__) async_source_needs_asyncgen : &(f))
#endif
extern const char async_source_needs_asyncgen[];

/* ---- Outcomes and errors ---- */

/** Why a call did not succeed. No string is NULL; one that does not apply is empty. */
typedef struct async_error {
    async_status status;
    int code; /* as given to async_fail(), else 0 */
    const char *message;
    const char *function;
    const char *arguments; /* such as `to="a@example.org", id=7`; may hold secrets */
    const char *executor;
} async_error;

/** Returns a static word or two for `status`, such as "rejected". */
ASYNC_API const char *async_status_name(async_status status);

/** Sets the handler for errors that no caller reads; NULL restores the default, which writes one
 * line to stderr. The handler runs on whichever thread meets the error, possibly on several at
 * once, and borrows the error. The caller keeps `context` alive. */
ASYNC_API void async_set_error_handler(void (*handler)(const async_error *error, void *context),
                                       void *context);

/** Returns ASYNC_OK if this thread's last `void` call was accepted, else why it was not. After an
 * event, it returns the status of the first listener that failed or was not accepted. */
ASYNC_API async_status async_last_status(void);

/* ---- Inside a task ---- */

/** Fails the task that this thread is running; return afterwards. The first failure sticks.
 * Outside any task the failure goes to the error handler. */
ASYNC_API void async_fail(int code, const char *format, ...) ASYNC_PRINTF(2, 3);

/** As async_fail(), but a function with a retry policy is not run again. */
ASYNC_API void async_fail_permanently(int code, const char *format, ...) ASYNC_PRINTF(2, 3);

/** Has the running call start again in `ms`, without using an attempt; return afterwards. Its
 * function needs @retry or @durable; any other fails. */
ASYNC_API void async_snooze(long ms);

/** Returns which attempt at its call the running task is, from 1. */
ASYNC_API int async_attempt(void);

/** Returns the running call's id in the store, which is the same each time that it runs, or 0 if it
 * did not come from there. In the error handler, it is that of the call that has failed. */
ASYNC_API long long async_call_id(void);

/** Takes back the running task's failure, such as one from a self-call, or returns NULL.
 * The error is valid until the task's next async_catch(), or its end. */
ASYNC_API const async_error *async_catch(void);

/** Returns whether the running task has been asked to stop: by a cancel, a timeout or shutdown. */
ASYNC_API bool async_interrupted(void);

/** Sleeps. Returns ASYNC_OK, or ASYNC_INTERRUPTED as soon as the running task is asked to stop. */
ASYNC_API async_status async_sleep(long ms);

/** Starts the program `arguments[0]`, found through PATH, with no signal blocked; system() and
 * posix_spawn() would pass on a worker's mask. Returns its process id, which the caller waits
 * for, or -1 with errno set. */
ASYNC_API int async_spawn(char *const arguments[]);

/** Returns this thread's name, such as "mail-1". It is valid until the thread ends. */
ASYNC_API const char *async_thread_name(void);

/* ---- Futures ---- */

/** Waits for the call to end and returns its outcome. Any number of threads may wait at once.
 * A worker may run the call itself if it is on its own pool, or members of that call's groups.
 * Only a wait for a promise can be interrupted: it then returns ASYNC_INTERRUPTED. It returns
 * ASYNC_INVALID if the call cannot end until the waiting call has. */
ASYNC_API async_status async_wait(async_future *future);

/** As async_wait(), but returns ASYNC_TIMEOUT after `ms`; 0 polls. A timeout cancels nothing. */
ASYNC_API async_status async_wait_for(async_future *future, long ms);

/** Returns whether the call has ended, in any way. Never waits. */
ASYNC_API bool async_is_done(const async_future *future);

/** Cancels a call that has not ended, and returns whether this call did so. A queued one never
 * runs. A running one is asked to stop if `interrupt` is set, and ends when its body returns. */
ASYNC_API bool async_cancel(async_future *future, bool interrupt);

/** Cancels a call only if it has not started, and returns whether it did. */
ASYNC_API bool async_withdraw(async_future *future);

/** Returns whether the call was cancelled, even if its body is still running. Never waits. */
ASYNC_API bool async_is_cancelled(const async_future *future);

/** Returns the error of a call that has ended without success, else NULL. The future owns it. */
ASYNC_API const async_error *async_error_of(const async_future *future);

/** Adds a reference and returns `future`. NULL is harmless. */
ASYNC_API async_future *async_retain(async_future *future);

/** Drops a reference, without cancelling. NULL is harmless. If the last one goes and nobody has
 * read the call's failure, the error handler gets it. */
ASYNC_API void async_release(async_future *future);

/** Returns a new future that already holds a copy of the value, for a body to return. */
#define ASYNC_RESULT(...)                                                                          \
    __extension__({                                                                                \
        ASYNC_AUTO_TYPE async_value_ = (__VA_ARGS__);                                              \
        async_result_value(&async_value_, sizeof(__typeof__(async_value_)),                        \
                           ASYNC_KIND_OF(async_value_));                                           \
    })

/** Returns a new future that has already failed, for a body to return. */
ASYNC_API async_future *async_failed(int code, const char *format, ...)
    ASYNC_PRINTF(2, 3) ASYNC_MUST_USE;

/* ---- Executors ---- */

/** Runs calls: a named pool of threads, unless its `kind` says otherwise.
 * Wherever a function takes one, NULL stands for the default executor. */
typedef struct async_executor async_executor;

typedef enum async_executor_kind {
    ASYNC_POOL,
    ASYNC_THREAD_PER_TASK,
    ASYNC_LOOP, /* no threads: see async_executor_fd() */
    ASYNC_INLINE
} async_executor_kind;

/** What a full executor does with a call. */
typedef enum async_reject_policy {
    ASYNC_BLOCK,          /* the caller waits for room */
    ASYNC_ABORT,          /* the call is rejected */
    ASYNC_CALLER_RUNS,    /* the caller runs it */
    ASYNC_DISCARD,        /* it is rejected, and the error handler is not told */
    ASYNC_DISCARD_OLDEST, /* the oldest queued call is discarded to make room */
    ASYNC_PERSIST /* it is stored, and runs when there is room; only an annotation can set this */
} async_reject_policy;

/** For `core` and `max`: derive it from the other and from the usable CPUs. */
#define ASYNC_AUTO (-__INT_MAX__ - 1)

/** For `queue` and `max`: no limit. */
#define ASYNC_UNBOUNDED (__INT_MAX__)

/** An executor's settings, named as the keys of its annotation. Start from
 * async_executor_defaults(). Any function may be NULL; each gets `context`, which the program
 * keeps alive as long as the executor, and may run on several threads at once. */
typedef struct async_executor_config {
    size_t size; /* of this struct, so that later releases can add to it */
    async_executor_kind kind;
    int core;
    int max;
    int queue;
    long keep_alive;
    bool core_timeout;
    bool prestart;
    const char *prefix; /* NULL is the executor's name and a dash; the executor copies it */
    async_reject_policy reject;
    bool wait;
    long await;
    size_t stack;
    bool primary;

    void *context;

    /* Runs on the caller when the executor is full, and chooses the policy for that call. */
    async_reject_policy (*on_reject)(const async_error *rejection, void *context);

    /* Run on each worker, before its first call and after its last. */
    void (*on_thread_start)(void *context);
    void (*on_thread_stop)(void *context);

    /* Carries something, such as a request's id, from each caller to its call. */
    struct {
        void *(*capture)(void *context);                 /* on the caller */
        void *(*install)(void *captured, void *context); /* before the body; returns `previous` */
        void (*restore)(void *previous, void *context);  /* after the body */
        void (*release)(void *captured, void *context);  /* once, even if the body never ran */

        /* For stored calls, which may run in another process. */
        char *(*save)(void *captured, void *context);   /* returns text for free(), or NULL */
        void *(*load)(const char *text, void *context); /* in place of `capture` */
    } decorator;

    size_t queue_bytes; /* 0 is 256 MiB if `queue` is left as it is, and otherwise no limit */
} async_executor_config;

/** Returns the default settings. */
static __inline__ async_executor_config async_executor_defaults(void)
{
    async_executor_config async_config_;
    __builtin_memset(&async_config_, 0, sizeof async_config_);
    async_config_.size = sizeof async_config_;
    async_config_.core = ASYNC_AUTO;
    async_config_.max = ASYNC_AUTO;
    async_config_.queue = 65536;
    async_config_.keep_alive = 60000;
    async_config_.wait = true;
    async_config_.await = ASYNC_FOREVER;
    async_config_.stack = 8UL << 20;
    return async_config_;
}

/** Creates an executor from a copy of `config` (NULL for the defaults) and the environment, and
 * stores it in `*executor`. It lasts until async_executor_destroy(), or the program's end.
 * On failure it stores NULL, and the error handler gets the reason. */
ASYNC_API async_status async_executor_create(const char *name, const async_executor_config *config,
                                             async_executor **executor) ASYNC_MUST_USE;

/** Stores the declared or created executor of that name in `*executor`, borrowed.
 * If there is none it stores NULL, tells the error handler and returns ASYNC_INVALID. */
ASYNC_API async_status async_executor_find(const char *name,
                                           async_executor **executor) ASYNC_MUST_USE;

/** Changes a live pool's size; ASYNC_AUTO leaves that number as it is. Running calls are left
 * alone. A bad pair changes nothing, goes to the error handler and returns ASYNC_INVALID. */
ASYNC_API async_status async_executor_resize(async_executor *executor, int core, int max);

/** Waits up to `ms` until nothing is queued or running; the executor stays open. Returns
 * ASYNC_TIMEOUT, or ASYNC_INVALID from one of its own tasks, which would wait for itself. */
ASYNC_API async_status async_executor_drain(async_executor *executor, long ms);

/** Shuts down a created executor, by its `wait` and `await`, and frees it. Only its own tasks may
 * still use it; its futures stay valid. After ASYNC_TIMEOUT it is not freed: call again.
 * Returns ASYNC_INVALID for a declared executor, and from one of its own tasks. */
ASYNC_API async_status async_executor_destroy(async_executor *executor);

/** Returns a `loop` executor's descriptor, which is readable while calls are queued, or -1 for
 * another kind. The executor owns it. The calling thread becomes the loop's thread. */
ASYNC_API int async_executor_fd(async_executor *executor);

/** Runs the calls that a `loop` executor has queued so far, and returns how many.
 * The calling thread becomes the loop's thread. */
ASYNC_API size_t async_executor_run_pending(async_executor *executor);

typedef struct async_executor_stats {
    size_t threads;
    size_t peak_threads;
    size_t active; /* threads that are working for it now, borrowed ones too */
    size_t queued;
    unsigned long long submitted; /* at rest, the sum of the next four */
    unsigned long long completed;
    unsigned long long failed;     /* by async_fail(), or interrupted */
    unsigned long long cancelled;  /* accepted, and called off before they ran */
    unsigned long long rejected;   /* discarded calls too, and those that `persist` then stored */
    unsigned long long over_limit; /* queued although it was full, so that nothing deadlocks */
} async_executor_stats;

/** Fills `*stats` with the executor's numbers at one moment. */
#define async_executor_snapshot(executor, stats)                                                   \
    async_executor_snapshot_sized(executor, stats, sizeof *(stats))

/* ---- Tasks without the generator ----
 * Exactly one of `task(context)` and `discard(context)` runs; `discard` may be NULL. */

/** Queues a task, as a `void` call. Returns ASYNC_OK if it was accepted, else why not. */
ASYNC_API async_status async_execute(async_executor *executor, void (*task)(void *context),
                                     void *context, void (*discard)(void *context));

/** Queues a task. Returns its future, never NULL, which the caller owns. */
ASYNC_API async_future *async_submit(async_executor *executor, void (*task)(void *context),
                                     void *context, void (*discard)(void *context)) ASYNC_MUST_USE;

/** As async_submit(), for a task that returns ASYNC_RESULT(), async_failed() or another future. */
ASYNC_API async_future *async_supply(async_executor *executor, async_future *(*task)(void *context),
                                     void *context, void (*discard)(void *context)) ASYNC_MUST_USE;

/* ---- Callbacks and chains ----
 * These take references of their own. A returned future is never NULL, and the caller owns it;
 * cancelling it leaves the inputs alone. */

/** Runs `callback` once, when the call ends: on the thread that ends it, or here and now if it
 * has ended. The callback borrows the future. Without memory to add it, the error handler is told
 * and it never runs. */
ASYNC_API void async_on_done(async_future *future,
                             void (*callback)(async_future *future, void *context), void *context);

/** As async_on_done(), but on `executor`, even if that is full. If it has shut down, the callback
 * runs on the thread that finds this out. */
ASYNC_API void async_on_done_in(async_future *future, async_executor *executor,
                                void (*callback)(async_future *future, void *context),
                                void *context);

/** When `source` succeeds, runs `stage` as async_on_done() would, and takes the outcome of the
 * future that it returns. If `source` does not succeed, `stage` is skipped and the error passes
 * on. The stage borrows `source`. */
ASYNC_API async_future *async_then(async_future *source,
                                   async_future *(*stage)(async_future *source, void *context),
                                   void *context) ASYNC_MUST_USE;

/** As async_then(), but the stage is a call on `executor`, which may reject it. */
ASYNC_API async_future *async_then_in(async_future *source, async_executor *executor,
                                      async_future *(*stage)(async_future *source, void *context),
                                      void *context) ASYNC_MUST_USE;

/** Ends when all inputs have ended, with no value, or with the first error in the array. */
ASYNC_API async_future *async_all(async_future *const *futures, size_t count) ASYNC_MUST_USE;

/** Takes the outcome of the first input to end. With no inputs, that is ASYNC_INVALID. */
ASYNC_API async_future *async_any(async_future *const *futures, size_t count) ASYNC_MUST_USE;

/** Ends this same future with ASYNC_TIMEOUT unless it ends within `ms`. A queued call then never
 * runs; a running one goes on, and may still use shared memory. Returns ASYNC_OK,
 * ASYNC_NO_MEMORY, or ASYNC_STORED for a call that has gone to the store. */
ASYNC_API async_status async_set_deadline(async_future *future, long ms);

/* ---- Groups ---- */

/** Calls that are waited for together. The thread that begins a group is its *owner*. */
typedef struct async_group async_group;

/** What is zero is not set. */
typedef struct async_group_options {
    /* The owner's add returns when at most so many members are uncollected; with `each`, 1,024. */
    size_t window;
    /* Runs on the owner, inside add and end, for every member in the order of adding. It borrows
     * the future, which has ended. */
    void (*each)(async_future *done, void *context);
    void *context;
    bool keep_going; /* a member's failure does not stop the group */
} async_group_options;

/** Returns a new group, never NULL, which the owner must end. `options` may be NULL. */
ASYNC_API async_group *async_group_begin(const async_group_options *options) ASYNC_MUST_USE;

/** Takes over `future` as a member. The owner and the members may call it. Returns ASYNC_OK until
 * the group has stopped, and then why; a member that is added then is cancelled. */
ASYNC_API async_status async_group_add(async_group *group, async_future *future);

/** Stops the group, and cancels and interrupts its members. */
ASYNC_API void async_group_cancel(async_group *group);

/** Waits until no member is queued or running, and frees the group. Returns the first failure,
 * which is ASYNC_CANCELLED after a cancel or an interrupt of the owner; or else ASYNC_STORED if a
 * member went to the store; or ASYNC_OK. A failure that `each` has not read goes to the error
 * handler. */
ASYNC_API async_status async_group_end(async_group *group);

/* ---- Parallel loops ---- */

/** In a loop's body: returns a number below async_parallel_slots() that no other thread in this
 * loop has. Outside any loop it returns 0. */
ASYNC_API int async_parallel_slot(void);

/** Returns how many threads may work on one loop on that executor, until it is resized. Here NULL
 * stands for the pool "parallel". */
ASYNC_API int async_parallel_slots(async_executor *executor);

/* ---- Batches of stored calls ---- */

/** Each call that has been stored in a batch is in one of these. */
typedef struct async_batch_counts {
    long long pending, running, done, dead, cancelled;
} async_batch_counts;

/** Counts a batch's calls, all at one moment. An unknown batch has none. Returns ASYNC_OK; or tells
 * the error handler, leaves zeros, and returns ASYNC_INVALID or ASYNC_STORE_FAILED. */
ASYNC_API async_status async_batch_count(const char *name, async_batch_counts *counts);

/** Removes a batch's pending calls, and interrupts its running ones in any process. It does not
 * wait for those, and is no part of a joined transaction. Returns as async_batch_count() does. */
ASYNC_API async_status async_batch_cancel(const char *name);

/* ---- Promises ---- */

/** The right to end a future by hand. */
typedef struct async_promise async_promise;

/** Returns a new promise and stores its future in `*future`. The caller owns both, and neither
 * is NULL. */
ASYNC_API async_promise *async_promise_new(async_future **future) ASYNC_MUST_USE;

/** Gives the future the outcome of `outcome`, which it takes over: ASYNC_RESULT(), async_failed(),
 * any other future, or NULL for success. Returns false if it was completed or cancelled before. */
ASYNC_API bool async_promise_complete(async_promise *promise, async_future *outcome);

/** Gives up the promise. If it was never completed, its future fails. NULL is harmless. */
ASYNC_API void async_promise_release(async_promise *promise);

/* ---- Schedules ---- */

/** When and where a job runs, named as the keys of its annotation; 0 and NULL are not set.
 * With none of `fixed_rate`, `fixed_delay` and `cron`, it runs once. */
typedef struct async_timing {
    long fixed_rate;
    long fixed_delay;
    long initial_delay;
    const char *cron;
    const char *zone;
    async_executor *executor; /* NULL is a thread of the scheduler's */
} async_timing;

ASYNC_API async_future *async_schedule_sized(const char *name, const async_timing *when,
                                             size_t size, void (*task)(void *context),
                                             void *context);

/** Schedules `task`, counting from async_start() or, after that, from now. The environment can
 * override `when` by the job's name. Returns a future, never NULL, which the caller owns: cancel
 * it to stop the job. It ends after the last run has returned, and the caller keeps `context`
 * alive until then. For a bad timing it has failed with ASYNC_INVALID. */
static __inline__ ASYNC_MUST_USE async_future *async_schedule(const char *name,
                                                              const async_timing *when,
                                                              void (*task)(void *context),
                                                              void *context)
{
    return async_schedule_sized(name, when, sizeof *when, task, context);
}

typedef struct async_job_stats {
    unsigned long long runs;
    unsigned long long failures; /* rejected runs too */
    unsigned long long missed;   /* runs of a `fixed_rate` that were merged into a later one */
    long lateness;               /* from when the last run was due until it went to its executor */
} async_job_stats;

/** Fills `*stats` for the first job of that name that has not ended. False if there is none. */
#define async_job_snapshot(name, stats) async_job_snapshot_sized(name, stats, sizeof *(stats))

/** Stores the first time after `from` that a cron expression matches in `*next`, or -1 for never.
 * A NULL zone is the local one. Returns ASYNC_OK, ASYNC_INVALID or ASYNC_NO_MEMORY. */
ASYNC_API async_status async_cron_next(const char *expression, const char *zone, time_t from,
                                       time_t *next);

/* ---- Watching ---- */

/** Returns the numbers of all executors, jobs and timed functions as Prometheus text, for free();
 * or NULL for lack of memory. */
ASYNC_API char *async_metrics(void) ASYNC_MUST_USE;

/** Writes what each executor is running, has queued and holds, and for how long. It allocates
 * nothing. From gdb: call (void) async_dump(2) */
ASYNC_API void async_dump(int descriptor);

/* ---- Lifecycle ---- */

/** Checks every declared executor's settings, starts the threads of those with `prestart`, and
 * starts the jobs and the stored calls. Plain calls need no start. Returns the first error; the
 * error handler gets each. Call it again after opening a library that has jobs. */
ASYNC_API async_status async_start(void);

/** Stops jobs and retries, refuses calls from outside any task, waits for the accepted ones, then
 * runs the hooks. It also runs at exit, and is final. It never waits for the calling thread. If an
 * executor's `await` runs out, the error handler is told what is left, the hooks do not run, and it
 * returns ASYNC_TIMEOUT. */
ASYNC_API async_status async_shutdown(void);

/** Has shutdown run `hook` after the last call has ended; the newest runs first. The caller keeps
 * `context` alive. After shutdown, it runs at once. */
ASYNC_API void async_on_shutdown(void (*hook)(void *context), void *context);

/** Waits for SIGINT or SIGTERM, then returns what async_shutdown() does. A second one
 * ends the process, or goes to the program's own handler. One thread at a time may call it. */
ASYNC_API async_status async_shutdown_on_signal(void);

/* ---- What the macros above expand to ---- */

#ifdef __cplusplus
#define ASYNC_AUTO_TYPE auto
#else
#define ASYNC_AUTO_TYPE __auto_type
#endif

ASYNC_API void async_executor_snapshot_sized(async_executor *executor, async_executor_stats *stats,
                                             size_t size);
ASYNC_API bool async_job_snapshot_sized(const char *name, async_job_stats *stats, size_t size);
ASYNC_API async_future *async_result_value(const void *value, size_t size,
                                           async_value_kind kind) ASYNC_MUST_USE;

#pragma pack(pop)

#ifdef __cplusplus
}
#endif

#endif
