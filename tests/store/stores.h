/* One suite for every store. */
#ifndef TESTS_STORE_STORES_H
#define TESTS_STORE_STORES_H

#include "support/servers.h"
#include "support/test.h"

/** Declares a test for each store. ASYNC_STORE names an empty one, a lease lasts for a second, and
 * `shop` is in the PATH. */
#define STORE_TEST(name) DECLARE_STORE_TEST(name, TEST)
#define HEAVY_STORE_TEST(name) DECLARE_STORE_TEST(name, HEAVY_TEST)

#define DECLARE_STORE_TEST(name, SQLITE_TEST)                                                      \
    static void name(void);                                                                        \
    SQLITE_TEST(name##_in_sqlite)                                                                  \
    {                                                                                              \
        use_sqlite();                                                                              \
        name();                                                                                    \
    }                                                                                              \
    HEAVY_TEST(name##_in_postgres)                                                                 \
    {                                                                                              \
        use_postgres();                                                                            \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

/** Defines shell functions. `is_drained` succeeds if no call is stored. */
#define SHELL AWAIT "is_drained() { [ \"$(asyncctl list --json)\" = '[]' ]; }\n"

/** A prefix for a command that must not run as root. */
#define UNPRIVILEGED                                                                               \
    "$([ $(id -u) = 0 ] && echo setpriv --reuid=nobody --regid=nogroup --clear-groups) "

/** The file is calls.db. */
void use_sqlite(void);

/** Makes a database on a server that all tests of this program share. It is on loopback, and has
 * the password PASSWORD. */
void use_postgres(void);
#define PASSWORD "sesame-4711"

/** Starts such a server for this test alone, to stop, freeze or reconfigure. Its folder is
 * server/data, and the database is `postgres`. */
void use_private_postgres(void);

/** Puts PgBouncer, in transaction mode, in front of it. End it with signal_shop("pool", "TERM"). */
void use_pgbouncer(int sessions);

/** For a private server. */
void stop_postgres(void);
void start_postgres(void);

/** Runs statements in the store, and returns the rows. */
const char *run_sql(const char *statements);

bool is_postgres(void);

/** Runs shop in the background, with its output in NAME.log. */
void start_shop(const char *name, const char *steps);

/** After KILL, it waits until the process is dead. */
void signal_shop(const char *name, const char *signal);

/** Stops it, at a moment when it keeps no other process from writing. */
void pause_shop(const char *name);

/** Each waits until a file has at least so many lines, or a query gives just these rows. */
void await_lines(const char *file, int count);
void await_rows(const char *query, const char *rows);

/** Has the effect on the calls of setting the store's clock forward, or back. Returns false if
 * they were locked. */
bool set_store_clock(int seconds);

/** Has another program keep all writers out for that long. The file `locked` exists meanwhile. */
void lock_store(int seconds);

#endif
