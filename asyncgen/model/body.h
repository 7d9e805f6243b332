/* A function's body as a tree, with no parentheses and no implicit conversions. */
#ifndef ASYNCGEN_MODEL_BODY_H
#define ASYNCGEN_MODEL_BODY_H

#include "model/code.h"

typedef struct {
    const char *name;
    const c_type *type;
    int parameter;  /* its position, or -1 */
    bool is_static; /* it lasts as long as the program, or the thread */
    bool is_thread_local;
    bool is_addressed; /* a pointer may lead to it */
    bool has_cleanup;
} c_variable;

/** Who declares a function. */
typedef enum {
    CALLEE_USER,
    CALLEE_SYSTEM,   /* a system header of some other library */
    CALLEE_STANDARD, /* the C library, or the compiler */
    CALLEE_POINTER   /* the call does not name it */
} callee_origin;

/** A function as a call of it sees it. */
typedef struct {
    const char *name;
    callee_origin origin;
    GPtrArray *parameters; /* c_parameter, with only a name, a type and an array's length */
    bool is_variadic;
    bool never_returns; /* by its declaration */
} c_callee;

/** Each with its parts, of which those in square brackets may be NULL. */
typedef enum {
    CODE_OTHER, /* any parts */
    CODE_NUMBER,
    CODE_STRING,
    CODE_VARIABLE,
    CODE_FUNCTION,
    CODE_MEMBER,   /* a struct; `->` is a member of a CODE_ELEMENT */
    CODE_ELEMENT,  /* a pointer, [an index] */
    CODE_ADDRESS,  /* the operand of `&` */
    CODE_UNARY,    /* the operand */
    CODE_BINARY,   /* two operands */
    CODE_ASSIGN,   /* two operands; `x++` is `x += 1` with `is_postfix` */
    CODE_CAST,     /* the operand */
    CODE_CALL,     /* the function, then the arguments */
    CODE_LIST,     /* initialisers, each with the `designator` that it is for */
    CODE_COMPOUND, /* a literal's list */
    CODE_IF,       /* the test, one branch, [the other]; also `?:` */
    CODE_BLOCK,    /* statements, of which the last may give a value */
    CODE_DECLARE,  /* [the initialiser] */
    CODE_LOOP,     /* [start], [test], [step], body; `do` has `is_postfix` */
    CODE_SWITCH,   /* the subject, the body */
    CODE_CASE,     /* its values, of which `default` has none and a range two; the statement */
    CODE_LABEL,    /* the statement; it has a `text` */
    CODE_RETURN,   /* [the value] */
    CODE_BREAK,
    CODE_CONTINUE,
    CODE_GOTO /* to the label with its `text`; or with [an address] to any */
} code_kind;

typedef struct c_node {
    code_kind kind;
    char operation[3]; /* "" for a plain assignment, and if a macro hides it */
    bool is_postfix;
    bool is_last_member;
    guint count;
    struct c_node **parts;
    const c_type *type; /* of an expression; else void */
    span where;
    const char *designator; /* such as ".head.size"; "" for an element */
    union {
        long long number;
        const char *text; /* a string as C spells it, or the name of a member or a label */
        const c_variable *variable;
        const c_callee *callee;
    };
} c_node;

typedef struct {
    const c_function *function;
    GPtrArray *parameters; /* c_variable */
    GPtrArray *callees;    /* c_callee: every function that it names */
    const c_node *code;
    const c_error *error; /* the parser's first, or NULL */
    bool is_partial;      /* some of it may be missing */
} c_body;

static inline const c_node *part_of(const c_node *node, guint index)
{
    return index < node->count ? node->parts[index] : NULL;
}

static inline bool is_operation(const c_node *node, code_kind kind, const char *operation)
{
    return node->kind == kind && g_str_equal(node->operation, operation);
}

#endif
