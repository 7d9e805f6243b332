#include "store/ctl/circles.h"

typedef struct {
    int waits;            /* of its calls, for batches that are not known to end */
    GPtrArray *waiters;   /* a batch for each such wait for this one */
    GPtrArray *functions; /* of the calls that wait for it */
} batch;

static void free_batch(void *unused)
{
    batch *self = unused;
    g_ptr_array_unref(self->waiters);
    g_ptr_array_unref(self->functions);
    g_free(self);
}

static batch *batch_named(GHashTable *batches, const char *name)
{
    batch *found = g_hash_table_lookup(batches, name);
    if (!found) {
        found = g_new(batch, 1);
        *found = (batch){0, g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_insert(batches, g_strdup(name), found);
    }
    return found;
}

static void note_wait(const char *const *columns, void *batches)
{
    enum { WAITER, AWAITED, FUNCTION };
    batch *awaited = batch_named(batches, columns[AWAITED]);
    g_ptr_array_add(awaited->functions, g_strdup(columns[FUNCTION]));
    if (columns[WAITER]) {
        batch *waiter = batch_named(batches, columns[WAITER]);
        waiter->waits++;
        g_ptr_array_add(awaited->waiters, waiter);
    }
}

/* A batch that waits for nothing will end, and then so may those that wait for it. */
static void strike_out_ending(GHashTable *batches)
{
    GQueue ending = G_QUEUE_INIT;
    GHashTableIter all;
    g_hash_table_iter_init(&all, batches);
    for (void *each; g_hash_table_iter_next(&all, NULL, &each);) {
        if (((batch *)each)->waits == 0)
            g_queue_push_tail(&ending, each);
    }
    for (const batch *next; (next = g_queue_pop_head(&ending));) {
        for (guint i = 0; i < next->waiters->len; i++) {
            batch *waiter = next->waiters->pdata[i];
            if (--waiter->waits == 0)
                g_queue_push_tail(&ending, waiter);
        }
    }
}

static void add_stuck(void *name, void *awaited, void *by_function)
{
    const batch *self = awaited;
    for (guint i = 0; self->waits > 0 && i < self->functions->len; i++) {
        GHashTable *names = g_hash_table_lookup(by_function, self->functions->pdata[i]);
        if (!names) {
            names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            g_hash_table_insert(by_function, g_strdup(self->functions->pdata[i]), names);
        }
        g_hash_table_add(names, g_strdup(name));
    }
}

GHashTable *circles_find(store_connection *store, long timeout_ms, store_error *why)
{
    g_autoptr(GHashTable) batches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_batch);
    store->driver->begin(store, false, timeout_ms, why);
    store_query(store, SQL_WAITS, NO_VALUES, note_wait, batches);
    if (!store->driver->finish(store))
        return NULL;
    strike_out_ending(batches);
    GHashTable *by_function =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    g_hash_table_foreach(batches, add_stuck, by_function);
    return by_function;
}
