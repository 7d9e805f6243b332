#include "call/key.h"

#include <stdlib.h>
#include <string.h>

struct async_abi_key {
    const void *realm;
    call_key *made;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

/* The realm's address differs from run to run, so no fixed set of keys always collides. */
static ALWAYS_INLINE void make(async_abi_key *wanted, key_kind kind, const void *bytes, size_t size)
{
    size_t total = sizeof(call_key) + size;
    record_class size_class = record_class_for(&total);
    call_key *key = wanted->made = record_allocate(size_class, total);
    if (!key)
        return;
    uint64_t hash = mix((uintptr_t)wanted->realm, size);
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = mix(hash, word);
    }
    /* One by one, since for the whole struct gcc picks an instruction that is slow to start. */
    key->turnstile = (turnstile){0};
    key->realm = wanted->realm;
    key->hash = mix(hash, 0);
    key->size = size;
    key->size_class = size_class;
    key->kind = (uint8_t)kind;
    memcpy(key->bytes, bytes, size);
}

void async_abi_key_number(async_abi_key *key, long long number)
{
    make(key, KEY_NUMBER, &number, sizeof number);
}

void async_abi_key_address(async_abi_key *key, uintptr_t address)
{
    make(key, KEY_ADDRESS, &address, sizeof address);
}

void async_abi_key_text(async_abi_key *key, const char *text, size_t size)
{
    make(key, text ? KEY_TEXT : KEY_NULL, text ? text : "",
         !text      ? 0
         : size > 0 ? strnlen(text, size)
                    : strlen(text));
}

call_key *key_of(async_future *call, void (*evaluate)(async_abi_key *key, void *frame),
                 const void *realm)
{
    async_abi_key wanted = {realm, NULL};
    evaluate(&wanted, call_frame(call));
    return wanted.made;
}

call_key *key_of_address(const void *address)
{
    async_abi_key wanted = {NULL, NULL};
    async_abi_key_address(&wanted, (uintptr_t)address);
    return wanted.made;
}

/* ---- Tables ---- */

static size_t count_buckets(const key_shard *shard)
{
    return shard->buckets ? shard->bucket_count : FEWEST_BUCKETS;
}

static call_key **bucket_of(key_shard *shard, uint64_t hash)
{
    return (shard->buckets ? shard->buckets : shard->first_buckets) +
           (hash & (count_buckets(shard) - 1));
}

/* Without memory, the table stays as it is and only gets slower. */
static void resize(key_shard *shard, size_t count)
{
    call_key **fresh = count > FEWEST_BUCKETS ? calloc(count, sizeof(call_key *)) : NULL;
    if (!fresh && count > FEWEST_BUCKETS)
        return;
    call_key **old = bucket_of(shard, 0), **allocated = shard->buckets;
    size_t old_count = count_buckets(shard);
    shard->buckets = fresh;
    shard->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (call_key *key; (key = old[i]);) {
            old[i] = key->next;
            key->next = *bucket_of(shard, key->hash);
            *bucket_of(shard, key->hash) = key;
        }
    }
    free(allocated);
}

call_key *key_find(key_shard *shard, const call_key *key)
{
    call_key *each = *bucket_of(shard, key->hash);
    while (each &&
           !(each->hash == key->hash && each->realm == key->realm && each->kind == key->kind &&
             each->size == key->size && memcmp(each->bytes, key->bytes, key->size) == 0))
        each = each->next;
    return each;
}

void key_insert(key_shard *shard, call_key *key)
{
    call_key **bucket = bucket_of(shard, key->hash);
    key->next = *bucket;
    *bucket = key;
    if (++shard->count > count_buckets(shard))
        resize(shard, 4 * count_buckets(shard));
}

void key_remove(key_shard *shard, call_key *key)
{
    call_key **link = bucket_of(shard, key->hash);
    while (*link != key)
        link = &(*link)->next;
    *link = key->next;
    if (--shard->count <= count_buckets(shard) / 32 && shard->buckets)
        resize(shard, count_buckets(shard) / 4);
}

call_key *key_next(key_shard *shard, const call_key *previous)
{
    if (previous && previous->next)
        return previous->next;
    call_key **end = bucket_of(shard, 0) + count_buckets(shard);
    call_key **bucket = previous ? bucket_of(shard, previous->hash) + 1 : bucket_of(shard, 0);
    while (bucket < end && !*bucket)
        bucket++;
    return bucket < end ? *bucket : NULL;
}

void key_table_fork(key_table *table, key_table *inherited, fork_stage stage)
{
    for (size_t i = 0; i < KEY_SHARDS; i++) {
        key_shard *shard = &table->shards[i];
        lock_fork(&shard->lock, stage);
        if (stage == FORK_CHILD && shard->count > 0) {
            inherited->shards[i] = *shard;
            *shard = (key_shard){0};
        }
    }
}
