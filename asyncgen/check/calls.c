/* Finds where each call leads: to a body in some source, or to an executor. */
#include "check/check.h"

#include "flow/graph.h"

static void add_entries(const program *whole, GHashTable *queued,
                        const annotated_function *function, const annotated_function *defined)
{
    g_hash_table_insert(queued, (void *)function->async_name, (void *)defined);
    g_hash_table_insert(queued, (void *)function_with_name(whole->memory, function),
                        (void *)defined);
}

/** What the names of one source, or the public names of all, stand for. */
typedef struct {
    GHashTable *bodies; /* c_graph; NULL if several sources define it */
    GHashTable *queued; /* annotated_function, by its generated names */
} namespace;

static namespace find_public_names(const program *whole)
{
    namespace names = {arena_table(whole->memory), arena_table(whole->memory)};
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (c_graph, graph, unit->graphs) {
            const char *name = graph->function->name;
            if (!(graph->function->traits & (TRAIT_STATIC | TRAIT_WEAK)))
                g_hash_table_insert(names.bodies, (void *)name,
                                    g_hash_table_contains(names.bodies, name) ? NULL : graph);
        }
        FOR_EACH (const annotated_function, function, unit->functions) {
            if (function->is_defined && function_is_exported(function))
                add_entries(whole, names.queued, function, function);
        }
    }
    return names;
}

static void link_call(const program *whole, const source_unit *unit, c_call *call, namespace own,
                      namespace public)
{
    bool is_defined_here = g_hash_table_contains(unit->definitions, call->name);
    const annotated_function *function = program_find_function(whole, unit, call->name);
    if (function)
        call->queued = program_direct_target(whole, unit, call->name) ? NULL : function;
    else if (!is_defined_here && !(call->queued = g_hash_table_lookup(public.queued, call->name)))
        call->queued = g_hash_table_lookup(own.queued, call->name);
    if (!call->queued)
        call->body = g_hash_table_lookup(is_defined_here ? own.bodies : public.bodies, call->name);
    if (call->body)
        call->body->is_called = true;
}

static void link_unit(const program *whole, const source_unit *unit, namespace public)
{
    namespace own = {arena_table(whole->memory), arena_table(whole->memory)};
    FOR_EACH (c_graph, graph, unit->graphs)
        g_hash_table_insert(own.bodies, (void *)graph->function->name, graph);
    FOR_EACH (annotated_function, function, unit->functions) {
        const char *name = function->code->name;
        const annotated_function *defined = program_find_function(whole, unit, name);
        add_entries(whole, own.queued, function, defined);
        g_hash_table_insert(own.queued, (void *)proxy_call_name(whole->memory, name),
                            (void *)defined);
        function->graph = g_hash_table_lookup(own.bodies, name);
    }
    FOR_EACH (annotated_function, loop, unit->loops)
        loop->graph = g_hash_table_lookup(own.bodies, loop->code->name);
    FOR_EACH (const c_graph, graph, unit->graphs) {
        FOR_EACH (c_step, step, graph->steps) {
            if (step->kind == STEP_CALL && step->call.origin <= CALLEE_SYSTEM)
                link_call(whole, unit, &step->call, own, public);
        }
    }
}

void link_calls(const program *whole)
{
    namespace public = find_public_names(whole);
    FOR_EACH (const source_unit, unit, whole->units)
        link_unit(whole, unit, public);
}
