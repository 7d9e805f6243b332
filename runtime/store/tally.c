#include "store/tally.h"

#include <string.h>

typedef struct {
    store_tally **first;
    int64_t last_id;
    bool lacks_memory;
} count;

/* Returns NULL for lack of memory. */
static store_tally *tally_for(count *self, const char *function)
{
    store_tally **link = self->first;
    while (*link && strcmp((*link)->function, function) < 0)
        link = &(*link)->next;
    if (*link && strcmp((*link)->function, function) == 0)
        return *link;
    size_t size = strlen(function) + 1;
    store_tally *added = malloc(sizeof *added + size);
    self->lacks_memory |= !added;
    if (added) {
        *added = (store_tally){.next = *link};
        memcpy(added->function, function, size);
        *link = added;
    }
    return added;
}

static void note_pause(const char *const *columns, void *counting)
{
    store_tally *tally = tally_for(counting, columns[0]);
    if (tally)
        tally->is_paused = true;
}

static void note_group(const char *const *columns, void *counting)
{
    enum {
        LAST_ID,
        FUNCTION,
        PENDING,
        DELAYED,
        RUNNING,
        DEAD,
        IN_LINE,
        BLOCKED,
        OLDEST,
        IS_STRANDED
    };
    count *self = counting;
    if (column_number(columns[LAST_ID]) > self->last_id)
        self->last_id = column_number(columns[LAST_ID]);
    store_tally *tally = tally_for(self, columns[FUNCTION]);
    if (!tally)
        return;
    tally->pending += column_number(columns[PENDING]);
    tally->delayed += column_number(columns[DELAYED]);
    tally->blocked += column_number(columns[BLOCKED]);
    tally->running += column_number(columns[RUNNING]);
    tally->dead += column_number(columns[DEAD]);
    tally->in_line += column_number(columns[IN_LINE]);
    if (column_number(columns[IS_STRANDED]))
        tally->stranded += column_number(columns[PENDING]) + column_number(columns[DELAYED]);
    if (column_number(columns[OLDEST]) > tally->oldest_ms)
        tally->oldest_ms = column_number(columns[OLDEST]);
}

bool tally_read(store_connection *store, long timeout_ms, store_tally **first, store_error *why)
{
    *first = NULL;
    count self = {.first = first};
    for (int64_t after = -1; after < self.last_id;) {
        after = self.last_id;
        store->driver->begin(store, false, timeout_ms, why);
        store_query(store, SQL_TALLY, VALUES(NUMBER(after)), note_group, &self);
        if (after == 0)
            store_query(store, SQL_PAUSES, NO_VALUES, note_pause, &self);
        if (!store->driver->finish(store))
            return false;
    }
    if (self.lacks_memory)
        *why = (store_error){"no memory to count the calls"};
    return !self.lacks_memory;
}

void tally_free(store_tally *first)
{
    for (store_tally *next; first; first = next) {
        next = first->next;
        free(first);
    }
}
