#include "store/keys.h"

#include "call/key.h"
#include "executor/executor.h"
#include "store/batch_name.h"
#include "store/catalog.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_KEY = 512 }; /* a database cannot index much more */

/* As in a URL, so that any bytes are text. */
static void add_escaped(text_buffer *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        text_printf(out, byte < ' ' || byte > '~' || strchr("%:", byte) ? "%%%02X" : "%c", byte);
    }
}

/* Appends the key to its realm in `out`, and returns the whole; or NULL, and sets `*status`. */
static char *finish_key(text_buffer *out, const call_key *key, async_status *status)
{
    if (key && key->kind == KEY_NUMBER) {
        long long number;
        memcpy(&number, key->bytes, sizeof number);
        text_printf(out, ":n:%lld", number);
    } else if (key && (key->kind == KEY_ADDRESS || key->size > LONGEST_KEY)) {
        *status = ASYNC_INVALID;
    } else if (key) {
        text_add(out, key->kind == KEY_TEXT ? ":s:" : ":null");
        add_escaped(out, key->bytes, key->size);
    }
    char *written = text_take(out);
    if (!key || !written)
        *status = ASYNC_NO_MEMORY;
    return written;
}

async_status keys_write(async_future *call, const char *batch, const char *after, stored_keys *keys)
{
    const async_abi_policies *policies = call->function->policies;
    const async_abi_stored *stored = call->function->stored;
    async_status status = ASYNC_OK;
    *keys = (stored_keys){0};
    if (policies && policies->serial_key) {
        call_key *key = key_of(call, policies->serial_key, NULL);
        text_buffer executor = text_on_heap(PTRDIFF_MAX), function = text_on_heap(PTRDIFF_MAX);
        add_escaped(&executor, call->executor->name,
                    strnlen(call->executor->name, LONGEST_KEY / 2));
        text_add(&function, catalog_first_name(stored));
        keys->serial = finish_key(&executor, key, &status);
        keys->function = finish_key(&function, key, &status);
        key_free(key);
    }
    if (policies && policies->unique_key) {
        call_key *key = key_of(call, policies->unique_key, NULL);
        text_buffer reader = text_on_heap(PTRDIFF_MAX);
        text_printf(&reader, "%s %s", stored->name, signature_of_reader(stored).text);
        if (batch || after || call->priority)
            text_printf(&reader, " %" PRIx64 " %" PRIx64 " %d", batch_digest(batch),
                        batch_digest(after), call->priority);
        keys->unique = finish_key(&reader, key, &status);
        key_free(key);
    }
    return status;
}

void keys_free(stored_keys *keys)
{
    free(keys->serial);
    free(keys->function);
    free(keys->unique);
}

void keys_add_text(text_buffer *out, const char *text)
{
    text_add(out, "\"");
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\')
            text_printf(out, "\\u%04x", (unsigned)*at);
        else
            text_add_bytes(out, at, 1);
    }
    text_add(out, "\"");
}

void keys_add_group(text_buffer *out, const char *function, const char *shape)
{
    text_add(out, "{\"f\": ");
    keys_add_text(out, function);
    text_add(out, ", \"s\": ");
    keys_add_text(out, shape);
    text_add(out, ", \"m\": ");
}
