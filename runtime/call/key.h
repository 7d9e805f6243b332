/* The keys of @serial, @limit and @unique, and tables of them. A table takes memory only for its
 * keys. It is in shards, each with its own lock, so calls with different keys seldom meet. */
#ifndef ASYNCRT_CALL_KEY_H
#define ASYNCRT_CALL_KEY_H

#include "future/future.h"
#include "os/lock.h"

typedef enum { KEY_NUMBER, KEY_ADDRESS, KEY_TEXT, KEY_NULL } key_kind;

/** Permits, and the calls that wait for one, in a queue with a lock for each end. Callers append to
 * `back` under the lock of the key's shard, which is taken first. Whoever finds `front` all but
 * empty moves them over. So callers and the thread that works through a long line seldom meet. */
typedef struct {
    lock front_lock;
    unsigned turns; /* taken from the front since it was last empty */
    int taken, most;
    uint8_t kind;
    bool is_closed; /* only its holder looks at this: see line_close() */
    list front, holders;
    struct rate *rate; /* or NULL */
    union {
        list expected; /* a line's calls that will ask after a delay; under the shard's lock */
        list_node *last_high; /* in a limit's `front`, which is sorted by priority; or NULL */
    };
    list_node *first_low; /* likewise */
    list back;
    bool is_back_open;  /* under both locks: calls wait, and none that a normal one would pass */
    uint8_t generation; /* of the process that made a limit */
} turnstile;

typedef struct call_key {
    union {
        turnstile turnstile; /* of @serial and @limit: see call/permit.h */
        void *holder;        /* of @unique */
    };
    struct call_key *next; /* in its bucket */
    const void *realm;     /* keys are equal only within one */
    uint64_t hash;
    size_t size;
    record_class size_class;
    uint8_t kind;
    char bytes[]; /* a long long, an address, or text without a terminator */
} call_key;

/** Returns the key that `evaluate` finds in the call's arguments, or NULL for lack of memory. */
call_key *key_of(async_future *call, void (*evaluate)(async_abi_key *key, void *frame),
                 const void *realm);

/** The same for an address, in the realm NULL. */
call_key *key_of_address(const void *address);

/** NULL is harmless. */
static inline void key_free(call_key *key)
{
    if (key)
        record_free(key, key->size_class);
}

enum { FEWEST_BUCKETS = 4, KEY_SHARD_BITS = 6, KEY_SHARDS = 1 << KEY_SHARD_BITS };

typedef struct {
    _Alignas(CACHE_LINE) lock lock;
    call_key **buckets; /* or NULL, for `first_buckets` */
    size_t bucket_count, count;
    call_key *first_buckets[FEWEST_BUCKETS];
} key_shard;

/** All zeros is an empty one. */
typedef struct {
    key_shard shards[KEY_SHARDS];
} key_table;

static inline key_shard *key_shard_for(key_table *table, const call_key *key)
{
    return &table->shards[key->hash >> (64 - KEY_SHARD_BITS)];
}

/** A child starts with an empty table, and keeps its parent's keys reachable for leak checkers. */
void key_table_fork(key_table *table, key_table *inherited, fork_stage stage);

/* ---- These need the shard's lock ---- */

/** Returns the key that equals `key`, or NULL. */
call_key *key_find(key_shard *shard, const call_key *key);

void key_insert(key_shard *shard, call_key *key);

/** Takes out a key that is in it, without freeing that. */
void key_remove(key_shard *shard, call_key *key);

/** Steps through the keys, from and to NULL. */
call_key *key_next(key_shard *shard, const call_key *previous);

#endif
