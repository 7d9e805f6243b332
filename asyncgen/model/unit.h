/* One source with its headers: everything that the stages hand to each other.
 *
 *   scan        fills in the code
 *   annotation  reads its comments into executors, functions and direct marks
 *   flow        reads what its bodies do with pointers, and makes a graph of each
 *   check       reports what cannot work, and decides how each argument crosses threads
 *   emit        writes a unit that has no errors
 *
 * A unit holds nothing of libclang's, so a whole program's can be kept at once. */
#ifndef ASYNCGEN_MODEL_UNIT_H
#define ASYNCGEN_MODEL_UNIT_H

#include "base/diagnostics.h"
#include "model/code.h"

#include <asyncrt_abi.h>

typedef struct {
    const char *key;
    const char *value; /* "true" for a bare key */
    span key_where;
    span value_where;
} key_value;

typedef struct {
    const char *name;
    span where;
    GPtrArray *settings; /* key_value */
    bool persists;       /* set by check */
    bool is_inline;      /* set by check */
    bool is_loop;        /* set by check */
    bool is_primary;     /* set by check */
    bool has_one_thread; /* set by check: its calls never overlap */
} declared_executor;

/** A function with @configure. */
typedef struct {
    const c_function *code;
    const char *executor;
    span where;
} configurer;

/** One @scheduled. */
typedef struct {
    const c_function *code;
    const char *name; /* the function's; with _2 and so on for its later schedules */
    span where;
    const char *executor; /* or NULL */
    span executor_where;
    GPtrArray *settings; /* key_value */
} scheduled_job;

/** A prototype with @event. */
typedef struct {
    const c_function *code;
    span where;
    bool is_adopted; /* a header's, of which this source has a weak body */
} declared_event;

/** One @listener. */
typedef struct {
    const c_function *code;
    const char *event;
    span where; /* of the event's name */
    bool has_order;
    int order;
} event_listener;

/** A @retry, @timeout, @serial, @limit, @priority or @unique. */
typedef struct {
    const char *name; /* with its '@' */
    span where;
    GPtrArray *settings; /* key_value */
    const char *key;     /* a C expression over the definition's parameters, or NULL */
    span key_where;
    const char *choice; /* the word of a @priority, or the scope of a @limit; or NULL */
    bool is_array;      /* set by check: the key is an array of characters, which may be full */
} function_policy;

/** One operand of a @default. */
typedef struct {
    const char *path; /* a parameter of the definition and its members, joined by '.' */
    span where;
    const char *value;
    bool is_string;
    const char *access; /* set by check: an expression for one such member */
} default_value;

/** A count of elements, as far as its arithmetic matters. */
typedef struct count_tree {
    const char *text;                /* of a leaf: a name with its members, a number or a mark */
    const char *operation;           /* one that can wrap, on the two parts; or NULL */
    GPtrArray *parts;                /* count_tree; without an operation, one after the other */
    const struct count_tree *inside; /* the part whose value it has, in brackets or after a cast */
    const char *macro_call;          /* as it was written, if it is one with integer arguments */
    bool is_macro_argument;          /* an integer that the macro may calculate with */
} count_tree;

typedef enum { TAG_COPY, TAG_SHARE, TAG_MOVE, TAG_RETAIN } tag_kind;

/** One operand of an ownership tag, such as `body[len]` in @copy(body[len]). */
typedef struct {
    tag_kind kind;
    span where;
    guint parameter;               /* its position */
    const char *member;            /* such as ".name" or "->next"; "" for the parameter itself */
    const char *count;             /* a C expression over the definition's parameters, or NULL */
    const count_tree *arithmetic;  /* of that count */
    const char *acquire, *dispose; /* the functions of @retain and @move, or NULL */
    bool frees;                    /* set by check: `dispose` is known to free memory */
} ownership_tag;

typedef enum {
    CROSS_VALUE,
    CROSS_SHARED,
    CROSS_MOVED,
    CROSS_RETAINED,
    CROSS_END,     /* it marks the end of the copy of `start` */
    CROSS_EACH,    /* an array inside a struct: `members` apply to `count` elements, or to all */
    CROSS_STRING,  /* this and those below are copies */
    CROSS_CHARS,   /* `count` of them, and a terminator */
    CROSS_OBJECTS, /* `count` of them, or one; `members` apply to each */
    CROSS_STRINGS, /* `count` of them, or up to a NULL */
} crossing_kind;

/** How one argument, or one pointer inside it, gets to the other thread. */
typedef struct {
    const c_parameter *parameter;
    const char *path; /* such as "job->name" */
    const c_type *type;
    crossing_kind kind;
    const char *count;
    const count_tree *arithmetic;
    const char *acquire, *dispose;
    const c_parameter *start;
    GPtrArray *members; /* crossing; each one's path goes on from this one's */
    span where;         /* of its tag, if it has one */
    bool is_in_union;
    const c_member *length; /* for a member, another that may hold its length */
} crossing;

static inline bool crossing_is_copy(const crossing *way)
{
    return way->kind >= CROSS_STRING;
}

/** Returns what stands in its brackets, if it is a parameter that was written as an array. */
static inline const char *declared_length(const crossing *way)
{
    return way->type == way->parameter->type ? way->parameter->array_length : NULL;
}

/** A struct of the user's that a call copies. */
typedef struct {
    const c_record *record;
    const char *access; /* an expression for one, over the parameters */
    const char *path;   /* of the crossing that holds it */
} copied_record;

/** What a @parallel says of its function. */
typedef struct {
    guint index;         /* the position of that parameter */
    const char *reducer; /* or NULL */
    span reducer_where;
    bool may_fail; /* set by check: its body may call async_fail() */
} loop_settings;

/** A function with @async; or with @parallel, and then `async_name` is its f_for. */
typedef struct {
    const c_function *code;        /* the definition, if `is_defined` */
    const c_function *declaration; /* that the annotation stands before; or NULL */
    bool is_defined;               /* else a header announces it, and another source defines it */
    span where;                    /* of @async */
    const char *executor;          /* NULL for the default */
    span executor_where;
    const char *async_name;    /* f_async, unless the user chose another */
    GPtrArray *policies;       /* function_policy */
    async_abi_numbers numbers; /* of those */
    const char *drop;          /* frees a result that nobody takes, or NULL */
    span drop_where;
    loop_settings *loop; /* or NULL */
    bool is_durable;
    int crashes;             /* 0 if not given */
    const char *former_name; /* or NULL */
    GPtrArray *defaults;     /* default_value */
    const char *unstorable;  /* set by check: why its calls cannot be stored, or NULL */
    guint64 shared_by_type;  /* set by check: a bit for each such parameter */
    guint64 only_read;       /* set by check: a bit for each parameter whose target is only read */
    const struct c_graph *graph; /* set by check, if its body has been read */
    const GPtrArray *trusted;    /* set by check: the names in its @trust; may be NULL */
    bool has_bad_tag;            /* reported already: a missing tag is no news */
    GPtrArray *tags;             /* ownership_tag */
    GPtrArray *crossings;        /* crossing, one for each parameter */
    GPtrArray *records;          /* copied_record: those that no earlier function copies */
} annotated_function;

/** A @direct. */
typedef struct {
    span where;
    size_t comment_end;
} direct_mark;

/** Code that generated code depends on. */
typedef struct {
    span where;
    const char *what; /* it is needed for, such as "'job'" */
} essential;

/** How a name at file scope is used. */
typedef enum {
    NAME_FREE,
    NAME_PROTOTYPE, /* only by a prototype that could be one of a generated function */
    NAME_TAKEN
} name_use;

typedef struct {
    arena *memory;
    diagnostics *log;
    const char *path;

    const source_file *source;
    GPtrArray *files;         /* c_file: the source, then headers other than the system's */
    GHashTable *definitions;  /* name -> c_function */
    GPtrArray *own_functions; /* c_function: the definitions in the source itself, in order */
    arena *scratch;           /* until the unit has been checked; it holds the next three */
    GHashTable *bodies;     /* name -> c_body: the source's, and those in headers that are needed */
    GPtrArray *body_list;   /* the same, in order */
    GHashTable *variables;  /* of those bodies: "name" for a static, else "function name" */
    GPtrArray *graphs;      /* c_graph: of each body */
    GHashTable *names;      /* name -> name_use; macros too */
    GHashTable *macros;     /* their names */
    GHashTable *type_names; /* typedefs and tags */
    GPtrArray *inputs;      /* char: every file that was read, for a depfile */
    GPtrArray *errors;      /* c_error: for check to judge */
    GHashTable *proxied_names; /* of the functions in ASYNC_PROXY() */
    int open_visibilities;     /* how many a #pragma has pushed, and none has popped */
    bool sets_packing;
    bool includes_generated;  /* a header of ours, which was read as if it were empty */
    bool includes_own_header; /* the one that is generated from this source */

    GPtrArray *executors;          /* declared_executor */
    GPtrArray *configurers;        /* configurer */
    GPtrArray *jobs;               /* scheduled_job */
    GPtrArray *events;             /* declared_event: the source's own, and its headers' */
    GPtrArray *listeners;          /* event_listener */
    GPtrArray *functions;          /* annotated_function */
    GPtrArray *loops;              /* annotated_function */
    GHashTable *functions_by_name; /* name -> annotated_function */
    GHashTable *trusted;           /* a function's name -> list of the names in its @trust */
    GPtrArray *shared_types;       /* char: from @share_type */
    GPtrArray *direct_marks;       /* direct_mark, in the order of `files` and of their text */
    bool has_async_file;

    GPtrArray *must_parse; /* essential: an error of the parser's in one counts */
    GPtrArray *must_agree; /* essential: so does a condition in or around one */
    GPtrArray *conditions; /* c_condition: those that the compiler must see as the parser did */
} source_unit;

source_unit *unit_new(arena *memory, diagnostics *log, const char *path);

/** Frees the bodies, which are most of a unit. */
void unit_end_scratch(source_unit *unit);

/** Adds to one of the unit's lists of them, unless `where` is nowhere. */
void add_essential(source_unit *unit, GPtrArray *list, span where, const char *what);

name_use unit_name_use(const source_unit *unit, const char *name);

/** Returns whether the names of a function's @trust, which may be NULL, answer for a name or for a
 * path that starts with one. */
bool is_trusted(const GPtrArray *trusted, const char *path);

/** Ends a message of the analysis with the @trust that would answer it. */
void offer_trust(diagnostics *log, span where, const char *path);

bool find_parameter(const c_function *function, const char *name, guint *position);

/** Returns whether the unit's generated file has the event's body. */
static inline bool unit_owns_event(const source_unit *unit, const declared_event *event)
{
    return event->where.file == unit->source || event->is_adopted;
}

/** Adopts the headers' events that the unit publishes or listens to, for a build that never
 * generates from a header. */
void unit_adopt_events(source_unit *unit);

/** Returns a new list of its functions and then its loops. */
GPtrArray *unit_entries(const source_unit *unit);

/** Returns its loop whose body has that name, or NULL. */
annotated_function *unit_find_loop(const source_unit *unit, const char *name);

/** Returns the first of a list of events that has that name, or NULL. */
const declared_event *find_event(const GPtrArray *events, const char *name);

/** Returns whether its generated file is more than an #include. */
bool unit_uses_runtime(const source_unit *unit);

/** Returns whether it has anything to tell the runtime before main() starts. */
bool unit_registers(const source_unit *unit);

/** Returns whether the source does nothing but include several others. */
bool unit_is_unity(const source_unit *unit);

/** Returns whether asyncgen was run on a header. */
bool unit_is_header(const source_unit *unit);

/** An annotation that needs an executor. */
typedef struct {
    const char *name; /* NULL for the default */
    span where;
    bool runs_calls; /* else it only configures it */
} executor_use;

/** Returns a list of the unit's own. */
GPtrArray *unit_executor_uses(const source_unit *unit);

/** Returns the executor of that name if the unit declares it; for NULL, if it is primary. */
const declared_executor *unit_find_executor(const source_unit *unit, const char *name);

/** Returns whether its calls can be stored, and nothing in the unit rules out that they are. */
bool function_may_be_stored(const source_unit *unit, const annotated_function *function);

/** Returns the crossing of that path, at any depth; or NULL. */
const crossing *find_crossing(const annotated_function *function, const char *path);

/** Returns its policy of that name, such as "@retry"; or NULL. */
const function_policy *find_policy(const annotated_function *function, const char *name);

/** Returns the name of its f_async_with. */
const char *function_with_name(arena *memory, const annotated_function *function);

/** Returns whether it gives a plain value, so that it has f_await and no proxy. */
bool function_returns_value(const annotated_function *function);

/** Returns whether plain calls from other files are queued. */
bool function_is_proxied(const annotated_function *function);

/** Returns whether the generated header declares its f_async. */
bool function_is_exported(const annotated_function *function);

#endif
