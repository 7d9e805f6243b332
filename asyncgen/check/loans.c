/* What a caller gives a queued call must last until that has ended. */
#include "check/check.h"

#include "flow/graph.h"

#include <string.h>

/* Past so many steps, a search takes it that something waits. */
enum { LONGEST_SEARCH = 2000 };

typedef struct {
    const program *whole;
    GHashTable *listeners; /* event -> list of annotated_function */
    const c_graph *graph;
    const c_step *step;
} loan_check;

/* ---- What follows a call ---- */

static bool may_wait(const c_step *step)
{
    if (step->kind != STEP_CALL)
        return step->kind == STEP_WAIT;
    c_graph *body = step->call.body;
    if (!body)
        return step->call.may_wait && !step->call.queued;
    if (body->waiting == WAITING_UNKNOWN) {
        body->waiting = MAY_WAIT; /* which a recursive call finds */
        bool waits = body->is_partial;
        FOR_EACH (const c_step, inner, body->steps)
            waits = waits || may_wait(inner);
        body->waiting = waits ? MAY_WAIT : NEVER_WAITS;
    }
    return body->waiting == MAY_WAIT;
}

static bool overlaps(const c_place *lent, const c_place *used)
{
    size_t shorter = MIN(strlen(lent->member), strlen(used->member));
    const char *rest = lent->member[shorter] ? lent->member + shorter : used->member + shorter;
    bool is_same_element = lent->slot == used->slot && lent->slot % 2 == 0;
    return used->kind == PLACE_LOCAL && used->scope == lent->scope && lent->name &&
           g_strcmp0(used->name, lent->name) == 0 &&
           strncmp(lent->member, used->member, shorter) == 0 && strchr(".-", *rest) &&
           (lent->is_array || is_same_element);
}

/** What the ways from a call lead to, each up to its first wait. */
typedef struct {
    bool waits, ends;
    const c_step *read, *write; /* the first of what is lent */
} sequel;

static void note_access(sequel *found, const c_step *step, const c_place *lent)
{
    const c_step **first = step->kind == STEP_READ ? &found->read : &found->write;
    if (step->kind >= STEP_READ && !*first && overlaps(lent, &step->place))
        *first = step;
}

static sequel follow(const loan_check *check, const c_place *lent)
{
    scope life = lent->scope ? *lent->scope : (scope){0, check->graph->steps->len - 1};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (void *)check->step);
    sequel found = {0};
    FOR_EACH (const c_step, step, reached) {
        for (const edge *way = step->edges; way; way = way->next) {
            const c_step *next = way->to;
            if (next->index < life.first || next->index >= life.end)
                found.ends = true;
            else if (may_wait(next) || reached->len > LONGEST_SEARCH)
                found.waits = true;
            else if (g_hash_table_add(seen, (void *)next))
                g_ptr_array_add(reached, (void *)next);
        }
        note_access(&found, step, lent);
    }
    return found;
}

/* ---- Loans ---- */

/* Returns whether it is a call of f_async_with, whose first argument is not the function's. */
static bool has_options(const c_call *call, const annotated_function *queued)
{
    return g_str_has_prefix(call->name, queued->async_name) &&
           g_str_equal(call->name + strlen(queued->async_name), "_with");
}

static bool runs_at_once(const loan_check *check, const annotated_function *function)
{
    const declared_executor *executor = program_find_executor(check->whole, function->executor);
    return executor && executor->is_inline;
}

static bool covers(const ownership_tag *tag, const loan *lent)
{
    size_t length = strlen(tag->member);
    return tag->kind != TAG_COPY && tag->parameter == lent->position &&
           strncmp(tag->member, lent->member, length) == 0 &&
           (lent->member[length] == '\0' ||
            (lent->member[length] == '.' && tag->kind == TAG_SHARE));
}

static const ownership_tag *find_tag(const annotated_function *function, const loan *lent)
{
    FOR_EACH (const ownership_tag, tag, function->tags) {
        if (covers(tag, lent))
            return tag;
    }
    return NULL;
}

/* Returns what was lent as words, or NULL if the code does not show how long it lasts. */
static const char *describe(const loan_check *check, const c_place *lent)
{
    arena *memory = check->whole->memory;
    if (lent->is_indirect)
        return NULL;
    if (lent->kind != PLACE_ARGUMENT)
        return !lent->name
                   ? "this literal"
                   : arena_printf(memory, "the %s '%s'",
                                  lent->kind == PLACE_LOCAL ? "local" : "static", lent->name);
    const annotated_function *caller =
        g_hash_table_lookup(check->graph->unit->functions_by_name, check->graph->function->name);
    const crossing *way = caller ? find_crossing(caller, lent->name) : NULL;
    return way && crossing_is_copy(way) ? arena_printf(memory, "the copy of '%s'", way->path)
                                        : NULL;
}

/* Returns whether it has reported the loan. */
static bool check_lifetime(const loan_check *check, const loan *lent, const char *what,
                           const annotated_function *function, span tag)
{
    diagnostics *log = check->whole->log;
    const char *name = function->code->name;
    sequel after = follow(check, &lent->place);
    if (after.ends && !after.waits) {
        report_error(log, lent->where,
                     "%s may be gone before '%s' runs: nothing waits for the call", what, name);
        report_note(log, tag,
                    "it is not copied; wait for '%s', or pass something that outlives the call",
                    function->async_name);
        return true;
    }
    const c_call *call = &check->step->call;
    bool gives_future = call->returns_future || g_str_has_prefix(call->name, function->async_name);
    bool is_only_read = lent->position < 64 && (function->only_read >> lent->position & 1);
    const c_step *used = after.write || is_only_read ? after.write : after.read;
    if (!used || gives_future)
        return false;
    report_warning(log, used->where, "this %s %s, which '%s' may still be using",
                   used == after.write ? "writes" : "reads", what, name);
    report_note(log, lent->where, "this call is queued; to wait for it, use '%s' and its future",
                function->async_name);
    return true;
}

static void check_loan(const loan_check *check, const loan *lent,
                       const annotated_function *function)
{
    const ownership_tag *tag = find_tag(function, lent);
    const char *what = describe(check, &lent->place), *name = function->code->name;
    bool is_shared_type = !tag && *lent->member == '\0' && lent->position < 64 &&
                          (function->shared_by_type >> lent->position & 1);
    if (!what || (!tag && !is_shared_type))
        return;
    const c_parameter *parameter = function->code->parameters->pdata[lent->position];
    if (is_trusted(function->trusted, parameter->name) || is_trusted(check->graph->trusted, name) ||
        is_trusted(check->graph->trusted, lent->place.name))
        return;
    diagnostics *log = check->whole->log;
    span where = tag ? tag->where : function->code->where;
    bool is_lasting = lent->place.kind >= PLACE_STATIC;
    if (tag && tag->kind == TAG_MOVE && tag->frees) {
        report_error(log, lent->where, "'%s' will free %s, which was not allocated for it", name,
                     what);
        report_note(log, where, "it is moved here; pass it memory of its own");
    } else if (is_lasting || runs_at_once(check, function) ||
               !check_lifetime(check, lent, what, function, where)) {
        return;
    }
    offer_trust(log, check->graph->function->where, lent->place.name ? lent->place.name : name);
}

/* ---- Calls ---- */

static void check_future(const loan_check *check)
{
    const source_unit *unit = check->graph->unit;
    const c_call *call = &check->step->call;
    const annotated_function *queued = call->queued;
    bool is_async_name =
        queued ? g_str_equal(call->name, queued->async_name) || has_options(call, queued)
               : unit->includes_generated &&
                     (g_str_has_suffix(call->name, "_async") ||
                      g_str_has_suffix(call->name, "_async_with")) &&
                     unit_name_use(unit, call->name) == NAME_FREE;
    bool is_ours =
        queued || program_find_function(check->whole, unit, call->name) ||
        (g_str_has_prefix(call->name, "async_") && !g_str_equal(call->name, "async_retain"));
    if ((!is_async_name && !(call->returns_future && is_ours)) ||
        is_trusted(check->graph->trusted, NULL))
        return;
    diagnostics *log = check->whole->log;
    span where = check->step->where;
    report_warning(log, where,
                   "the future of '%s' is thrown away, so it leaks, and hides a failure",
                   call->name);
    report_note(log, where, "if nothing needs the outcome, write async_release(%s(...))",
                call->name);
    offer_trust(log, where, check->graph->function->name);
}

static void check_call(const loan_check *check)
{
    const c_call *call = &check->step->call;
    const GPtrArray *listeners = g_hash_table_lookup(check->listeners, call->name);
    for (const loan *lent = call->loans; lent && !check->graph->is_partial; lent = lent->next) {
        loan argument = *lent;
        if (call->queued && (!has_options(call, call->queued) || argument.position-- > 0))
            check_loan(check, &argument, call->queued);
        for (guint i = 0; listeners && i < listeners->len; i++)
            check_loan(check, lent, listeners->pdata[i]);
    }
    if (call->is_discarded)
        check_future(check);
}

static GHashTable *find_listeners(const program *whole)
{
    GHashTable *listeners = arena_table(whole->memory);
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const event_listener, listener, unit->listeners) {
            annotated_function *function =
                g_hash_table_lookup(unit->functions_by_name, listener->code->name);
            if (function && !g_hash_table_contains(listeners, listener->event))
                g_hash_table_insert(listeners, (void *)listener->event, arena_list(whole->memory));
            if (function)
                g_ptr_array_add(g_hash_table_lookup(listeners, listener->event), function);
        }
    }
    return listeners;
}

void check_loans(const program *whole)
{
    GHashTable *listeners = find_listeners(whole);
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const c_graph, graph, unit->graphs) {
            FOR_EACH (const c_step, step, graph->steps) {
                if (step->kind == STEP_CALL && step->call.origin != CALLEE_POINTER)
                    check_call(&(loan_check){whole, listeners, graph, step});
            }
        }
    }
}
