#include "base/graph.h"

#include <stdint.h>
#include <stdlib.h>

/* ---- Building ---- */

static vertex **bucket_for(const graph *self, const void *subject)
{
    uint64_t mixed = (uintptr_t)subject * UINT64_C(0x9e3779b97f4a7c15);
    return &self->buckets[(mixed >> 32) & (self->bucket_count - 1)];
}

static void add_to_bucket(const graph *self, vertex *added)
{
    vertex **bucket = bucket_for(self, added->subject);
    added->same_hash = *bucket;
    *bucket = added;
}

static bool grow(graph *self)
{
    size_t count = self->bucket_count > 0 ? 4 * self->bucket_count : 64;
    vertex **buckets = calloc(count, sizeof(vertex *));
    if (!buckets)
        return false;
    free(self->buckets);
    self->buckets = buckets;
    self->bucket_count = count;
    for (vertex *each = self->first; each; each = each->next)
        add_to_bucket(self, each);
    return true;
}

vertex *graph_vertex(graph *self, void *subject, unsigned aspect)
{
    vertex *found = self->buckets ? *bucket_for(self, subject) : NULL;
    while (found && (found->subject != subject || found->aspect != aspect))
        found = found->same_hash;
    if (found)
        return found;
    vertex *added = self->count < self->bucket_count || grow(self) ? malloc(sizeof *added) : NULL;
    if (!added) {
        self->is_incomplete = true;
        return NULL;
    }
    *added = (vertex){.subject = subject, .aspect = aspect};
    add_to_bucket(self, added);
    *(self->last ? &self->last->next : &self->first) = added;
    self->last = added;
    self->count++;
    return added;
}

void graph_link(graph *self, vertex *from, vertex *to)
{
    edge *added = from && to ? malloc(sizeof *added) : NULL;
    if (!added) {
        self->is_incomplete = true;
        return;
    }
    *added = (edge){.from = from, .to = to, .next_out = from->out, .next_in = to->in};
    from->out = to->in = added;
}

void graph_destroy(graph *self)
{
    for (vertex *each; (each = self->first); free(each)) {
        self->first = each->next;
        for (edge *out; (out = each->out); free(out))
            each->out = out->next_out;
    }
    free(self->buckets);
}

/* ---- What is stuck: everything, but for what can be shown to go on ---- */

static void push(vertex **top, vertex *pushed)
{
    pushed->below = *top;
    *top = pushed;
}

static vertex *pop(vertex **top)
{
    vertex *popped = *top;
    *top = popped->below;
    return popped;
}

bool graph_find_stuck(graph *self, unsigned free, unsigned dead)
{
    vertex *going_on = NULL;
    for (vertex *each = self->first; each; each = each->next) {
        each->missing = 0;
        for (const edge *out = each->out; out; out = out->next_out)
            each->missing = each->needs_any ? 1 : each->missing + 1;
        each->is_stuck =
            (each->kind & dead) || (each->out && !each->is_free && !(each->kind & free));
        if (!each->is_stuck)
            push(&going_on, each);
    }
    size_t stuck = self->count;
    for (; going_on; stuck--) {
        for (const edge *in = pop(&going_on)->in; in; in = in->next_in) {
            vertex *waiting = in->from;
            if (waiting->is_stuck && !(waiting->kind & dead) && --waiting->missing == 0) {
                waiting->is_stuck = false;
                push(&going_on, waiting);
            }
        }
    }
    return stuck > 0;
}

/* ---- Cycles, by Kosaraju's two walks. `missing` is 1 until a walk has been there. ---- */

static void enter(vertex **top, vertex *entered)
{
    entered->missing = 0;
    entered->cursor = entered->out;
    push(top, entered);
}

/* Adds what can be reached from `start` to a list, of which the last to be finished comes first. */
static void walk_forward(vertex *start, vertex **finished)
{
    vertex *top = NULL;
    enter(&top, start);
    while (top) {
        const edge *out = top->cursor;
        if (!out) {
            top->finished_before = *finished;
            *finished = pop(&top);
            continue;
        }
        top->cursor = out->next_out;
        if (out->to->missing)
            enter(&top, out->to);
    }
}

static void walk_backward(vertex *leader)
{
    vertex *top = NULL;
    leader->missing = 0;
    leader->component = leader;
    push(&top, leader);
    while (top) {
        vertex *member = pop(&top);
        for (const edge *in = member->in; in; in = in->next_in) {
            if (in->from->missing) {
                in->from->missing = 0;
                in->from->component = leader;
                push(&top, in->from);
            }
            member->is_on_cycle |= in->from->component == leader;
        }
    }
}

void graph_find_cycles(graph *self, bool only_stuck)
{
    for (vertex *each = self->first; each; each = each->next) {
        each->missing = each->is_stuck || !only_stuck;
        each->component = NULL;
        each->is_on_cycle = false;
    }
    vertex *finished = NULL;
    for (vertex *each = self->first; each; each = each->next) {
        if (each->missing)
            walk_forward(each, &finished);
    }
    for (vertex *each = finished; each; each = each->finished_before)
        each->missing = 1;
    for (vertex *each = finished; each; each = each->finished_before) {
        if (each->missing)
            walk_backward(each);
    }
}
