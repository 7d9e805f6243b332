#include "flow/graph.h"

#include <string.h>

enum { MOST_MEMBERS = 16 };

c_step *new_step(const graph_builder *builder, step_kind kind, span where)
{
    c_step *step = ARENA_NEW(builder->arena, c_step);
    *step = (c_step){kind, .where = where};
    return step;
}

void add_edge(const graph_builder *builder, c_step *from, const c_step *to)
{
    edge *added = ARENA_NEW(builder->arena, edge);
    *added = (edge){to, from->edges};
    from->edges = added;
}

void append_step(graph_builder *builder, c_step *step)
{
    if (builder->last)
        add_edge(builder, builder->last, step);
    step->index = builder->graph->steps->len;
    g_ptr_array_add(builder->graph->steps, step);
    builder->last = step;
}

static const char *keep_text(const graph_builder *builder, const char *text)
{
    return text ? arena_text(builder->arena, text, strlen(text)) : NULL;
}

static c_place describe_place(const graph_builder *builder, const memory_state *state, value place)
{
    const object *target = place.target, *root = target;
    bool is_taken_out = false; /* of a shared list, say, by changing the pointer that led to it */
    for (; root->pointer; root = root->pointer->owner)
        is_taken_out |= content_of_cell(state, root->pointer) != NULL;
    const c_variable *variable = root->variable;
    bool is_parameter =
        target->depth == 1 && variable && target->pointer && *target->pointer->member == '\0';
    bool is_at_start = place.slot == 0 && range_is(place.number, 0);
    return (c_place){
        .kind = target->kind == OBJECT_LOCAL            ? PLACE_LOCAL
                : target->kind == OBJECT_ARGUMENT       ? PLACE_ARGUMENT
                : variable && variable->is_thread_local ? PLACE_THREAD
                                                        : PLACE_STATIC,
        .name = keep_text(builder, target->name),
        .member = keep_text(builder, place.member),
        .parameter = is_parameter ? variable->parameter : -1,
        .scope = target->scope,
        .slot = is_at_start || place.slot ? place.slot : SLOT_ANY,
        .is_array = place.is_element && is_at_start,
        .is_indirect = target->kind == OBJECT_STATIC && target->pointer,
        .is_counted = place.is_counted,
        .picked_by = target->kind == OBJECT_STATIC && is_taken_out ? FROM_CALL : place.picked_by,
    };
}

static bool is_of_interest(step_kind kind, const object *target)
{
    const c_variable *variable = target->variable;
    if (variable && variable->is_thread_local)
        return true;
    if (target->kind == OBJECT_LOCAL)
        return variable && variable->is_addressed;
    return kind == STEP_WRITE && target->kind != OBJECT_RESULT && target->name;
}

void append_access(graph_builder *builder, const memory_state *state, step_kind kind, value place,
                   span where)
{
    if (!builder->last || place.kind != VALUE_POINTER || place.is_atomic ||
        !is_of_interest(kind, place.target))
        return;
    c_step *step = new_step(builder, kind, where);
    step->place = describe_place(builder, state, place);
    append_step(builder, step);
}

static void add_loan(const graph_builder *builder, const memory_state *state, c_call *call,
                     loan lent, value pointer)
{
    if (pointer.kind != VALUE_POINTER || pointer.is_possible || pointer.is_held ||
        pointer.target->kind == OBJECT_RESULT)
        return;
    loan *added = ARENA_NEW(builder->arena, loan);
    *added = (loan){lent.position, keep_text(builder, lent.member), lent.where,
                    describe_place(builder, state, pointer), call->loans};
    call->loans = added;
}

void add_loans(const graph_builder *builder, memory_state *state, c_call *call, guint position,
               value given, span where)
{
    loan lent = {position, "", .where = where};
    add_loan(builder, state, call, lent, given);
    const cell *each = given.kind >= VALUE_POINTER ? given.target->cells : NULL;
    for (int i = 0; each && i < MOST_MEMBERS; i++, each = each->next) {
        const binding *held = content_of_cell(state, each);
        if (!held || !is_within(each, given) || !each->member[strlen(given.member)])
            continue;
        lent.member = each->member + strlen(given.member);
        if (given.kind == VALUE_POINTER && *lent.member == '.')
            lent.member = arena_printf(state->arena, "->%s", lent.member + 1);
        add_loan(builder, state, call, lent, held->content);
    }
}
