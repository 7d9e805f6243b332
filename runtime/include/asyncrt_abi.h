/* What generated code and libasyncrt agree on. Not for people: use <asyncrt.h>.
 *
 * Generated code describes functions in static tables and packs arguments; every decision is the
 * runtime's. A proxy makes one call in three steps, all on the caller's thread:
 *
 *     async_abi_builder builder;
 *     struct frame *frame = async_abi_begin(&builder, &function, origin);
 *     if (frame) {
 *         frame->to = async_abi_copy_string(&builder, to);
 *         frame->id = id;
 *     }
 *     return async_abi_submit(&builder, options);
 *
 * A step that fails marks the builder, and the last step refuses the call with the reason.
 *
 * This header comes before the user's source, which may have a `bool` or feature macros of its own.
 * So it compiles as C99, and uses nothing of the C library's. */
#ifndef ASYNCRT_ABI_H
#define ASYNCRT_ABI_H

#include <asyncrt_base.h>

/* Generated code stops the compile unless this is the version that it was written for. It also
 * names the version node of the symbols here, so the loader checks the shared library. */
#define ASYNC_ABI_VERSION 3

typedef __SIZE_TYPE__ async_abi_size;

struct async_executor_config;

/* Begins each generated function. Coverage and profiles are about the user's code alone. */
#if __has_attribute(__no_profile_instrument_function__)
#define ASYNC_ABI_GLUE __attribute__((__no_profile_instrument_function__))
#else
#define ASYNC_ABI_GLUE
#endif

/* The same for code that only other sources reach. Nothing can be inlined there, so optimising it
 * fully would gain little, and take gcc twice as long. */
#if __GNUC__ >= 12 && !defined __clang__ && defined __OPTIMIZE__
#define ASYNC_ABI_OUTER_GLUE                                                                       \
    ASYNC_ABI_GLUE __attribute__((__optimize__("Og", "align-functions=1", "align-jumps=1")))
#else
#define ASYNC_ABI_OUTER_GLUE ASYNC_ABI_GLUE
#endif

/* ---- Sources ---- */

/* Registration runs in a constructor of this priority, ahead of the program's own. */
#define ASYNC_ABI_CONSTRUCTOR __attribute__((__constructor__(101)))

/** A source that has something to register. Several libraries may each hold a copy of it. */
typedef struct async_abi_source {
    unsigned long long digest;     /* the same for all its copies */
    const void *module;            /* the same for all sources of one library or program */
    struct async_abi_source *next; /* the runtime's */
} async_abi_source;

/** Returns false if another module has had a copy of it. Else it keeps `source` for ever. */
ASYNC_API _Bool async_abi_add_source(async_abi_source *source);

/* ---- Executors ---- */

/** One key of an annotation, with its value as text: no quotes, no escapes. */
typedef struct async_abi_setting {
    const char *key;
    const char *value;
} async_abi_setting;

/** A declared executor. It has static storage. All declarations of one name are one executor. */
typedef struct async_abi_executor {
    const char *name;
    const async_abi_setting *settings;
    async_abi_size setting_count;
    struct { /* the runtime's; starts as zeros */
        struct async_executor *instance;
        struct async_abi_executor *next;
        const void *builder;
        unsigned char builder_generation;
        _Bool is_internal;
    } state;
} async_abi_executor;

/** A function that computes an executor's settings. It has static storage. */
typedef struct async_abi_configurer {
    async_abi_executor *executor;
    void (*configure)(struct async_executor_config *config);
    struct async_abi_configurer *next; /* the runtime's */
} async_abi_configurer;

/** Each keeps its first argument for ever. Registering anything twice is harmless. `settings` are
 * the caller's own: the loader may have bound its symbol to another library's executor. */
ASYNC_API void async_abi_add_executor(async_abi_executor *executor,
                                      const async_abi_setting *settings,
                                      async_abi_size setting_count);
ASYNC_API void async_abi_add_configurer(async_abi_configurer *configurer);

/* ---- Values ---- */

/** What a value is, for showing it in an error and for storing it. */
typedef enum async_abi_format {
    ASYNC_ABI_OPAQUE, /* only bytes, such as a union */
    ASYNC_ABI_BOOL,
    ASYNC_ABI_SIGNED,
    ASYNC_ABI_UNSIGNED,
    ASYNC_ABI_REAL,
    ASYNC_ABI_RECORD, /* `inner` are its members */
    ASYNC_ABI_ARRAY,  /* `inner` is its element */
    ASYNC_ABI_BYTE_ARRAY,
    ASYNC_ABI_POINTER, /* this and those below are pointers; those below, to copies */
    ASYNC_ABI_STRING,
    ASYNC_ABI_BYTES,
    ASYNC_ABI_OBJECT, /* `inner` is what it points to */
    ASYNC_ABI_OBJECTS /* likewise; an array of strings is one of these */
} async_abi_format;

typedef struct async_abi_enumerator {
    const char *name; /* NULL ends a list */
    long long value;
} async_abi_enumerator;

/** A parameter, a member or an element. Only a function that can be stored has `detail`. */
typedef struct async_abi_field {
    const char *name;
    const struct async_abi_detail *detail; /* NULL if it has none */
    unsigned offset;                       /* in the frame or the struct */
    unsigned size;
    unsigned align; /* of an element */
    async_abi_format format;
} async_abi_field;

typedef struct async_abi_detail {
    const char *layout;                      /* of what is opaque: it changes when the type does */
    const async_abi_enumerator *enumerators; /* of an enum, or those within what is opaque */
    const async_abi_field *inner;
    async_abi_size inner_count;
} async_abi_detail;

/* Each begins the initialiser of a field. */
#define ASYNC_ABI_MEMBER(owner, member, kind)                                                      \
    .name = #member, .format = (kind), .offset = __builtin_offsetof(owner, member),                \
    .size = sizeof(__typeof__(((owner *)0)->member))
#define ASYNC_ABI_ELEMENT(type, kind)                                                              \
    .format = (kind), .size = sizeof(type), .align = __alignof__(type)

/* These hold that a struct has no room for a member that asyncgen did not see, and no pointer where
 * it saw a number. They need no sizes, so that generated code fits every target. */
#define ASYNC_ABI_END_OF(type, member)                                                             \
    (__builtin_offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))
#define ASYNC_ABI_MEMBER_FOLLOWS(type, member, end)                                                \
    (__builtin_offsetof(type, member) - (end) < __alignof__(((type *)0)->member))
#define ASYNC_ABI_NUMBER_FOLLOWS(type, member, end)                                                \
    (ASYNC_ABI_MEMBER_FOLLOWS(type, member, end) &&                                                \
     ASYNC_KIND_OF(((type *)0)->member) != ASYNC_VALUE_POINTER)
#define ASYNC_ABI_IS_LAST(type, member)                                                            \
    (sizeof(type) - ASYNC_ABI_END_OF(type, member) < __alignof__(type))
#define ASYNC_ABI_ASSERT_SEEN(name, holds)                                                         \
    __extension__ _Static_assert(holds,                                                            \
                                 "asyncgen and this compiler disagree on the members of " name     \
                                 ": give asyncgen the same compiler (--cc) and flags")

/* ---- Call policies ---- */

/** The value of a @serial or a @unique. */
typedef struct async_abi_key async_abi_key;

ASYNC_API void async_abi_key_number(async_abi_key *key, long long number);
ASYNC_API void async_abi_key_address(async_abi_key *key, __UINTPTR_TYPE__ address);
/** Copies a string, which may be NULL, or fill its array of `size` without a terminator. */
ASYNC_API void async_abi_key_text(async_abi_key *key, const char *text, async_abi_size size);

#define ASYNC_ABI_IS_POINTER(value) (ASYNC_KIND_OF(value) == ASYNC_VALUE_POINTER)
#define ASYNC_ABI_IS_TEXT(value)                                                                   \
    (__builtin_types_compatible_p(__typeof__(value), char *) ||                                    \
     __builtin_types_compatible_p(__typeof__(value), const char *))

/* Sets the key to a value of any type that can be one, which is evaluated once. */
#define ASYNC_ABI_KEY(key, size, value)                                                            \
    __extension__({                                                                                \
        __auto_type async_value = 1 ? (value) : (value);                                           \
        _Static_assert(ASYNC_ABI_IS_INTEGER(async_value) || ASYNC_ABI_IS_POINTER(async_value),     \
                       "asyncgen: the key " #value " must be an integer, a string or a pointer");  \
        if (ASYNC_ABI_IS_TEXT(async_value))                                                        \
            async_abi_key_text(                                                                    \
                key, __builtin_choose_expr(ASYNC_ABI_IS_TEXT(async_value), async_value, ""),       \
                size);                                                                             \
        else if (ASYNC_ABI_IS_POINTER(async_value))                                                \
            async_abi_key_address(key, (__UINTPTR_TYPE__)async_value);                             \
        else                                                                                       \
            async_abi_key_number(key, (long long)ASYNC_ABI_INTEGER_OR_0(async_value));             \
    })

/** Times are in ms. Those of a policy that the function lacks are 0, and one that its @retry does
 * not give is -1. */
typedef struct async_abi_numbers {
    long attempts, backoff, max_backoff;
    long timeout;
    long running, rate, per;
} async_abi_numbers;

/** A function's policies. It has static storage. */
typedef struct async_abi_policies {
    const char *name;
    _Bool retries;      /* if it also copies, its frame starts with a pointer for the runtime */
    _Bool limits_store; /* its @limit holds for all processes together */
    async_priority priority;                             /* or 0 */
    void (*serial_key)(async_abi_key *key, void *frame); /* these two may be NULL */
    void (*unique_key)(async_abi_key *key, void *frame);
    async_abi_numbers numbers; /* the runtime applies the environment to them */
    struct {                   /* the runtime's; starts as zeros */
        struct async_abi_policies *next;
        void *limit;
        _Bool is_listed, is_final, has_fault;
    } state;
} async_abi_policies;

/** Keeps `policies` for ever. */
ASYNC_API void async_abi_add_policies(async_abi_policies *policies);

/* ---- A function's description ---- */

/** A function that runs on an executor. It has static storage.
 * Its frame is a struct of its arguments and its result; frame_size is 0 if it has neither. */
typedef struct async_abi_function {
    const char *name;
    async_abi_executor *executor; /* NULL for the default one */
    unsigned frame_size;
    unsigned frame_align;
    unsigned parameter_count;
    _Bool copies;         /* the proxy copies what some argument points to */
    _Bool returns_future; /* the result member is an async_future *, which the call then owns */
    _Bool is_runtimes;    /* it has no body of the program's */

    void (*run)(void *frame);     /* calls the body and stores its result */
    void (*discard)(void *frame); /* frees moved arguments, in place of run; may be NULL */
    void (*release)(void *frame); /* drops retained arguments, after either; may be NULL */

    /* With returns_future, size and kind describe the value that `drop` takes. */
    struct {
        unsigned offset;
        unsigned size;
        async_value_kind kind;     /* ASYNC_VALUE_NONE for void */
        void (*drop)(void *value); /* frees the value at this address if nobody took it, or NULL */
    } result;

    async_abi_policies *policies;    /* or NULL */
    struct async_abi_stored *stored; /* NULL if its calls cannot be stored */

    const async_abi_field *parameters;
} async_abi_function;

/** The value of a parameter or member that a stored call lacks. */
typedef struct async_abi_default {
    const char
        *path; /* such as "order.currency", through pointers and arrays too; NULL ends a list */
    const void *value;
} async_abi_default;

/** A function whose calls can be stored. It has static storage. */
typedef struct async_abi_stored {
    const char *name; /* in the store */
    const async_abi_function *function;
    const char *const *former_names;   /* ends with NULL; may be NULL */
    const async_abi_default *defaults; /* may be NULL */
    int crashes;                       /* after which a call is dead; 0 if not given */
    _Bool is_durable;                  /* else they are stored only if its executor says so */
    struct {                           /* the runtime's; starts as zeros */
        struct async_abi_stored *next;
        _Bool has_namesake;
    } state;
} async_abi_stored;

/** Keeps `stored` for ever. Call it once for each. */
ASYNC_API void async_abi_add_stored(async_abi_stored *stored);

/** Each store's library defines this, and what needs a store refers to it. */
extern ASYNC_API const char async_store_needs_libasyncrt_sqlite_or_libasyncrt_postgres;

/* ---- Making a call ---- */

/** A call being packed, on the caller's stack. Its members are the runtime's. */
typedef struct async_abi_builder {
    const async_abi_function *function;
    async_future *call;
    char *next; /* the free space for copies */
    char *end;
    async_status status;
} async_abi_builder;

/* Where the present function was called from, for a dump to show. */
#define ASYNC_ABI_ORIGIN __builtin_return_address(0)

/** Starts a call, which async_abi_submit() must finish. `origin` may be NULL. Returns its frame,
 * uninitialised; or NULL for lack of memory, and then the proxy frees moved arguments itself. */
ASYNC_API void *async_abi_begin(async_abi_builder *builder, const async_abi_function *function,
                                const void *origin);

/* Each of these returns a copy that the call owns. It returns NULL for a NULL source, and when it
 * marks the builder: for lack of memory, or for a count that is negative or overflows. */

/** Copies `count` objects. */
ASYNC_API void *async_abi_copy(async_abi_builder *builder, const void *source, long long count,
                               async_abi_size size, async_abi_size align);
/** Copies `count` bytes and adds a terminator. */
ASYNC_API void *async_abi_copy_chars(async_abi_builder *builder, const void *source,
                                     long long count);
ASYNC_API char *async_abi_copy_string(async_abi_builder *builder, const char *source);
/** Copies an array of `count` strings, any of which may be NULL, and adds a NULL. */
ASYNC_API void *async_abi_copy_strings(async_abi_builder *builder, const void *source,
                                       long long count);
/** Copies an array of strings that ends in NULL. */
ASYNC_API void *async_abi_copy_string_list(async_abi_builder *builder, const void *source);

/** Stores a copy's address in a pointer inside another copy, which may be const or packed. */
ASYNC_ABI_GLUE static __inline__ void async_abi_repoint(const volatile void *async_member,
                                                        const void *async_copy)
{
    __builtin_memcpy((void *)(__UINTPTR_TYPE__)async_member, &async_copy, sizeof async_copy);
}

/* ---- Counts ---- */

/** Marks the builder for a count that is out of range, and returns 0. */
ASYNC_API int async_abi_refuse_count(async_abi_builder *builder);

/** Returns `a` +, -, * or << `b`, by the operator's first character; or refuses the count. */
ASYNC_API long long async_abi_calculate(async_abi_builder *builder, long long a, char operation,
                                        long long b);

#define ASYNC_ABI_IS_INTEGER(value) (ASYNC_KIND_OF(value) == ASYNC_VALUE_INTEGER)

#define ASYNC_ABI_INTEGER_OR_0(value)                                                              \
    __builtin_choose_expr(ASYNC_ABI_IS_INTEGER(value), 1 ? (value) : 0, 0)

/* `value`, in the type of `like`, which is not evaluated. An integer that does not fit is refused.
 */
#define ASYNC_ABI_FIT(builder, like, value)                                                        \
    __extension__({                                                                                \
        __auto_type async_value = 1 ? (value) : 0;                                                 \
        __typeof__(ASYNC_ABI_INTEGER_OR_0(like)) async_fit;                                        \
        if (__builtin_add_overflow(ASYNC_ABI_INTEGER_OR_0(async_value), 0, &async_fit))            \
            async_fit = async_abi_refuse_count(builder);                                           \
        __builtin_choose_expr(ASYNC_ABI_IS_INTEGER(like), async_fit, async_value);                 \
    })

/* `a operation b`, but what would wrap is refused. Each operand is evaluated once. */
/* NOLINTBEGIN(bugprone-macro-parentheses): an operator cannot have any */
#define ASYNC_ABI_EXACT(builder, a, operation, b)                                                  \
    __extension__({                                                                                \
        __auto_type async_a = 1 ? (a) : 0;                                                         \
        __auto_type async_b = 1 ? (b) : 0;                                                         \
        ASYNC_ABI_FIT(builder, async_a operation async_b,                                          \
                      __builtin_choose_expr(                                                       \
                          ASYNC_ABI_IS_INTEGER(async_a) && ASYNC_ABI_IS_INTEGER(async_b),          \
                          async_abi_calculate(builder, ASYNC_ABI_FIT(builder, 0LL, async_a),       \
                                              *#operation, ASYNC_ABI_FIT(builder, 0LL, async_b)),  \
                          async_a operation async_b));                                             \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

/* For a macro's argument: its arithmetic is out of our sight, so it gets room instead. */
#ifdef __SIZEOF_INT128__
#define ASYNC_ABI_WIDE(value) (__extension__(__int128)(value))
#else
#define ASYNC_ABI_WIDE(value) ((long long)(value))
#endif

/* ---- Finishing a call ---- */

/* In place of options: the call gets no future, and sets async_last_status(). */
#define ASYNC_ABI_POST ((const async_options *)1)

/** Queues the call. `options` may be NULL. Returns its future, which the caller owns; that is NULL
 * only for ASYNC_ABI_POST. */
ASYNC_API async_future *async_abi_submit(async_abi_builder *builder, const async_options *options);

/* ---- Parallel loops ---- */

/** What tells a thread to leave a loop. */
typedef struct async_abi_signals {
    const void *failure; /* points to this thread's, which is a pointer */
    const void *stops;   /* points to the loop's flag */
} async_abi_signals;

ASYNC_ABI_GLUE static __inline__ _Bool async_abi_loop_stops(const async_abi_signals *async_signals)
{
    const void *async_failure;
    __builtin_memcpy(&async_failure, async_signals->failure, sizeof async_failure);
    return async_failure || __atomic_load_n((const _Bool *)async_signals->stops, __ATOMIC_RELAXED);
}

/** A loop. It has static storage. Indexes count from 0, and `frame` holds the other arguments. */
typedef struct async_abi_loop {
    async_abi_function helper; /* made by ASYNC_ABI_HELPER(); a NULL executor is "parallel" */
    /* Runs the body for a part that is not empty. In a reduction, it stores that part's result. */
    void (*run)(const void *frame, unsigned long long first, unsigned long long end, void *result,
                const async_abi_signals *signals);
    /* Folds an array of such results into `*result`. NULL if it is no reduction. */
    void (*fold)(void *result, const void *parts, async_abi_size count);
    async_abi_size result_size, result_align;
} async_abi_loop;

ASYNC_API void async_abi_help_loop(void *frame);

#define ASYNC_ABI_HELPER_SIZE (2 * sizeof(void *))
#define ASYNC_ABI_HELPER(loop_name)                                                                \
    .name = (loop_name), .frame_size = ASYNC_ABI_HELPER_SIZE, .frame_align = sizeof(void *),       \
    .is_runtimes = 1, .run = async_abi_help_loop

/** Runs the loop for so many indexes, and returns when it has ended. */
ASYNC_API async_status async_abi_run_loop(const async_abi_loop *loop, const void *frame,
                                          unsigned long long indexes, void *result,
                                          const void *origin);

/* ---- Schedules ---- */

/** One schedule of a function. It has static storage. */
typedef struct async_abi_job {
    const char *name;
    void (*run)(void);
    async_abi_executor *executor;      /* NULL for a thread of the scheduler's */
    const async_abi_setting *settings; /* when it runs */
    async_abi_size setting_count;
    _Bool is_async;                 /* `run` makes a call */
    const async_abi_stored *stored; /* in place of `run`, if its function is @durable */
    struct async_abi_job *next;     /* the runtime's */
} async_abi_job;

/** Keeps `job` for ever. The next async_start() starts it. */
ASYNC_API void async_abi_add_job(async_abi_job *job);

/* ---- Events ---- */

/** A function with its event's parameters, to be cast back before it is called. */
typedef void (*async_abi_listener_function)(void);

/** It has static storage. All with one name and signature are one event. */
typedef struct async_abi_event {
    const char *name;
    const char *signature;
    void (*deliver)(async_abi_listener_function listener, void *arguments);
    struct {                              /* the runtime's; starts as zeros */
        struct async_abi_event *original; /* the first of them, which has the listeners */
        struct async_abi_event *next;
        struct async_abi_listener *listeners;
    } state;
} async_abi_event;

/** It has static storage. */
typedef struct async_abi_listener {
    const char *name;
    async_abi_event *event;
    async_abi_listener_function function;
    _Bool is_async; /* `function` makes a call with ASYNC_ABI_POST */
    _Bool has_order;
    int order;
    struct async_abi_listener *next; /* the runtime's */
} async_abi_listener;

/** Keeps `listener` for ever. */
ASYNC_API void async_abi_add_listener(async_abi_listener *listener);

/** Delivers `arguments` to each listener, and sets async_last_status(). */
ASYNC_API void async_abi_publish(async_abi_event *event, void *arguments);

#endif
