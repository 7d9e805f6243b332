#ifndef ORDERS_H
#define ORDERS_H

#include <asyncrt.h>

/** Calling it publishes the event. */
void order_placed(int id, const char *customer);

/** Stands in for a slow mail server: no confirmation is sent before this has ended. */
extern async_future *mail_server_ready;

#endif
