#include "call/line.h"

static key_table lines;

void line_set_key(gated_call *self, call_key *key)
{
    self->key = key;
    self->shard = key_shard_for(&lines, key);
}

permit_answer line_join(gated_call *self)
{
    call_key *key = self->key;
    if (!key)
        return PERMIT_GRANTED;
    key_shard *shard = self->shard;
    self->key = NULL;
    permit_answer answer = PERMIT_GRANTED;
    lock_acquire(&shard->lock);
    call_key *line = key_find(shard, key);
    self->line = line ? line : key;
    if (!line) {
        key->holder = self;
        key_insert(shard, key);
    } else if ((answer = permit_await(self, PHASE_HELD_FOR_KEY, &line->waiting)) == PERMIT_DENIED) {
        self->line = NULL;
    }
    lock_release(&shard->lock);
    if (line)
        key_free(key);
    return answer;
}

void line_leave(gated_call *self, agenda *later)
{
    call_key *line = self->line;
    key_free(self->key);
    self->key = self->line = NULL;
    if (!line)
        return;
    lock_acquire(&self->shard->lock);
    gated_call *next = line->holder = permit_take_first(&line->waiting);
    if (next)
        next->is_shut_out = line->is_closed;
    else
        key_remove(self->shard, line);
    lock_release(&self->shard->lock);
    if (next)
        agenda_add(later, &next->passage);
    else
        key_free(line);
}

void line_close(gated_call *self)
{
    if (!self->line)
        return;
    lock_acquire(&self->shard->lock);
    self->line->is_closed = true;
    lock_release(&self->shard->lock);
}

bool line_take_held(gated_call *self)
{
    lock_acquire(&self->shard->lock);
    bool is_held = call_phase_of(self->policy.call) == PHASE_HELD_FOR_KEY;
    if (is_held) {
        permit_end_wait(self, &self->line->waiting);
        self->line = NULL;
    }
    lock_release(&self->shard->lock);
    return is_held;
}

void line_visit_blockers(gated_call *self, blocker_visitor *visit, void *context)
{
    lock_acquire(&self->shard->lock);
    if (call_phase_of(self->policy.call) == PHASE_HELD_FOR_KEY)
        visit(((gated_call *)self->line->holder)->policy.call, context);
    lock_release(&self->shard->lock);
}

void lines_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    for (key_shard *shard = lines.shards; shard < lines.shards + KEY_SHARDS; shard++) {
        lock_acquire(&shard->lock);
        for (call_key *line = NULL; (line = key_next(shard, line));) {
            if (line->realm == executor)
                permit_visit(&line->waiting, executor, visit, context);
        }
        lock_release(&shard->lock);
    }
}

void lines_fork(fork_stage stage)
{
    static key_table inherited;
    key_table_fork(&lines, &inherited, stage);
}
