/* What asyncctl prints, a row at a time, since there may be millions. */
#ifndef ASYNCRT_STORE_CTL_PRINT_H
#define ASYNCRT_STORE_CTL_PRINT_H

#include "store/tally.h"

#include <glib.h>

enum { LISTED_COLUMNS = 14 }; /* of SQL_LIST */

typedef struct {
    bool is_json;
    bool is_list; /* else one row, in full */
    int64_t rows;
} printer;

void print_row(char *const *stored, printer *self);

/** `circle` is NULL, or the set of batches in a circle that the function's calls wait for. */
void print_tally(const store_tally *tally, GHashTable *circle, printer *self);

/** Follows the rows or the tallies. */
void print_end(const printer *self);

void print_batch(const char *name, const async_batch_counts *counts, bool is_json);
void print_switch(const char *function, bool is_paused, bool has_changed, bool is_json);

#endif
