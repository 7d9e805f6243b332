#include "flow/walk.h"

#include "base/words.h"
#include "flow/arithmetic.h"
#include "flow/calls.h"
#include "flow/loops.h"

#include <string.h>

/* Each node that is read pays for reading so many again, with a caller's constants. */
enum { READINGS_PER_NODE = 4, DEEPEST_READING = 16 };

/** Where ways meet: after an `if`, at a label or a case, at either end of a loop. */
typedef struct {
    const snapshot *joined, *latest;
    bool is_reached, is_guarded, is_passed;
    c_step *step;
} junction;

/** The walk at one point, to come back to. */
typedef struct {
    const snapshot *memory;
    c_step *step; /* NULL if no way leads there */
    bool is_guarded;
} position;

typedef struct {
    position start;
    value subject;
    bool is_matched; /* by an earlier case, for certain */
    bool has_default;
} open_switch;

typedef struct {
    reading in;
    unit_reading *all;
    scope *block;
    junction *on_break, *on_continue;
    c_step *way_out;
    open_switch *in_switch;
    GHashTable *labels; /* name -> junction */
    guint loops;        /* around this point */
    guint exits;        /* jumps so far that may pass over the rest */
    guint nodes;
    guint8 sources;     /* of what the expression has read so far */
    value last_place;   /* that was read or assigned */
    value last_element; /* that was read */
    bool is_in_loop_test, has_cleanup, has_result, has_jumped_back;
} walker;

static value evaluate(walker *walk, const c_node *node);
static void execute(walker *walk, const c_node *node);
static summary *summarise(unit_reading *all, const c_body *body, const call_site *call);

/* ---- Places ---- */

static guint hash_code(const c_node *node, int depth)
{
    guint hash =
        !node ? 0 : node->kind + (node->kind == CODE_NUMBER ? (guint)node->number * 64 : 0);
    if (node && node->kind == CODE_VARIABLE)
        hash += g_str_hash(node->variable->name);
    for (guint i = 0; node && depth > 0 && i < MIN(node->count, 2); i++)
        hash = hash * 33 + hash_code(node->parts[i], depth - 1);
    return hash;
}

static guint choose_slot(range offset, const c_node *element)
{
    if (offset.flags & RANGE_VARIES)
        return SLOT_ANY;
    return range_is_constant(offset) ? 2 * (guint)range_constant(offset)
                                     : hash_code(element->parts[element->count - 1], 3) | 1;
}

static void note_access(walker *walk, value place, const c_node *node)
{
    if (!points_to(place, OBJECT_ARGUMENT))
        return;
    note_reach(&walk->in, place, number_of(&walk->in.memory, node->type->size).number,
               (pointer_use){USE_REACH, .where = node->where, .type = node->type});
}

/* An array of one element that ends a struct is C89's flexible array, unless it is a jmp_buf. */
static bool is_trailing_array(const c_node *member)
{
    const c_type *type = member->type;
    return member->is_last_member && type->kind == TYPE_ARRAY && !type->aliases &&
           type->size <= type->target->size;
}

static value locate(walker *walk, const c_node *node);

static value locate_member(walker *walk, const c_node *node)
{
    memory_state *state = &walk->in.memory;
    const c_node *owner = node->parts[0];
    value place = locate(walk, owner);
    if (owner->kind == CODE_ELEMENT)
        note_access(walk, place, owner);
    bool is_trailing = is_trailing_array(node) && owner->kind == CODE_ELEMENT && !place.is_bounded;
    if (is_trailing)
        place = move_pointer(&walk->in.memory, place,
                             number_of(state, owner->type->size - node->type->size), 1);
    place.is_trailing = is_trailing;
    place.is_bounded = !is_trailing;
    if (!is_trailing)
        place.number = range_of(state->zero);
    return member_at(state, place, arena_printf(state->arena, ".%s", node->text));
}

static void initialise(walker *walk, value place, const c_type *type, const c_node *node)
{
    if (node->kind != CODE_LIST && type->kind != TYPE_ARRAY) {
        note_store(&walk->in, place, type, evaluate(walk, node), node->where);
        return;
    }
    for (guint i = 0; i < node->count; i++) {
        const c_node *part = node->parts[i];
        if (!part->designator) /* the list did not parse */
            continue;
        value inner = member_at(&walk->in.memory, place, part->designator);
        inner.slot += *part->designator ? 0 : 2 * (i + 1);
        inner.is_element = *part->designator == '\0';
        if (part->kind != CODE_NUMBER && part->kind != CODE_STRING) /* tables can be huge */
            initialise(walk, inner, part->type->kind == TYPE_ARRAY ? &any_pointer : part->type,
                       part);
    }
}

static value locate(walker *walk, const c_node *node)
{
    memory_state *state = &walk->in.memory;
    value place;
    switch (node->kind) {
    case CODE_VARIABLE:
        return pointer_to(state, object_of(state, node->variable));
    case CODE_MEMBER:
        return locate_member(walk, node);
    case CODE_ELEMENT:
        place = evaluate(walk, node->parts[0]);
        if (node->count > 1)
            place = move_pointer(&walk->in.memory, place, evaluate(walk, node->parts[1]),
                                 node->type->size);
        if (!range_is(place.number, 0))
            place.slot = choose_slot(place.number, node);
        return place.kind == VALUE_POINTER ? place : (value){0};
    case CODE_COMPOUND:
        place = pointer_to(state, new_object(state, OBJECT_LOCAL, NULL));
        place.target->scope = walk->block;
        initialise(walk, place, node->type, node->parts[0]);
        return place;
    default:
        place = evaluate(walk, node);
        place.kind = place.kind == VALUE_RECORD ? VALUE_POINTER : VALUE_UNKNOWN;
        return place.kind == VALUE_POINTER ? place : (value){0};
    }
}

static value read_place(walker *walk, value place, const c_node *node)
{
    if (node->type->kind == TYPE_ARRAY) {
        place.is_element = true;
        return place;
    }
    if (node->kind == CODE_ELEMENT) {
        note_access(walk, place, node);
        walk->last_element = place;
    }
    place.is_atomic |= node->type->is_atomic || node->type->is_volatile;
    append_access(&walk->in.graph, &walk->in.memory, STEP_READ, place, node->where);
    walk->last_place = place;

    const c_variable *variable = place.target ? place.target->variable : NULL;
    if (node->kind != CODE_VARIABLE || !variable || variable->is_static || variable->is_addressed)
        walk->sources |= FROM_MEMORY;
    if (place.is_atomic ||
        (variable && (variable->is_thread_local || is_discarded(&walk->in.memory, place.target))))
        walk->sources |= FROM_CALL;
    return load(&walk->in.memory, place, node->type);
}

static guint8 as_data(guint8 sources)
{
    return (sources & (FROM_MEMORY | FROM_START)) | FROM_DATA;
}

static value evaluate_place(walker *walk, const c_node *node)
{
    value place = locate(walk, node), content = read_place(walk, place, node);
    /* `*(int *)argument` is one number, as a parameter is. */
    bool is_one_of_many = node->kind == CODE_ELEMENT
                              ? node->type->size == 1 || !range_is_constant(place.number)
                              : node->kind == CODE_MEMBER && place.slot == SLOT_ANY;
    bool is_data = is_one_of_many && content.kind < VALUE_POINTER;
    if (is_data && ((walk->sources | content.sources) & OWN_SOURCES)) {
        content.sources = as_data(walk->sources | content.sources);
        walk->sources = 0;
    }
    return content;
}

/* ---- Jumps ---- */

static position here(const walker *walk)
{
    return (position){walk->in.memory.now, walk->in.graph.last, walk->in.is_guarded};
}

static void go_back(walker *walk, position to)
{
    walk->in.memory.now = to.memory;
    walk->in.graph.last = to.step;
    walk->in.is_guarded = to.is_guarded;
}

static c_step *step_of(walker *walk, junction *at)
{
    if (!at->step)
        at->step = new_step(&walk->in.graph, STEP_JOIN, NOWHERE);
    return at->step;
}

/* No way leads on from here. */
static void jump(walker *walk, junction *to)
{
    reading *in = &walk->in;
    if (!is_reached(in))
        return;
    to->joined =
        to->is_reached ? join_snapshots(&in->memory, to->joined, to->latest) : in->memory.now;
    to->latest = in->memory.now;
    to->is_guarded = in->is_guarded && (to->is_guarded || !to->is_reached);
    to->is_reached = true;
    add_edge(&in->graph, in->graph.last, step_of(walk, to));
    in->graph.last = NULL;
}

/* Goes on with every way that leads to the junction, and with this one. */
static void arrive(walker *walk, junction *at)
{
    jump(walk, at);
    at->is_passed = true;
    if (!at->is_reached)
        return;
    go_back(walk, (position){at->joined, NULL, at->is_guarded});
    append_step(&walk->in.graph, step_of(walk, at));
}

static void note_wait(walker *walk)
{
    walk->in.summary->may_wait = true;
    if (is_reached(&walk->in))
        append_step(&walk->in.graph, new_step(&walk->in.graph, STEP_WAIT, NOWHERE));
}

/* A variable's cleanup function runs on any way out of its block. */
static void leave_for(walker *walk, junction *to)
{
    if (walk->has_cleanup)
        note_wait(walk);
    if (to)
        jump(walk, to);
}

/* ---- Branches ---- */

/** Where a test leads, and what it looks at. */
typedef struct {
    junction yes, no;
    bool is_condition;     /* it is more than a constant, or a test for NULL */
    bool tests_parameters; /* in that part */
} test;

static bool is_certain(value v)
{
    return range_is_constant(number_in(v)) && !(v.sources & FROM_MEMORY);
}

static bool depends_on_arguments(value v)
{
    return v.sources & (FROM_PARAMETER | FROM_DATA);
}

/* Looks through `!`, comparisons with zero, and hints. */
static const c_node *find_subject(const c_node *node, bool *is_negated)
{
    bool is_equal = is_operation(node, CODE_BINARY, "==");
    if (is_operation(node, CODE_UNARY, "!") ||
        ((is_equal || is_operation(node, CODE_BINARY, "!=")) && is_zero(node->parts[1]))) {
        *is_negated ^= is_equal || node->kind == CODE_UNARY;
        return find_subject(node->parts[0], is_negated);
    }
    bool is_hint = node->kind == CODE_CALL && node->count == 3 &&
                   node->parts[0]->kind == CODE_FUNCTION &&
                   g_str_equal(node->parts[0]->callee->name, "__builtin_expect");
    return is_hint ? find_subject(node->parts[1], is_negated) : node;
}

/* Where a pointer is NULL, it keeps nothing, and there is nothing to free. */
static void assume_null(walker *walk, value pointer, value place, const c_type *type)
{
    memory_state *state = &walk->in.memory;
    if (pointer.kind != VALUE_POINTER || place.kind != VALUE_POINTER)
        return;
    const cell *origin = pointer.target->pointer;
    if (place.target->kind == OBJECT_LOCAL || !origin || origin->owner != place.target)
        store(state, place, type, number_of(state, 0), NOWHERE);
    if (pointer.target->kind == OBJECT_RESULT)
        discard_object(state, pointer.target);
}

static void branch(walker *walk, const c_node *node, junction *yes, junction *no, test *whole)
{
    bool is_negated = false;
    node = find_subject(node, &is_negated);
    junction *if_set = is_negated ? no : yes, *if_zero = is_negated ? yes : no;
    bool is_and = is_operation(node, CODE_BINARY, "&&");
    if (is_and || is_operation(node, CODE_BINARY, "||")) {
        junction second = {0};
        branch(walk, node->parts[0], is_and ? &second : if_set, is_and ? if_zero : &second, whole);
        arrive(walk, &second);
        int conditions = walk->in.conditions;
        walk->in.conditions += whole->is_condition;
        branch(walk, node->parts[1], if_set, if_zero, whole);
        walk->in.conditions = conditions;
        return;
    }

    value outcome = evaluate(walk, node), place = walk->last_place;
    const c_node *subject = is_operation(node, CODE_ASSIGN, "") ? node->parts[1] : node;
    if (subject->kind == CODE_ELEMENT && subject->type->kind == TYPE_CHAR && walk->loops > 0)
        note_use(&walk->in, walk->last_element, (pointer_use){USE_STRING, .where = node->where});
    if (is_certain(outcome)) {
        jump(walk, range_is(outcome.number, 0) ? if_zero : if_set);
        return;
    }
    bool is_pointer = node->type->kind == TYPE_POINTER;
    whole->is_condition |= !is_pointer;
    whole->tests_parameters |= !is_pointer && depends_on_arguments(outcome);
    position before = here(walk);
    if (outcome.sources & FROM_START)
        forget_threads(&walk->in);
    jump(walk, if_set);
    go_back(walk, before);
    bool is_place = node->kind == CODE_VARIABLE || node->kind == CODE_MEMBER ||
                    node->kind == CODE_ELEMENT || is_operation(node, CODE_ASSIGN, "");
    if (is_pointer && is_place)
        assume_null(walk, outcome, place, node->type);
    jump(walk, if_zero);
}

/* An `if`, a `?:`, or with no `sides` a `&&` or a `||`. */
static value evaluate_choice(walker *walk, const c_node *condition, const c_node *sides)
{
    test given = {0};
    branch(walk, condition, &given.yes, &given.no, &given);
    junction after = {0};
    value result = {0};
    guint exits = walk->exits;
    walk->in.conditions += given.is_condition;
    for (guint side = 0; side < 2; side++) {
        arrive(walk, side == 0 ? &given.yes : &given.no);
        const c_node *part = sides ? part_of(sides, side + 1) : NULL;
        value own = number_of(&walk->in.memory, side == 0);
        if (part && sides->type->kind != TYPE_VOID)
            own = evaluate(walk, part);
        else
            execute(walk, part);
        if (is_reached(&walk->in))
            result = after.is_reached ? join(result, own) : own;
        jump(walk, &after);
    }
    walk->in.conditions -= given.is_condition;
    arrive(walk, &after);
    walk->in.is_guarded |= given.tests_parameters && walk->exits != exits;
    return result;
}

/* ---- Operators ---- */

static value evaluate_binary(walker *walk, const c_node *node)
{
    const char *operation = node->operation;
    if (IS_ONE_OF(operation, "&&", "||"))
        return evaluate_choice(walk, node, NULL);
    value a = evaluate(walk, node->parts[0]), b = evaluate(walk, node->parts[1]);
    if (node->parts[0]->type->kind == TYPE_VOID) /* a comma */
        return b;
    if (*operation == '\0') {
        note_escape(&walk->in, a, (pointer_use){.where = node->where}, false);
        note_escape(&walk->in, b, (pointer_use){.where = node->where}, false);
        return (value){0};
    }
    if (!IS_ONE_OF(operation, "==", "!=", "<", "<=", ">", ">="))
        return calculate(&walk->in.memory, operation, a, b, node);

    if (((a.number.flags | b.number.flags) & RANGE_VARIES) && !walk->is_in_loop_test &&
        !is_zero(node->parts[1]))
        walk->in.is_index_tested = true;
    if (operation[1] == '=' && strchr("=!", *operation) && a.target != b.target &&
        !is_zero(node->parts[0]) && !is_zero(node->parts[1])) { /* a copy has another address */
        note_use(&walk->in, a, (pointer_use){USE_UNKNOWN, .where = node->where});
        note_use(&walk->in, b, (pointer_use){USE_UNKNOWN, .where = node->where});
    }
    return a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER
               ? calculate(&walk->in.memory, operation, a, b, node)
               : (value){0};
}

static value evaluate_assignment(walker *walk, const c_node *node)
{
    const c_node *left = node->parts[0];
    value given = evaluate(walk, node->parts[1]), place = locate(walk, left), before = {0};
    if (left->kind == CODE_ELEMENT)
        note_access(walk, place, left);
    if (node->operation[0] != '\0') {
        before = read_place(walk, place, left);
        place.is_counted = strchr("+-", node->operation[0]) && is_certain(given);
        given = calculate(&walk->in.memory, node->operation, before, given, node);
        given.sources = walk->sources |= before.sources;
    }
    place.is_atomic |= left->type->is_atomic;
    note_use(&walk->in, place, (pointer_use){USE_WRITE, .where = node->where});
    walk->in.summary->does_work |= points_to(place, OBJECT_STATIC);
    walk->last_place = place;
    /* Only for variables does a loop know whether it changes them. */
    bool is_lost = given.kind == VALUE_NUMBER && left->kind != CODE_VARIABLE &&
                   left->type->kind != TYPE_POINTER && walk->loops > 0;
    note_store(&walk->in, place, left->type, is_lost ? (value){0} : given, node->parts[1]->where);
    return node->is_postfix ? before : given;
}

static value evaluate_unary(walker *walk, const c_node *node)
{
    value operand = evaluate(walk, node->parts[0]);
    if (node->kind == CODE_CAST) {
        bool keeps_pointer = node->type->kind == TYPE_POINTER && operand.kind == VALUE_POINTER;
        bool keeps_number = operand.kind == VALUE_NUMBER &&
                            (node->type->size >= 4 || range_is_constant(operand.number));
        if (!keeps_pointer && node->type->kind != TYPE_VOID && node->type->kind != TYPE_BOOL)
            note_escape(&walk->in, operand, (pointer_use){.where = node->where}, true);
        return keeps_pointer || keeps_number ? operand : (value){0};
    }
    long long constant = range_constant(operand.number);
    if (strchr("!~", node->operation[0]) && range_is_constant(number_in(operand)))
        return number_of(&walk->in.memory, node->operation[0] == '!' ? !constant : ~constant);
    if (strchr("!~", node->operation[0]) || operand.kind != VALUE_NUMBER)
        return (value){0};
    operand.number = range_add(walk->in.memory.arena, range_of(walk->in.memory.zero),
                               operand.number, node->operation[0] == '-' ? -1 : 1);
    return operand;
}

/* ---- Calls ---- */

/* Constants decide a callee's branches, so it is read again with those of this call. Returns NULL
 * if it is recursive, or if that has been done too often: the call is then an unknown one. */
static const summary *find_summary(unit_reading *all, const c_body *body, const call_site *call)
{
    const summary *general = g_hash_table_lookup(all->summaries, call->callee->name);
    if (!general || general->arguments->len == 0)
        return general;
    g_autoptr(GString) key = g_string_new(call->callee->name);
    for (guint i = 0; i < body->parameters->len; i++) {
        value given = argument_at(call, i);
        if (is_certain(given))
            g_string_append_printf(key, " %u=%lld", i, range_constant(given.number));
    }
    if (!g_hash_table_contains(all->summaries, key->str) && all->budget > 0 &&
        all->depth < DEEPEST_READING) {
        char *kept = arena_text(all->unit->scratch, key->str, key->len);
        g_hash_table_insert(all->summaries, kept, NULL);
        all->depth++;
        g_hash_table_insert(all->summaries, kept, summarise(all, body, call));
        all->depth--;
    }
    return g_hash_table_lookup(all->summaries, key->str);
}

static value evaluate_call(walker *walk, const c_node *node, bool is_discarded)
{
    argument *arguments = arena_allocate(walk->in.memory.arena, node->count * sizeof(argument));
    const c_node *function = node->parts[0];
    call_site call = {node, function->kind == CODE_FUNCTION ? function->callee : NULL,
                      .arguments = arguments, .count = node->count - 1,
                      .is_discarded = is_discarded};
    evaluate(walk, function);
    for (guint i = 0; i < call.count; i++) {
        const c_node *given = node->parts[i + 1];
        /* glibc takes a socket's address as a transparent union. */
        if (given->kind == CODE_COMPOUND && given->type->record && given->type->record->is_union &&
            !given->type->record->where.file && given->parts[0]->count == 1)
            given = given->parts[0]->parts[0];
        arguments[i] = (argument){given, evaluate(walk, given)};
    }
    if (!is_reached(&walk->in))
        return (value){0};
    const c_body *body =
        call.callee ? g_hash_table_lookup(walk->all->unit->bodies, call.callee->name) : NULL;
    if (body)
        call.summary = find_summary(walk->all, body, &call);
    else if (call.callee)
        call.library = find_library_function(call.callee->name, call.callee->origin);

    value result = apply_call(&walk->in, &call);
    /* What tolower() or a hash makes of data is data too. */
    bool gives_data = (walk->sources & OWN_SOURCES) == FROM_DATA ||
                      (call.summary && (call.summary->result.sources & OWN_SOURCES) == FROM_DATA);
    walk->sources = gives_data ? as_data(walk->sources) : walk->sources | FROM_CALL;
    if (!may_return(&call)) {
        walk->in.graph.last = NULL;
        walk->exits++;
    }
    return result.kind == VALUE_POINTER && node->type->kind != TYPE_POINTER ? (value){0} : result;
}

/* ---- Loops ---- */

static value content_of(walker *walk, const c_node *name)
{
    return load(&walk->in.memory, locate(walk, name), name->type);
}

static void set_variable(walker *walk, const c_node *name, value content)
{
    value place = locate(walk, name);
    if (place.target->kind == OBJECT_LOCAL || content.kind != VALUE_POINTER)
        store(&walk->in.memory, place, name->type, content, name->where);
}

/* Returns how far the counter has moved when the last round starts. */
static range find_travel(walker *walk, const loop_form *form, value limit)
{
    memory_state *state = &walk->in.memory;
    const c_node *name = form->counter->name;
    value start = content_of(walk, name), from = form->counter->step > 0 ? start : limit;
    value to = form->counter->step > 0 ? limit : start;
    range distance = name->type->target
                         ? pointer_distance(state, to, from, element_size(name->type))
                     : to.kind == VALUE_NUMBER && from.kind == VALUE_NUMBER
                         ? range_add(state->arena, to.number, from.number, -1)
                         : (range){0};
    return range_add(state->arena, distance, number_of(state, form->overshoot).number, 1);
}

/* Gives a variable every value that it has at the start of a round; failing that, the first. */
static void widen(walker *walk, const loop_form *form, const loop_variable *variable, range travel)
{
    memory_state *state = &walk->in.memory;
    const c_type *type = variable->name->type;
    value content = content_of(walk, variable->name);
    if (content.kind == VALUE_POINTER && !variable->is_only_moved)
        return;
    long long size = type->target ? element_size(type) : 1, step = variable->step * size;
    const amount *moved = NULL;
    if (form->counter && step != 0)
        moved =
            amount_divide(state->arena, amount_add(state->arena, state->zero, travel.high, step),
                          ABS(form->counter->step));
    range *number = &content.number;
    const amount **far_end = step > 0 ? &number->high : &number->low;
    if (moved)
        *far_end = amount_add(state->arena, *far_end, moved, 1);
    bool is_loose =
        variable->is_conditional || form->has_other_test || (travel.flags & RANGE_VARIES);
    bool may_stop = form->may_stop || form->has_other_test;
    unsigned doubts = travel.flags | (is_loose ? RANGE_LOOSE : 0) | (may_stop ? RANGE_MAY_STOP : 0);
    number->flags |= RANGE_VARIES | (moved ? doubts : RANGE_OPEN);
    content.stride = MAX(content.stride, size);
    if (step != 0 && (content.sources & FROM_DATA)) /* as from start[i]: a range of its own */
        content.sources |= FROM_CALL;
    set_variable(walk, variable->name, content);
}

static void test_loop(walker *walk, const c_node *node, test *given)
{
    bool was_in_test = walk->is_in_loop_test;
    walk->is_in_loop_test = true;
    if (node->parts[1])
        branch(walk, node->parts[1], &given->yes, &given->no, given);
    walk->is_in_loop_test = was_in_test;
    arrive(walk, &given->yes);
}

static void execute_rounds(walker *walk, const c_node *node, bool may_wait)
{
    junction start = {0}, next = {0}, after = {0};
    junction *outer_break = walk->on_break, *outer_continue = walk->on_continue;
    test given = {0};
    arrive(walk, &start);
    if (may_wait)
        note_wait(walk);
    if (!node->is_postfix)
        test_loop(walk, node, &given);
    walk->on_break = &after;
    walk->on_continue = &next;
    execute(walk, node->parts[3]);
    walk->on_break = outer_break;
    walk->on_continue = outer_continue;
    arrive(walk, &next);
    execute(walk, node->parts[2]);
    if (node->is_postfix)
        test_loop(walk, node, &given);

    /* Memory is left as a round leaves it, since a loop that undoes another runs if that did. */
    if (is_reached(&walk->in))
        given.no.joined = walk->in.memory.now;
    jump(walk, &start);
    arrive(walk, &given.no);
    arrive(walk, &after);
}

static void execute_loop(walker *walk, const c_node *node)
{
    execute(walk, node->parts[0]);
    if (node->is_postfix && is_zero(node->parts[1])) {
        execute_rounds(walk, node, false);
        return;
    }
    memory_state *state = &walk->in.memory;
    loop_form form = read_loop(state->arena, node);
    range travel = {0};
    if (form.counter)
        travel =
            find_travel(walk, &form, form.limit ? evaluate(walk, form.limit) : number_of(state, 0));
    FOR_EACH (const loop_variable, variable, form.variables)
        widen(walk, &form, variable, travel);

    bool was_index_tested = walk->in.is_index_tested;
    bool is_conditional = !form.counter || form.may_stop;
    walk->in.conditions += is_conditional;
    walk->loops++;
    execute_rounds(walk, node, form.may_wait);
    walk->loops--;
    walk->in.conditions -= is_conditional;
    walk->in.is_index_tested = was_index_tested;

    FOR_EACH (const loop_variable, variable, form.variables) {
        value content = content_of(walk, variable->name);
        value moved = move_pointer(state, content, (value){0}, 1);
        moved.sources = content.sources;
        if (content.kind != VALUE_POINTER || variable->is_only_moved)
            set_variable(walk, variable->name, moved);
    }
}

/* ---- Statements ---- */

static void execute_switch(walker *walk, const c_node *node)
{
    open_switch own = {.subject = evaluate(walk, node->parts[0])}, *outer = walk->in_switch;
    junction after = {0}, *outer_break = walk->on_break;
    guint exits = walk->exits;
    bool is_condition = !is_certain(own.subject);
    own.start = here(walk);
    walk->in.graph.last = NULL;
    walk->in_switch = &own;
    walk->on_break = &after;
    walk->in.conditions += is_condition;
    execute(walk, node->parts[1]);
    walk->in.conditions -= is_condition;
    walk->in_switch = outer;
    walk->on_break = outer_break;

    jump(walk, &after);
    if (!own.is_matched && !own.has_default)
        go_back(walk, own.start);
    arrive(walk, &after);
    walk->in.is_guarded |=
        is_condition && depends_on_arguments(own.subject) && walk->exits != exits;
}

static void execute_case(walker *walk, const c_node *node)
{
    open_switch *own = walk->in_switch;
    junction start = {0};
    jump(walk, &start);
    if (own && !own->is_matched) {
        const c_node *label = node->count == 2 ? node->parts[0] : NULL;
        bool is_known = label && label->kind == CODE_NUMBER && is_certain(own->subject);
        own->is_matched = is_known && range_is(own->subject.number, label->number);
        own->has_default |= node->count == 1;
        if (own->is_matched || !is_known)
            go_back(walk, own->start);
    }
    arrive(walk, &start);
    execute(walk, node->parts[node->count - 1]);
}

static junction *find_label(walker *walk, const char *name)
{
    if (!walk->labels)
        walk->labels = arena_table(walk->in.memory.arena);
    if (!g_hash_table_contains(walk->labels, name))
        g_hash_table_insert(walk->labels, (void *)name, ARENA_NEW(walk->in.memory.arena, junction));
    return g_hash_table_lookup(walk->labels, name);
}

static void execute_goto(walker *walk, const c_node *node)
{
    if (node->count > 0) { /* to an address */
        walk->in.summary->is_partial = true;
        return;
    }
    junction *label = find_label(walk, node->text);
    if (label->is_passed) {
        walk->has_jumped_back = true;
        note_wait(walk);
    }
    walk->exits++;
    leave_for(walk, label);
}

static value evaluate_block(walker *walk, const c_node *node)
{
    const GPtrArray *steps = walk->in.graph.graph->steps;
    scope *outer = walk->block;
    walk->block = ARENA_NEW(walk->in.graph.arena, scope);
    walk->block->first = steps->len;
    value last = {0};
    for (guint i = 0; i < node->count; i++) {
        if (i + 1 < node->count || node->type->kind == TYPE_VOID)
            execute(walk, node->parts[i]);
        else
            last = evaluate(walk, node->parts[i]);
    }
    leave_for(walk, NULL);
    walk->block->end = steps->len;
    walk->block = outer;
    return last;
}

static void execute_declaration(walker *walk, const c_node *node)
{
    object *local = object_of(&walk->in.memory, node->variable);
    local->scope = walk->block;
    walk->has_cleanup |= node->variable->has_cleanup;
    if (node->parts[0])
        initialise(walk, pointer_to(&walk->in.memory, local), node->variable->type, node->parts[0]);
}

static void execute_return(walker *walk, const c_node *returned, span where)
{
    value result = returned ? evaluate(walk, returned) : (value){0};
    if (!is_reached(&walk->in))
        return;
    note_result(&walk->in, result, where);
    value *all = &walk->in.summary->result;
    *all = !walk->has_result                                          ? result
           : result.kind == VALUE_NUMBER && all->kind == VALUE_NUMBER ? (value){0}
                                                                      : join(*all, result);
    walk->has_result = true;
    walk->exits++;
    leave_for(walk, NULL);
    note_exit(&walk->in);
    walk->in.summary->may_return = true;
    append_step(&walk->in.graph, new_step(&walk->in.graph, STEP_JOIN, where));
    add_edge(&walk->in.graph, walk->in.graph.last, walk->way_out);
    walk->in.graph.last = NULL;
}

static void execute(walker *walk, const c_node *node)
{
    if (node && node->kind == CODE_CAST && node->type->kind == TYPE_VOID)
        execute(walk, node->parts[0]);
    else if (node && node->kind == CODE_CALL)
        evaluate_call(walk, node, true);
    else if (node)
        evaluate(walk, node);
}

static value evaluate_by_kind(walker *walk, const c_node *node)
{
    memory_state *state = &walk->in.memory;
    switch (node->kind) {
    case CODE_NUMBER:
        return number_of(state, node->number);
    case CODE_STRING:
        return pointer_to(state, new_object(state, OBJECT_STATIC, NULL));
    case CODE_VARIABLE:
    case CODE_MEMBER:
    case CODE_ELEMENT:
    case CODE_COMPOUND:
        return evaluate_place(walk, node);
    case CODE_ADDRESS:
        return locate(walk, node->parts[0]);
    case CODE_UNARY:
    case CODE_CAST:
        return evaluate_unary(walk, node);
    case CODE_BINARY:
        return evaluate_binary(walk, node);
    case CODE_ASSIGN:
        return evaluate_assignment(walk, node);
    case CODE_CALL:
        return evaluate_call(walk, node, false);
    case CODE_IF:
        return evaluate_choice(walk, node->parts[0], node);
    case CODE_BLOCK:
        return evaluate_block(walk, node);
    case CODE_DECLARE:
        execute_declaration(walk, node);
        break;
    case CODE_LOOP:
        execute_loop(walk, node);
        break;
    case CODE_SWITCH:
        execute_switch(walk, node);
        break;
    case CODE_CASE:
        execute_case(walk, node);
        break;
    case CODE_LABEL:
        arrive(walk, find_label(walk, node->text));
        execute(walk, part_of(node, 0));
        break;
    case CODE_RETURN:
        execute_return(walk, part_of(node, 0), node->where);
        break;
    case CODE_GOTO:
        execute_goto(walk, node);
        break;
    case CODE_BREAK:
    case CODE_CONTINUE:
        leave_for(walk, node->kind == CODE_BREAK ? walk->on_break : walk->on_continue);
        break;
    case CODE_FUNCTION:
        break;
    case CODE_LIST:
    case CODE_OTHER:
        for (guint i = 0; i < node->count; i++)
            note_escape(&walk->in, evaluate(walk, node->parts[i]),
                        (pointer_use){.where = node->where}, true);
        if (node->type->kind != TYPE_VOID)
            walk->sources |= FROM_CALL; /* such as an atomic counter's next value */
        break;
    }
    return (value){0};
}

static value evaluate(walker *walk, const c_node *node)
{
    guint8 outer = walk->sources;
    walk->sources = 0;
    walk->nodes++;
    value result = evaluate_by_kind(walk, node);
    result.sources |= walk->sources;
    walk->sources = outer | result.sources;
    return result;
}

/* ---- Bodies ---- */

static void go_through(walker *walk, const c_body *body, const snapshot *at_start)
{
    graph_builder *builder = &walk->in.graph;
    g_ptr_array_set_size(builder->graph->steps, 0);
    go_back(walk, (position){at_start, NULL, false});
    append_step(builder, new_step(builder, STEP_JOIN, NOWHERE));
    walk->way_out = new_step(builder, STEP_JOIN, NOWHERE);
    execute(walk, body->code);
    execute_return(walk, NULL, NOWHERE);
    append_step(builder, walk->way_out);
}

static void forget_step(void *name, void *label, void *unused)
{
    (void)name, (void)unused;
    ((junction *)label)->step = NULL;
    ((junction *)label)->is_passed = false;
}

/* With a `call`, the parameters have its constants, and the graph is not kept. */
static summary *summarise(unit_reading *all, const c_body *body, const call_site *call)
{
    source_unit *unit = all->unit;
    arena *lasting = call ? unit->scratch : unit->memory;
    summary *made = ARENA_NEW(unit->scratch, summary);
    c_graph *graph = ARENA_NEW(lasting, c_graph);
    *graph =
        (c_graph){unit, body->function, g_hash_table_lookup(unit->trusted, body->function->name),
                  arena_list(lasting), .unread = body->error};
    walker walk = {
        {.graph = {lasting, graph, NULL}, .summary = made, .holders = arena_list(unit->scratch)},
        .all = all};
    memory_state *state = &walk.in.memory;
    memory_begin(state, unit->scratch);
    const annotated_function *entry = unit_find_loop(unit, body->function->name);
    *made = (summary){state->arguments, arena_list(unit->scratch), .is_partial = body->is_partial};
    FOR_EACH (const c_variable, parameter, body->parameters) {
        if (entry && entry->loop->index == parameter_index)
            state->index = parameter;
        value given = call ? argument_at(call, parameter_index) : (value){0};
        if (is_certain(given))
            store(state, pointer_to(state, object_of(state, parameter)), parameter->type,
                  number_of(state, range_constant(given.number)), NOWHERE);
    }

    const snapshot *at_start = state->now;
    go_through(&walk, body, at_start);
    if (walk.has_jumped_back) { /* its labels now have what the jumps bring them */
        g_hash_table_foreach(walk.labels, forget_step, NULL);
        go_through(&walk, body, at_start);
    }
    made->may_wait |= body->is_partial;
    graph->is_partial = body->is_partial;
    all->budget += call ? -(long long)walk.nodes : READINGS_PER_NODE * (long long)walk.nodes;
    if (!call)
        g_ptr_array_add(unit->graphs, graph);
    memory_end(state);
    return made;
}

summary *walk_body(unit_reading *all, const c_body *body)
{
    return summarise(all, body, NULL);
}
