#include "store/intake.h"

#include "store/flight.h"
#include "store/journal.h"
#include "store/sources.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A copy of a row, since nothing may run before its transaction has committed. */
typedef struct {
    list_node node;
    store_row row;
    char arguments[];
} held_row;

/* Without memory the row is left: its lease runs out, and it is claimed again. */
static void hold_row(const store_row *row, void *rows)
{
    size_t size = strlen(row->arguments) + 1;
    held_row *held = malloc(sizeof *held + size);
    if (!held)
        return;
    *held =
        (held_row){.row = {.id = row->id, .attempts = row->attempts, .arguments = held->arguments}};
    memcpy(held->arguments, row->arguments, size);
    list_append(rows, &held->node);
}

void intake_expect_rows(void)
{
    for (list_node *node = sources.first; node; node = node->next) {
        source_at(node)->has_backlog = source_at(node)->is_wanted;
        source_at(node)->resume = (store_position){0};
    }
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
    if (!is_committed)
        from->resume = (store_position){0};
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
            each->claim = (store_claim){claims,   each->stored->name, each->shape.text, places,
                                        hold_row, &each->rows,        &each->resume};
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
