#include "flow/calls.h"

#include "flow/arithmetic.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENT_OBJECTS = 64, MOST_COPIED_CELLS = 64 };

/* Stand for wherever the library keeps a pointer, and for the threads that were given one. */
static const c_variable library_state = {"the library", &any_pointer, -1, .is_static = true};
static const c_variable other_threads = {"another thread", &any_pointer, -1, .is_static = true};
static const c_variable errno_state = {"errno", &any_pointer, -1, .is_static = true,
                                       .is_thread_local = true};

value argument_at(const call_site *call, guint position)
{
    return position < call->count ? call->arguments[position].value : (value){0};
}

static bool has_trait(const call_site *call, library_trait trait)
{
    return call->library && (call->library->traits & trait);
}

static pointer_use use_at(const call_site *call, guint position, use_kind kind)
{
    return (pointer_use){kind, call->arguments[position].node->where,
                         .by = call->callee ? call->callee->name : NULL};
}

static value result_of(reading *in, object_kind kind, bool is_allocated)
{
    object *made = new_object(&in->memory, kind, "alloca");
    made->is_allocated = is_allocated;
    return pointer_to(&in->memory, made);
}

static value place_of(reading *in, const c_variable *variable)
{
    return pointer_to(&in->memory, object_of(&in->memory, variable));
}

/* Returns the name of the variable, or with `wants_member` of the last member, that an expression
 * such as `&pool.threads[i]` is about; or "". */
static const char *name_in(const c_node *node, bool wants_member)
{
    while (node && node->kind != CODE_VARIABLE && !(wants_member && node->kind == CODE_MEMBER))
        node = part_of(node, 0);
    return !node ? "" : node->kind == CODE_MEMBER ? node->text : node->variable->name;
}

static const char *name_in_call(const call_site *call)
{
    return call->callee ? call->callee->name : name_in(call->node->parts[0], true);
}

static void read_errno(reading *in, span where)
{
    append_access(&in->graph, &in->memory, STEP_READ, place_of(in, &errno_state), where);
}

/* ---- Functions that are not seen ---- */

/* It is a string, or as many bytes as `limit`, whichever ends first. */
static void note_prefix(reading *in, value pointer, range limit, pointer_use use)
{
    limit.flags |= RANGE_MAY_STOP | RANGE_LOOSE;
    use.is_bulk = true;
    note_use(in, pointer, (pointer_use){USE_PREFIX, use.where, .by = use.by});
    if (!amount_is_constant(limit.high))
        note_reach(in, pointer, limit, use);
}

/* Returns the position of the first argument that the format does not account for. */
static guint apply_format(reading *in, const call_site *call, guint position)
{
    const c_node *format = call->arguments[position++].node;
    for (const char *at = format->kind == CODE_STRING ? format->text : "";
         (at = strchr(at, '%'));) {
        const char *conversion = at + 1 + strspn(at + 1, "#-+ '0123456789.*hlLqjzt");
        if (*conversion == '\0' || !strchr("%diouxXeEfFgGaAcspm", *conversion))
            break;
        bool has_precision = memchr(at, '.', (size_t)(conversion - at));
        for (; at < conversion; at++)
            position += *at == '*';
        at++;
        if (*conversion == 'm')
            read_errno(in, format->where);
        if (strchr("%m", *conversion) || position >= call->count)
            continue;
        value pointer = argument_at(call, position);
        if (*conversion == 's' && has_precision)
            note_prefix(in, pointer,
                        conversion[-1] == '*' ? number_in(argument_at(call, position - 1))
                                              : range_of(in->memory.zero),
                        use_at(call, position, USE_REACH));
        else
            note_use(in, pointer,
                     use_at(call, position, *conversion == 's' ? USE_STRING : USE_UNKNOWN));
        position++;
    }
    return position;
}

/* Returns what stands in the brackets of a parameter that is declared as an array. */
static range length_in_brackets(reading *in, const call_site *call, const c_parameter *parameter)
{
    if (g_ascii_isdigit(*parameter->array_length))
        return number_of(&in->memory, strtoll(parameter->array_length, NULL, 10)).number;
    FOR_EACH (const c_parameter, other, call->callee->parameters) {
        if (g_str_equal(other->name, parameter->array_length))
            return number_in(argument_at(call, other_index));
    }
    return (range){0};
}

/* The C library takes a pointer that is not const in order to write there, unless it is to a
 * handle, such as a stream, or is passed on as a context. */
static bool is_output(const call_site *call, const c_type *target)
{
    return call->library && !has_trait(call, LIBRARY_SYNCHRONISES) && target->kind != TYPE_VOID &&
           !target->is_incomplete &&
           !(target->record && g_str_equal(target->record->tag, "_IO_FILE"));
}

static void apply_unknown_argument(reading *in, const call_site *call, guint position)
{
    const GPtrArray *parameters = call->callee ? call->callee->parameters : NULL;
    const c_parameter *parameter =
        parameters && position < parameters->len ? parameters->pdata[position] : NULL;
    const c_type *type = parameter ? parameter->type : call->arguments[position].node->type;
    value given = argument_at(call, position);
    pointer_use use = use_at(call, position, USE_REACH);
    if (parameter && parameter->array_length && type->target && type->target->kind != TYPE_CHAR) {
        use.is_bulk = true;
        note_reach(in, given,
                   range_multiply(in->memory.arena, length_in_brackets(in, call, parameter),
                                  number_of(&in->memory, type->target->size).number),
                   use);
    }
    bool may_change = type->target && type->kind == TYPE_POINTER && !type->target->is_const;
    if (may_change && (parameter || strstr(name_in_call(call), "scanf")) &&
        is_output(call, type->target))
        append_access(&in->graph, &in->memory, STEP_WRITE, given, use.where);
    note_escape(in, given, use, may_change);
}

static bool takes_format(const call_site *call)
{
    guint fixed = call->callee && call->callee->is_variadic ? call->callee->parameters->len : 0;
    return fixed > 0 && fixed <= call->count && !strstr(call->callee->name, "scan") &&
           call->arguments[fixed - 1].node->kind == CODE_STRING;
}

static value apply_unknown(reading *in, const call_site *call)
{
    for (guint i = 0; i < call->count;) {
        if (takes_format(call) && i + 1 == call->callee->parameters->len)
            i = apply_format(in, call, i);
        else
            apply_unknown_argument(in, call, i++);
    }
    return result_of(in, OBJECT_RESULT, false);
}

/* ---- The library ---- */

static range size_for(reading *in, const call_site *call, guint position)
{
    const char *letters = call->library->arguments;
    range size = number_of(&in->memory, 1).number;
    for (const char *at = strchr(letters + position, 'n'); *at == 'n'; at++)
        size = range_multiply(in->memory.arena, size,
                              number_in(argument_at(call, (guint)(at - letters))));
    if (has_trait(call, LIBRARY_COMPARES) && amount_is_constant(size.high))
        size.flags |= RANGE_MAY_STOP;
    return size;
}

/* The library's state for a key, a thread or a function goes by that one's name. */
static value state_named(reading *in, const c_variable *state, const char *name)
{
    return member_at(&in->memory, place_of(in, state), arena_printf(in->memory.arena, ".%s", name));
}

/* Returns the name of the first argument with one of these letters, or else NULL. */
static const char *name_for(const call_site *call, const char *letters)
{
    size_t position = strcspn(call->library->arguments, letters);
    return call->library->arguments[position] && position < call->count
               ? name_in(call->arguments[position].node, true)
               : NULL;
}

static value keeper_of(reading *in, const call_site *call)
{
    const char *name = call->library->keeper ? call->library->keeper : name_for(call, "i");
    return state_named(in, &library_state, name ? name : "");
}

/* Copies the pointers that were stored in one place and its elements, and keeps what else is in
 * the other: that may be the same array. */
static void copy_pointers(reading *in, value to, value from, span where)
{
    const cell *each = from.kind == VALUE_POINTER ? from.target->cells : NULL;
    for (int i = 0; each && i < MOST_COPIED_CELLS; i++, each = each->next) {
        const binding *set = content_of_cell(&in->memory, each);
        if (set && set->content.kind == VALUE_POINTER && is_within(each, from))
            store(&in->memory, fresh_element(&in->memory, to), each->type, set->content,
                  where.file ? where : set->where);
    }
}

/* A thread may be joined later. One that is detached, also by its attributes, cannot be. */
static void hand_to_thread(reading *in, const call_site *call, value given, span where)
{
    bool is_detached = false;
    for (guint i = 0; i < call->count && call->library->arguments[i] == 'h'; i++) {
        value mark = state_named(in, &other_threads, name_in(call->arguments[i].node, true));
        is_detached |= i > 0 && range_is(number_in(load(&in->memory, mark, &any_pointer)), 1);
    }
    const char *handle = name_for(call, "h");
    value holder =
        state_named(in, is_detached ? &library_state : &other_threads, handle ? handle : "");
    store(&in->memory, fresh_element(&in->memory, holder), &any_pointer, given, where);
}

static void detach(reading *in, const call_site *call)
{
    value thread = state_named(in, &other_threads, name_for(call, "d"));
    copy_pointers(in, state_named(in, &library_state, ""), thread, NOWHERE);
    if (call->count > 1) /* PTHREAD_CREATE_DETACHED is 1 */
        store(&in->memory, thread, &any_pointer, argument_at(call, 1), NOWHERE);
}

/* State that is set through a pointer could be any. */
static void use_thread_state(reading *in, const call_site *call, guint position, step_kind kind)
{
    value given = argument_at(call, position);
    const c_node *node = call->arguments[position].node;
    bool is_named = node->kind == CODE_VARIABLE && node->variable->is_static &&
                    !(given.target && given.target->pointer);
    c_step *step = new_step(&in->graph, kind, node->where);
    step->place = (c_place){PLACE_THREAD,
                            arena_printf(in->graph.arena, "%s", name_in(node, true)),
                            "",
                            -1,
                            .is_indirect = !is_named,
                            .is_jump = has_trait(call, LIBRARY_ENDS)};
    append_step(&in->graph, step);
}

static void write_bytes(reading *in, const call_site *call, guint position)
{
    memory_state *state = &in->memory;
    value to = argument_at(call, position);
    const char *copied = strchr(call->library->arguments, 'c');
    guint source = copied ? (guint)(copied - call->library->arguments) : call->count;
    value from = argument_at(call, source);
    if (to.kind != VALUE_POINTER)
        return;
    bool overwrites = to.target != from.target && range_is(to.number, 0);
    if (overwrites && points_to(to, OBJECT_LOCAL) && *to.member == '\0')
        discard_object(state, to.target);
    else if (overwrites && to.slot == 0)
        clear_within(state, to);

    /* A copy of one struct, or of one pointer, is an assignment. */
    const c_node *node = source < call->count ? call->arguments[source].node : NULL;
    const c_type *type = node ? node->type->target : NULL;
    if (type && type_holds_pointer(type))
        note_store(in, to, type, load(state, from, type), node->where);
    if (node && node->type->kind == TYPE_ARRAY)
        copy_pointers(in, to, from, node->where);
}

static void apply_letter(reading *in, const call_site *call, guint position, char letter)
{
    memory_state *state = &in->memory;
    value given = argument_at(call, position);
    pointer_use use = use_at(call, position, USE_REACH);
    const c_type *target = call->arguments[position].node->type->target;
    if (strchr("wmxa", letter))
        note_use(in, given, use_at(call, position, USE_WRITE));
    if (strchr("s%a", letter))
        note_use(in, given, use_at(call, position, USE_STRING));
    switch (letter) {
    case 'p':
        note_prefix(in, given, size_for(in, call, position), use);
        break;
    case 'x':
    case 'a':
        /* Within the string, it may be replacing a suffix or closing a gap. */
        if (!given.is_bounded && (letter == 'a' || given.number.high) &&
            given.target != argument_at(call, position + 1).target)
            note_use(in, given, use_at(call, position, USE_GROW));
        break;
    case 'w':
        write_bytes(in, call, position);
        use.is_filled = true;
        G_GNUC_FALLTHROUGH;
    case 'r':
    case 'c':
    case 'm':
        use.is_bulk = true;
        note_reach(in, given, size_for(in, call, position), use);
        break;
    case 'o':
        note_reach(in, given, number_of(state, target ? target->size : 0).number, use);
        break;
    case 'f':
        note_free(in, given, use_at(call, position, USE_FREE));
        break;
    case 'e':
        note_store(in, given, &any_pointer,
                   move_pointer(state, argument_at(call, 0), (value){0}, 1), use.where);
        break;
    case 'k':
        note_store(in,
                   has_trait(call, LIBRARY_REPLACES) ? keeper_of(in, call)
                                                     : fresh_element(state, keeper_of(in, call)),
                   &any_pointer, given, use.where);
        break;
    case 'l':
        note_use(in, given, use_at(call, position, USE_LOCK));
        break;
    case 't':
        note_escape(in, given, use, true);
        hand_to_thread(in, call, given, use.where);
        break;
    case 'd':
        detach(in, call);
        break;
    case 'g':
    case 'i':
        use_thread_state(in, call, position, letter == 'g' ? STEP_READ : STEP_WRITE);
        break;
    case 'u':
        apply_unknown_argument(in, call, position);
        break;
    default:
        break;
    }
}

static value find_library_result(reading *in, const call_site *call)
{
    value first = argument_at(call, 0);
    if (has_trait(call, LIBRARY_MEASURES) && call->count > 0) {
        note_use(in, first, use_at(call, 0, USE_MEASURE));
        return (value){VALUE_NUMBER,
                       .number = call->count == 1 ? length_of(&in->memory, first) : (range){0}};
    }
    for (const char *letter = call->library->arguments; *letter; letter++) {
        if (g_ascii_isupper(*letter))
            return move_pointer(&in->memory,
                                argument_at(call, (guint)(letter - call->library->arguments)),
                                (value){.sources = FROM_CALL}, 0);
    }
    if (strchr(call->library->arguments, 't') && type_is_integer(call->node->type))
        return (value){.sources = FROM_START};
    first.is_atomic = has_trait(call, LIBRARY_IS_ATOMIC);
    if (has_trait(call, LIBRARY_RETURNS_FIRST))
        return first;
    if (has_trait(call, LIBRARY_IS_ERRNO))
        return place_of(in, &errno_state);
    return result_of(in, has_trait(call, LIBRARY_ON_STACK) ? OBJECT_LOCAL : OBJECT_RESULT,
                     has_trait(call, LIBRARY_ALLOCATES));
}

static value apply_library(reading *in, const call_site *call)
{
    const char *letters = call->library->arguments;
    if (has_trait(call, LIBRARY_REPLACES))
        clear_within(&in->memory, keeper_of(in, call));
    for (guint i = 0; i < call->count;) {
        char letter = (char)(i < strlen(letters) ? g_ascii_tolower(letters[i]) : 'u');
        apply_letter(in, call, i, letter);
        i = letter == '%' ? apply_format(in, call, i) : i + 1;
    }
    return find_library_result(in, call);
}

/* ---- Functions of this file. Their summaries speak of their own objects and parameters. ---- */

static value translate_object(reading *in, const call_site *call, const object *theirs);

static value translate_place(reading *in, const call_site *call, const cell *theirs)
{
    value place = member_at(&in->memory, translate_object(in, call, theirs->owner), theirs->member);
    if (theirs->slot != 0)
        place.slot = place.slot == 0 ? theirs->slot : (place.slot * 33 + theirs->slot) | 1;
    return place;
}

static value translate_content(reading *in, const call_site *call, const cell *theirs)
{
    const c_variable *variable = theirs->owner->variable;
    if (variable && variable->parameter >= 0 && *theirs->member == '\0')
        return argument_at(call, (guint)variable->parameter);
    return load(&in->memory, translate_place(in, call, theirs), theirs->type);
}

static value translate_object(reading *in, const call_site *call, const object *theirs)
{
    const c_variable *variable = theirs->variable;
    if (variable && variable->is_static)
        return place_of(in, variable);
    value ours = theirs->pointer ? translate_content(in, call, theirs->pointer)
                 : variable && variable->parameter >= 0
                     ? argument_at(call, (guint)variable->parameter)
                     : (value){0};
    if (ours.kind != (theirs->pointer ? VALUE_POINTER : VALUE_RECORD))
        return (value){0};
    ours.kind = VALUE_POINTER;
    return ours;
}

static range translate_symbol(reading *in, const call_site *call, const symbol *theirs)
{
    value content = translate_content(in, call, theirs->cell);
    if (theirs->kind == SYMBOL_DISTANCE)
        return pointer_distance(&in->memory, content, translate_content(in, call, theirs->start),
                                MAX(theirs->cell->type->target->size, 1));
    return theirs->kind == SYMBOL_LENGTH ? length_of(&in->memory, content) : number_in(content);
}

static range translate_amount(reading *in, const call_site *call, const amount *theirs)
{
    if (!amount_is_symbolic(theirs))
        return range_of(theirs);
    arena *owner = in->memory.arena;
    range total = number_of(&in->memory, theirs->constant).number;
    for (const term *each = theirs->terms; each < theirs->terms + theirs->count; each++) {
        range product = translate_symbol(in, call, each->factors[0]);
        for (guint i = 1; i < MOST_FACTORS && each->factors[i]; i++)
            product = range_multiply(owner, product, translate_symbol(in, call, each->factors[i]));
        total = range_add(owner, total, product, each->coefficient);
    }
    return total;
}

static range translate_range(reading *in, const call_site *call, range theirs)
{
    range high = translate_amount(in, call, theirs.high);
    range low = theirs.low == theirs.high ? high : translate_amount(in, call, theirs.low);
    return (range){low.low, high.high, theirs.flags | low.flags | high.flags};
}

static value translate_value(reading *in, const call_site *call, value theirs)
{
    if (theirs.kind < VALUE_POINTER)
        return (value){theirs.kind, .number = translate_range(in, call, theirs.number),
                       .sources = theirs.sources & FROM_MEMORY};
    value ours = member_at(&in->memory, translate_object(in, call, theirs.target), theirs.member);
    if (ours.kind == VALUE_UNKNOWN)
        return ours;
    ours.kind = theirs.kind;
    ours.number =
        range_add(in->memory.arena, ours.number, translate_range(in, call, theirs.number), 1);
    ours.stride = MAX(ours.stride, theirs.stride);
    ours.is_bounded |= theirs.is_bounded;
    ours.is_possible |= theirs.is_possible;
    ours.picked_by |= theirs.picked_by ? FROM_CALL : 0;
    ours.is_held = theirs.is_held;
    return ours;
}

static void apply_use(reading *in, const call_site *call, value pointer, pointer_use use)
{
    /* Advice names what frees as the way to clean up after a call that never runs. */
    bool only_cleans = call->count == 1 && !call->summary->does_work;
    use.by = use.kind == USE_FREE && !only_cleans ? use.by : call->callee->name;
    use.where = call->node->where;
    use.is_inherited = true;
    if (use.kind == USE_WRITE && points_to(pointer, OBJECT_LOCAL))
        discard_object(&in->memory, pointer.target);

    if (use.kind == USE_REACH) {
        use.start = translate_range(in, call, use.start);
        note_reach(in, pointer, translate_range(in, call, use.end), use);
    } else if (use.kind == USE_FREE) {
        pointer.number =
            range_add(in->memory.arena, pointer.number, translate_range(in, call, use.start), 1);
        note_free(in, pointer, use);
    } else if (use.kind == USE_UNKNOWN || use.kind == USE_CHANGE) {
        note_escape(in, pointer, use, use.kind == USE_CHANGE);
    } else if (use.kind != USE_KEEP) {
        note_use(in, pointer, use);
    }
}

/** One of the callee's effects, in the caller's terms. */
typedef struct {
    value place, content;
    const c_type *type;
} pending_store;

static void translate_effects(reading *in, const call_site *call, value result, GArray *stores)
{
    FOR_EACH (const effect, each, call->summary->effects) {
        pending_store ours = {each->place ? translate_place(in, call, each->place) : result,
                              translate_value(in, call, each->content),
                              each->place ? each->place->type : &any_pointer};
        if (!each->place)
            ours.place = fresh_element(&in->memory, ours.place);
        /* On another way through the callee, a pointer stays where this one overwrites it. */
        if (ours.content.kind < VALUE_POINTER)
            g_array_prepend_val(stores, ours);
        else
            g_array_append_val(stores, ours);
    }
}

static value translate_result(reading *in, const call_site *call)
{
    value theirs = call->summary->result;
    if (points_to(theirs, OBJECT_RESULT) || theirs.kind == VALUE_UNKNOWN || theirs.is_possible)
        return result_of(in, OBJECT_RESULT, theirs.target && theirs.target->is_allocated);
    if (theirs.kind == VALUE_RECORD)
        return (value){0};
    return translate_value(in, call, theirs);
}

static value apply_summary(reading *in, const call_site *call)
{
    const summary *theirs = call->summary;
    value pointers[MOST_ARGUMENT_OBJECTS], result = translate_result(in, call);
    guint count = MIN(theirs->arguments->len, MOST_ARGUMENT_OBJECTS);
    for (guint i = 0; i < count; i++)
        pointers[i] = translate_object(in, call, theirs->arguments->pdata[i]);
    g_autoptr(GArray) stores = g_array_new(FALSE, FALSE, sizeof(pending_store));
    translate_effects(in, call, result, stores);

    for (guint i = 0; i < count; i++) {
        const GPtrArray *uses = ((const object *)theirs->arguments->pdata[i])->uses;
        for (guint j = 0; uses && pointers[i].kind == VALUE_POINTER && j < uses->len; j++)
            apply_use(in, call, pointers[i], *(const pointer_use *)uses->pdata[j]);
    }
    bool is_partial = theirs->is_partial || count < theirs->arguments->len;
    for (guint i = takes_format(call) ? apply_format(in, call, call->callee->parameters->len - 1)
                                      : 0;
         i < call->count; i++) {
        if (is_partial || i >= call->callee->parameters->len)
            apply_unknown_argument(in, call, i);
    }
    for (guint i = 0; i < stores->len; i++) {
        const pending_store *each = &g_array_index(stores, pending_store, i);
        note_store(in, each->place, each->type, each->content, call->node->where);
    }
    return result;
}

/* ---- Any call ---- */

static bool may_wait(const call_site *call)
{
    return call->summary ? call->summary->may_wait
                         : !call->library || has_trait(call, LIBRARY_WAITS);
}

/* A handler of these ends the process too, or jumps. */
static bool is_fatal(range signal)
{
    return range_is(signal, SIGABRT) || range_is(signal, SIGBUS) || range_is(signal, SIGFPE) ||
           range_is(signal, SIGILL) || range_is(signal, SIGSEGV) || range_is(signal, SIGKILL);
}

bool may_return(const call_site *call)
{
    if (call->callee && call->callee->never_returns)
        return false;
    if (call->summary)
        return call->summary->may_return || call->summary->is_partial;
    if (has_trait(call, LIBRARY_RAISES))
        return !is_fatal(number_in(argument_at(call, 0)));
    return !has_trait(call, LIBRARY_ENDS);
}

static void append_call(reading *in, const call_site *call)
{
    if (has_trait(call, LIBRARY_READS_ERRNO))
        read_errno(in, call->node->where);
    range first = number_in(argument_at(call, 0));
    c_step *step = new_step(&in->graph, STEP_CALL, call->node->where);
    step->call = (c_call){
        call->callee ? call->callee->name : arena_printf(in->graph.arena, "%s", name_in_call(call)),
        call->callee ? call->callee->origin : CALLEE_POINTER,
        call->count,
        may_wait(call),
        .may_set_errno =
            !call->library || !(call->is_discarded || has_trait(call, LIBRARY_KEEPS_ERRNO)),
        .is_conditional = in->conditions > 0,
        .is_discarded = call->is_discarded,
        .returns_future = type_is_future(call->node->type),
        .is_second_null = call->count > 1 && is_zero(call->arguments[1].node),
        .first_number = range_is_constant(first) ? range_constant(first) : 0};
    for (guint i = 0; i < call->count && call->callee && !call->library; i++) {
        argument given = call->arguments[i];
        bool is_plain = type_is_integer(given.node->type) || given.node->kind == CODE_STRING;
        step->call.sources |= is_plain ? given.value.sources & OWN_SOURCES : FROM_CALL;
        given.value.is_element &= given.node->kind != CODE_ADDRESS; /* &a[0] is not all of it */
        add_loans(&in->graph, &in->memory, &step->call, i, given.value, given.node->where);
    }
    append_step(&in->graph, step);
}

void forget_threads(reading *in)
{
    clear_within(&in->memory, place_of(in, &other_threads));
}

value apply_call(reading *in, const call_site *call)
{
    append_call(in, call);
    if (may_wait(call)) { /* it may join them */
        in->summary->may_wait = true;
        forget_threads(in);
    }
    in->summary->does_work |=
        call->summary ? call->summary->does_work : !has_trait(call, LIBRARY_CLEANS);
    for (guint i = 0; i < call->count; i++) {
        if (points_to(argument_at(call, i), OBJECT_RESULT))
            argument_at(call, i).target->is_passed_on = true;
    }
    return call->summary                               ? apply_summary(in, call)
           : call->library && call->library->arguments ? apply_library(in, call)
                                                       : apply_unknown(in, call);
}
