/* A group that is left open leaks, and its members may go on using the function's locals. This
 * checks each that stays in one local variable, which is only passed to functions. */
#include "check/rules.h"

#include "base/words.h"
#include "flow/graph.h"

typedef struct {
    source_unit *unit;
    const c_variable *variable;
    GHashTable *endings; /* the offsets of the calls that may end the group */
    GHashTable *visited; /* the parameters of the helpers that it has been followed into */
    bool escapes;
} group_use;

static bool is_variable(const c_node *node, const c_variable *variable)
{
    return node && node->kind == CODE_VARIABLE && node->variable == variable;
}

static const char *callee_name(const c_node *node)
{
    bool is_named = node && node->kind == CODE_CALL && node->parts[0]->kind == CODE_FUNCTION;
    return is_named ? node->parts[0]->callee->name : "";
}

/* Returns the variable that the node gives a new group, and sets `*call`; or returns NULL. */
static const c_variable *find_beginning(const c_node *node, const c_node **call)
{
    bool is_assignment =
        is_operation(node, CODE_ASSIGN, "") && node->parts[0]->kind == CODE_VARIABLE;
    *call = node->kind == CODE_DECLARE ? part_of(node, 0) : is_assignment ? node->parts[1] : NULL;
    if (!g_str_equal(callee_name(*call), "async_group_begin"))
        return NULL;
    return is_assignment ? node->parts[0]->variable : node->variable;
}

/* ---- What is done with the variable ---- */

static void find_uses(group_use *use, const c_node *node);

/* A function that is not seen may end it. */
static bool may_end(const group_use *use, const c_node *call, guint position)
{
    const char *name = callee_name(call);
    if (IS_ONE_OF(name, "async_group_add", "async_group_cancel") ||
        g_str_has_suffix(name, "_async") || g_str_has_suffix(name, "_async_with") ||
        g_str_has_prefix(name, "ASYNC_PROXY("))
        return false;
    const c_body *body = g_hash_table_lookup(use->unit->bodies, name);
    if (!body || body->is_partial || position >= body->parameters->len)
        return true;
    const c_variable *parameter = body->parameters->pdata[position];
    void *known;
    if (g_hash_table_lookup_extended(use->visited, parameter, NULL, &known))
        return known;
    g_hash_table_insert(use->visited, (void *)parameter, NULL);
    g_autoptr(GHashTable) endings = g_hash_table_new(NULL, NULL);
    group_use inner = {use->unit, parameter, endings, use->visited, false};
    find_uses(&inner, body->code);
    bool ends = inner.escapes || g_hash_table_size(endings) > 0;
    g_hash_table_insert(use->visited, (void *)parameter, GINT_TO_POINTER(ends));
    return ends;
}

static void find_uses(group_use *use, const c_node *node)
{
    const c_node *begun;
    bool is_begun_here = find_beginning(node, &begun) == use->variable;
    use->escapes |= is_variable(node, use->variable);
    for (guint i = is_begun_here && node->kind == CODE_ASSIGN; i < node->count; i++) {
        const c_node *part = node->parts[i];
        if (node->kind == CODE_CALL && i > 0 && is_variable(part, use->variable)) {
            if (may_end(use, node, i - 1))
                g_hash_table_add(use->endings, GSIZE_TO_POINTER(node->where.offset));
        } else if (part) {
            find_uses(use, part);
        }
    }
}

/* ---- The ways on from its beginning ---- */

static bool is_ending(const group_use *use, const c_step *step)
{
    return step->kind == STEP_CALL &&
           g_hash_table_contains(use->endings, GSIZE_TO_POINTER(step->where.offset));
}

/* Returns the step at which a way leaves the function, or begins the group again; or NULL. */
static const c_step *find_leak(const group_use *use, const c_graph *graph, const c_step *beginning)
{
    const c_step *way_out = graph->steps->pdata[graph->steps->len - 1];
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (void *)beginning);
    FOR_EACH (const c_step, step, reached) {
        for (const edge *way = step->edges; way; way = way->next) {
            if (way->to == way_out || way->to == beginning)
                return way->to == way_out ? step : beginning;
            if (!is_ending(use, way->to) && g_hash_table_add(seen, (void *)way->to))
                g_ptr_array_add(reached, (void *)way->to);
        }
    }
    return NULL;
}

static void report_leak(source_unit *unit, const char *name, const c_step *beginning,
                        const c_step *leak)
{
    if (leak == beginning)
        report_error(unit->log, leak->where,
                     "the group '%s' may be begun again before it has ended", name);
    else if (leak->where.file)
        report_error(unit->log, leak->where, "this leaves the group '%s' open", name);
    else
        report_error(unit->log, beginning->where, "the function may end with the group '%s' open",
                     name);
    report_note(unit->log, beginning->where,
                "call async_group_end(%s) on every way; to stop its members, cancel it first",
                name);
    offer_trust(unit->log, beginning->where, name);
}

static void check_group(source_unit *unit, const c_graph *graph, const c_node *body,
                        const c_node *beginning)
{
    const c_node *call;
    const c_variable *variable = find_beginning(beginning, &call);
    if (variable->is_static || variable->has_cleanup || is_trusted(graph->trusted, variable->name))
        return;
    g_autoptr(GHashTable) endings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    group_use use = {unit, variable, endings, visited, false};
    find_uses(&use, body);
    FOR_EACH (const c_step, step, graph->steps) {
        bool is_beginning = step->kind == STEP_CALL && step->where.offset == call->where.offset &&
                            g_str_equal(step->call.name, "async_group_begin");
        const c_step *leak = is_beginning && !use.escapes ? find_leak(&use, graph, step) : NULL;
        if (leak)
            report_leak(unit, variable->name, step, leak);
    }
}

/* One that is begun within a branch, into a variable from outside it, may be ended under the same
 * test later. `has_branched` says whether this node is in any. */
static void find_groups(source_unit *unit, const c_graph *graph, const c_node *body,
                        const c_node *node, bool has_branched)
{
    if (find_beginning(node, &(const c_node *){NULL}) &&
        (node->kind == CODE_DECLARE || !has_branched))
        check_group(unit, graph, body, node);
    for (guint i = 0; i < node->count; i++) {
        if (node->parts[i])
            find_groups(unit, graph, body, node->parts[i],
                        has_branched || node->kind == CODE_IF || node->kind == CODE_SWITCH);
    }
}

void check_groups(source_unit *unit)
{
    if (unit_name_use(unit, "async_group_begin") == NAME_FREE)
        return;
    FOR_EACH (const c_graph, graph, unit->graphs) {
        const c_body *body = g_hash_table_lookup(unit->bodies, graph->function->name);
        if (!graph->is_partial)
            find_groups(unit, graph, body->code, body->code, false);
    }
}
