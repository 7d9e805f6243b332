/* The flags of gcc and clang: which words belong together, and which bear on parsing. */
#ifndef ASYNCGEN_BASE_FLAGS_H
#define ASYNCGEN_BASE_FLAGS_H

#include "base/diagnostics.h"

typedef enum {
    FLAG_KEEP = 1 << 0,    /* the parser gets it */
    FLAG_MACHINE = 1 << 1, /* likewise, unless libclang cannot start with it */
    FLAG_ASK = 1 << 2,     /* the compiler gets it when it is asked for its view */
    FLAG_VALUE = 1 << 3,   /* it has one, joined or as the next word */
    FLAG_PATH = 1 << 4,    /* which is relative to the compiler's folder */
} flag_trait;

/** A flag in its usual spelling, without any -Xclang or -Wp around it; or an input. */
typedef struct {
    const char *name;  /* such as "-I"; NULL for an input */
    const char *value; /* or the input's name; may be NULL */
    unsigned traits;
    guint position, word_count; /* of the words that it is from */
} compiler_flag;

/** Returns a list of all in `words`, which are relative to `folder`. That may be NULL. */
GPtrArray *read_flags(arena *memory, const GPtrArray *words, const char *folder);

/** Adds the one or two words that spell it. */
void add_flag(GPtrArray *words, const compiler_flag *flag);

/** Adds `given` to `words`, each @file replaced by the words in it, and those files' paths to
 * `files`. They are relative to `folder`, which may be NULL. Reports why it cannot. */
bool expand_response_files(arena *memory, diagnostics *log, const char *folder,
                           const GPtrArray *given, GPtrArray *words, GPtrArray *files);

#endif
