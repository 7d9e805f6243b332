/* The one grammar of all annotations, in which a line break is a space:
 *
 *     annotation = "@" name [ "(" [ argument { "," argument } ] ")" ]
 *     argument   = [ key "=" ] ( string | text with balanced brackets ) */
#ifndef ASYNCGEN_ANNOTATION_SYNTAX_H
#define ASYNCGEN_ANNOTATION_SYNTAX_H

#include "model/unit.h"

typedef enum {
    ANNOTATION_UNKNOWN, /* a slip, or Spring's name for something */
    ANNOTATION_ASYNC,
    ANNOTATION_CONFIGURE,
    ANNOTATION_SCHEDULED,
    ANNOTATION_EVENT,
    ANNOTATION_LISTENER,
    ANNOTATION_PARALLEL,
    ANNOTATION_RETRY,
    ANNOTATION_TIMEOUT, /* from here to the default, other tools have tags with these names */
    ANNOTATION_SERIAL,
    ANNOTATION_LIMIT,
    ANNOTATION_PRIORITY,
    ANNOTATION_UNIQUE,
    ANNOTATION_DEFAULT,
    ANNOTATION_COPY,
    ANNOTATION_SHARE,
    ANNOTATION_MOVE,
    ANNOTATION_RETAIN,
    ANNOTATION_DROP,
    ANNOTATION_DURABLE,
    ANNOTATION_TRUST,
    ANNOTATION_DIRECT, /* this and those below do not stand before a function */
    ANNOTATION_ASYNC_FILE,
    ANNOTATION_SHARE_TYPE,
    ANNOTATION_EXECUTOR,
    ANNOTATION_KINDS
} annotation_kind;

/** What the words around an annotation say of its author's intent. */
typedef enum {
    INTENT_NONE,     /* it is prose */
    INTENT_DOUBTFUL, /* no effect, and a warning */
    INTENT_LIKELY,   /* it takes effect, but the words after it may have been meant as arguments */
    INTENT_CLEAR
} intent;

typedef struct {
    const char *key; /* or NULL */
    span key_where;
    const char *value; /* without quotes and escapes */
    span value_where;
    bool is_string;
} annotation_argument;

typedef struct {
    annotation_kind kind;
    const char *name; /* the usual spelling, with its '@' */
    span where;
    size_t end;           /* the offset after its arguments */
    GPtrArray *arguments; /* annotation_argument */
    bool has_brackets;
    bool needs_arguments;
    const char *fault; /* why it cannot take effect, or NULL */
    span fault_where;
    intent intent;
} annotation;

/** Returns whether a word, with its '@', is an annotation's name or may have been meant as one. */
bool resembles_annotation(arena *memory, const char *word);

/** Reads what starts with the '@' at `at`, in the comment's plain `text`. Returns NULL if that is
 * some other tool's word. */
annotation *parse_annotation(arena *memory, span comment, const char *text, const char *at);

#endif
