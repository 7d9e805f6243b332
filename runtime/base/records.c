#include "base/records.h"

#include "base/depot.h"
#include "base/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_BYTES = 16 << 10 }; /* a thread's cache holds two batches */

THREAD_LOCAL record_cache *record_caches[RECORD_CLASSES];

/* ---- Records that are not recycled ---- */

static lock heap_lock;

#ifdef RECORDS_FROM_MALLOC
/* AddressSanitizer's allocator may be left locked in a forked child, so a fork waits for it. */
#define is_recycled(size_class) false
#define lock_heap() lock_acquire(&heap_lock)
#define unlock_heap() lock_release(&heap_lock)
#else
#define is_recycled(size_class) ((size_class) < RECORD_CLASSES)
#define lock_heap() ((void)0)
#define unlock_heap() ((void)0)
#endif

static void *heap_allocate(size_t size)
{
    lock_heap();
    void *record =
        aligned_alloc(RECORD_ALIGN, (size + RECORD_ALIGN - 1) / RECORD_ALIGN * RECORD_ALIGN);
    unlock_heap();
    return record;
}

static void heap_free(void *record)
{
    lock_heap();
    free(record);
    unlock_heap();
}

/* ---- Threads' caches ---- */

static pthread_key_t cache_key;
static bool has_cache_key;

static void return_caches(void *unused)
{
    (void)unused;
    for (record_class i = 0; i < (record_class)RECORD_CLASSES; i++) {
        record_cache *cache = record_caches[i];
        record_caches[i] = NULL;
        if (cache && cache->count > 0)
            depot_deposit(i, cache->records, cache->count);
        free(cache);
    }
}

static void create_cache_key(void)
{
    has_cache_key = pthread_key_create(&cache_key, return_caches) == 0;
}

/* Returns NULL if the thread cannot have one; it then trades one record at a time. */
static record_cache *own_cache(record_class size_class)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (record_caches[size_class])
        return record_caches[size_class];
    pthread_once(&once, create_cache_key);
    if (!has_cache_key || pthread_setspecific(cache_key, record_caches) != 0)
        return NULL;
    unsigned capacity = 2 * (BATCH_BYTES / (unsigned)record_sizes[size_class]);
    record_cache *cache = malloc(sizeof *cache + capacity * sizeof *cache->records);
    if (cache)
        *cache = (record_cache){.capacity = capacity};
    record_caches[size_class] = cache;
    return cache;
}

void *record_refill(record_class size_class, size_t size)
{
    if (!is_recycled(size_class))
        return heap_allocate(size);
    record_cache *cache = own_cache(size_class);
    if (!cache) {
        void *record = NULL;
        depot_withdraw(size_class, &record, 1);
        return record;
    }
    cache->count = depot_withdraw(size_class, cache->records, cache->capacity / 2);
    for (unsigned i = 1; i <= PREFETCH_DISTANCE + 1 && i <= cache->count; i++)
        prefetch_record(cache->records[cache->count - i]);
    return cache->count > 0 ? cache->records[--cache->count] : NULL;
}

void record_spill(void *record, record_class size_class)
{
    if (!is_recycled(size_class)) {
        heap_free(record);
        return;
    }
    record_cache *cache = own_cache(size_class);
    if (!cache) {
        depot_deposit(size_class, &record, 1);
        return;
    }
    if (cache->count == cache->capacity) {
        /* The older half goes, so that no record lingers here and pins its slab. */
        unsigned half = cache->count / 2;
        depot_deposit(size_class, cache->records, half);
        memcpy(cache->records, cache->records + half, half * sizeof *cache->records);
        cache->count = half;
    }
    cache->records[cache->count++] = record;
}

void records_fork(fork_stage stage)
{
    lock_fork(&heap_lock, stage);
    depot_fork(stage);
}
