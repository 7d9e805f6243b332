/* Callbacks and stages: calls that are built now, and dispatched when a future ends. */
#include "call/builder.h"
#include "executor/run.h"
#include "future/report.h"
#include "future/watch.h"

typedef struct {
    queue_place place; /* see queue_place_of() */
    watcher watcher;
    async_future *call; /* whose frame this is */
    failure *why_not;   /* from binding it */
    async_executor *executor;
    async_future *source; /* the watcher's reference, which is a stage's `inner` until it ends */
    void *context;

    void (*callback)(async_future *future, void *context);

    async_future *(*stage)(async_future *source, void *context);
    async_future *result;
} reaction;

typedef struct {
    bool is_chosen; /* else it runs wherever the source ends */
    async_executor *executor;
} placement;

/* The decorator captures here, on the thread that asks for the reaction. */
static reaction *prepare(const async_abi_function *function, async_future *source, placement where,
                         void *context)
{
    async_abi_builder builder;
    reaction *self = async_abi_begin(&builder, function);
    if (!self)
        return NULL;
    *self = (reaction){.call = builder.call, .source = source, .context = context};
    if (where.is_chosen)
        builder_bind(&builder, where.executor, &self->why_not);
    if (self->call->executor)
        self->executor = executor_retain(self->call->executor);
    return self;
}

/* Gives away the runner's reference, so `self` may be gone when this returns. */
static void start(reaction *self)
{
    async_executor *executor = self->executor;
    if (executor || self->why_not)
        admit_or_refuse(self->call, self->why_not);
    else
        call_run(self->call, RUN_OUTSIDE);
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

static void add_callback(async_future *future, placement where,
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
    self->call->essential = true;
    self->watcher.fire = fire_callback;
    watch_add_now(future, &self->watcher);
}

void async_on_done(async_future *future, void (*callback)(async_future *future, void *context),
                   void *context)
{
    add_callback(future, (placement){0}, callback, context);
}

void async_on_done_in(async_future *future, async_executor *executor,
                      void (*callback)(async_future *future, void *context), void *context)
{
    add_callback(future, (placement){true, executor}, callback, context);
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

static void skip_stage(reaction *self, bool is_wanted, agenda *later)
{
    async_future *stage = self->call;
    if (is_wanted)
        future_inherit(stage, self->source, later);
    failure_release(self->why_not);
    call_release_arguments(stage);
    if (self->executor)
        executor_release(self->executor);
    async_release(stage);
}

static void fire_stage(watcher *fired, agenda *later)
{
    reaction *self = CONTAINER_OF(fired, reaction, watcher);
    async_future *stage = self->call;
    async_future *kept = self->executor && !self->source->failure ? stage : NULL;
    bool is_wanted = !(future_mark_and_retain(stage, FUTURE_CLAIMED, kept != NULL) &
                       (FUTURE_CANCELLED | FUTURE_SETTLED));
    if (!is_wanted || self->source->failure) {
        skip_stage(self, is_wanted, later);
        async_release(kept);
        return;
    }
    scope starting = {.stage = stage, .later = later, .keeps_stage = kept != NULL};
    scope_enter(&starting);
    start(self);
    report_failure(scope_leave(&starting));
    call_note_queued(kept);
}

static async_future *add_stage(async_future *source, placement where,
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
    future->role = ROLE_DEPENDENT;
    future->inner = source;
    atomic_init(&future->state, 2UL * FUTURE_REFERENCE);
    self->stage = stage;
    self->watcher.fire = fire_stage;
    watch_add_now(source, &self->watcher);
    return future;
}

async_future *async_then(async_future *source,
                         async_future *(*stage)(async_future *source, void *context), void *context)
{
    return add_stage(source, (placement){0}, stage, context);
}

async_future *async_then_in(async_future *source, async_executor *executor,
                            async_future *(*stage)(async_future *source, void *context),
                            void *context)
{
    return add_stage(source, (placement){true, executor}, stage, context);
}
