/* An archive that is linked into two libraries gives the process two copies of its sources. Only
 * one registers, so that a job runs once, and a listener hears an event once. A linker takes a
 * member only once, so equal sources within one library are different files. */
#include <asyncrt_abi.h>
#include <stdatomic.h>
#include <stdbool.h>

static _Atomic(async_abi_source *) sources;

bool async_abi_add_source(async_abi_source *source)
{
    async_abi_source *first = atomic_load(&sources);
    do {
        for (const async_abi_source *each = first; each; each = each->next) {
            if (each->digest == source->digest && each->module != source->module)
                return false;
        }
        source->next = first;
    } while (!atomic_compare_exchange_weak(&sources, &first, source));
    return true;
}
