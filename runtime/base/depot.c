#include "base/depot.h"

#include "base/lock.h"
#include "base/timer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SLAB_SIZE = 64 << 10, /* and its alignment, so that a record's address finds its slab */
    KEPT_BYTES = 1 << 20, /* a depot this small is left alone */
    TRIM_PERIOD_MS = 400,
};

/* The first bytes of a slab. Only trim() uses them. */
typedef struct {
    size_t unused_records;
} slab;

typedef struct {
    _Alignas(CACHE_LINE) lock lock;
    void **records; /* a stack with room for every record of every slab, so freeing cannot fail */
    size_t count;
    size_t capacity;
    size_t total;     /* records in all slabs */
    size_t low_water; /* the least `count` since the last trim: these were not needed */
    bool trimming;    /* the alarm is set or ringing */
    timer_alarm alarm;
} depot;

static depot depots[RECORD_CLASSES];

static size_t record_size(const depot *store)
{
    return record_sizes[store - depots];
}

static size_t records_per_slab(const depot *store)
{
    return (SLAB_SIZE - CACHE_LINE) / record_size(store);
}

static slab *slab_of(void *record)
{
    return (slab *)(void *)((char *)record - (uintptr_t)record % SLAB_SIZE);
}

/* ---- Slabs. The caller holds the depot's lock. ---- */

static char *map_slab(void)
{
    char *area = mmap(NULL, (size_t)2 * SLAB_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    /* Keep the upper slab where both fit: it adjoins the previous one, and the mappings merge. */
    size_t before = SLAB_SIZE - (uintptr_t)area % SLAB_SIZE;
    munmap(area, before);
    if (before < SLAB_SIZE)
        munmap(area + before + SLAB_SIZE, SLAB_SIZE - before);
    return area + before;
}

static bool resize_stack(depot *store, size_t capacity)
{
    void **records = realloc(store->records, capacity * sizeof *records);
    if (!records)
        return false;
    store->records = records;
    store->capacity = capacity;
    return true;
}

static void add_slab(depot *store)
{
    size_t added = records_per_slab(store);
    size_t needed = store->total + added;
    if (needed > store->capacity && !resize_stack(store, 2 * needed))
        return;
    char *memory = map_slab();
    if (!memory)
        return;
    store->total = needed;
    for (size_t i = added; i-- > 0;)
        store->records[store->count++] = memory + CACHE_LINE + i * record_size(store);
}

/* Unmaps each slab whose records all lie below the low-water mark. */
static void unmap_unused_slabs(depot *store)
{
    size_t per_slab = records_per_slab(store);
    for (size_t i = 0; i < store->low_water; i++)
        slab_of(store->records[i])->unused_records = 0;
    for (size_t i = 0; i < store->low_water; i++)
        slab_of(store->records[i])->unused_records++;

    size_t kept = 0;
    for (size_t i = 0; i < store->count; i++) {
        slab *home = slab_of(store->records[i]);
        if (i >= store->low_water || home->unused_records < per_slab)
            store->records[kept++] = store->records[i];
        else if (++home->unused_records == 2 * per_slab) /* counts on, to meet its last record */
            munmap(home, SLAB_SIZE);
    }
    store->total -= store->count - kept;
    store->count = kept;
    resize_stack(store, store->total + per_slab); /* if it cannot shrink, it stays */
}

/* ---- The depot ---- */

static void trim(timer_alarm *alarm);

static bool has_surplus(const depot *store)
{
    return store->count * record_size(store) > KEPT_BYTES;
}

static void trim_later(depot *store)
{
    store->low_water = store->count;
    store->alarm.ring = trim;
    store->trimming = timer_set(&store->alarm, clock_after(TRIM_PERIOD_MS));
}

static void trim(timer_alarm *alarm)
{
    depot *store = CONTAINER_OF(alarm, depot, alarm);
    lock_acquire(&store->lock);
    bool was_used = store->low_water < store->count;
    unmap_unused_slabs(store);
    store->trimming = false;
    if (was_used && has_surplus(store))
        trim_later(store);
    lock_release(&store->lock);
}

unsigned depot_withdraw(record_class size_class, void **records, unsigned wanted)
{
    depot *store = &depots[size_class];
    lock_acquire(&store->lock);
    if (store->count == 0)
        add_slab(store);
    unsigned count = wanted < store->count ? wanted : (unsigned)store->count;
    store->count -= count;
    if (count > 0)
        memcpy(records, store->records + store->count, count * sizeof *records);
    if (store->count < store->low_water)
        store->low_water = store->count;
    lock_release(&store->lock);
    return count;
}

void depot_deposit(record_class size_class, void *const *records, unsigned count)
{
    depot *store = &depots[size_class];
    lock_acquire(&store->lock);
    memcpy(store->records + store->count, records, count * sizeof *records);
    store->count += count;
    if (!store->trimming && has_surplus(store))
        trim_later(store);
    lock_release(&store->lock);
}

void depot_stop_trimming(void)
{
    for (size_t i = 0; i < RECORD_CLASSES; i++)
        timer_cancel(&depots[i].alarm); /* `trimming` stays true, so nothing sets it again */
}

void depot_fork(fork_stage stage)
{
    for (size_t i = 0; i < RECORD_CLASSES; i++) {
        lock_fork(&depots[i].lock, stage);
        if (stage == FORK_CHILD)
            depots[i].trimming = false;
    }
}
