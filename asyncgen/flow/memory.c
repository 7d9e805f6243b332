#include "flow/memory.h"

#include <string.h>

/* Paths through a linked list have no end, and no tag goes this far. */
enum { DEEPEST_POINTER = 6, LONGEST_MEMBER = 200, MOST_COPIES = 8, MOST_CLEARED = 64 };

/* Thousands of labels may each join thousands of cells, so stores pay for joins. */
enum { FIRST_JOINS = 20000, JOINS_PER_STORE = 16 };

/** A binary tree, in which the bits of a cell's number lead to its node. */
struct snapshot {
    const binding *binding;
    const snapshot *below[2];
};

static const c_type any_target = {.kind = TYPE_VOID};
const c_type any_pointer = {.kind = TYPE_POINTER, .target = &any_target};

static guint hash_cell(const void *key)
{
    const cell *place = key;
    return g_direct_hash(place->owner) * 31 + g_str_hash(place->member) + place->slot;
}

static gboolean equal_cells(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    return a->owner == b->owner && a->slot == b->slot && g_str_equal(a->member, b->member);
}

void memory_begin(memory_state *state, arena *owner)
{
    *state = (memory_state){owner,
                            .cells = g_hash_table_new(hash_cell, equal_cells),
                            .variables = g_hash_table_new(NULL, NULL),
                            .join_budget = FIRST_JOINS,
                            .arguments = arena_list(owner),
                            .zero = amount_of(owner, 0)};
}

void memory_end(memory_state *state)
{
    g_hash_table_unref(state->cells);
    g_hash_table_unref(state->variables);
}

/* ---- Snapshots ---- */

static const binding *find_binding(const snapshot *node, guint number)
{
    for (; node && number > 1; number >>= 1)
        node = node->below[number & 1];
    return node && number > 0 ? node->binding : NULL;
}

static const snapshot *rebind(arena *owner, const snapshot *node, guint number, const binding *to)
{
    snapshot *copy = ARENA_NEW(owner, snapshot);
    if (node)
        *copy = *node;
    if (number == 1)
        copy->binding = to;
    else
        copy->below[number & 1] = rebind(owner, copy->below[number & 1], number >> 1, to);
    return copy;
}

static const snapshot *with_binding(memory_state *state, const snapshot *before, binding added)
{
    binding *kept = ARENA_NEW(state->arena, binding);
    *kept = added;
    return rebind(state->arena, before, added.cell->number, kept);
}

void visit_changes(const snapshot *before, const snapshot *now,
                   void (*visit)(cell *changed, void *context), void *context)
{
    static const snapshot empty;
    if (before == now)
        return;
    before = before ? before : &empty;
    now = now ? now : &empty;
    if (before->binding != now->binding)
        visit((now->binding ? now : before)->binding->cell, context);
    for (int side = 0; side < 2; side++)
        visit_changes(before->below[side], now->below[side], visit, context);
}

const binding *content_of_cell(const memory_state *state, const cell *place)
{
    return place ? find_binding(state->now, place->number) : NULL;
}

/* ---- Objects and places ---- */

object *new_object(memory_state *state, object_kind kind, const char *name)
{
    object *made = ARENA_NEW(state->arena, object);
    *made = (object){.kind = kind, .name = name};
    return made;
}

object *object_of(memory_state *state, const c_variable *variable)
{
    object *found = g_hash_table_lookup(state->variables, variable);
    if (!found) {
        found =
            new_object(state, variable->is_static ? OBJECT_STATIC : OBJECT_LOCAL, variable->name);
        found->variable = variable;
        g_hash_table_insert(state->variables, (void *)variable, found);
    }
    return found;
}

value number_of(memory_state *state, long long constant)
{
    return (value){VALUE_NUMBER, .number = range_of(amount_of(state->arena, constant))};
}

value pointer_to(memory_state *state, object *target)
{
    return (value){VALUE_POINTER, range_of(state->zero), target, .member = ""};
}

value member_at(memory_state *state, value place, const char *path)
{
    if (place.kind < VALUE_POINTER || *path == '\0')
        return place;
    if (strlen(place.member) > LONGEST_MEMBER)
        return (value){0};
    bool is_arrow = place.is_element && *place.member != '\0' && *path == '.';
    place.member = *place.member == '\0' ? path
                                         : arena_printf(state->arena, "%s%s%s", place.member,
                                                        is_arrow ? "->" : "", path + is_arrow);
    place.is_element = false;
    return place;
}

value fresh_element(memory_state *state, value place)
{
    place.slot = G_MAXUINT - 2 * state->fresh_slots++;
    return place;
}

bool is_within(const cell *part, value place)
{
    return g_str_has_prefix(part->member, place.member) &&
           strchr(".-", part->member[strlen(place.member)]);
}

/* Returns the place as a tag or a count would spell it. */
static const char *spell_place(memory_state *state, const object *owner, const char *member)
{
    if (owner->variable)
        return *member ? arena_printf(state->arena, "%s%s", owner->name, member) : owner->name;
    return *member ? arena_printf(state->arena, "%s->%s", owner->name, member + 1)
                   : arena_printf(state->arena, "%s[0]", owner->name);
}

/* ---- Loading and storing ---- */

static cell *find_cell(memory_state *state, object *owner, const char *member, guint slot)
{
    return g_hash_table_lookup(state->cells, &(cell){owner, member, .slot = slot});
}

static cell *make_cell(memory_state *state, value place, guint slot, const c_type *type)
{
    cell *found = find_cell(state, place.target, place.member, slot);
    if (!found) {
        found = ARENA_NEW(state->arena, cell);
        *found = (cell){place.target, place.member, slot, .type = type};
        g_hash_table_add(state->cells, found);
    }
    return found;
}

static bool is_from_caller(const object *owner)
{
    return owner->kind == OBJECT_ARGUMENT || (owner->variable && owner->variable->parameter >= 0);
}

static value first_content(memory_state *state, cell *place)
{
    const object *owner = place->owner;
    if (owner->kind == OBJECT_LOCAL && is_discarded(state, owner))
        return (value){0};
    if (place->has_first)
        return place->first;
    place->has_first = true;
    if (!is_from_caller(owner) && owner->kind != OBJECT_STATIC)
        return place->first;

    const char *name = spell_place(state, owner, place->member);
    if (type_is_data_pointer(place->type) && owner->depth < DEEPEST_POINTER) {
        object *target =
            new_object(state, is_from_caller(owner) ? OBJECT_ARGUMENT : OBJECT_STATIC, name);
        target->pointer = place;
        target->depth = owner->depth + 1;
        if (target->kind == OBJECT_ARGUMENT)
            g_ptr_array_add(state->arguments, target);
        place->first = pointer_to(state, target);
    } else if (type_is_integer(place->type) && is_from_caller(owner)) {
        symbol *unknown = ARENA_NEW(state->arena, symbol);
        *unknown =
            (symbol){name, SYMBOL_VALUE, place, .is_signed = place->type->kind == TYPE_SIGNED};
        place->first =
            (value){VALUE_NUMBER, .number = range_of(amount_of_symbol(state->arena, unknown))};
    }
    return place->first;
}

/* Returns what was stored in a whole record that holds the place; or NULL. */
static const binding *find_enclosing(memory_state *state, value place)
{
    g_autofree char *member = place.target->cells ? g_strdup(place.member) : NULL;
    for (size_t end = member ? strlen(member) : 0; end-- > 0;) {
        if (member[end] != '.' && member[end] != '-')
            continue;
        member[end] = '\0';
        const binding *whole =
            content_of_cell(state, find_cell(state, place.target, member, place.slot));
        if (whole)
            return whole;
    }
    return NULL;
}

bool has_several_contents(const memory_state *state, const object *owner)
{
    int count = 0, looked_at = 0;
    for (const cell *each = owner->cells; each && count < 2; each = each->next)
        count += content_of_cell(state, each) || ++looked_at > MOST_CLEARED;
    return count > 1;
}

/* All the calls of a loop's body get the same arguments, but for the index. */
static bool differs_by_call(const memory_state *state, const object *owner)
{
    return is_from_caller(owner) &&
           (!state->index || !owner->variable || owner->variable == state->index);
}

value load(memory_state *state, value place, const c_type *type)
{
    for (int copies = 0; copies < MOST_COPIES && place.kind >= VALUE_POINTER; copies++) {
        const binding *set =
            content_of_cell(state, find_cell(state, place.target, place.member, place.slot));
        if (type->kind == TYPE_RECORD && (!set || has_several_contents(state, place.target))) {
            place.kind = VALUE_RECORD;
            return place;
        }
        if (set)
            return set->content.is_held ? (value){0} : set->content;

        const binding *whole = find_enclosing(state, place);
        if (!whole) {
            value first = first_content(state, make_cell(state, place, 0, type));
            first.is_possible |= place.is_possible;
            first.picked_by = place.picked_by || place.slot != 0 ? FROM_CALL : 0;
            /* One element's number says nothing of another's. */
            if (first.kind == VALUE_NUMBER && (place.slot || place.is_possible))
                first = (value){0};
            first.sources = differs_by_call(state, place.target) ? FROM_PARAMETER : 0;
            return first;
        }
        if (whole->content.kind != VALUE_RECORD || whole->content.is_held)
            break;
        place = member_at(state, whole->content, place.member + strlen(whole->cell->member));
    }
    return (value){0};
}

static void set_cell(memory_state *state, cell *place, value content, span where)
{
    if (place->number == 0) {
        place->number = ++state->numbered_cells;
        place->next = place->owner->cells;
        place->owner->cells = place;
    }
    state->join_budget += JOINS_PER_STORE;
    state->now = with_binding(state, state->now, (binding){place, content, where});
}

void clear_within(memory_state *state, value place)
{
    cell *each = place.kind == VALUE_POINTER ? place.target->cells : NULL;
    for (int i = 0; each && i < MOST_CLEARED; i++, each = each->next) {
        const binding *set = content_of_cell(state, each);
        if (set && set->content.kind != VALUE_UNKNOWN && is_within(each, place))
            set_cell(state, each, (value){0}, NOWHERE);
    }
}

/* An index may have changed since `table[count] = p`, so a further pointer adds to the table,
 * unless it is one that was taken from there. */
static bool adds_to_table(const binding *before, value place, value content)
{
    return place.slot % 2 == 1 && before && before->content.kind == VALUE_POINTER &&
           content.kind == VALUE_POINTER && content.target != before->content.target &&
           !(content.target->pointer && content.target->pointer->owner == place.target);
}

cell *store(memory_state *state, value place, const c_type *type, value content, span where)
{
    if (place.kind != VALUE_POINTER)
        return NULL;
    bool empties_table =
        place.slot == SLOT_ANY && content.kind < VALUE_POINTER && type_holds_pointer(type);
    if (empties_table || (type->kind == TYPE_RECORD && place.slot == 0))
        clear_within(state, place);
    /* A copy of a record that is then changed may be made a deep one. */
    const binding *whole = find_enclosing(state, place);
    if (whole && place.target->kind != OBJECT_LOCAL && type_holds_pointer(type))
        set_cell(state, whole->cell, (value){0}, where);

    cell *changed = make_cell(state, place, place.slot, type);
    const binding *before = content_of_cell(state, changed);
    if (adds_to_table(before, place, content))
        set_cell(state, make_cell(state, place, fresh_element(state, place).slot, type),
                 before->content, before->where);
    set_cell(state, changed, content, where);
    place.target->is_passed_on = false;
    return changed;
}

void discard_object(memory_state *state, object *target)
{
    if (target->kind == OBJECT_LOCAL)
        clear_within(state, pointer_to(state, target));
    if (!target->mark) {
        target->mark = ARENA_NEW(state->arena, cell);
        *target->mark = (cell){target, "", .number = ++state->numbered_cells, .type = &any_target};
    }
    if (!is_discarded(state, target))
        set_cell(state, target->mark, (value){0}, NOWHERE);
}

bool is_discarded(const memory_state *state, const object *target)
{
    return content_of_cell(state, target->mark) != NULL;
}

/* ---- Where ways meet ---- */

/* A default in place of a missing argument changes nothing of what becomes of a real one. */
static bool is_default(value v)
{
    return v.kind == VALUE_NUMBER ? range_is_constant(v.number)
                                  : v.target && points_to(v, OBJECT_STATIC) &&
                                        !v.target->variable && !v.target->pointer;
}

/* Of two pointers, the one is followed that more likely leads to something of the caller's. */
static int interest_in(value v)
{
    return v.kind < VALUE_POINTER              ? 0
           : v.target->kind == OBJECT_ARGUMENT ? 3
           : v.target->cells                   ? 2
                                               : 1;
}

static value choose(value earlier, value later)
{
    bool is_same = earlier.kind == later.kind && earlier.target == later.target &&
                   g_strcmp0(earlier.member, later.member) == 0;
    bool is_equal = is_same && amount_equals(earlier.number.low, later.number.low) &&
                    amount_equals(earlier.number.high, later.number.high);
    if (!is_equal && is_default(earlier) != is_default(later))
        return is_default(earlier) ? later : earlier;
    if (is_same) {
        unsigned flags = earlier.number.flags | later.number.flags;
        later.number = is_equal ? later.number : (range){0};
        later.number.flags = flags;
        later.stride = MAX(earlier.stride, later.stride);
        later.is_possible |= earlier.is_possible;
        later.picked_by |= earlier.picked_by;
        return later;
    }
    value either = interest_in(earlier) > interest_in(later) ? earlier : later;
    either.is_possible = true;
    return either.kind >= VALUE_POINTER ? either : (value){0};
}

value join(value earlier, value later)
{
    value either = choose(earlier, later);
    either.sources = earlier.sources | later.sources;
    return either;
}

typedef struct {
    memory_state *state;
    const snapshot *joined;
} joining;

static void join_cell(cell *changed, void *context)
{
    joining *at = context;
    memory_state *state = at->state;
    const binding *earlier = find_binding(at->joined, changed->number);
    const binding *later = content_of_cell(state, changed);
    state->join_budget--;
    if (earlier == later)
        return;
    if (!later) { /* what has been stored counts as later than what was there */
        later = earlier;
        earlier = NULL;
    }
    const object *owner = changed->owner;
    if (changed == owner->mark) { /* freed on every way, or overwritten on any */
        bool holds = earlier || owner->kind == OBJECT_LOCAL;
        at->joined = rebind(state->arena, at->joined, changed->number, holds ? later : NULL);
        return;
    }
    binding either = *later;
    bool had_content = owner->kind != OBJECT_LOCAL || owner->mark || is_from_caller(owner);
    if (earlier)
        either.content = join(earlier->content, later->content);
    else if (had_content)
        either.content =
            join(changed->slot ? (value){0} : first_content(state, changed), later->content);
    if (earlier && either.content.target != later->content.target)
        either.where = earlier->where;
    at->joined = with_binding(state, at->joined, either);
}

const snapshot *join_snapshots(memory_state *state, const snapshot *joined, const snapshot *latest)
{
    joining at = {state, joined};
    if (state->join_budget > 0)
        visit_changes(latest, state->now, join_cell, &at);
    return at.joined;
}
