/* From the text of ASYNC_STORE to a driver. */
#ifndef ASYNCRT_STORE_LOCATION_H
#define ASYNCRT_STORE_LOCATION_H

#include "store/driver.h"

/** Opens `location`, or for NULL the default file of `program`, with one of `drivers`, which end
 * with NULL, and stores that in `*driver`. */
store_connection *location_open(const store_driver *const *drivers, const char *location,
                                const char *program, bool may_create, const store_driver **driver,
                                store_error *why);

#endif
