/* What a source needs from asyncgen, found without a parser. The survey follows every #include,
 * whatever the #if around it, so it may see too much but never too little. */
#ifndef ASYNCGEN_LAUNCHER_SURVEY_H
#define ASYNCGEN_LAUNCHER_SURVEY_H

#include "launcher/command.h"
#include "launcher/workspace.h"

typedef struct {
    const char *name;   /* as it is included, such as "lib/mail.async.h" */
    const char *source; /* that it is made from */
} wanted_header;

typedef struct {
    bool is_annotated; /* it or a header, other than the system's, needs the generator */
    bool includes_runtime;
    GPtrArray *files;   /* char: it and those headers */
    GPtrArray *headers; /* wanted_header */
} survey;

/** `folder` is where the source's own #include "..." looks first. */
survey survey_source(workspace *work, const command *given, const char *path, const char *folder);

/** Runs a compiler's `words`, with their -M or -MM, on `source`. Returns a list of the files that
 * it reads; or NULL if it fails, or if their names cannot be told. */
GPtrArray *ask_for_dependencies(workspace *work, GPtrArray *words, const char *source);

#endif
