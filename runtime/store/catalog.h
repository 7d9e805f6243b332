/* The functions whose calls can be stored. */
#ifndef ASYNCRT_STORE_CATALOG_H
#define ASYNCRT_STORE_CATALOG_H

#include "os/fork.h"

#include <asyncrt.h>
#include <asyncrt_abi.h>

/** Steps through them, from and to NULL. */
async_abi_stored *catalog_next(const async_abi_stored *previous);

/** Returns whether no other function has its name in the store. */
bool catalog_is_unique(const async_abi_stored *stored);

/** Returns its former name if it has one, and else its name. */
const char *catalog_first_name(const async_abi_stored *stored);

/** Steps through those that have `name` in the store, or had it in an earlier release. */
const async_abi_stored *catalog_next_named(const async_abi_stored *previous, const char *name);

void catalog_fork(fork_stage stage);

/* ---- Signatures ---- */

/* What tells one version of a function from another: FNV-1a over its parameters' names, types and
 * sizes, in words that do not depend on the ABI's numbering. Users' rows hold it, so it never
 * changes for the same parameters. Rows with one name and signature are a group. */

typedef struct {
    char text[17];
} signature;

/** Rows that hold enums as numbers, and not by their names, have another signature. */
signature signature_of(const async_abi_function *function, bool names_enums);

/** Covers all that decides which values the function can take. A row that it could not take gets
 * "!" and this added to its signature, and so moves to a group that only other releases claim. */
signature signature_of_reader(const async_abi_stored *stored);

static inline const async_abi_detail *field_detail(const async_abi_field *field)
{
    static const async_abi_detail none;
    return field->detail ? field->detail : &none;
}

#endif
