/* A random program, as data: executors, and a tree of nodes, each with a script of steps.
 * plan.c says why it has no circle of waits. Nothing here changes once the run has begun. */
#ifndef TESTS_SIMULATION_PLAN_H
#define TESTS_SIMULATION_PLAN_H

#include <asyncrt.h>
#include <stdint.h>

enum { MOST_NODES = 512, MOST_STEPS = 48, MOST_EXECUTORS = 4, MOST_INPUTS = 3, KEYS = 3 };

#define BIT(number) (UINT64_C(1) << (number))

/* Each seed turns some of these on. The last four are kinds of seed. */
typedef enum {
    POOLS,
    WIDE,
    THREAD_PER_TASK,
    LOOP,
    INLINE,
    TIGHT,
    REJECT,
    CALLER_RUNS,
    BYTES,
    DECORATOR,
    CALLERS,
    NESTING,
    WAITS,
    FORWARDS,
    FAILURES,
    ALL_OF,
    ANY_OF,
    STAGES,
    CALLBACKS,
    PROMISES,
    FLIGHTS,
    ERRANDS,
    SERIAL,
    RUNNING,
    RATE,
    UNIQUE,
    RETRY,
    TIMEOUT,
    DELAYS,
    DEADLINES,
    CANCELS,
    RESIZE,
    DRAIN,
    DESTROY,
    SHUTDOWN,
    NO_WAIT,
    PRIORITIES,
    STORM,
    CIRCLE,
    TEST_MODE,
    GROUPS,
    FEATURE_COUNT
} feature;

extern const char *const feature_names[FEATURE_COUNT];

typedef enum {
    CALL_VOID, /* async_execute() */
    CALL_TASK, /* async_supply() */
    CALL_PLAIN,
    CALL_SERIAL,
    CALL_LIMITED,
    CALL_RATED,
    CALL_UNIQUE,
    CALL_RETRIED,
    CALL_TIMED,
    CALL_SERIAL_RETRIED,
    CALL_MIXED,
    STAGE,
    CALLBACK,
    ALL,
    ANY,
    PROMISE,
    CALLER, /* a thread of the program's own */
    KIND_COUNT
} node_kind;

typedef struct {
    const char *name;
    uint64_t policies; /* the features that its annotations use */
} kind_traits;

extern const kind_traits kinds[KIND_COUNT];

typedef enum {
    DO_MAKE,
    DO_WAIT,
    DO_WAIT_FOR,
    DO_WORK,
    DO_SLEEP,
    DO_COMPLETE,
    DO_CANCEL,
    DO_INTERRUPT,
    DO_WITHDRAW,
    DO_DEADLINE,
    DO_RESIZE,
    DO_DRAIN,
    DO_SHUTDOWN,
    DO_EXPECT, /* sleeps until the target has been made */
    VERB_COUNT
} verb;

typedef struct node node;

typedef struct {
    int number;
    char name[8];
    async_executor_config config;
} executor_plan;

/* A step whose target has not been made yet is left out. */
typedef struct {
    verb verb;
    const node *target;
    const executor_plan *executor;
    int amount; /* milliseconds, or threads */
} step;

struct node {
    int number; /* also its result */
    node_kind kind;
    const executor_plan *executor; /* or NULL */
    int key, delay, bytes;
    async_priority priority; /* or 0 */
    bool is_dropped;         /* nobody keeps its future */
    bool is_in_circle;
    const node *inputs[MOST_INPUTS]; /* of ALL and ANY, or the source of a STAGE or CALLBACK */
    int input_count;

    int stumbles; /* so many runs fail or snooze before the one that ends as below */
    bool snoozes;
    int scripted_run; /* the only run that takes the steps, from 0 */
    step steps[MOST_STEPS];
    int step_count;
    const node *forward; /* whose future it returns */
    bool fails;

    const node *completer; /* of a promise; NULL is a thread of its own, after `delay` */
    const node *errand;    /* the promise that this call is made to complete */

    bool is_offered; /* for later steps to use */
    unsigned needs;  /* the keys and limits without which it may not end */
};

typedef struct {
    uint64_t seed, features;
    executor_plan executors[MOST_EXECUTORS];
    int executor_count;
    node nodes[MOST_NODES]; /* the first is the main thread */
    int node_count;
    int running, rate, per, attempts, backoff, timeout; /* for all annotations that have them */
} program_plan;

extern program_plan plan;

/** Fills in `plan`. The features in `with` are on, and those in `without` off, whatever the seed.
 */
void plan_generate(uint64_t seed, uint64_t with, uint64_t without);
void plan_print(void);

enum { STEP_TEXT_SIZE = 48 };

/** Returns `text`, filled with something like "wait #3". */
const char *describe_step(const step *s, char text[STEP_TEXT_SIZE]);

static inline bool uses(feature which)
{
    return plan.features & BIT(which);
}

static inline bool is_call(const node *n)
{
    return n->kind <= CALL_MIXED;
}

static inline bool has_policy(const node *n, feature policy)
{
    return kinds[n->kind].policies & BIT(policy);
}

static inline bool may_run_on_caller(const executor_plan *executor)
{
    return executor->config.kind == ASYNC_INLINE || executor->config.reject == ASYNC_CALLER_RUNS;
}

/* For the head of a `for`. */
#define EACH_NODE(n)                                                                               \
    const node *(n) = plan.nodes;                                                                  \
    (n) < plan.nodes + plan.node_count;                                                            \
    (n)++
#define EACH_EXECUTOR(e)                                                                           \
    const executor_plan *(e) = plan.executors;                                                     \
    (e) < plan.executors + plan.executor_count;                                                    \
    (e)++

#endif
