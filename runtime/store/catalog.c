#include "store/catalog.h"

#include "base/text.h"
#include "os/lock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct {
    lock lock;
    async_abi_stored *first;
    size_t count, compared; /* names are compared when first needed, not while the program loads */
} catalog;

void async_abi_add_stored(async_abi_stored *stored)
{
    lock_acquire(&catalog.lock);
    stored->state.next = catalog.first;
    catalog.first = stored;
    catalog.count++;
    lock_release(&catalog.lock);
}

async_abi_stored *catalog_next(const async_abi_stored *previous)
{
    lock_acquire(&catalog.lock);
    async_abi_stored *next = previous ? previous->state.next : catalog.first;
    lock_release(&catalog.lock);
    return next;
}

bool catalog_is_unique(const async_abi_stored *stored)
{
    lock_acquire(&catalog.lock);
    for (async_abi_stored *added = catalog.first; added && catalog.compared < catalog.count;
         added = added->state.next) {
        for (async_abi_stored *other = added->state.next; other; other = other->state.next) {
            if (strcmp(added->name, other->name) == 0)
                added->state.has_namesake = other->state.has_namesake = true;
        }
        catalog.compared++;
    }
    bool is_unique = !stored->state.has_namesake;
    lock_release(&catalog.lock);
    return is_unique;
}

void catalog_fork(fork_stage stage)
{
    lock_fork(&catalog.lock, stage);
}

/* ---- Signatures ---- */

static void digest(uint64_t *hash, const char *text)
{
    *hash = text_digest(*hash, text);
}

static void digest_fields(uint64_t *hash, const async_abi_field *fields, size_t count,
                          bool has_names)
{
    static const char *const words[] = {
        [ASYNC_ABI_OPAQUE] = "opaque",   [ASYNC_ABI_BOOL] = "bool",
        [ASYNC_ABI_SIGNED] = "signed",   [ASYNC_ABI_UNSIGNED] = "unsigned",
        [ASYNC_ABI_REAL] = "real",       [ASYNC_ABI_RECORD] = "record",
        [ASYNC_ABI_ARRAY] = "array",     [ASYNC_ABI_BYTE_ARRAY] = "byte array",
        [ASYNC_ABI_POINTER] = "pointer", [ASYNC_ABI_STRING] = "string",
        [ASYNC_ABI_BYTES] = "bytes",     [ASYNC_ABI_OBJECT] = "object",
        [ASYNC_ABI_OBJECTS] = "objects"};
    for (const async_abi_field *field = fields; count-- > 0; field++) {
        const async_abi_detail *detail = field_detail(field);
        /* The sizes of pointers and of padding are no part of the JSON. */
        size_t size = field->format == ASYNC_ABI_ARRAY ? field->size / detail->inner->size
                      : field->format == ASYNC_ABI_RECORD || field->format >= ASYNC_ABI_POINTER
                          ? 0
                          : field->size;
        char number[24];
        snprintf(number, sizeof number, "%zu", size);
        digest(hash, field->name ? field->name : "");
        bool is_opaque = field->format == ASYNC_ABI_OPAQUE;
        const async_abi_enumerator *named = has_names ? detail->enumerators : NULL;
        digest(hash, named && !is_opaque ? "enum" : words[field->format]);
        digest(hash, named && !is_opaque ? "" : number);
        for (; named && is_opaque && named->name; named++) { /* these are stored by their values */
            snprintf(number, sizeof number, "%lld", named->value);
            digest(hash, named->name);
            digest(hash, number);
        }
        digest(hash, detail->layout ? detail->layout : "");
        digest_fields(hash, detail->inner, detail->inner_count, has_names);
    }
    digest(hash, "end");
}

static signature as_signature(uint64_t hash)
{
    signature made;
    snprintf(made.text, sizeof made.text, "%016" PRIx64, hash);
    return made;
}

signature signature_of(const async_abi_function *function, bool names_enums)
{
    uint64_t hash = TEXT_DIGEST_START;
    digest_fields(&hash, function->parameters, function->parameter_count, names_enums);
    return as_signature(hash);
}

static void digest_enumerators(uint64_t *hash, const async_abi_field *fields, size_t count)
{
    for (const async_abi_field *field = fields; count-- > 0; field++) {
        const async_abi_detail *detail = field_detail(field);
        for (const async_abi_enumerator *each = detail->enumerators; each && each->name; each++) {
            char number[24];
            snprintf(number, sizeof number, "%lld", each->value);
            digest(hash, each->name);
            digest(hash, number);
        }
        digest_enumerators(hash, detail->inner, detail->inner_count);
    }
}

signature signature_of_reader(const async_abi_stored *stored)
{
    const async_abi_function *function = stored->function;
    uint64_t hash = TEXT_DIGEST_START;
    digest_fields(&hash, function->parameters, function->parameter_count, true);
    digest_enumerators(&hash, function->parameters, function->parameter_count);
    for (const async_abi_default *each = stored->defaults; each && each->path; each++)
        digest(&hash, each->path);
    return as_signature(hash);
}

/* ---- Names ---- */

static bool was_named(const async_abi_stored *stored, const char *name)
{
    const char *const *former = stored->former_names;
    while (former && *former && strcmp(*former, name) != 0)
        former++;
    return former && *former;
}

/* A second former name is the first with the file's name, as a static function has it. */
const char *catalog_first_name(const async_abi_stored *stored)
{
    const char *const *former = stored->former_names;
    if (!former)
        return stored->name;
    return former[1] && strchr(stored->name, ':') ? former[1] : former[0];
}

const async_abi_stored *catalog_next_named(const async_abi_stored *previous, const char *name)
{
    for (const async_abi_stored *each = previous; (each = catalog_next(each));) {
        if ((strcmp(each->name, name) == 0 || was_named(each, name)) && catalog_is_unique(each))
            return each;
    }
    return NULL;
}
