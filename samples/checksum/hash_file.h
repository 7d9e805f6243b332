#ifndef HASH_FILE_H
#define HASH_FILE_H

#include "sha256.h"

#include <limits.h>

typedef struct file_hash {
    sha256 hash;
    char path[PATH_MAX];
} file_hash;

/** Fails its task, with errno as the code, if the file cannot be read. */
file_hash hash_file(const char *path);

#endif
