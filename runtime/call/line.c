#include "call/line.h"

static key_table lines;

static key_shard *shard_of(const gated_call *self)
{
    return &lines.shards[self->shard];
}

void line_set_key(gated_call *self, call_key *key)
{
    self->key = key;
    self->owns_key = true;
    self->shard = (uint8_t)(key_shard_for(&lines, key) - lines.shards);
}

/* Needs the shard's lock. Trades the call's own key for its line, which that may become. */
static call_key *find_line(gated_call *self)
{
    call_key *line = self->owns_key ? key_find(shard_of(self), self->key) : self->key;
    if (self->is_expected)
        list_remove(&line->expected, &self->among_holders);
    else if (line)
        key_free(self->key);
    else
        key_insert(shard_of(self), line = self->key);
    self->owns_key = self->is_expected = false;
    return self->key = line;
}

/* Needs the shard's lock. Returns the line if it is now to be freed. */
static call_key *remove_if_unused(key_shard *shard, call_key *line)
{
    if (line->is_taken || line->expected.first)
        return NULL;
    key_remove(shard, line);
    return line;
}

void line_expect(gated_call *self)
{
    if (!self->owns_key)
        return;
    lock_acquire(&shard_of(self)->lock);
    list_append(&find_line(self)->expected, &self->among_holders);
    self->is_expected = true;
    lock_release(&shard_of(self)->lock);
}

bool line_ends_with(gated_call *self, const gated_call *other, bool is_delayed)
{
    if (!self->owns_key)
        return true;
    lock_acquire(&shard_of(self)->lock);
    call_key *line = key_find(shard_of(self), self->key);
    bool is_last = false;
    if (line && is_delayed && line->expected.first) { /* any other might be due in between */
        is_last = line->expected.first == &other->among_holders && !line->expected.first->next;
    } else if (line) {
        permit_lock_front(&line->waiting);
        list_node *first = line->waiting.front.first;
        is_last = other == (first ? gated_at(first->previous) : line->holder);
        lock_release(&line->waiting.front_lock);
    }
    lock_release(&shard_of(self)->lock);
    return is_last;
}

permit_answer line_join(gated_call *self)
{
    if (!self->owns_key && !self->is_expected)
        return PERMIT_GRANTED;
    key_shard *shard = shard_of(self);
    permit_answer answer = PERMIT_GRANTED;
    lock_acquire(&shard->lock);
    call_key *line = find_line(self);
    self->is_in_line = true;
    if (!line->is_taken) {
        line->holder = self;
        line->is_taken = true;
    } else if ((answer = permit_await(self, PHASE_HELD_FOR_KEY, &line->waiting)) == PERMIT_DENIED) {
        self->is_in_line = false;
    }
    lock_release(&shard->lock);
    return answer;
}

void line_leave(gated_call *self, agenda *later)
{
    if (self->is_expected) {
        lock_acquire(&shard_of(self)->lock);
        key_free(remove_if_unused(shard_of(self), find_line(self)));
        lock_release(&shard_of(self)->lock);
    }
    call_key *line = self->is_in_line ? self->key : NULL;
    if (self->owns_key)
        key_free(self->key);
    self->owns_key = self->is_in_line = false;
    if (!line)
        return;
    bool is_long = permit_lock_front_alone(&line->waiting);
    if (!is_long) {
        lock_acquire(&shard_of(self)->lock);
        permit_lock_front(&line->waiting);
    }
    gated_call *next = line->holder = permit_take_first(&line->waiting);
    if (next)
        next->is_shut_out = line->is_closed;
    else
        line->is_taken = false;
    call_key *unused = next ? NULL : remove_if_unused(shard_of(self), line);
    lock_release(&line->waiting.front_lock);
    if (!is_long)
        lock_release(&shard_of(self)->lock);
    if (next)
        agenda_add(later, &next->passage);
    key_free(unused);
}

void line_close(gated_call *self)
{
    if (self->is_in_line) /* only its holders look at this */
        self->key->is_closed = true;
}

/* Returns the call's line with both its locks; or NULL with none, unless it is held there. */
static call_key *lock_line_of(gated_call *self)
{
    lock_acquire(&shard_of(self)->lock);
    call_key *line = call_phase_of(self->policy.call) == PHASE_HELD_FOR_KEY ? self->key : NULL;
    if (line)
        permit_lock_front(&line->waiting);
    if (line && call_phase_of(self->policy.call) == PHASE_HELD_FOR_KEY)
        return line;
    if (line)
        lock_release(&line->waiting.front_lock);
    lock_release(&shard_of(self)->lock);
    return NULL;
}

static void unlock_line(key_shard *shard, call_key *line)
{
    lock_release(&line->waiting.front_lock);
    lock_release(&shard->lock);
}

bool line_take_held(gated_call *self)
{
    call_key *line = lock_line_of(self);
    if (line) {
        permit_end_wait(self, &line->waiting);
        self->is_in_line = false;
        unlock_line(shard_of(self), line);
    }
    return line != NULL;
}

void line_visit_blockers(gated_call *self, blocker_visitor *visit, void *context)
{
    call_key *line = lock_line_of(self);
    if (line) {
        visit(((gated_call *)line->holder)->policy.call, context);
        unlock_line(shard_of(self), line);
    }
}

void lines_visit_held(const async_executor *executor, hold_visitor *visit, void *context)
{
    for (key_shard *shard = lines.shards; shard < lines.shards + KEY_SHARDS; shard++) {
        lock_acquire(&shard->lock);
        for (call_key *line = NULL; (line = key_next(shard, line));) {
            if (line->realm != executor)
                continue;
            permit_lock_front(&line->waiting);
            permit_visit(&line->waiting, executor, visit, context);
            lock_release(&line->waiting.front_lock);
        }
        lock_release(&shard->lock);
    }
}

void lines_fork(fork_stage stage)
{
    static key_table inherited;
    key_table_fork(&lines, &inherited, stage);
}
