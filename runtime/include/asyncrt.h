/* asyncrt: executors and futures for C, and the runtime behind asyncgen's proxies.
 *
 * Unless its comment says otherwise, a function may be called from any thread at any time,
 * borrows its pointer arguments until it returns, and is not safe in a signal handler.
 * Times are milliseconds on the monotonic clock. */
#ifndef ASYNCRT_H
#define ASYNCRT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ASYNC_VERSION "0.1.0"

#define ASYNC_API __attribute__((__visibility__("default")))
#define ASYNC_MUST_USE __attribute__((__warn_unused_result__))
#define ASYNC_PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))

/** A time limit that never runs out. */
#define ASYNC_FOREVER (__LONG_MAX__)

/* ---- Outcomes and errors ---- */

typedef enum async_status {
    ASYNC_OK,
    ASYNC_FAILED,      /* the body called async_fail() */
    ASYNC_REJECTED,    /* the executor was full or shut down: the body never ran */
    ASYNC_CANCELLED,   /* by async_cancel(), or by a shutdown that does not wait */
    ASYNC_TIMEOUT,     /* a timed wait or a deadline ran out */
    ASYNC_INTERRUPTED, /* the running task was asked to stop */
    ASYNC_WRONG_TYPE,  /* the result is not of the type asked for */
    ASYNC_INVALID,     /* a bad argument or setting */
    ASYNC_NO_MEMORY    /* memory, threads or descriptors ran out */
} async_status;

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

/** Returns ASYNC_OK if this thread's last `void` call was accepted, else why it was not. */
ASYNC_API async_status async_last_status(void);

/* ---- Inside a task ---- */

/** Fails the task that this thread is running; return afterwards. The first failure sticks.
 * Outside any task the failure goes to the error handler. */
ASYNC_API void async_fail(int code, const char *format, ...) ASYNC_PRINTF(2, 3);

/** Returns this thread's name, such as "mail-1". It is valid until the thread ends. */
ASYNC_API const char *async_thread_name(void);

/* ---- Futures ---- */

/** The outcome of a call, now or later. Counted: whoever receives one releases it once. */
typedef struct async_future async_future;

/** Waits for the call to end and returns its outcome. Any number of threads may wait at once. */
ASYNC_API async_status async_wait(async_future *future);

/** As async_wait(), but returns ASYNC_TIMEOUT after `ms`; 0 polls. A timeout cancels nothing. */
ASYNC_API async_status async_wait_for(async_future *future, long ms);

/** As async_wait(), then copies the result to `*out`, which only ASYNC_OK touches.
 * Returns ASYNC_WRONG_TYPE if the result's size or kind is not that of `*out`. */
#define async_get(future, out) async_get_for(future, out, ASYNC_FOREVER)

/** As async_get(), with async_wait_for()'s time limit. */
#define async_get_for(future, out, ms)                                                             \
    async_get_value(future, out, sizeof(__typeof__(*(out))), ASYNC_KIND_OF(*(out)), ms)

/** Returns whether the call has ended, in any way. Never waits. */
ASYNC_API bool async_is_done(const async_future *future);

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

/** Runs calls: a named pool of threads, unless its `kind` says otherwise. */
typedef struct async_executor async_executor;

/** For `core` and `max`: derive it from the other and from the usable CPUs. */
#define ASYNC_AUTO (-__INT_MAX__ - 1)

/** For `queue` and `max`: no limit. */
#define ASYNC_UNBOUNDED (__INT_MAX__)

/** An executor's settings, named as the keys of its annotation. */
typedef struct async_executor_config {
    size_t size; /* of this struct, so that later releases can add to it */
    int core;
    int max;
    int queue;
    const char *prefix; /* NULL is the executor's name and a dash */
    bool primary;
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
    return async_config_;
}

/* ---- Lifecycle ---- */

/** Refuses further calls from outside any task, and waits for the accepted ones to end.
 * It also runs at exit, and is final. It never waits for the calling thread. */
ASYNC_API async_status async_shutdown(void);

/* ---- What the macros above expand to ---- */

typedef enum async_value_kind {
    ASYNC_VALUE_NONE,
    ASYNC_VALUE_INTEGER,
    ASYNC_VALUE_POINTER,
    ASYNC_VALUE_REAL,
    ASYNC_VALUE_COMPLEX,
    ASYNC_VALUE_AGGREGATE
} async_value_kind;

#ifdef __cplusplus
#define ASYNC_AUTO_TYPE auto
#else
#define ASYNC_AUTO_TYPE __auto_type
#endif

#define ASYNC_KIND_OF(value) ASYNC_KIND_OF_CLASS(__builtin_classify_type(value))

/* gcc and clang number the classes of types alike. A constant expression. */
#define ASYNC_KIND_OF_CLASS(n)                                                                     \
    ((n) >= 1 && (n) <= 4 ? ASYNC_VALUE_INTEGER                                                    \
     : (n) == 5           ? ASYNC_VALUE_POINTER                                                    \
     : (n) == 8           ? ASYNC_VALUE_REAL                                                       \
     : (n) == 9           ? ASYNC_VALUE_COMPLEX                                                    \
                          : ASYNC_VALUE_AGGREGATE)

ASYNC_API async_status async_get_value(async_future *future, void *out, size_t size,
                                       async_value_kind kind, long ms);
ASYNC_API async_future *async_result_value(const void *value, size_t size,
                                           async_value_kind kind) ASYNC_MUST_USE;

#ifdef __cplusplus
}
#endif

#endif
