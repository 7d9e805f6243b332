/* What the C code says, before any annotation is read. */
#ifndef ASYNCGEN_MODEL_CODE_H
#define ASYNCGEN_MODEL_CODE_H

#include "base/source.h"
#include "model/type.h"

typedef struct {
    const char *name; /* invented if `is_unnamed` */
    span where;
    const c_type *type; /* an array or a function has become a pointer */
    declarator spelling;
    const char *array_length; /* if it was written as an array: a number or an expression */
    bool is_unnamed;
    bool is_typedef;
    bool is_size; /* size_t, or a typedef like it */
    bool is_va_list;
} c_parameter;

typedef enum {
    TRAIT_STATIC = 1 << 0,
    TRAIT_INLINE = 1 << 1,
    TRAIT_VARIADIC = 1 << 2,
    TRAIT_NORETURN = 1 << 3,
    TRAIT_PURE = 1 << 4,
    TRAIT_CONST = 1 << 5,
    TRAIT_CONSTRUCTOR = 1 << 6,
    TRAIT_DESTRUCTOR = 1 << 7,
    TRAIT_WEAK = 1 << 8,
    TRAIT_ASM_LABEL = 1 << 9,
    TRAIT_ODD_CONVENTION = 1 << 10, /* one that has no attribute in both gcc and clang */
    TRAIT_DECLARED_BEFORE = 1 << 11,
    TRAIT_OLD_STYLE = 1 << 12,     /* its parameters are declared after the parentheses */
    TRAIT_BUILTIN = 1 << 13,       /* compilers know a function of that name */
    TRAIT_MEMBER_BEFORE = 1 << 14, /* earlier code uses a struct's member of that name */
    TRAIT_INVALID = 1 << 15        /* it did not parse, so its types mean nothing */
} function_trait;

/** One declaration of a function: a prototype or the definition. */
typedef struct {
    const char *name;
    span where;
    span head;              /* all but its body */
    unsigned traits;        /* function_trait */
    const char *visibility; /* NULL unless the code sets it */
    const char *convention; /* such as "ms_abi", or NULL */
    const char *signature;  /* its parameters' types, with no typedefs: "int, const char *" */
    const c_type *result;
    declarator result_spelling;
    GPtrArray *parameters; /* c_parameter */
    type_needs needs;
} c_function;

/** Anything declared at file scope. */
typedef struct {
    span extent;
    span name;
    const c_function *function; /* NULL for anything else */
    bool is_dead;               /* the preprocessor skipped it */
} c_declaration;

/** A call of a function, or its address. */
typedef struct {
    const char *name;
    span where;
    bool is_proxy; /* it is in ASYNC_PROXY() */
} c_reference;

/** Returns the name that a call through ASYNC_PROXY() has. */
static inline const char *proxy_call_name(arena *memory, const char *function)
{
    return arena_printf(memory, "ASYNC_PROXY(%s)", function);
}

/** Something that libclang could not make sense of. */
typedef struct {
    const char *message;
    span where;
} c_error;

/** A block comment, or a run of line comments. */
typedef struct {
    span where;
    bool follows_code; /* on its first line */
    bool is_in_macro;  /* in a #define */
    bool is_dead;      /* the preprocessor skipped it */
} c_comment;

/** An #if or #elif that the parser evaluated, other than an include guard. */
typedef struct {
    span extent;         /* up to its #endif */
    const char *test;    /* as an expression, on one line */
    const char *decides; /* set by check, if generated code depends on it */
    bool holds;          /* then, at the end of the source */
} c_condition;

/** What looks like the head of a function's definition, in live or skipped code. */
typedef struct {
    const char *name;
    span where;
    bool is_static;
} c_head;

/** The source or one of its headers. Each list is in the order of the text. */
typedef struct {
    const source_file *source;
    GPtrArray *comments;     /* c_comment: those that hold an '@' */
    GPtrArray *conditions;   /* c_condition */
    GPtrArray *heads;        /* c_head */
    GPtrArray *declarations; /* c_declaration */
    GPtrArray *references;   /* c_reference */
} c_file;

#endif
