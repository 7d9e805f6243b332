/* What tells one version of a function from another: FNV-1a over its parameters' names, types and
 * sizes, in words that do not depend on the ABI's numbering. Users' rows hold it, so it never
 * changes for the same parameters. */
#ifndef ASYNCRT_STORE_SIGNATURE_H
#define ASYNCRT_STORE_SIGNATURE_H

#include <asyncrt_abi.h>

typedef struct {
    char text[17];
} signature;

signature signature_of(const async_abi_function *function);

#endif
