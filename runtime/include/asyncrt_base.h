/* The part of <asyncrt.h> that generated code needs too. Include that header, not this one.
 * It includes nothing and takes no name outside async_, so it can come before any source. */
#ifndef ASYNCRT_BASE_H
#define ASYNCRT_BASE_H

#ifdef __cplusplus
extern "C" {
#endif

#define ASYNC_API __attribute__((__visibility__("default")))
#define ASYNC_MUST_USE __attribute__((__warn_unused_result__))
#define ASYNC_PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))

/** A time limit that never runs out. */
#define ASYNC_FOREVER (__LONG_MAX__)

typedef enum async_status {
    ASYNC_OK,
    ASYNC_FAILED,      /* the body called async_fail() */
    ASYNC_REJECTED,    /* the executor was full or shut down: the body never ran */
    ASYNC_CANCELLED,   /* by async_cancel(), or by a shutdown that does not wait */
    ASYNC_TIMEOUT,     /* a timed wait or a deadline ran out */
    ASYNC_INTERRUPTED, /* the running task was asked to stop */
    ASYNC_WRONG_TYPE,  /* the result is not of the type asked for */
    ASYNC_INVALID,     /* a bad argument or setting */
    ASYNC_NO_MEMORY,   /* memory, threads or descriptors ran out */
    ASYNC_STORED,      /* the call is in the store, and will run without this future */
    ASYNC_STORE_FAILED /* the store could not be read or written */
} async_status;

/** The outcome of a call, now or later. Counted: whoever receives one releases it once. */
typedef struct async_future async_future;

/** Among the calls that may start on an executor, a higher one starts first. */
typedef enum async_priority { ASYNC_LOW = 1, ASYNC_NORMAL, ASYNC_HIGH } async_priority;

#pragma pack(push)
#pragma pack()

/** How to make one call, for f_async_with(). What is zero is not set. */
typedef struct async_options {
    long delay;                      /* it starts no sooner than so many ms from now */
    long long at;                    /* or than this time_t */
    long timeout;                    /* in place of the function's @timeout, in ms */
    struct async_executor *executor; /* in place of the function's; not for a stored call */
    /* Only for a @durable call. Each is the name of a batch, of up to 512 bytes. */
    const char *batch;       /* it belongs to this one */
    const char *after;       /* it starts only when this one has no pending or running call */
    async_priority priority; /* in place of the function's @priority */
} async_options;

/* With that flag, no struct here would be laid out as the library has it. */
typedef char
    async_cannot_be_used_with_fpack_struct[__alignof__(async_options) >= __alignof__(void *) ? 1
                                                                                             : -1];

#pragma pack(pop)

/** As async_wait(), then copies the result to `*out`, which only ASYNC_OK touches.
 * Returns ASYNC_WRONG_TYPE if the result's size or kind is not that of `*out`. */
#define async_get(future, out) async_get_for(future, out, ASYNC_FOREVER)

/** As async_get(), with async_wait_for()'s time limit. */
#define async_get_for(future, out, ms)                                                             \
    async_get_value(future, out, sizeof(__typeof__(*(out))), ASYNC_KIND_OF(*(out)), ms)

/* ---- What the macros above expand to ---- */

typedef enum async_value_kind {
    ASYNC_VALUE_NONE,
    ASYNC_VALUE_INTEGER,
    ASYNC_VALUE_POINTER,
    ASYNC_VALUE_REAL,
    ASYNC_VALUE_COMPLEX,
    ASYNC_VALUE_AGGREGATE
} async_value_kind;

#define ASYNC_KIND_OF(value) ASYNC_KIND_OF_CLASS(__builtin_classify_type(value))

/* gcc and clang number the classes of types alike. A constant expression. */
#define ASYNC_KIND_OF_CLASS(n)                                                                     \
    ((n) >= 1 && (n) <= 4 ? ASYNC_VALUE_INTEGER                                                    \
     : (n) == 5           ? ASYNC_VALUE_POINTER                                                    \
     : (n) == 8           ? ASYNC_VALUE_REAL                                                       \
     : (n) == 9           ? ASYNC_VALUE_COMPLEX                                                    \
                          : ASYNC_VALUE_AGGREGATE)

ASYNC_API async_status async_get_value(async_future *future, void *out, __SIZE_TYPE__ size,
                                       async_value_kind kind, long ms);

#ifdef __cplusplus
}
#endif

#endif
