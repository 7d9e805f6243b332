#include "store/catalog.h"

#include "base/lock.h"

#include <string.h>

static struct {
    lock lock;
    async_abi_stored *first;
    size_t count, compared; /* names are compared when first needed, not while the program loads */
} catalog;

void async_abi_add_stored(async_abi_stored *stored)
{
    lock_acquire(&catalog.lock);
    if (!stored->state.is_listed) {
        stored->state.is_listed = true;
        stored->state.next = catalog.first;
        catalog.first = stored;
        catalog.count++;
    }
    lock_release(&catalog.lock);
}

async_abi_stored *catalog_next(const async_abi_stored *previous)
{
    lock_acquire(&catalog.lock);
    async_abi_stored *next = previous ? previous->state.next : catalog.first;
    lock_release(&catalog.lock);
    return next;
}

bool catalog_is_unique(const async_abi_stored *stored)
{
    lock_acquire(&catalog.lock);
    for (async_abi_stored *added = catalog.first; added && catalog.compared < catalog.count;
         added = added->state.next) {
        for (async_abi_stored *other = added->state.next; other; other = other->state.next) {
            if (strcmp(added->name, other->name) == 0)
                added->state.has_namesake = other->state.has_namesake = true;
        }
        catalog.compared++;
    }
    bool is_unique = !stored->state.has_namesake;
    lock_release(&catalog.lock);
    return is_unique;
}

void catalog_fork(fork_stage stage)
{
    lock_fork(&catalog.lock, stage);
}
