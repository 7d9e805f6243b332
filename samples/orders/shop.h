#ifndef SHOP_H
#define SHOP_H

#include <sqlite3.h>

/** Returns a new connection to the database in ASYNC_STORE, or ends the program. */
sqlite3 *open_database(void);

/* Each notes in the table `handled` that it has been done for the order. */
void charge(long long order);
void ship(long long order);

/** The final step of an order, whose other calls are in `batch`. */
void confirm(long long order, const char *batch);

#endif
