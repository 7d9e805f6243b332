#include "flow/flow.h"

#include "flow/walk.h"

enum { FIRST_BUDGET = 100000 };

struct flow {
    unit_reading read;
    GHashTable *uses; /* "function path" -> list of pointer_use, once a function is indexed */
    GPtrArray *none;
};

static void read_body(flow *all, const c_body *body)
{
    const char *name = body->function->name;
    if (g_hash_table_contains(all->read.summaries, name))
        return;
    g_hash_table_insert(all->read.summaries, (void *)name, NULL);
    FOR_EACH (const c_callee, callee, body->callees) {
        const c_body *inner = g_hash_table_lookup(all->read.unit->bodies, callee->name);
        if (inner)
            read_body(all, inner);
    }
    g_hash_table_insert(all->read.summaries, (void *)name, walk_body(&all->read, body));
}

const flow *read_flow(source_unit *unit)
{
    flow *all = ARENA_NEW(unit->scratch, flow);
    *all = (flow){{unit, arena_table(unit->scratch), FIRST_BUDGET, 0},
                  arena_table(unit->scratch),
                  arena_list(unit->scratch)};
    FOR_EACH (const c_body, body, unit->body_list)
        read_body(all, body);
    return all;
}

/* The code may say `parts[0].size` or `parts->size`, as a tag does. */
static char *key_of(const flow *all, const char *function, const char *path)
{
    char *key = arena_printf(all->read.unit->scratch, "%s %s", function, path), *to = key;
    for (const char *from = key; *from; from++) {
        if (*from != '-')
            *to++ = (char)(*from == '>' ? '.' : *from);
    }
    *to = '\0';
    return key;
}

const GPtrArray *flow_uses(const flow *all, const char *function, const char *path)
{
    const summary *read = g_hash_table_lookup(all->read.summaries, function);
    if (read && !g_hash_table_contains(all->uses, function)) {
        g_hash_table_insert(all->uses, (void *)function, all->none);
        FOR_EACH (const object, argument, read->arguments) {
            if (argument->uses)
                g_hash_table_insert(all->uses, key_of(all, function, argument->name),
                                    argument->uses);
        }
    }
    const GPtrArray *uses = g_hash_table_lookup(all->uses, key_of(all, function, path));
    return uses ? uses : all->none;
}

bool flow_is_partial(const flow *all, const char *function)
{
    const summary *read = g_hash_table_lookup(all->read.summaries, function);
    return !read || read->is_partial;
}

bool flow_frees(const flow *all, const char *function)
{
    const c_body *body = g_hash_table_lookup(all->read.unit->bodies, function);
    if (!body || body->parameters->len == 0) {
        const library_function *known =
            body ? NULL : find_library_function(function, CALLEE_STANDARD);
        return known && known->arguments && known->arguments[0] == 'f';
    }
    const GPtrArray *uses =
        flow_uses(all, function, ((const c_variable *)body->parameters->pdata[0])->name);
    FOR_EACH (const pointer_use, use, uses) {
        if (use->kind == USE_FREE && !use->is_conditional)
            return true;
    }
    return false;
}

/* ---- What uses show ---- */

const pointer_use *find_use(const GPtrArray *uses, use_kind kind)
{
    FOR_EACH (const pointer_use, use, uses) {
        if (use->kind == kind)
            return use;
    }
    return NULL;
}

bool has_use(const GPtrArray *uses, use_kind kind)
{
    return find_use(uses, kind) != NULL;
}

bool starts_before(const pointer_use *use)
{
    return amount_is_constant(use->start.low) && use->start.low->constant < 0 &&
           !(use->start.flags & RANGE_VARIES);
}

static bool stays_in_string(const pointer_use *use)
{
    const amount *end = use->end.high;
    if (use->kind != USE_REACH || starts_before(use))
        return use->kind == USE_STRING || use->kind == USE_MEASURE || use->kind == USE_PREFIX;
    if (amount_has_length(end))
        return end->count == 1;
    return use->is_bulk ? amount_is_constant(end) && (use->end.flags & RANGE_OPEN)
                        : !amount_is_symbolic(end);
}

bool is_only_string(const GPtrArray *uses)
{
    FOR_EACH (const pointer_use, use, uses) {
        if (!stays_in_string(use))
            return false;
    }
    return has_use(uses, USE_STRING) || has_use(uses, USE_PREFIX);
}

bool is_only_prefix(const GPtrArray *uses)
{
    bool has_prefix = false;
    FOR_EACH (const pointer_use, use, uses) {
        if (use->kind != USE_PREFIX && use->kind != USE_REACH && use->kind != USE_MEASURE)
            return false;
        has_prefix |= use->kind == USE_PREFIX || (use->by && (use->end.flags & RANGE_MAY_STOP));
    }
    return has_prefix;
}

/* A string's bytes after its terminator are not copied. To show that they are read, the code must
 * take a size from elsewhere, and never look for the string's end. */
bool passes_terminator(const GPtrArray *uses, const pointer_use *use, bool is_said_to_be_string)
{
    const amount *end = use->end.high;
    if (!end || (use->end.flags & (RANGE_LOOSE | RANGE_MAY_STOP)) || amount_has_length(end) ||
        has_use(uses, USE_MEASURE))
        return false;
    if (use->is_filled) /* as a buffer of that size */
        return !amount_is(end, 1);
    bool is_read_as_string = has_use(uses, USE_STRING);
    if (is_read_as_string && (is_said_to_be_string || (use->end.flags & RANGE_OPEN)))
        return false;
    if (amount_is_symbolic(end))
        return use->is_bulk || (end->constant == 0 && !is_read_as_string);
    const amount *start = use->start.low;
    bool is_wide =
        use->is_bulk || (amount_is_constant(start) && end->constant - start->constant > 1);
    return is_wide && end->constant > 1 && !is_read_as_string && !(use->end.flags & RANGE_OPEN);
}
