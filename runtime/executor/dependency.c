#include "executor/dependency.h"

#include "executor/loop.h"
#include "executor/shift.h"

static struct {
    lock lock;
    list edges;
} graph;

static dependency *edge_at(list_node *node)
{
    return CONTAINER_OF(node, dependency, node);
}

/* Recurses at most once for each executor, since it visits all of one's edges together. */
static bool leads_to(const async_executor *from, const async_executor *goal)
{
    if (from == goal)
        return true;
    bool is_new = false;
    for (list_node *node = graph.edges.first; node; node = node->next) {
        if (edge_at(node)->from == from && !edge_at(node)->visited)
            is_new = edge_at(node)->visited = true;
    }
    for (list_node *node = graph.edges.first; node && is_new; node = node->next) {
        if (edge_at(node)->from == from && leads_to(edge_at(node)->to, goal))
            return true;
    }
    return false;
}

static bool closes_cycle(const dependency *edge)
{
    for (list_node *node = graph.edges.first; node; node = node->next)
        edge_at(node)->visited = false;
    return leads_to(edge->to, edge->from);
}

bool dependency_begin_for_room(dependency *edge, const async_executor *to, latch *gate)
{
    *edge = (dependency){.from = shift_home(), .to = to, .for_room = gate};
    if (!edge->from)
        return true;
    lock_acquire(&graph.lock);
    edge->is_listed = !closes_cycle(edge);
    if (edge->is_listed)
        list_append(&graph.edges, &edge->node);
    lock_release(&graph.lock);
    return edge->is_listed;
}

void dependency_begin_for_result(dependency *edge, const async_executor *to)
{
    const async_executor *home = shift_home();
    *edge = (dependency){.from = home ? home : loop_of_this_thread(), .to = to};
    edge->is_listed = edge->from && to && edge->from != to;
    if (!edge->is_listed)
        return;
    lock_acquire(&graph.lock);
    list_append(&graph.edges, &edge->node);
    /* This wait cannot give way, so those for room look again, and find the cycle. */
    bool closed = closes_cycle(edge);
    for (list_node *node = graph.edges.first; node && closed; node = node->next) {
        if (edge_at(node)->for_room)
            latch_open(edge_at(node)->for_room);
    }
    lock_release(&graph.lock);
}

void dependency_end(dependency *edge)
{
    if (!edge->is_listed)
        return;
    lock_acquire(&graph.lock);
    list_remove(&graph.edges, &edge->node);
    lock_release(&graph.lock);
}

void dependency_fork(fork_stage stage)
{
    lock_fork(&graph.lock, stage);
    if (stage == FORK_CHILD)
        graph.edges = (list){0};
}
