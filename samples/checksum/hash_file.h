#ifndef HASH_FILE_H
#define HASH_FILE_H

#include "sha256.h"

/** Fails its task, with errno as the code, if the file cannot be read. */
sha256 hash_file(const char *path);

#endif
