/* Callbacks and stages: calls that are built now, and admitted when a future ends. */
#include "call/builder.h"
#include "executor/kind.h"
#include "executor/run.h"

typedef struct {
    watcher watcher;
    async_future *call;   /* whose frame this is */
    failure *why_not;     /* from binding it */
    async_future *source; /* a reference, which for a stage is its `inner` until it ends */
    void *context;
    union {
        void (*callback)(async_future *future, void *context);
        async_future *(*stage)(async_future *source, void *context);
    };
    async_future *result;
} reaction;

/* Without `where`, it runs wherever the source ends. The decorator captures here, on the thread
 * that asks for the reaction. */
static reaction *prepare(const async_abi_function *function, async_future *source,
                         async_executor **where, void *context)
{
    async_abi_builder builder;
    reaction *self = async_abi_begin(&builder, function, NULL);
    if (!self)
        return NULL;
    *self = (reaction){.call = builder.call, .source = async_retain(source), .context = context};
    if (where)
        self->why_not = builder_bind(&builder, *where);
    async_executor *executor = self->call->executor;
    if (executor)
        executor_retain(executor);
    if (!executor || executor->kind->runs_on_caller)
        self->watcher.runs = self->call;
    return self;
}

/* Gives away the runner's reference, so `self` may be gone when this returns. */
static void start(reaction *self)
{
    async_executor *executor = self->call->executor;
    if (executor || self->why_not)
        admit_or_refuse(self->call, self->why_not);
    else
        call_run_here(self->call);
    if (executor)
        executor_release(executor);
}

/* ---- Callbacks ---- */

static void run_callback(void *frame)
{
    const reaction *self = frame;
    self->callback(self->source, self->context);
}

static void release_source(void *frame)
{
    const reaction *self = frame;
    async_release(self->source);
}

/* If its executor refuses it, it runs all the same, and so there is nothing to report. */
static void run_refused_callback(void *frame)
{
    const reaction *self = frame;
    future_mark(self->call, FUTURE_OBSERVED);
    run_callback(frame);
}

static void fire_callback(watcher *fired, agenda *later)
{
    (void)later;
    start(CONTAINER_OF(fired, reaction, watcher));
}

static void add_callback(async_future *future, async_executor **where,
                         void (*callback)(async_future *, void *), void *context)
{
    static const async_abi_function function = {.name = "callback",
                                                FRAME(reaction),
                                                .is_runtimes = true,
                                                .run = run_callback,
                                                .discard = run_refused_callback,
                                                .release = release_source};
    reaction *self = prepare(&function, future, where, context);
    if (!self) {
        report_no_memory("async_on_done");
        return;
    }
    self->callback = callback;
    self->call->admission = ADMIT_ALWAYS;
    self->watcher.fire = fire_callback;
    watch_add_or_fire_now(future, &self->watcher);
}

void async_on_done(async_future *future, void (*callback)(async_future *future, void *context),
                   void *context)
{
    add_callback(future, NULL, callback, context);
}

void async_on_done_in(async_future *future, async_executor *executor,
                      void (*callback)(async_future *future, void *context), void *context)
{
    add_callback(future, &executor, callback, context);
}

/* ---- Stages. The program has the call's own future, from before it is admitted. ---- */

static void run_stage(void *frame)
{
    reaction *self = frame;
    self->result = self->stage(self->source, self->context);
}

static void forget_source(void *frame)
{
    const reaction *self = frame;
    future_set_inner(self->call, NULL);
}

static void skip_stage(reaction *self, agenda *later)
{
    async_future *stage = self->call;
    async_executor *executor = stage->executor;
    if (!call_is_called_off(stage))
        future_inherit_failure(stage, self->source, later);
    failure_release(self->why_not);
    call_finish(stage, NULL, later);
    if (executor)
        executor_release(executor);
}

static void fire_stage(watcher *fired, agenda *later)
{
    reaction *self = CONTAINER_OF(fired, reaction, watcher);
    /* Either a cancel sees that the stage is no longer pending, or this sees the cancel. */
    atomic_store(&self->call->phase, PHASE_MOVING);
    if (call_is_called_off(self->call) || future_failure(self->source))
        skip_stage(self, later);
    else
        start(self);
}

static async_future *add_stage(async_future *source, async_executor **where,
                               async_future *(*stage)(async_future *, void *), void *context)
{
    static const async_abi_function function = {.name = "stage",
                                                FRAME(reaction),
                                                .returns_future = true,
                                                .run = run_stage,
                                                .discard = forget_source,
                                                .result.offset = offsetof(reaction, result)};
    reaction *self = prepare(&function, source, where, context);
    if (!self)
        return future_out_of_memory("async_then");
    async_future *future = self->call;
    future->role = ROLE_STAGE;
    future->admission = ADMIT_WITHOUT_WAITING;
    future->inner = source;
    atomic_init(&future->phase, PHASE_PENDING);
    atomic_init(&future->flags, 2UL * FUTURE_REFERENCE);
    self->stage = stage;
    self->watcher.fire = fire_stage;
    watch_add_or_fire_now(source, &self->watcher);
    return future;
}

async_future *async_then(async_future *source,
                         async_future *(*stage)(async_future *source, void *context), void *context)
{
    return add_stage(source, NULL, stage, context);
}

async_future *async_then_in(async_future *source, async_executor *executor,
                            async_future *(*stage)(async_future *source, void *context),
                            void *context)
{
    return add_stage(source, &executor, stage, context);
}
