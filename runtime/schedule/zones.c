#include "schedule/zones.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct known_zone {
    struct known_zone *next;
    time_zone *zone;
    bool is_local;
    char name[];
} known_zone;

/* Nothing leaves this list, and it does no harm if two threads add the same zone. */
static _Atomic(known_zone *) known;

const time_zone *zones_find(const char *name, problem *why)
{
    for (const known_zone *each = atomic_load(&known); each; each = each->next) {
        if (name ? !each->is_local && strcmp(each->name, name) == 0 : each->is_local)
            return each->zone;
    }
    time_zone *zone = zone_load(name, why);
    if (!zone)
        return NULL;
    size_t size = name ? strlen(name) + 1 : 1;
    known_zone *added = malloc(sizeof *added + size);
    if (!added) {
        free(zone);
        problem_set(why, "no memory for a time zone");
        errno = ENOMEM;
        return NULL;
    }
    *added = (known_zone){atomic_load(&known), zone, !name};
    memcpy(added->name, name ? name : "", size);
    while (!atomic_compare_exchange_weak(&known, &added->next, added))
        continue;
    return zone;
}
