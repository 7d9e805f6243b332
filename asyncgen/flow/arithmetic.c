#include "flow/arithmetic.h"

#include "base/words.h"

range number_in(value v)
{
    return v.kind == VALUE_NUMBER ? v.number : (range){0};
}

long long element_size(const c_type *pointer)
{
    return pointer->target && pointer->target->kind != TYPE_VOID ? pointer->target->size : 1;
}

value move_pointer(memory_state *state, value pointer, value by, long long size)
{
    if (pointer.kind != VALUE_POINTER)
        return (value){0};
    range steps = by.kind == VALUE_NUMBER && size != 0 ? by.number : (range){0};
    if (!range_is(steps, 0))
        pointer.stride = MAX(pointer.stride, ABS(size));
    pointer.number = range_add(state->arena, pointer.number, steps, size);
    pointer.picked_by |= by.sources & OWN_SOURCES;
    return pointer;
}

static bool is_at_start(value pointer)
{
    return points_to(pointer, OBJECT_ARGUMENT) && range_is(pointer.number, 0) &&
           *pointer.member == '\0' && !pointer.is_possible;
}

static range symbolic(memory_state *state, symbol unknown)
{
    symbol *made = ARENA_NEW(state->arena, symbol);
    *made = unknown;
    return range_of(amount_of_symbol(state->arena, made));
}

range length_of(memory_state *state, value string)
{
    if (!is_at_start(string))
        return (range){0};
    return symbolic(state, (symbol){arena_printf(state->arena, "strlen(%s)", string.target->name),
                                    SYMBOL_LENGTH, .cell = string.target->pointer});
}

range pointer_distance(memory_state *state, value end, value start, long long size)
{
    if (end.kind != VALUE_POINTER || start.kind != VALUE_POINTER)
        return (range){0};
    range bytes = range_add(state->arena, end.number, start.number, -1);
    range elements = {amount_divide(state->arena, bytes.low, size),
                      amount_divide(state->arena, bytes.high, size), bytes.flags};
    if (end.target == start.target)
        return g_str_equal(end.member, start.member) ? elements : (range){0};
    if (end.target->kind != OBJECT_ARGUMENT || start.target->kind != OBJECT_ARGUMENT)
        return (range){0};
    const char *text = arena_printf(state->arena, "%s - %s", end.target->name, start.target->name);
    return range_add(state->arena,
                     symbolic(state, (symbol){text, SYMBOL_DISTANCE, end.target->pointer,
                                              .start = start.target->pointer}),
                     elements, 1);
}

/* The tree has no conversions, so a negative number is compared only with a signed one. */
static value fold(memory_state *state, const char *operation, long long a, long long b,
                  bool is_signed)
{
    bool is_small = a >= 0 && a <= G_MAXINT32 && b >= 0 && b <= G_MAXINT32;
    if (is_small && b > 0 && IS_ONE_OF(operation, "/", "%"))
        return number_of(state, *operation == '/' ? a / b : a % b);
    if (is_small && b < 32 && g_str_equal(operation, ">>"))
        return number_of(state, a >> b);
    if (IS_ONE_OF(operation, "&", "|", "^"))
        return number_of(state, *operation == '&' ? a & b : *operation == '|' ? a | b : a ^ b);
    if (!is_small && !is_signed)
        return (value){0};
    if (IS_ONE_OF(operation, "==", "!="))
        return number_of(state, (a == b) == (*operation == '='));
    if (IS_ONE_OF(operation, "<", "<=", ">", ">="))
        return number_of(state, a == b ? operation[1] == '=' : (a < b) == (*operation == '<'));
    return (value){0};
}

value calculate(memory_state *state, const char *operation, value a, value b, const c_node *node)
{
    const c_type *left = node->parts[0]->type, *right = node->parts[1]->type;
    long long sign = g_str_equal(operation, "+") ? 1 : g_str_equal(operation, "-") ? -1 : 0;
    if (left->target && right->target)
        return (value){VALUE_NUMBER,
                       .number = sign < 0 ? pointer_distance(state, a, b, element_size(left))
                                          : (range){0}};
    if (left->target || right->target) {
        long long size = element_size(left->target ? left : right);
        return move_pointer(state, left->target ? a : b,
                            !sign          ? (value){0}
                            : left->target ? b
                                           : a,
                            sign < 0 ? -size : size);
    }
    range x = number_in(a), y = number_in(b);
    if (g_str_equal(operation, "<<") && range_is_constant(y) && range_constant(y) >= 0 &&
        range_constant(y) < 32)
        return calculate(state, "*", a, number_of(state, 1LL << range_constant(y)), node);
    if (sign != 0 || g_str_equal(operation, "*"))
        return (value){VALUE_NUMBER, .number = sign ? range_add(state->arena, x, y, sign)
                                                    : range_multiply(state->arena, x, y)};
    return range_is_constant(x) && range_is_constant(y)
               ? fold(state, operation, range_constant(x), range_constant(y),
                      left->kind == TYPE_SIGNED && right->kind == TYPE_SIGNED)
               : (value){0};
}
