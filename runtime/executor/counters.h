/* What has become of an executor's calls. All zeros is a fresh start. */
#ifndef ASYNCRT_EXECUTOR_COUNTERS_H
#define ASYNCRT_EXECUTOR_COUNTERS_H

#include <stdatomic.h>

typedef enum {
    COUNT_SUBMITTED,
    COUNT_OVER_LIMIT,
    COUNT_REJECTED,  /* this and those below are outcomes */
    COUNT_COMPLETED, /* this and those below need no lock */
    COUNT_FAILED,
    COUNT_CANCELLED,
    COUNT_KINDS
} counter;

typedef struct {
    atomic_ullong counts[COUNT_KINDS];
} call_counters;

static inline unsigned long long counters_read(const call_counters *all, counter which)
{
    return atomic_load_explicit(&all->counts[which], memory_order_relaxed);
}

static inline void counters_add(call_counters *all, counter which, unsigned long long count)
{
    if (which >= COUNT_COMPLETED)
        atomic_fetch_add_explicit(&all->counts[which], count, memory_order_relaxed);
    else /* the executor's lock spares each call an atomic addition */
        atomic_store_explicit(&all->counts[which], counters_read(all, which) + count,
                              memory_order_relaxed);
}

#endif
