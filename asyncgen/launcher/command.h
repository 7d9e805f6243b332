/* What a compiler's command line asks for, and the launcher's changes to it. */
#ifndef ASYNCGEN_LAUNCHER_COMMAND_H
#define ASYNCGEN_LAUNCHER_COMMAND_H

#include "base/diagnostics.h"

/** Where the compiler stops. */
typedef enum { STAGE_DEPENDENCIES, STAGE_COMPILE /* or earlier */, STAGE_LINK } stage;

typedef enum {
    INPUT_C,
    INPUT_CXX,
    INPUT_HEADER,
    INPUT_FILE,   /* any other, which may be for the linker */
    INPUT_LIBRARY /* -l */
} input_kind;

typedef struct {
    input_kind kind;
    const char *name;
    guint position, word_count; /* in `words` */
} input;

/** Returns whether it is a source or an object, and so leads the linker to no other file. */
static inline bool input_is_plain(const input *given)
{
    return given->kind < INPUT_FILE ||
           (given->kind == INPUT_FILE &&
            g_regex_match_simple("\\.(o|s|S|i|ii)$", given->name, G_REGEX_RAW, 0));
}

typedef struct {
    GPtrArray *compiler; /* char: the words that run it, such as "ccache" and "gcc" */
    GPtrArray *words;    /* char: the rest, with those of response files */
    bool has_response_file;

    stage stage;
    GPtrArray *inputs;
    const char *output;  /* or NULL */
    const char *depfile; /* or NULL */
    const char *record;  /* the file of clang's -MJ, or NULL */
    bool writes_depfile;
    bool is_static, is_shared, is_partial;
    bool has_linker_flags; /* which may name inputs too */

    /* Lists of char. */
    GPtrArray *flags; /* those that bear on the meaning of a source */
    GPtrArray *quote_folders, *folders, *system_folders;
    bool has_other_folders; /* given in a way that only the compiler follows */
    GPtrArray *forced_includes;
    const char *precompiled; /* the file of clang's -include-pch, or NULL */
    GPtrArray *prefix_maps;  /* whole flags */

    GPtrArray *first, *last; /* char: what the launcher adds before and after `words` */
} command;

/** `argv` starts with the compiler. Returns NULL, having reported why, if it cannot be read. */
command *command_read(char **argv, arena *memory, diagnostics *log);

/** Returns a new list: the compiler, and the flags that bear on the meaning of a source. */
GPtrArray *command_for_questions(const command *given, arena *memory);

#endif
