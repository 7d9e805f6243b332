/* The graph of the search for deadlocks, against the plainest way to answer its questions. */
#include "base/graph.h"

#include "support/test.h"

#include <stdlib.h>

enum { MOST = 24, PLAIN = 1, FREE = 2, DEAD = 4 };

typedef struct {
    int count;
    vertex *vertices[MOST];
    bool needs[MOST][MOST];
    graph built;
} sample;

static void make_sample(sample *made, unsigned seed)
{
    static char subjects[MOST];
    static const unsigned kinds[] = {PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, FREE, DEAD};
    *made = (sample){.count = 1 + rand_r(&seed) % MOST};
    for (int i = 0; i < made->count; i++) {
        vertex *added = graph_vertex(&made->built, &subjects[i / 2], (unsigned)i % 2);
        added->kind = kinds[rand_r(&seed) % COUNT_OF(kinds)];
        added->needs_any = rand_r(&seed) % 4 == 0;
        added->is_free = rand_r(&seed) % 16 == 0;
        made->vertices[i] = added;
    }
    /* Some edges come twice, and some lead back to their own vertex. */
    for (int edges = rand_r(&seed) % (3 * made->count); edges > 0; edges--) {
        int from = rand_r(&seed) % made->count, to = rand_r(&seed) % made->count;
        made->needs[from][to] = true;
        graph_link(&made->built, made->vertices[from], made->vertices[to]);
    }
}

static bool can_go_on(const sample *given, int index, const bool *goes_on, unsigned free,
                      unsigned dead)
{
    const vertex *asked = given->vertices[index];
    int needed = 0, met = 0;
    for (int to = 0; to < given->count; to++) {
        needed += given->needs[index][to];
        met += given->needs[index][to] && goes_on[to];
    }
    return !(asked->kind & dead) && (asked->is_free || (asked->kind & free) || met == needed ||
                                     (asked->needs_any && met > 0));
}

static bool stuck_is_right(sample *given, unsigned free, unsigned dead)
{
    bool goes_on[MOST] = {0};
    for (int round = 0; round < given->count; round++) {
        for (int i = 0; i < given->count; i++)
            goes_on[i] = can_go_on(given, i, goes_on, free, dead);
    }
    bool answer = graph_find_stuck(&given->built, free, dead), is_any_stuck = false;
    for (int i = 0; i < given->count; i++) {
        if (given->vertices[i]->is_stuck == goes_on[i])
            return false;
        is_any_stuck |= !goes_on[i];
    }
    return answer == is_any_stuck;
}

/* Warshall's closure, over the vertices that count. */
static void find_paths(const sample *given, const bool *counts, bool reaches[MOST][MOST])
{
    for (int from = 0; from < given->count; from++) {
        for (int to = 0; to < given->count; to++)
            reaches[from][to] = given->needs[from][to] && counts[from] && counts[to];
    }
    for (int via = 0; via < given->count; via++) {
        for (int from = 0; from < given->count; from++) {
            for (int to = 0; to < given->count; to++)
                reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
    }
}

static bool cycles_are_right(sample *given, bool only_stuck)
{
    bool counts[MOST] = {0}, reaches[MOST][MOST] = {0};
    for (int i = 0; i < given->count; i++)
        counts[i] = !only_stuck || given->vertices[i]->is_stuck;
    find_paths(given, counts, reaches);
    graph_find_cycles(&given->built, only_stuck);
    for (int a = 0; a < given->count; a++) {
        const vertex *each = given->vertices[a];
        if (each->is_on_cycle != reaches[a][a] || (each->component != NULL) != counts[a])
            return false;
        for (int b = 0; b < a && counts[a]; b++) {
            bool is_together = each->component == given->vertices[b]->component;
            if (is_together != (reaches[a][b] && reaches[b][a]))
                return false;
        }
    }
    return true;
}

TEST(random_graphs_get_the_answers_of_a_naive_search)
{
    for (unsigned seed = 0; seed < 1000; seed++) {
        sample given;
        make_sample(&given, seed);
        for (int question = 0; question < 4; question++) { /* one graph answers several */
            if (!stuck_is_right(&given, question & 1 ? FREE : 0, question & 2 ? DEAD : 0) ||
                !cycles_are_right(&given, true) || !cycles_are_right(&given, false))
                ck_abort_msg("seed %u, question %d", seed, question);
        }
        graph_destroy(&given.built);
    }
}

TEST(a_very_long_circle_needs_no_deep_stack_and_linear_time)
{
    enum { LENGTH = 300000 };
    static char subjects[LENGTH];
    graph circle = {0};
    for (int i = 1; i < LENGTH; i++) {
        vertex *from = graph_vertex(&circle, &subjects[i - 1], 0);
        graph_link(&circle, from, graph_vertex(&circle, &subjects[i], 0));
    }
    ck_assert(circle.count == LENGTH && !graph_find_stuck(&circle, 0, 0));
    graph_link(&circle, circle.last, circle.first);
    ck_assert(graph_find_stuck(&circle, 0, 0) && !circle.is_incomplete);
    graph_find_cycles(&circle, true);
    ck_assert(circle.last->is_on_cycle && circle.last->component == circle.first->component);
    graph_destroy(&circle);
}

TEST(a_link_to_a_vertex_that_could_not_be_made_marks_the_graph)
{
    graph partial = {0};
    graph_link(&partial, graph_vertex(&partial, &partial, 0), NULL);
    ck_assert(partial.is_incomplete && !partial.first->out);
    graph_destroy(&partial);
}
