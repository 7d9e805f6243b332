/* The one grammar of all annotations:
 *
 *     annotation = "@" name [ "(" [ argument { "," argument } ] ")" ]
 *     argument   = [ key "=" ] ( string | text with balanced brackets )
 *
 * An annotation starts a comment or a comment's line, or follows another. The rest is prose. */
#ifndef ASYNCGEN_ANNOTATION_SYNTAX_H
#define ASYNCGEN_ANNOTATION_SYNTAX_H

#include "model/unit.h"

typedef enum {
    ANNOTATION_ASYNC,
    ANNOTATION_ASYNC_FILE,
    ANNOTATION_CONFIGURE,
    ANNOTATION_SCHEDULED,
    ANNOTATION_EVENT,
    ANNOTATION_LISTENER,
    ANNOTATION_RETRY,
    ANNOTATION_COPY,
    ANNOTATION_SHARE,
    ANNOTATION_MOVE,
    ANNOTATION_RETAIN,
    ANNOTATION_DROP,
    ANNOTATION_SHARE_TYPE,
    ANNOTATION_EXECUTOR,
    ANNOTATION_DIRECT,
    ANNOTATION_DURABLE,
    ANNOTATION_KINDS
} annotation_kind;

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
    GPtrArray *arguments; /* annotation_argument */
} annotation;

/** Returns a list of the comment's well-formed annotations, and reports the others. */
GPtrArray *parse_comment(source_unit *unit, span comment);

#endif
