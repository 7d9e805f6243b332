/* Keys as text. Rows hold those of a call, so their form never changes. */
#ifndef ASYNCRT_STORE_KEYS_H
#define ASYNCRT_STORE_KEYS_H

#include "base/text.h"
#include "future/future.h"

/** Each is NULL if the function lacks that policy. */
typedef struct {
    char *serial;   /* its line among its executor's calls, such as mail:n:17 or mail:s:ann */
    char *function; /* the same among its function's, which outlasts a change of executor */
    char *unique;   /* equal only if the functions that made the calls can run the same rows */
} stored_keys;

/** For a bound call. Returns ASYNC_NO_MEMORY, or ASYNC_INVALID if a key is an address or too long.
 * Free the keys in any case. `batch` and `after` are written names, or NULL. */
async_status keys_write(async_future *call, const char *batch, const char *after,
                        stored_keys *keys);
void keys_free(stored_keys *keys);

/* ---- The keys of a claim, which store/driver.h describes ---- */

/** Adds a JSON string. */
void keys_add_text(text_buffer *out, const char *text);

/** Adds a group's key, up to the value of its "m". */
void keys_add_group(text_buffer *out, const char *function, const char *shape);

#endif
