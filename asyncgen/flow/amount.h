/* Numbers as far as the code tells them: polynomials over a function's parameters, and ranges of
 * those. An amount is never changed once it is made. NULL is an unknown one, and so is every result
 * that has one as an operand, or that grows too large. */
#ifndef ASYNCGEN_FLOW_AMOUNT_H
#define ASYNCGEN_FLOW_AMOUNT_H

#include "base/arena.h"

#include <stdbool.h>

enum { MOST_TERMS = 4, MOST_FACTORS = 3 };

/** Something that the caller chooses. Two with one text are the same. */
typedef struct {
    const char *text; /* as a count would spell it */
    enum { SYMBOL_VALUE, SYMBOL_LENGTH, SYMBOL_DISTANCE } kind;
    const struct cell *cell;  /* holds the integer, the string, or the end of the distance */
    const struct cell *start; /* of a distance */
    bool is_signed;
} symbol;

typedef struct {
    long long coefficient;
    const symbol *factors[MOST_FACTORS]; /* ends early with NULL */
} term;

typedef struct {
    long long constant;
    guint count;
    term terms[];
} amount;

const amount *amount_of(arena *memory, long long constant);
const amount *amount_of_symbol(arena *memory, const symbol *unknown);

/** Returns a + b * times. */
const amount *amount_add(arena *memory, const amount *a, const amount *b, long long times);
const amount *amount_multiply(arena *memory, const amount *a, const amount *b);

/** Returns NULL unless it divides evenly. */
const amount *amount_divide(arena *memory, const amount *a, long long divisor);

static inline bool amount_is_constant(const amount *a)
{
    return a && a->count == 0;
}

static inline bool amount_is(const amount *a, long long constant)
{
    return amount_is_constant(a) && a->constant == constant;
}

static inline bool amount_is_symbolic(const amount *a)
{
    return a && a->count > 0;
}

bool amount_equals(const amount *a, const amount *b);
bool amount_has_length(const amount *a);

/** Returns whether `a` has a term that may be negative, and that `b` lacks. */
bool amount_has_signed_term(const amount *a, const amount *b);

/** Returns whether `a` has every symbol of `b`, and is the larger as they grow. */
bool amount_exceeds(arena *memory, const amount *a, const amount *b);

/** Returns it as a C expression. */
const char *amount_text(arena *memory, const amount *a);

typedef enum {
    RANGE_VARIES = 1 << 0,   /* from one round of a loop to the next */
    RANGE_LOOSE = 1 << 1,    /* its ends may never be reached */
    RANGE_OPEN = 1 << 2,     /* they are those of the first round, and it may go on past them */
    RANGE_MAY_STOP = 1 << 3, /* early, for what the data holds */
} range_flag;

typedef struct {
    const amount *low, *high;
    unsigned flags;
} range;

static inline range range_of(const amount *only)
{
    return (range){only, only, 0};
}

static inline bool range_is(range r, long long constant)
{
    return amount_is(r.low, constant) && amount_is(r.high, constant) && !(r.flags & RANGE_VARIES);
}

static inline bool range_is_constant(range r)
{
    return r.high && range_is(r, r.high->constant);
}

/** Returns the value of one that is constant. */
static inline long long range_constant(range r)
{
    return r.high ? r.high->constant : 0;
}

/** Returns a + b * times. */
range range_add(arena *memory, range a, range b, long long times);
range range_multiply(arena *memory, range a, range b);

#endif
