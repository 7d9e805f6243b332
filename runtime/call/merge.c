#include "call/merge.h"

static key_table unstarted; /* a key's `holder` is its call, just while it is in here */

static void remove_key(key_shard *shard, call_key *key)
{
    key_remove(shard, key);
    key->holder = NULL;
}

async_future *merge_find(call_key *key, async_future *call)
{
    key_shard *shard = key_shard_for(&unstarted, key);
    async_future *equal = NULL;
    lock_acquire(&shard->lock);
    call_key *known = key_find(shard, key);
    if (known && !(future_flags(known->holder) & (FUTURE_STARTED | FUTURE_CALLED_OFF))) {
        equal = async_retain(known->holder);
    } else if (call) {
        if (known)
            remove_key(shard, known);
        key->holder = call;
        key_insert(shard, key);
    }
    lock_release(&shard->lock);
    return equal;
}

void merge_forget(call_key *key)
{
    if (!key)
        return;
    key_shard *shard = key_shard_for(&unstarted, key);
    lock_acquire(&shard->lock);
    if (key->holder)
        remove_key(shard, key);
    lock_release(&shard->lock);
    key_free(key);
}

void merges_fork(fork_stage stage)
{
    static key_table inherited;
    key_table_fork(&unstarted, &inherited, stage);
}
