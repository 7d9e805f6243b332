#include "store/connection.h"

#include "base/text.h"
#include "config/settings.h"
#include "os/lock.h"
#include "os/thread.h"
#include "os/wall_clock.h"
#include "store/location.h"
#include "store/memory.h"

#include <limits.h>
#include <unistd.h>

enum { MOST_DRIVERS = 4, DEFAULT_TIMEOUT_MS = 8000, SHORTEST_LEASE_MS = 100 };

static struct {
    lock lock;
    const store_driver *drivers[MOST_DRIVERS + 1];
} linked;

static struct {
    lock lock; /* held for a whole operation, for which only a fork or a close has to wait */
    store_connection *connection;
    char location[PATH_MAX + 16]; /* once known, since the program may change directory */
    atomic_bool has_location, is_remote;
    atomic_long lease_ms, poll_ms;
    char runner[128];
    _Atomic int64_t process, tokens;
} store = {.lease_ms = 4000, .poll_ms = 1000};

/* ---- Choosing ---- */

void async_abi_add_store(const store_driver *driver)
{
    lock_acquire(&linked.lock);
    size_t place = 0;
    while (place < MOST_DRIVERS - 1 && linked.drivers[place] && linked.drivers[place] != driver)
        place++;
    linked.drivers[place] = driver;
    lock_release(&linked.lock);
}

bool connection_has_driver(void)
{
    lock_acquire(&linked.lock);
    bool has_one = linked.drivers[0] != NULL;
    lock_release(&linked.lock);
    return has_one || is_simulated();
}

/* Returns 0 if the variable is bad. */
static long read_duration(const char *variable, long ms, long least, store_error *why)
{
    const char *setting = is_simulated() ? NULL : getenv(variable);
    if (!setting || (settings_parse_duration(setting, &ms) && ms >= least && ms <= INT_MAX))
        return ms;
    snprintf(why->text, sizeof why->text, "%s must be a duration of %ldms or more, such as 5s",
             variable, least);
    return 0;
}

long connection_timeout_ms(store_error *why)
{
    return read_duration("ASYNC_STORE_TIMEOUT", DEFAULT_TIMEOUT_MS, 1, why);
}

const store_driver *connection_choose(store_request *request, store_error *why)
{
    const char *location = store.has_location ? store.location : secure_getenv("ASYNC_STORE");
    *request = (store_request){.location = location && *location ? location : NULL,
                               .program = program_name(),
                               .process = connection_process()};
    lock_acquire(&linked.lock);
    const store_driver *driver =
        is_simulated() ? &memory_store : location_choose(linked.drivers, request->location, why);
    lock_release(&linked.lock);
    if (!driver)
        return NULL;
    request->timeout_ms = request->open_ms = connection_timeout_ms(why);
    request->lease_ms =
        read_duration("ASYNC_STORE_LEASE", driver->lease_ms, SHORTEST_LEASE_MS, why);
    return request->timeout_ms > 0 && request->lease_ms > 0 ? driver : NULL;
}

/* ---- Connecting ---- */

store_connection *connection_open_another(store_error *why)
{
    store_request request;
    const store_driver *driver = connection_choose(&request, why);
    request.is_tool = true;
    request.open_ms /= 4;
    return driver ? driver->open(&request, why) : NULL;
}

/* Needs the lock. */
static void connect_store(instant deadline, store_error *why)
{
    store_request request;
    const store_driver *driver = connection_choose(&request, why);
    if (!driver)
        return;
    store.is_remote = driver->is_remote;
    store.lease_ms = request.lease_ms;
    store.poll_ms = driver->poll_ms < request.lease_ms / 4 ? driver->poll_ms : request.lease_ms / 4;
    request.open_ms = (long)((deadline - spin_clock()) / MILLISECOND);
    store.connection = driver->open(&request, why);
    if (store.connection && driver->locate && !store.has_location) {
        driver->locate(store.connection, store.location, sizeof store.location);
        store.has_location = true;
    }
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    snprintf(store.runner, sizeof store.runner, "%.40s[%d] on %s", program_name(), (int)getpid(),
             host);
    utf8_repair(store.runner, strlen(store.runner));
}

/* Needs the lock. */
static void disconnect_store(void)
{
    if (store.connection)
        store.connection->driver->close(store.connection);
    store.connection = NULL;
}

store_connection *connection_take(instant deadline, store_error *why)
{
    lock_acquire(&store.lock);
    if (!store.connection)
        connect_store(deadline, why);
    store_connection *taken = store.connection;
    if (!taken)
        lock_release(&store.lock);
    return taken;
}

void connection_give_back(bool has_failed)
{
    if (has_failed)
        disconnect_store();
    lock_release(&store.lock);
}

void connection_close(void)
{
    lock_acquire(&store.lock);
    connection_give_back(true);
}

/* Neither SQLite nor libpq lets a child use, or even close, its parent's connection. */
void connection_fork(fork_stage stage)
{
    lock_fork(&store.lock, stage);
    lock_fork(&linked.lock, stage);
    if (stage == FORK_PREPARE)
        disconnect_store();
    if (stage == FORK_CHILD)
        store.process = 0;
}

/* ---- This process in the store ---- */

bool connection_is_remote(void)
{
    return store.is_remote;
}

long connection_lease_ms(void)
{
    return store.lease_ms;
}

long connection_poll_ms(void)
{
    return store.poll_ms;
}

const char *connection_runner(void)
{
    return store.runner;
}

int64_t connection_process(void)
{
    int64_t known = store.process;
    if (known != 0)
        return known;
    /* Unlike any other process's, on this machine or another. */
    uint64_t bits =
        ((uint64_t)wall_clock_now() ^ (uint64_t)getpid() << 40) * UINT64_C(0x9E3779B97F4A7C15);
    int64_t chosen = -1 - (int64_t)(bits >> 26);
    return atomic_compare_exchange_strong(&store.process, &known, chosen) ? chosen : known;
}

int64_t connection_new_token(void)
{
    return connection_process() * STORE_TOKENS + store.tokens++ % STORE_TOKENS;
}
