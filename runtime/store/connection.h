/* Which store this process uses, and its one connection for writing. That is opened when needed,
 * and closed after any failure. */
#ifndef ASYNCRT_STORE_CONNECTION_H
#define ASYNCRT_STORE_CONNECTION_H

#include "os/clock.h"
#include "os/fork.h"
#include "store/driver.h"

/** Returns whether a store's library is linked, or this is the test mode. */
bool connection_has_driver(void);

/** Returns the driver for ASYNC_STORE, and fills in what it needs to open that; or NULL. */
const store_driver *connection_choose(store_request *request, store_error *why);

/** Returns ASYNC_STORE_TIMEOUT in ms, or 0 with `why` set. */
long connection_timeout_ms(store_error *why);

/** Returns the connection, which no other thread gets until it is given back; or NULL. */
store_connection *connection_take(instant deadline, store_error *why);
void connection_give_back(bool has_failed);

/** Opens another connection, as a tool would, which the caller closes. */
store_connection *connection_open_another(store_error *why);

void connection_close(void);

/** These are known once a connection has been tried. */
bool connection_is_remote(void);
long connection_lease_ms(void);
long connection_poll_ms(void);

/** Returns this process's number in the store; and a token that it has not used lately. */
int64_t connection_process(void);
int64_t connection_new_token(void);

/** Returns its name for people. Needs the connection. */
const char *connection_runner(void);

void connection_fork(fork_stage stage);

#endif
