#include "executor/declared.h"

#include "config/environment.h"
#include "config/settings.h"
#include "executor/kinds.h"
#include "future/report.h"

#include <string.h>

async_abi_executor declared_default;
async_abi_executor declared_parallel = {.name = "parallel"};

static const async_abi_setting built_in_settings[] = {{"core", "8"}};
static async_abi_executor built_in = {
    .name = "task", .settings = built_in_settings, .setting_count = LENGTH_OF(built_in_settings)};

/* Guards every declaration's `state`. Nothing ever leaves these lists. */
static lock declarations_lock;
static async_abi_executor *declarations;
static async_abi_configurer *configurers;

/* Its address stands for this thread in `builder`. */
static THREAD_LOCAL char this_thread;

/* ---- Registration ---- */

static bool has_settings(const async_abi_executor *executor, const async_abi_setting *settings,
                         size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < executor->setting_count; k++)
            found += settings_same_word(settings[i].key, executor->settings[k].key) &&
                     strcmp(settings[i].value, executor->settings[k].value) == 0;
    }
    return found == count && count == executor->setting_count;
}

void async_abi_add_executor(async_abi_executor *executor, const async_abi_setting *settings,
                            size_t setting_count)
{
    lock_acquire(&declarations_lock);
    async_abi_executor **link = &declarations;
    while (*link && strcmp((*link)->name, executor->name) != 0)
        link = &(*link)->state.next;
    if (!*link)
        *link = executor;
    bool differs = !has_settings(*link, settings, setting_count);
    lock_release(&declarations_lock);
    if (differs)
        report_problem(
            ASYNC_INVALID, executor->name,
            "two libraries declare it with different settings; rename one, or remove it");
}

void async_abi_add_configurer(async_abi_configurer *configurer)
{
    async_abi_executor *declaration = declared_find(configurer->executor->name);
    lock_acquire(&declarations_lock);
    async_abi_configurer **link = &configurers;
    while (*link && *link != configurer)
        link = &(*link)->next;
    bool is_late = !*link && declaration && declaration != &built_in &&
                   atomic_load(declared_instance(declaration));
    *link = configurer;
    lock_release(&declarations_lock);
    if (is_late)
        report_problem(ASYNC_INVALID, configurer->executor->name,
                       "a library with its @configure function was opened after its first use");
}

async_abi_executor *declared_next(async_abi_executor *previous)
{
    lock_acquire(&declarations_lock);
    async_abi_executor *next = previous ? previous->state.next : declarations;
    lock_release(&declarations_lock);
    return next;
}

static async_abi_configurer *next_configurer(async_abi_executor *declaration,
                                             async_abi_configurer *previous)
{
    lock_acquire(&declarations_lock);
    async_abi_configurer *next = previous ? previous->next : configurers;
    while (next && strcmp(next->executor->name, declaration->name) != 0)
        next = next->next;
    lock_release(&declarations_lock);
    return next;
}

async_abi_executor *declared_find(const char *name)
{
    for (async_abi_executor *each = NULL; (each = declared_next(each));) {
        if (strcmp(each->name, name) == 0)
            return each;
    }
    return strcmp(name, built_in.name) == 0 ? &built_in : NULL;
}

static void report_unless_declared(const char *variable)
{
    for (async_abi_executor *each = NULL; (each = declared_next(each));) {
        if (environment_names(variable, each->name))
            return;
    }
    if (!environment_names(variable, built_in.name) &&
        !environment_names(variable, declared_parallel.name))
        report_problem(ASYNC_INVALID, NULL, "%.*s names no executor, job or policy of this program",
                       (int)strcspn(variable, "="), variable);
}

void declared_check_environment(void)
{
    environment_visit_unused(report_unless_declared);
}

/* ---- Building ---- */

/* The runtime's own declarations have nothing to do with a program's of the same name. */
static bool is_ours(const async_abi_executor *declaration)
{
    return declaration == &built_in || declaration->state.is_internal;
}

/* The annotation's keys first, then the program's code. Returns a failure, or NULL. */
static failure *read_settings(async_abi_executor *declaration, async_executor_config *config,
                              bool *may_persist)
{
    for (size_t i = 0; i < declaration->setting_count; i++) {
        const async_abi_setting *setting = &declaration->settings[i];
        problem why;
        if (!settings_apply(config, setting->key, setting->value, &why))
            return failure_new(ASYNC_INVALID, "%s", why.text);
    }
    *may_persist = config->reject == ASYNC_PERSIST;
    scope own = {0};
    scope_enter(&own);
    for (async_abi_configurer *each = NULL;
         !is_ours(declaration) && (each = next_configurer(declaration, each));)
        each->configure(config);
    return scope_leave(&own);
}

/* Returns true if this thread is to build it; false if it is built, or this thread is at it. */
static bool claim(async_abi_executor *declaration)
{
    for (;;) {
        unsigned ticket = progress_ticket();
        lock_acquire(&declarations_lock);
        /* A builder from before a fork stayed in the parent. */
        bool is_current = declaration->state.builder_generation == future_generation;
        const void *builder = is_current ? declaration->state.builder : NULL;
        bool is_built = atomic_load(declared_instance(declaration)) != NULL;
        if (!is_built && !builder) {
            declaration->state.builder = &this_thread;
            declaration->state.builder_generation = future_generation;
        }
        lock_release(&declarations_lock);
        if (is_built || !builder || builder == &this_thread)
            return !is_built && !builder;
        progress_wait(ticket, NEVER);
    }
}

static async_executor *build_named(async_abi_executor *declaration, failure **why)
{
    if (!claim(declaration)) {
        async_executor *built = atomic_load(declared_instance(declaration));
        if (!built)
            *why = failure_new(ASYNC_INVALID, "executor '%s' is needed by its own @configure",
                               declaration->name);
        return built;
    }
    async_executor_config config = async_executor_defaults();
    bool may_persist = false;
    failure *fault = read_settings(declaration, &config, &may_persist);
    executor_origin origin = declaration->state.is_internal ? ORIGIN_INTERNAL : ORIGIN_DECLARED;
    async_executor *executor = executor_new(declaration->name, config, origin, may_persist, fault);
    if (executor) {
        kind_choose(executor);
        registry_add(executor);
    } else {
        *why = &failure_no_memory;
    }

    lock_acquire(&declarations_lock);
    tools_release(declaration);
    atomic_store_explicit(declared_instance(declaration), executor, memory_order_release);
    declaration->state.builder = NULL;
    lock_release(&declarations_lock);
    progress_announce();
    return executor;
}

/* The primary one, else the only one, else "taskExecutor", else the built-in pool.
 * Code and the environment can set `primary`, so every declared executor is built. */
static async_executor *choose_default(failure **why)
{
    async_executor *primary = NULL;
    async_executor *by_name = NULL;
    async_executor *last = NULL;
    size_t count = 0;
    for (async_abi_executor *each = NULL; (each = declared_next(each)); count++) {
        if (!(last = build_named(each, why)))
            return NULL;
        if (last->config.primary && primary) {
            *why = failure_new(ASYNC_INVALID, "executors '%s' and '%s' are both primary",
                               primary->name, last->name);
            return NULL;
        }
        if (last->config.primary)
            primary = last;
        if (strcmp(last->name, "taskExecutor") == 0)
            by_name = last;
    }
    return primary ? primary : count == 1 ? last : by_name ? by_name : build_named(&built_in, why);
}

/* The default stands for another declaration, and so does each but the first of its name. */
async_executor *declared_build(async_abi_executor *declaration, failure **why)
{
    async_abi_executor *first = declaration == &declared_default || is_ours(declaration)
                                    ? declaration
                                    : declared_find(declaration->name);
    if (!first || first == &built_in) /* none of its name has been registered */
        first = declaration;
    /* A library opened later may declare more, but the first choice stands. */
    async_executor *chosen =
        first == &declared_default ? choose_default(why) : build_named(first, why);
    async_executor *earlier = NULL;
    tools_release(declaration);
    if (chosen && !atomic_compare_exchange_strong(declared_instance(declaration), &earlier, chosen))
        return earlier;
    return chosen;
}

async_executor *declared_or_default(async_executor *executor)
{
    failure *why = NULL;
    if (!executor && !(executor = declared_resolve(NULL, &why)))
        report_failure(why);
    return executor;
}

void declared_fork(fork_stage stage)
{
    lock_fork(&declarations_lock, stage);
}
