/* An annotation makes a body run beside itself and its caller, on a thread that is not the
 * caller's. This warns of what was right only as long as it did not. */
#include "check/check.h"

#include "base/words.h"
#include "check/hazards.h"

#include <string.h>

enum { MOST_WARNINGS = 8, MOST_PATH_NOTES = 6 };

typedef struct {
    const program *whole;
    GHashTable *hazards;
    GHashTable *set_by_callers; /* the names of threads' state that unannotated code sets */
    GHashTable *set_by_hooks;   /* and of that which may be set on a pool's threads too */
} thread_check;

/* ---- Messages ---- */

static const char *spell(const thread_check *check, const hazard *found)
{
    const c_place *place = found->place;
    if (!place || !(place->is_indirect || found->kind == HAZARD_PARAMETER_WRITE) ||
        place->kind == PLACE_THREAD)
        return arena_printf(check->whole->memory, "'%s'", found->name);
    return arena_printf(check->whole->memory, "what '%s' points to", found->name);
}

/* Follows the calls down to where it happens. Returns the last name on the way that the annotated
 * function's source knows, since its @trust must name that. */
static const char *note_path(diagnostics *log, const hazard *found)
{
    const source_unit *unit = found->graph->unit;
    const char *answer = found->kind == HAZARD_UNREAD ? found->graph->function->name : found->name;
    bool has_left_unit = false;
    for (int depth = 0; found->inner; depth++) {
        const hazard *inner = found->inner;
        const char *callee = inner->graph->function->name;
        if (!has_left_unit && inner->graph->unit != unit && inner->kind != HAZARD_PARAMETER_WRITE) {
            has_left_unit = true;
            answer = callee;
        }
        if (!inner->inner)
            report_note(log, inner->where, "that happens here, in '%s'", callee);
        else if (depth < MOST_PATH_NOTES)
            report_note(log, inner->where, "by way of this call in '%s'", callee);
        found = inner;
    }
    return answer;
}

static void warn(const thread_check *check, const hazard *found, bool is_loop)
{
    diagnostics *log = check->whole->log;
    const char *name = found->graph->function->name, *advice = found->advice;
    switch (found->kind) {
    case HAZARD_WRITE:
    case HAZARD_PARAMETER_WRITE:
        report_warning(log, found->where,
                       "'%s' writes %s with %s held, and can run on two threads at once", name,
                       spell(check, found), found->is_read_locked ? "only a read lock" : "no lock");
        advice =
            is_loop ? "let the index or async_parallel_slot() pick the element; return a value "
                      "and add 'reduce'; or use a lock or _Atomic"
                    : "make what one call needs a local or _Thread_local; for what calls share, "
                      "hold a lock, use _Atomic, return it as a result, or add @limit(running = 1)";
        break;
    case HAZARD_HIDDEN_STATE:
        report_warning(
            log, found->where,
            "'%s' calls %s(), which has hidden state, and can run on two threads at once", name,
            found->name);
        break;
    case HAZARD_PROCESS_STATE:
    case HAZARD_OWN_THREAD:
        report_warning(log, found->where, "'%s' calls %s(), which %s", name, found->name,
                       found->kind == HAZARD_OWN_THREAD ? "acts on the pool's thread"
                                                        : "affects every thread of the process");
        break;
    case HAZARD_CALLERS_LOCK:
        report_warning(log, found->where,
                       "'%s' releases a lock that only its caller's thread holds", name);
        break;
    case HAZARD_READ_ERRNO:
        report_warning(log, found->where,
                       "'%s' reads errno before anything has set it, and will not see its caller's",
                       name);
        advice = "pass the number as an argument";
        break;
    case HAZARD_NEEDS_STATE:
        report_warning(log, found->where, "'%s' relies on %s, which only its caller's thread sets",
                       name, spell(check, found));
        advice =
            "pass the value as an argument; in place of a longjmp(), call async_fail() and return";
        break;
    default:
        report_warning(log, found->where, "'%s' was not checked: libclang cannot parse all of '%s'",
                       name, found->name);
        advice = arena_printf(check->whole->memory,
                              "it says \"%s\"; asyncgen with a newer libclang may know this code",
                              advice);
    }
    const char *answer = note_path(log, found);
    report_note(log, found->where, "%s", advice);
    offer_trust(log, found->where, answer);
}

/* ---- Bodies ---- */

/* State that is reached through a pointer may be any other that is. */
static bool is_callers_state(const thread_check *check, const GPtrArray *hazards,
                             const hazard *needed)
{
    FOR_EACH (const hazard, other, hazards) {
        if (other->kind == HAZARD_SETS_STATE && !g_str_equal(other->name, "errno") &&
            (other->place->is_indirect || needed->place->is_indirect ||
             g_str_equal(other->name, needed->name)))
            return false;
    }
    return needed->place->is_jump || (g_hash_table_contains(check->set_by_callers, needed->name) &&
                                      !g_hash_table_contains(check->set_by_hooks, needed->name));
}

static void check_body(const thread_check *check, const annotated_function *function,
                       const declared_executor *executor)
{
    bool runs_alone = function->numbers.running == 1 || (executor && executor->has_one_thread);
    const GPtrArray *hazards = find_hazards(check->hazards, check->whole->memory, function->graph);
    int warnings = 0;
    FOR_EACH (const hazard, found, hazards) {
        bool is_for_callers = (found->kind == HAZARD_PARAMETER_WRITE && !function->loop) ||
                              found->kind == HAZARD_PICKED_WRITE ||
                              found->kind == HAZARD_SETS_STATE;
        bool is_harmless =
            (found->kind <= HAZARD_HIDDEN_STATE && runs_alone) ||
            (found->kind == HAZARD_NEEDS_STATE && !is_callers_state(check, hazards, found));
        if (!is_for_callers && !is_harmless && warnings++ < MOST_WARNINGS)
            warn(check, found, function->loop);
    }
}

static void check_function(const thread_check *check, const annotated_function *function)
{
    diagnostics *log = check->whole->log;
    const char *name = function->code->name;
    const declared_executor *executor = program_find_executor(check->whole, function->executor);
    if (executor && executor->is_loop && !executor->is_primary && !function->executor &&
        !is_trusted(function->trusted, NULL)) {
        report_warning(
            log, function->where,
            "'%s' will run on the thread of the loop \"%s\", which is the default executor", name,
            executor->name);
        report_note(log, executor->where,
                    "declare a primary pool to keep it off the loop; or write @async(\"%s\")",
                    executor->name);
        offer_trust(log, function->where, name);
    }
    if (function->graph && !(executor && executor->is_inline))
        check_body(check, function, executor);
}

/* ---- Callers ---- */

static const annotated_function *find_awaited(const program *whole, const source_unit *unit,
                                              const char *name)
{
    const char *suffix = g_strrstr(name, "_await");
    if (!suffix || !IS_ONE_OF(suffix, "_await", "_await_for"))
        return NULL;
    g_autofree char *owner = g_strndup(name, (size_t)(suffix - name));
    return program_find_function(whole, unit, owner);
}

static void check_errno_after_await(const program *whole, const c_graph *graph)
{
    const annotated_function *awaited = NULL;
    FOR_EACH (const c_step, step, graph->steps) {
        if (sets_errno(step))
            awaited =
                step->kind == STEP_CALL ? find_awaited(whole, graph->unit, step->call.name) : NULL;
        if (!awaited || !is_errno(step, STEP_READ) || is_trusted(graph->trusted, "errno"))
            continue;
        report_warning(whole->log, step->where,
                       "this errno is not the one that '%s' has set: that is another thread's",
                       awaited->code->name);
        report_note(whole->log, step->where,
                    "have the body return the number, or pass it to async_fail()");
        offer_trust(whole->log, step->where, "errno");
        awaited = NULL;
    }
}

/* A static function that nothing calls by name may be a thread's hook, or a decorator's. */
static void note_state_set(const thread_check *check, const c_graph *graph)
{
    if (g_hash_table_contains(graph->unit->functions_by_name, graph->function->name) ||
        unit_find_loop(graph->unit, graph->function->name))
        return;
    bool may_be_hook = (graph->function->traits & TRAIT_STATIC) && !graph->is_called;
    FOR_EACH (const c_step, step, graph->steps) {
        if (step->kind == STEP_WRITE && step->place.kind == PLACE_THREAD)
            g_hash_table_add(may_be_hook ? check->set_by_hooks : check->set_by_callers,
                             (void *)step->place.name);
    }
}

void check_threads(const program *whole)
{
    thread_check check = {whole, hazards_new(whole->memory), arena_table(whole->memory),
                          arena_table(whole->memory)};
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const c_graph, graph, unit->graphs) {
            note_state_set(&check, graph);
            check_errno_after_await(whole, graph);
        }
    }
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const annotated_function, function, unit->functions) {
            if (function->is_defined)
                check_function(&check, function);
        }
        FOR_EACH (const annotated_function, loop, unit->loops) {
            if (loop->graph)
                check_body(
                    &check, loop,
                    program_find_executor(whole, loop->executor ? loop->executor : "parallel"));
        }
    }
}
