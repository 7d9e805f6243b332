/* File names. */
#ifndef ASYNCGEN_BASE_PATHS_H
#define ASYNCGEN_BASE_PATHS_H

#include "base/arena.h"

const char *path_folder(arena *memory, const char *path);
const char *path_name(arena *memory, const char *path);

/** Returns "mail" for "src/mail.c". */
const char *path_stem(arena *memory, const char *path);

/** Returns the path that leads from `folder` to `file`. Both must exist, since ".." depends on
 * symbolic links. */
const char *path_between(arena *memory, const char *folder, const char *file);

#endif
