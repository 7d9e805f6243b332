#include "flow/uses.h"

enum { MOST_USES = 32, MOST_EFFECTS = 64, MOST_HELD = 64, DEEPEST_HOLDER = 4, RECENT_HOLDERS = 8 };

/* ---- Uses ---- */

static bool says_the_same(const pointer_use *a, const pointer_use *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == USE_KEEP)
        return g_strcmp0(a->holder, b->holder) == 0 && g_strcmp0(a->member, b->member) == 0;
    if (a->kind == USE_FREE || a->kind == USE_GROW) /* @trust may answer for one of two */
        return g_strcmp0(a->by, b->by) == 0;
    return a->kind != USE_REACH ||
           (a->is_bulk == b->is_bulk && !a->type == !b->type && a->is_trailing == b->is_trailing &&
            a->is_filled == b->is_filled && a->end.flags == b->end.flags &&
            a->stride == b->stride &&
            (a->end.high ? amount_equals(a->end.high, b->end.high) : !b->end.high));
}

static void add_use(reading *in, object *target, pointer_use use)
{
    if (!target->uses)
        target->uses = arena_list(in->memory.arena);
    guint alike = 0;
    FOR_EACH (pointer_use, earlier, target->uses) {
        if (says_the_same(earlier, &use)) {
            earlier->is_conditional &= use.is_conditional;
            return;
        }
        alike += earlier->kind == use.kind;
    }
    if (alike < MOST_USES) {
        pointer_use *added = ARENA_NEW(in->memory.arena, pointer_use);
        *added = use;
        g_ptr_array_add(target->uses, added);
    } else if (use.kind != USE_UNKNOWN) {
        add_use(in, target, (pointer_use){USE_UNKNOWN, .where = use.where});
    }
}

static void note_step(reading *in, value pointer, const pointer_use *use)
{
    const c_variable *variable = pointer.target->variable;
    bool is_threads = variable && variable->is_thread_local;
    /* The callee's graph knows which locks it holds then. */
    if (use->is_inherited && pointer.target->kind != OBJECT_LOCAL && !is_threads)
        return;
    if (use->kind == USE_WRITE || (use->kind == USE_CHANGE && is_threads))
        append_access(&in->graph, &in->memory, STEP_WRITE, pointer, use->where);
    else if (use->by && (use->kind == USE_REACH || use->kind == USE_STRING))
        append_access(&in->graph, &in->memory, STEP_READ, pointer, use->where);
}

void note_use(reading *in, value pointer, pointer_use use)
{
    if (pointer.kind != VALUE_POINTER || !is_reached(in))
        return;
    note_step(in, pointer, &use);
    if (pointer.target->kind != OBJECT_ARGUMENT)
        return;
    if (pointer.is_trailing && (use.kind == USE_STRING || (use.kind == USE_UNKNOWN && use.by)))
        add_use(in, pointer.target,
                (pointer_use){USE_REACH, use.where, use.by, .is_trailing = true});
    if (pointer.is_possible &&
        (use.kind == USE_FREE || use.kind == USE_REACH || use.kind == USE_GROW))
        use.kind = USE_UNKNOWN;
    use.is_conditional |= in->conditions > 0 || in->is_guarded;
    add_use(in, pointer.target, use);
}

void note_reach(reading *in, value pointer, range size, pointer_use use)
{
    use.kind = USE_REACH;
    if (!points_to(pointer, OBJECT_ARGUMENT))
        note_use(in, pointer, use);
    if (!points_to(pointer, OBJECT_ARGUMENT) || pointer.is_bounded)
        return;
    arena *owner = in->memory.arena;
    use.start = use.stride > 0 ? range_add(owner, pointer.number, use.start, 1) : pointer.number;
    use.end = range_add(owner, pointer.number, size, 1);
    use.stride = MAX(use.stride, pointer.stride);
    use.is_trailing |= pointer.is_trailing;
    if (use.end.flags & RANGE_VARIES) {
        use.is_bulk = true;
        use.end.flags |= in->is_index_tested && !(use.end.flags & RANGE_OPEN) ? RANGE_LOOSE : 0;
    }
    note_use(in, pointer, use);
}

void note_free(reading *in, value pointer, pointer_use use)
{
    if (points_to(pointer, OBJECT_RESULT))
        discard_object(&in->memory, pointer.target);
    use.start = pointer.is_bounded ? (range){0} : pointer.number;
    note_use(in, pointer, use);
}

void note_escape(reading *in, value content, pointer_use use, bool may_change)
{
    if (content.kind < VALUE_POINTER)
        return;
    object *target = content.target;
    target->is_passed_on = true;
    note_use(in, content, (pointer_use){USE_UNKNOWN, use.where, .by = use.by});
    if (may_change)
        note_use(in, content, (pointer_use){USE_CHANGE, use.where, .by = use.by});
    if (target->variable && target->variable->parameter >= 0 &&
        target->variable->type->kind == TYPE_RECORD) {
        in->summary->is_partial = true; /* its members may never have been looked at */
    } else if (target->variable && type_is_data_pointer(target->variable->type)) {
        value held = load(&in->memory, content, target->variable->type);
        if (points_to(held, OBJECT_ARGUMENT))
            note_escape(in, held, use, may_change);
    }
    if (may_change && points_to(content, OBJECT_LOCAL))
        discard_object(&in->memory, target);
}

void note_store(reading *in, value place, const c_type *type, value content, span where)
{
    if (!type_holds_pointer(type) && content.kind >= VALUE_POINTER)
        content = (value){0};
    bool is_variable = points_to(place, OBJECT_LOCAL) && place.target->variable &&
                       place.target->variable->type->kind == type->kind && *place.member == '\0';
    if (!is_variable && !points_to(content, OBJECT_LOCAL))
        note_escape(in, content, (pointer_use){.where = where},
                    content.kind == VALUE_POINTER && type->target && !type->target->is_const);
    /* Two tests may go together, as in `if (own) p = strdup(p); if (own) kept = p;`. */
    if (content.is_possible && in->conditions > 0 && !points_to(place, OBJECT_LOCAL))
        content = (value){0};
    cell *changed = store(&in->memory, place, type, content, where);
    if (changed && changed->owner->kind != OBJECT_LOCAL && content.kind >= VALUE_POINTER)
        g_ptr_array_add(in->holders, changed);
}

/* ---- What is left behind ---- */

typedef struct {
    reading *in;
    effect root;
    int held;
    bool has_found;
} search;

static void add_effect(reading *in, effect found)
{
    summary *all = in->summary;
    bool is_pointer = found.content.kind != VALUE_UNKNOWN;
    FOR_EACH (const effect, earlier, all->effects) {
        if (earlier->place == found.place && earlier->content.target == found.content.target &&
            g_strcmp0(earlier->content.member, found.content.member) == 0)
            return;
    }
    if (all->effects->len < (is_pointer ? 2 * MOST_EFFECTS : MOST_EFFECTS)) {
        effect *added = ARENA_NEW(in->memory.arena, effect);
        *added = found;
        g_ptr_array_add(all->effects, added);
    }
    const object *holder = found.place ? found.place->owner : NULL;
    if (is_pointer && holder && holder != found.content.target)
        add_use(in, found.content.target,
                (pointer_use){USE_KEEP, found.where,
                              .holder = holder->kind == OBJECT_ARGUMENT ? holder->name : NULL,
                              .member = found.content.kind == VALUE_RECORD ? found.content.member
                                                                           : NULL});
}

static bool is_freed(const memory_state *state, const object *target)
{
    return target->kind == OBJECT_RESULT && is_discarded(state, target);
}

/* Adds an effect for each of the caller's pointers that the value is, or holds. */
static void find_held(search *at, value content, int depth)
{
    const memory_state *state = &at->in->memory;
    object *target = content.target;
    if (content.kind < VALUE_POINTER || is_freed(state, target) || at->held++ > MOST_HELD)
        return;
    bool is_parameter = target->variable && target->variable->parameter >= 0;
    if (content.kind == VALUE_RECORD && is_parameter && !target->uses)
        g_ptr_array_add(at->in->memory.arguments, target);
    if (target->kind == OBJECT_ARGUMENT || (content.kind == VALUE_RECORD && is_parameter)) {
        effect found = at->root;
        found.content = content;
        found.content.is_held |= depth > 0;
        if (content.kind == VALUE_RECORD && target->cells) /* its pointers were replaced */
            return;
        add_effect(at->in, found);
        at->has_found = true;
        return;
    }
    /* Code that links a local into a list takes it out again, or is wrong without us too. */
    bool is_followed = target->kind == OBJECT_RESULT ||
                       (target->kind == OBJECT_LOCAL && content.kind == VALUE_RECORD);
    if (!is_followed || depth == DEEPEST_HOLDER || target->visit == at->in->visits)
        return;
    target->visit = at->in->visits;
    for (const cell *each = target->cells; each && at->held <= MOST_HELD; each = each->next) {
        at->held++;
        const binding *set = content_of_cell(state, each);
        if (!set || (content.kind == VALUE_RECORD && !is_within(each, content)))
            continue;
        bool is_changed_copy = set->content.kind == VALUE_RECORD && target->kind == OBJECT_LOCAL &&
                               has_several_contents(state, target);
        if (!is_changed_copy)
            find_held(at, set->content, depth + 1);
    }
}

/* What an unseen function returned is somebody's, unless this one goes on to do something with it.
 */
static bool outlasts_call(const object *owner)
{
    return owner->kind == OBJECT_RESULT ? !owner->is_allocated && !owner->is_passed_on
                                        : owner->kind != OBJECT_LOCAL;
}

static void note_left(cell *changed, void *context)
{
    reading *in = context;
    const binding *left = content_of_cell(&in->memory, changed);
    if (!left || !outlasts_call(changed->owner) || is_freed(&in->memory, changed->owner) ||
        !type_holds_pointer(changed->type))
        return;
    search at = {in, .root = {changed, .where = left->where}};
    in->visits++;
    if (left->content.target != changed->first.target || !changed->has_first)
        find_held(&at, left->content, 0);
    if (!at.has_found)
        add_effect(in, at.root);
}

void note_result(reading *in, value result, span where)
{
    note_escape(in, result, (pointer_use){.where = where}, false);
    in->visits++;
    if (points_to(result, OBJECT_RESULT))
        find_held(&(search){in, .root = {NULL, .where = where}}, result, 0);
}

void note_exit(reading *in)
{
    visit_changes(in->latest_exit, in->memory.now, note_left, in);
    in->latest_exit = in->memory.now;
    /* A cell that is as it was at the last exit may lead to something that is not. */
    for (guint i = in->holders->len - MIN(in->holders->len, RECENT_HOLDERS); i < in->holders->len;
         i++)
        note_left(in->holders->pdata[i], in);
}
