#include "store/intake.h"

#include "executor/declared.h"
#include "future/report.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/flight.h"
#include "store/journal.h"
#include "store/signature.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A copy of a row, since nothing may run before its transaction has committed. */
typedef struct held_row {
    list_node node;
    store_row row;
    char text[];
} held_row;

/* A function that can be stored. */
typedef struct {
    list_node node;
    const async_abi_stored *stored;
    async_executor *executor;
    signature shape;
    bool is_wanted; /* it is durable, or its executor persists, or it has rows */
    bool has_backlog;
    store_claim claim;
    list rows;
} source;

static list sources; /* whichever claimed last goes to the end, so that none starves */

static source *source_at(list_node *node)
{
    return CONTAINER_OF(node, source, node);
}

/* Without memory the row is left: its lease runs out, and it is claimed again. */
static void hold_row(const store_row *row, void *rows)
{
    const char *first = row->arguments ? row->arguments : row->function;
    const char *second = row->arguments ? "" : row->signature;
    held_row *held = malloc(sizeof *held + strlen(first) + strlen(second) + 2);
    if (!held)
        return;
    held->row = *row;
    held->row.arguments = held->row.function = held->text;
    char *after = stpcpy(held->text, first) + 1;
    held->row.signature = memcpy(after, second, strlen(second) + 1);
    list_append(rows, &held->node);
}

/* ---- The survey ---- */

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

static void judge_group(const store_row *group)
{
    source *known = find_source(group->function);
    if (known && strcmp(known->shape.text, group->signature) == 0) {
        known->is_wanted = true;
        return;
    }
    char message[160];
    snprintf(message, sizeof message, "%" PRId64 " stored calls are kept and will not run here: %s",
             group->count,
             known ? "its parameters have changed"
                   : "this program cannot run that function from the store");
    report_error(&(async_error){ASYNC_WRONG_TYPE, 0, message, group->function, "", ""});
}

bool intake_survey(const store_driver **driver, store_error *why)
{
    if (!add_sources()) {
        snprintf(why->text, sizeof why->text, "the executors of stored calls cannot be set up");
        return false;
    }
    list groups = {0};
    bool is_done = journal_census(hold_row, &groups, driver, why);
    for (list_node *node; (node = list_take_first(&groups));) {
        held_row *group = CONTAINER_OF(node, held_row, node);
        if (is_done)
            judge_group(&group->row);
        free(group);
    }
    return is_done;
}

/* ---- Claiming ---- */

void intake_expect_rows(void)
{
    for (list_node *node = sources.first; node; node = node->next)
        source_at(node)->has_backlog = source_at(node)->is_wanted;
}

bool intake_has_backlog(void)
{
    list_node *node = sources.first;
    while (node && !source_at(node)->has_backlog)
        node = node->next;
    return node != NULL;
}

static void launch_rows(source *from, bool is_committed)
{
    int launched = 0;
    for (list_node *node; (node = list_take_first(&from->rows));) {
        held_row *held = CONTAINER_OF(node, held_row, node);
        if (is_committed) {
            flight_launch(from->stored, from->executor, &held->row);
            launched++;
        }
        free(held);
    }
    flights_unreserve(from->executor, from->claim.limit - launched);
    from->has_backlog = !is_committed || launched == from->claim.limit;
    list_remove(&sources, &from->node);
    list_append(&sources, &from->node);
}

intake_result intake_claim(store_error *why)
{
    store_claim *claims = NULL;
    for (list_node *node = sources.first; node; node = node->next) {
        source *each = source_at(node);
        int places = each->has_backlog ? flights_reserve(each->executor, INT_MAX) : 0;
        if (places > 0) {
            each->claim = (store_claim){claims, each->stored->name, each->shape.text,
                                        places, hold_row,           &each->rows};
            claims = &each->claim;
        }
    }
    if (!claims)
        return INTAKE_NO_ROOM;
    bool is_committed = journal_commit(NULL, claims, why);
    for (; claims; claims = claims->next)
        launch_rows(CONTAINER_OF(claims, source, claim), is_committed);
    return is_committed ? INTAKE_COMMITTED : INTAKE_FAILED;
}

/* The parent's thread may have been holding rows, or changing the list. */
void intake_fork(fork_stage stage)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (stage == FORK_CHILD && sources.first) {
        inherited[inherited[0] != NULL] = sources.first;
        sources = (list){0};
    }
}
