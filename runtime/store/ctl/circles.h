/* Finding batches that wait for each other. */
#ifndef ASYNCRT_STORE_CTL_CIRCLES_H
#define ASYNCRT_STORE_CTL_CIRCLES_H

#include "store/driver.h"

#include <glib.h>

/** Returns a new table, from each function whose calls wait for a batch that a circle keeps from
 * ending, to the set of those batches' written names. Returns NULL if the store fails. */
GHashTable *circles_find(store_connection *store, long timeout_ms, store_error *why);

#endif
