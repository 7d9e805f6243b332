#include "flow/amount.h"

#include <string.h>

/** An amount while it is being summed up. */
typedef struct {
    long long constant;
    guint count;
    term terms[MOST_TERMS];
    bool is_too_large;
} sum;

static guint count_factors(const term *of)
{
    guint count = 0;
    while (count < MOST_FACTORS && of->factors[count])
        count++;
    return count;
}

/* Returns whether `whole` has each factor of `part`, as often. */
static bool divides(const term *part, const term *whole)
{
    unsigned taken = 0;
    for (guint i = 0; i < MOST_FACTORS && part->factors[i]; i++) {
        unsigned before = taken;
        for (guint j = 0; j < MOST_FACTORS && whole->factors[j] && taken == before; j++) {
            if (strcmp(part->factors[i]->text, whole->factors[j]->text) == 0)
                taken |= 1U << j;
        }
        if (taken == before)
            return false;
    }
    return true;
}

static bool are_alike(const term *a, const term *b)
{
    return count_factors(a) == count_factors(b) && divides(a, b);
}

static void add_term(sum *total, term added, long long times)
{
    long long *coefficient = added.factors[0] ? NULL : &total->constant;
    for (guint i = 0; i < total->count && !coefficient; i++) {
        if (are_alike(&total->terms[i], &added))
            coefficient = &total->terms[i].coefficient;
    }
    long long scaled;
    total->is_too_large |= __builtin_mul_overflow(added.coefficient, times, &scaled);
    added.coefficient = scaled;
    if (coefficient)
        total->is_too_large |= __builtin_add_overflow(*coefficient, scaled, coefficient);
    else if (total->count < MOST_TERMS)
        total->terms[total->count++] = added;
    else
        total->is_too_large = true;
}

/* The constant is term number `count`. */
static term term_at(const amount *a, guint index)
{
    return index < a->count ? a->terms[index] : (term){.coefficient = a->constant};
}

static const amount *finish(arena *memory, const sum *total)
{
    if (total->is_too_large)
        return NULL;
    amount *made = arena_allocate(memory, sizeof *made + total->count * sizeof(term));
    made->constant = total->constant;
    for (guint i = 0; i < total->count; i++) {
        if (total->terms[i].coefficient != 0)
            made->terms[made->count++] = total->terms[i];
    }
    return made;
}

const amount *amount_of(arena *memory, long long constant)
{
    return finish(memory, &(sum){.constant = constant});
}

const amount *amount_of_symbol(arena *memory, const symbol *unknown)
{
    return finish(memory, &(sum){.count = 1, .terms = {{1, {unknown}}}});
}

const amount *amount_add(arena *memory, const amount *a, const amount *b, long long times)
{
    if (!a || !b)
        return NULL;
    sum total = {0};
    for (guint i = 0; i <= a->count; i++)
        add_term(&total, term_at(a, i), 1);
    for (guint i = 0; i <= b->count; i++)
        add_term(&total, term_at(b, i), times);
    return finish(memory, &total);
}

const amount *amount_multiply(arena *memory, const amount *a, const amount *b)
{
    if (!a || !b)
        return NULL;
    sum total = {0};
    for (guint i = 0; i <= a->count; i++) {
        for (guint j = 0; j <= b->count; j++) {
            term product = term_at(a, i), other = term_at(b, j);
            guint first = count_factors(&product), more = count_factors(&other);
            if (product.coefficient == 0 || other.coefficient == 0)
                continue;
            if (first + more > MOST_FACTORS)
                return NULL;
            for (guint k = 0; k < more; k++)
                product.factors[first + k] = other.factors[k];
            add_term(&total, product, other.coefficient);
        }
    }
    return finish(memory, &total);
}

const amount *amount_divide(arena *memory, const amount *a, long long divisor)
{
    if (!a || divisor <= 0)
        return NULL;
    sum total = {0};
    for (guint i = 0; i <= a->count; i++) {
        term part = term_at(a, i);
        if (part.coefficient % divisor != 0)
            return NULL;
        part.coefficient /= divisor;
        add_term(&total, part, 1);
    }
    return finish(memory, &total);
}

bool amount_equals(const amount *a, const amount *b)
{
    bool is_equal = a && b && a->count == b->count && a->constant == b->constant;
    for (guint i = 0; is_equal && i < a->count; i++) {
        is_equal = false;
        for (guint j = 0; j < b->count; j++)
            is_equal |= a->terms[i].coefficient == b->terms[j].coefficient &&
                        are_alike(&a->terms[i], &b->terms[j]);
    }
    return is_equal;
}

bool amount_has_length(const amount *a)
{
    for (guint i = 0; a && i < a->count; i++) {
        for (guint j = 0; j < count_factors(&a->terms[i]); j++) {
            if (a->terms[i].factors[j]->kind == SYMBOL_LENGTH)
                return true;
        }
    }
    return false;
}

bool amount_has_signed_term(const amount *a, const amount *b)
{
    for (guint i = 0; a && b && i < a->count; i++) {
        bool is_new = a->terms[i].factors[0]->is_signed;
        for (guint j = 0; j < b->count; j++)
            is_new &= !divides(&b->terms[j], &a->terms[i]);
        if (is_new)
            return true;
    }
    return false;
}

/* Returns whether a term that is taken away is outgrown by one with more factors. */
static bool is_outgrown(const amount *all, const term *part)
{
    for (guint i = 0; i < all->count; i++) {
        if (all->terms[i].coefficient > 0 && divides(part, &all->terms[i]))
            return true;
    }
    return false;
}

bool amount_exceeds(arena *memory, const amount *a, const amount *b)
{
    const amount *excess = amount_add(memory, a, b, -1);
    if (!excess || amount_is_constant(a) != amount_is_constant(b))
        return false;
    for (guint i = 0; i < excess->count; i++) {
        if (excess->terms[i].coefficient < 0 && !is_outgrown(excess, &excess->terms[i]))
            return false;
    }
    return excess->count > 0 || excess->constant > 0;
}

static void append_term(GString *text, term part, bool is_alone)
{
    bool is_negative = part.coefficient < 0;
    unsigned long long size = (unsigned long long)part.coefficient;
    size = is_negative ? -size : size;
    g_string_append(text, text->len == 0 ? (is_negative ? "-" : "") : is_negative ? " - " : " + ");
    guint factors = count_factors(&part);
    for (guint i = 0; i < factors; i++) {
        bool is_bare = part.factors[i]->kind != SYMBOL_DISTANCE ||
                       (is_alone && factors == 1 && part.coefficient == 1);
        g_string_append_printf(text, is_bare ? "%s%s" : "%s(%s)", i > 0 ? " * " : "",
                               part.factors[i]->text);
    }
    if (size != 1 || factors == 0)
        g_string_append_printf(text, "%s%llu", factors > 0 ? " * " : "", size);
}

const char *amount_text(arena *memory, const amount *a)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (guint i = 0; i <= a->count; i++) {
            term part = term_at(a, i);
            if (sign > 0 ? part.coefficient > 0 : part.coefficient < 0)
                append_term(text, part, a->count == 1);
        }
    }
    return arena_printf(memory, "%s", text->len > 0 ? text->str : "0");
}

range range_add(arena *memory, range a, range b, long long times)
{
    bool is_single = a.low == a.high && b.low == b.high;
    range total = {amount_add(memory, a.low, times < 0 ? b.high : b.low, times), NULL,
                   a.flags | b.flags};
    total.high =
        is_single ? total.low : amount_add(memory, a.high, times < 0 ? b.low : b.high, times);
    bool may_move_together = times < 0 && (a.flags & b.flags & RANGE_VARIES);
    if (may_move_together && !(total.flags & RANGE_OPEN))
        total.flags |= RANGE_LOOSE;
    return total;
}

range range_multiply(arena *memory, range a, range b)
{
    bool is_negative = (amount_is_constant(a.high) && a.high->constant < 0) ||
                       (amount_is_constant(b.high) && b.high->constant < 0);
    const amount *low = amount_multiply(memory, a.low, b.low);
    const amount *high =
        a.low == a.high && b.low == b.high ? low : amount_multiply(memory, a.high, b.high);
    return (range){is_negative ? high : low, is_negative ? low : high, a.flags | b.flags};
}
