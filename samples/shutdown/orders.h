#ifndef ORDERS_H
#define ORDERS_H

#include <stdbool.h>

/** Connects to Redis at a port of 127.0.0.1, until shutdown. */
bool orders_connect(int port);

/** Works for `ms`, then adds the order to the set "orders". Returns at once. */
void record_order(int id, long ms);

#endif
