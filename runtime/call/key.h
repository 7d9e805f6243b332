/* The keys of @serial and @unique, and tables of them. A table takes memory only for the keys that
 * are in it. Its owner supplies the lock. */
#ifndef ASYNCRT_CALL_KEY_H
#define ASYNCRT_CALL_KEY_H

#include "future/future.h"

typedef enum { KEY_NUMBER, KEY_ADDRESS, KEY_TEXT, KEY_NULL } key_kind;

typedef struct call_key {
    struct call_key *next; /* in its bucket */
    const void *realm;     /* keys are equal only within one */
    uint64_t hash;
    list calls; /* for the table's owner */
    size_t size;
    record_class size_class;
    uint8_t kind;
    char bytes[]; /* a long long, an address, or text without a terminator */
} call_key;

/** Returns the key that `evaluate` finds in the call's arguments, or NULL for lack of memory. */
call_key *key_of(async_future *call, void (*evaluate)(async_abi_key *key, void *frame),
                 const void *realm);

/** NULL is harmless. */
static inline void key_free(call_key *key)
{
    if (key)
        record_free(key, key->size_class);
}

enum { FEWEST_BUCKETS = 256 };

/** All zeros is an empty one. */
typedef struct {
    call_key **buckets; /* or NULL, for `first_buckets` */
    size_t bucket_count, count;
    call_key *first_buckets[FEWEST_BUCKETS];
} key_table;

/** Returns the table's key that equals `key`, having added `key` itself if there was none. */
call_key *key_table_intern(key_table *table, call_key *key, bool may_grow);

/** Takes out a key that is in it, without freeing that. */
void key_table_remove(key_table *table, call_key *key);

/** Steps through the keys, from and to NULL. */
call_key *key_table_next(key_table *table, const call_key *previous);

/** For a forked child: empties it, and keeps the parent's keys reachable for leak checkers. */
void key_table_abandon(key_table *table, key_table *inherited);

#endif
