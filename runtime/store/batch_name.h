/* A batch's name as rows hold it, and the reading of its counts, for the runtime and asyncctl. */
#ifndef ASYNCRT_STORE_BATCH_NAME_H
#define ASYNCRT_STORE_BATCH_NAME_H

#include "base/text.h"
#include "store/driver.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_BATCH_NAME = 512 }; /* a database cannot index much more */

typedef struct {
    char text[3 * LONGEST_BATCH_NAME + 1];
} batch_name;

/** Escapes as in a URL what is no printable UTF-8, so that any bytes are text. Returns that, or
 * NULL if `name` is NULL or too long. */
static inline const char *batch_name_write(batch_name *out, const char *name)
{
    size_t left = name ? strnlen(name, LONGEST_BATCH_NAME + 1) : 0;
    if (!name || left > LONGEST_BATCH_NAME)
        return NULL;
    char *end = out->text;
    for (size_t length; left > 0; name += length, left -= length) {
        length = (unsigned char)*name < ' ' || *name == '%' ? 0 : utf8_length(name, left);
        if (length > 0)
            end = mempcpy(end, name, length);
        else
            end += snprintf(end, sizeof "%00", "%%%02X", (unsigned char)name[length++]);
    }
    *end = '\0';
    return out->text;
}

/** Stands for a written name where a rare mix-up costs only time. It is 0 just for NULL. */
static inline int64_t batch_digest(const char *written)
{
    return written ? (int64_t)(text_digest(TEXT_DIGEST_START, written) | 1) : 0;
}

/** The visitor of SQL_COUNT_BATCH. */
static inline void batch_note_counts(const char *const *columns, void *counts)
{
    *(async_batch_counts *)counts = (async_batch_counts){
        column_number(columns[0]), column_number(columns[1]), column_number(columns[2]),
        column_number(columns[3]), column_number(columns[4])};
}

#endif
