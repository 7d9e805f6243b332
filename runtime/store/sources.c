#include "store/sources.h"

#include "executor/declared.h"
#include "future/report.h"
#include "store/catalog.h"
#include "store/connection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

list sources;

/* Rows that no function fits. The error handler hears of them once the connection is free. */
typedef struct {
    list_node node;
    int64_t count;
    bool has_changed; /* else its function is unknown */
    char function[];
} stray_rows;

static source *find_source(const char *name)
{
    for (list_node *node = sources.first; node; node = node->next) {
        if (strcmp(source_at(node)->stored->name, name) == 0)
            return source_at(node);
    }
    return NULL;
}

static bool add_sources(void)
{
    for (const async_abi_stored *each = NULL; (each = catalog_next(each));) {
        if (!catalog_is_unique(each) || find_source(each->name))
            continue;
        failure *why = NULL;
        async_executor *executor = declared_resolve(each->function->executor, &why);
        report_failure(why);
        source *added = executor ? malloc(sizeof *added) : NULL;
        if (!added)
            return false;
        *added =
            (source){.stored = each,
                     .executor = executor,
                     .shape = signature_of(each->function),
                     .is_wanted = each->is_durable || executor->config.reject == ASYNC_PERSIST};
        list_append(&sources, &added->node);
    }
    return true;
}

static void judge_group(const store_group *group, void *strays)
{
    source *known = find_source(group->function);
    if (known && strcmp(known->shape.text, group->signature) == 0) {
        known->is_wanted = true;
        return;
    }
    size_t size = strlen(group->function) + 1;
    stray_rows *found = malloc(sizeof *found + size);
    if (!found) /* they stay in the store all the same */
        return;
    *found = (stray_rows){.count = group->count, .has_changed = known != NULL};
    memcpy(found->function, group->function, size);
    list_append(strays, &found->node);
}

static void report_strays(const stray_rows *found)
{
    char message[160];
    snprintf(message, sizeof message, "%" PRId64 " stored calls are kept and will not run here: %s",
             found->count,
             found->has_changed ? "its parameters have changed"
                                : "this program cannot run that function from the store");
    report_error(&(async_error){ASYNC_WRONG_TYPE, 0, message, found->function, "", ""});
}

bool sources_survey(const store_driver **driver, store_error *why)
{
    if (!add_sources()) {
        snprintf(why->text, sizeof why->text, "the executors of stored calls cannot be set up");
        return false;
    }
    list strays = {0};
    bool is_done = connection_census(judge_group, &strays, driver, why);
    for (list_node *node; (node = list_take_first(&strays));) {
        stray_rows *found = CONTAINER_OF(node, stray_rows, node);
        if (is_done)
            report_strays(found);
        free(found);
    }
    return is_done;
}

/* The parent's thread may have been holding rows, or changing the list. */
void sources_fork(fork_stage stage)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (stage == FORK_CHILD && sources.first) {
        inherited[inherited[0] != NULL] = sources.first;
        sources = (list){0};
    }
}
