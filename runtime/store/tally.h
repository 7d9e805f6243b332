/* Counting the stored calls of each function, for the metrics and for asyncctl. */
#ifndef ASYNCRT_STORE_TALLY_H
#define ASYNCRT_STORE_TALLY_H

#include "store/driver.h"

/** A paused function is listed even if it has no calls. */
typedef struct store_tally {
    struct store_tally *next;
    int64_t pending, delayed, running, dead;
    int64_t blocked;  /* of the pending: by a batch */
    int64_t in_line;  /* of the pending: behind another with their serial key */
    int64_t stranded; /* of those that wait: a running process declines them, and none takes them */
    int64_t oldest_ms; /* for which a pending call has waited, since its delay or its batch */
    bool is_paused;
    char function[];
} store_tally;

/** Stores a list in the order of the names, to be freed in any case. It counts a part at a time,
 * so the numbers of a busy store are not all from one moment. */
bool tally_read(store_connection *store, long timeout_ms, store_tally **first, store_error *why);
void tally_free(store_tally *first);

#endif
